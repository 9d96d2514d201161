from ._wrappers import MixtureSameFamily

__all__ = ["MixtureSameFamily"]
