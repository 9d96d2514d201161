"""Distances between rows, forward and backward."""

from __future__ import annotations

import rushlight as torch

from ..._base.typing import Tensor
from ..kernels import implements
from .gradients import gradient

# By ATen's number for each.
METHODS = {0: "use_mm_for_euclid_dist_if_necessary", 1: "use_mm_for_euclid_dist", 2: "donot_use_mm_for_euclid_dist"}

implements("_pdist_forward")(torch.pdist)


@implements("cdist _cdist_forward")
def _cdist(x1: Tensor, x2: Tensor, p: float, compute_mode: int | None) -> Tensor:
    if (compute_mode or 0) not in METHODS:
        raise RuntimeError(f"cdist(): compute_mode must be 0, 1 or 2, not {compute_mode}")
    return torch.cdist(x1, x2, p, METHODS[compute_mode or 0])


@implements("_euclidean_dist")
def _by_product(x1: Tensor, x2: Tensor) -> Tensor:
    return _cdist(x1, x2, 2.0, 1)


@implements("_cdist_backward")
def _cdist_backward(grad: Tensor, x1: Tensor, x2: Tensor, p: float, distances: Tensor) -> Tensor:
    return gradient(lambda x1: _cdist(x1, x2, p, 2), grad, x1.expand(*distances.shape[:-2], *x1.shape[-2:]))


@implements("_pdist_backward")
def _pdist_backward(grad: Tensor, input: Tensor, p: float, distances: Tensor) -> Tensor:
    return gradient(lambda input: torch.pdist(input, p), grad, input)
