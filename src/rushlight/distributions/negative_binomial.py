from ._counts import NegativeBinomial

__all__ = ["NegativeBinomial"]
