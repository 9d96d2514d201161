from ._gamma import Exponential

__all__ = ["Exponential"]
