from ._choices import Categorical

__all__ = ["Categorical"]
