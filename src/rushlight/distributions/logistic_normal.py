from ._derived import LogisticNormal

__all__ = ["LogisticNormal"]
