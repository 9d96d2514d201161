from ._counts import Geometric

__all__ = ["Geometric"]
