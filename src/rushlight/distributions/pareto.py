from ._derived import Pareto

__all__ = ["Pareto"]
