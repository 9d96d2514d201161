from ._location import Laplace

__all__ = ["Laplace"]
