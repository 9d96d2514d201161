from ._derived import LogNormal

__all__ = ["LogNormal"]
