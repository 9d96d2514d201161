"""Lengths of vectors, and the distances between them."""

from __future__ import annotations

from typing import Any

from ..._base.typing import Ints, Tensor
from ..._dispatch.definitions import composite
from ..._dispatch.rules import FLOAT32_ON_GPU
from ..reductions.directions import direction
from ..reductions.distances import pdist
from ..reductions.similarity import cosine_similarity, pairwise_distance


@composite(autocast=FLOAT32_ON_GPU)
def normalize(input: Tensor, p: float = 2.0, dim: Ints | None = (1,), eps: float = 1e-12) -> Tensor:
    """Scale the vectors along `dim` to a `p`-norm of 1. A norm below `eps` counts as `eps`."""
    return direction(input, p, dim, eps, input.dtype)


@normalize.rule("graph")
def _(aten: Any, input: Tensor, p: float, dim: Ints | None, eps: float) -> Tensor:
    wide = input.float() if input.itemsize < 4 and input.is_floating_point() else input
    unit = wide / aten.linalg_vector_norm.default(wide, p, dim or None, True).clamp_min(eps)
    return unit if wide is input else unit.to(input.dtype)


__all__ = ["cosine_similarity", "normalize", "pairwise_distance", "pdist"]
