from ._multivariate import MultivariateNormal

__all__ = ["MultivariateNormal"]
