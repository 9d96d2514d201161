from ._derived import HalfCauchy

__all__ = ["HalfCauchy"]
