from ._multivariate import LowRankMultivariateNormal

__all__ = ["LowRankMultivariateNormal"]
