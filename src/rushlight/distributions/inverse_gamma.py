from ._derived import InverseGamma

__all__ = ["InverseGamma"]
