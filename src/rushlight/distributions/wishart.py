from ._multivariate import Wishart

__all__ = ["Wishart"]
