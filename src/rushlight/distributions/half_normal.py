from ._derived import HalfNormal

__all__ = ["HalfNormal"]
