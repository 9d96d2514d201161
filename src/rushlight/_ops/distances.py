"""Distances between every pair of points. The differences of their coordinates are never stored."""

from __future__ import annotations

import math
from typing import Any

from .. import _core, _dtypes
from .._core import kernels
from .._operator import operator
from .._pointwise.logic import where
from .._typing import Size, Tensor
from .checks import check_ndim, check_same_dtype
from .join import cat

# Above how many points each mode takes Euclidean distances from a matrix product, which is faster but less exact.
PRODUCT_ABOVE = {
    "use_mm_for_euclid_dist_if_necessary": 25,
    "use_mm_for_euclid_dist": -1,
    "donot_use_mm_for_euclid_dist": math.inf,
}


def _check_points(p: float, *sets: Tensor) -> None:
    check_same_dtype(*sets)
    if not sets[0].dtype.is_floating_point or not p >= 0:
        raise RuntimeError(f"expected floating-point coordinates and p >= 0, got {sets[0].dtype} and p={p}")


def _as_batches(x1: Tensor, x2: Tensor) -> tuple[Size, Tensor, Tensor]:
    """The shape that the leading dimensions broadcast to, and both sets of points as the kernels take them."""
    batch = _core.broadcast_shapes((x1.shape[:-2], x2.shape[:-2]))
    a, b = (
        each.to(each.dtype._computed_as).expand(*batch, -1, -1).contiguous().view(batch.numel(), *each.shape[-2:])
        for each in (x1, x2)
    )
    return batch, a, b


def _by_differences(x1: Tensor, x2: Tensor, p: float, is_listed: bool = False) -> Tensor:
    batch, a, b = _as_batches(x1, x2)
    out = a.new_empty((math.comb(len(x1), 2),) if is_listed else (*batch, a.size(1), b.size(1)))
    kernels(a).distances(out, a, b, p)
    return out


def _by_product(x1: Tensor, x2: Tensor) -> Tensor:
    """Two more coordinates make one product add both squared lengths to the cross term."""
    squares1, squares2 = x1.square().sum(-1, keepdim=True), x2.square().sum(-1, keepdim=True)
    left = cat((-2 * x1, squares1, squares1.new_ones(squares1.shape)), -1)
    right = cat((x2, squares2.new_ones(squares2.shape), squares2), -1)
    return (left @ right.mT).clamp_(min=0).sqrt_()


def _uses_product(x1: Tensor, x2: Tensor, p: float, compute_mode: str) -> bool:
    if compute_mode not in PRODUCT_ABOVE:
        raise ValueError(f"compute_mode must be one of {list(PRODUCT_ABOVE)}, not {compute_mode!r}")
    return p == 2 and any(rows > PRODUCT_ABOVE[compute_mode] for rows in x1.shape[-2:-1] + x2.shape[-2:-1])


def _composed_gradient(grad: Tensor, distances: Tensor, x1: Tensor, x2: Tensor, p: float, by_product: bool) -> Tensor:
    coincide = distances == 0
    grad, distances = where(coincide, 0, grad), where(coincide, 1, distances)
    if by_product:
        weights = (grad / distances).mT
        return x2 * weights.sum(-1, keepdim=True) - weights @ x1
    gaps, distances = x2.unsqueeze(-3) - x1.unsqueeze(-2), distances.unsqueeze(-1)
    if p == 2:
        slopes = gaps / distances
    elif p == math.inf:
        slopes = gaps.sign() * (gaps.abs() == distances)
    else:
        slopes = gaps.sign() * (where(gaps == 0, 1, gaps.abs()) / distances) ** (p - 1)
    return (grad.unsqueeze(-1) * slopes).sum(-3)


def _as_symmetric(listed: Tensor, size: int) -> Tensor:
    upper = listed.new_zeros(size, size).masked_scatter(listed.new_ones(size, size, dtype=_dtypes.bool).triu(1), listed)
    return upper + upper.T


def _gradient(grad: Tensor, distances: Tensor, x1: Tensor, x2: Tensor, p: float, by_product: bool = False) -> Tensor:
    """The gradient of the second set of points. Points that coincide do not pull on each other."""
    if p == 0:
        return x2.new_zeros(x2.shape)
    grad, distances, x1, x2 = (each.to(each.dtype._computed_as) for each in (grad, distances, x1, x2))
    if by_product or _core.is_grad_enabled():
        if grad.ndim == 1:
            grad, distances = _as_symmetric(grad, len(x1)), _as_symmetric(distances, len(x1))
        return _composed_gradient(grad, distances, x1, x2, p, by_product)
    batch, a, b = _as_batches(x1, x2)
    out = b.new_empty(b.shape)
    kernels(out).distances_backward(out, grad.contiguous(), distances.contiguous(), a, b, p)
    return out.view(*batch, *b.shape[1:])


@operator(node=lambda *arguments: "ViewBackward0" if _uses_product(*arguments) else "CdistBackward0")
def cdist(x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: str = "use_mm_for_euclid_dist_if_necessary") -> Tensor:
    """The `p`-norm distance from each row of `x1` to each row of `x2`. Leading dimensions broadcast.

    `compute_mode` says when Euclidean distances come from a matrix product: by default, above 25 rows.
    """
    _check_points(p, x1, x2)
    if min(x1.ndim, x2.ndim) < 2 or x1.size(-1) != x2.size(-1):
        raise RuntimeError(f"expected matrices with equally long rows, got {list(x1.shape)} and {list(x2.shape)}")
    a, b = x1.to(x1.dtype._computed_as), x2.to(x1.dtype._computed_as)
    return (_by_product(a, b) if _uses_product(a, b, p, compute_mode) else _by_differences(a, b, p)).to(x1.dtype)


def _cdist_gradients(
    grad: Tensor, needs: tuple[bool, bool], x1: Tensor, x2: Tensor, result: Tensor, p: float, compute_mode: str
) -> Any:
    by_product = _uses_product(x1, x2, p, compute_mode)
    return (
        _gradient(grad.mT, result.mT, x2, x1, p, by_product) if needs[0] else None,
        _gradient(grad, result, x1, x2, p, by_product) if needs[1] else None,
    )


cdist.derivatives(x1=_cdist_gradients, x2=_cdist_gradients)


@operator(method=False)
def pdist(input: Tensor, p: float = 2.0) -> Tensor:
    """The `p`-norm distance from each row of a matrix to each later one, as a vector."""
    check_ndim("the matrix of points", input, 2)
    _check_points(p, input)
    return _by_differences(input, input, p, is_listed=True).to(input.dtype)


pdist.derivatives(input=lambda grad, input, result, p: _gradient(grad, result, input, input, p))
