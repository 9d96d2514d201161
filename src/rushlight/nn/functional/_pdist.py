"""`pdist`, which is also a function of the package."""

from ..._ops.distances import pdist

__all__ = ["pdist"]
