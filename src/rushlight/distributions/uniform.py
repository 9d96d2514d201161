from ._location import Uniform

__all__ = ["Uniform"]
