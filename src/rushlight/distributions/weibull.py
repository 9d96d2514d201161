from ._derived import Weibull

__all__ = ["Weibull"]
