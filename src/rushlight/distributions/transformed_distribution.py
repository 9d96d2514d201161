from ._wrappers import TransformedDistribution

__all__ = ["TransformedDistribution"]
