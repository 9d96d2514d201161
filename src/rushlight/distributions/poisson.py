from ._counts import Poisson

__all__ = ["Poisson"]
