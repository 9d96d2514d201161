from ._location import Cauchy

__all__ = ["Cauchy"]
