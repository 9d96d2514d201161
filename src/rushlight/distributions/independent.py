from ._wrappers import Independent

__all__ = ["Independent"]
