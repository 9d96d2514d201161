"""Lengths of vectors, and the distances between them."""

from __future__ import annotations

from ..._dispatch.rules import FLOAT32_ON_GPU
from ..._operator import composite
from ..._ops.directions import direction
from ..._ops.distances import pdist
from ..._ops.similarity import cosine_similarity, pairwise_distance
from ..._typing import Ints, Tensor


@composite(autocast=FLOAT32_ON_GPU)
def normalize(input: Tensor, p: float = 2.0, dim: Ints | None = (1,), eps: float = 1e-12) -> Tensor:
    """Scale the vectors along `dim` to a `p`-norm of 1. A norm below `eps` counts as `eps`."""
    return direction(input, p, dim, eps, input.dtype)


__all__ = ["cosine_similarity", "normalize", "pairwise_distance", "pdist"]
