from ._counts import Binomial

__all__ = ["Binomial"]
