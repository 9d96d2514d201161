from ._derived import Gumbel

__all__ = ["Gumbel"]
