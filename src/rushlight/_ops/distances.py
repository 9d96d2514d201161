"""Distances between every pair of points. The differences of their coordinates are never stored."""

from __future__ import annotations

import math
from typing import Any

from .. import _core, _dtypes
from .._core import kernels
from .._fused import Fused, fused
from .._operator import operator
from .._pointwise.arithmetic import pow
from .._pointwise.complex_numbers import abs, sign
from .._pointwise.logic import where
from .._typing import Tensor
from .checks import check_ndim, check_same_dtype
from .join import cat
from .reduce import sum_of

# Above how many points each mode takes Euclidean distances from a matrix product, which is faster but less exact.
PRODUCT_ABOVE = {
    "use_mm_for_euclid_dist_if_necessary": 25,
    "use_mm_for_euclid_dist": -1,
    "donot_use_mm_for_euclid_dist": math.inf,
}

_gap = fused(lambda a, b: abs(a - b))
TERMS = {
    0: fused(lambda a, b: where(a - b == a - b, a != b, a - b)),
    1: _gap,
    2: fused(lambda a, b: (a - b) * (a - b)),
    math.inf: _gap,
}
_power_term = fused(lambda a, b, p: pow(abs(a - b), p))

# The derivative of a distance by a coordinate of `a`, times `grad`.
SLOPES = {
    1: fused(lambda a, b, grad, distance, p: grad * sign(a - b)),
    2: fused(lambda a, b, grad, distance, p: (a - b) * grad),
    math.inf: fused(lambda a, b, grad, distance, p: grad * sign(a - b) * (abs(a - b) == distance)),
}
_power_slope = fused(
    lambda a, b, grad, distance, p: grad * sign(a - b) * pow(where(a == b, 1, abs(a - b) / distance), p - 1)
)


def _check_points(p: float, *sets: Tensor) -> None:
    check_same_dtype(*sets)
    if not sets[0].dtype.is_floating_point or not p >= 0:
        raise RuntimeError(f"expected floating-point coordinates and p >= 0, got {sets[0].dtype} and p={p}")


def _by_differences(x1: Tensor, x2: Tensor, p: float) -> Tensor:
    # The vector lanes run along the second set of points, so that few coordinates are no handicap.
    a, b = x1.unsqueeze(-1), x2.mT.contiguous().unsqueeze(-3)
    a = a.expand(_core.broadcast_shapes((a.shape, b.shape)))
    dims = (a.ndim - 2,)
    if p == math.inf and a.numel():
        out = a.new_empty(_core.reduced_shape(a.shape, dims, False))
        kernels(a).reduce("max", out, (a, b), dims, _gap.compiled(a.device, a.dtype), False)
        return out
    if p not in TERMS:
        return sum_of(_power_term, (a, b, a.new_full((), p)), dims, False, a.dtype).pow_(1 / p)
    total = sum_of(TERMS[p], (a, b), dims, False, a.dtype)
    return total.sqrt_() if p == 2 else total


def _by_product(x1: Tensor, x2: Tensor) -> Tensor:
    """Two more coordinates make one product add both squared lengths to the cross term."""
    squares1, squares2 = x1.square().sum(-1, keepdim=True), x2.square().sum(-1, keepdim=True)
    left = cat((-2 * x1, squares1, squares1.new_ones(squares1.shape)), -1)
    right = cat((x2, squares2.new_ones(squares2.shape), squares2), -1)
    return (left @ right.mT).clamp_(min=0).sqrt_()


def _uses_product(x1: Tensor, x2: Tensor, p: float, compute_mode: str) -> bool:
    return p == 2 and max(x1.size(-2), x2.size(-2)) > PRODUCT_ABOVE[compute_mode]


def _pull(grad: Tensor, distances: Tensor, x1: Tensor, x2: Tensor, p: float, by_product: bool) -> Tensor:
    """The gradient of the first set of points. Points that coincide do not pull on each other."""
    if p == 0:
        return x1.new_zeros(x1.shape)
    wide = x1.dtype._computed_as
    grad, distances, x1, x2 = (each.to(wide) for each in (grad, distances, x1, x2))
    if p not in (1, math.inf):
        coincide = distances == 0
        distances = where(coincide, 1, distances)
        grad = where(coincide, 0, grad / distances) if p == 2 else grad
    if by_product:
        return x1 * grad.sum(-1, keepdim=True) - grad @ x2
    slope: Fused = SLOPES.get(p, _power_slope)
    a, b = x1.unsqueeze(-1), x2.mT.contiguous().unsqueeze(-3)
    others = b, grad.contiguous().unsqueeze(-2), distances.contiguous().unsqueeze(-2), a.new_full((), p)
    a = a.expand(_core.broadcast_shapes((a.shape, b.shape)))
    if _core.is_grad_enabled():
        return slope.unfused(a, *others).sum(-1)
    return sum_of(slope, (a, *others), (a.ndim - 1,), False, wide)


@operator(node=lambda *arguments: "ViewBackward0" if _uses_product(*arguments) else "CdistBackward0")
def cdist(x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: str = "use_mm_for_euclid_dist_if_necessary") -> Tensor:
    """The `p`-norm distance from each row of `x1` to each row of `x2`. Leading dimensions broadcast.

    `compute_mode` says when Euclidean distances come from a matrix product: by default, above 25 rows.
    """
    if compute_mode not in PRODUCT_ABOVE:
        raise ValueError(f"compute_mode must be one of {list(PRODUCT_ABOVE)}, not {compute_mode!r}")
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
        _pull(grad, result, x1, x2, p, by_product) if needs[0] else None,
        _pull(grad.mT, result.mT, x2, x1, p, by_product) if needs[1] else None,
    )


cdist.derivatives(x1=_cdist_gradients, x2=_cdist_gradients)


def _above_diagonal(like: Tensor, rows: int, columns: int) -> Tensor:
    return like.new_ones((rows, columns), dtype=_dtypes.bool).triu(1)


@operator(method=False)
def pdist(input: Tensor, p: float = 2.0) -> Tensor:
    """The `p`-norm distance from each row of a matrix to each later one, as a vector."""
    check_ndim("the matrix of points", input, 2)
    _check_points(p, input)
    count, points = len(input), input.to(input.dtype._computed_as)
    if input.is_meta or count < 2:
        return input.new_empty(count * (count - 1) // 2)
    # Bands of rows leave out nearly all of the lower triangle.
    height = max(64, count // 16)
    bands = (_by_differences(points[top : top + height], points[top:], p) for top in range(0, count, height))
    return cat([band.masked_select(_above_diagonal(band, *band.shape)) for band in bands]).to(input.dtype)


def _pdist_gradient(grad: Tensor, input: Tensor, result: Tensor, p: float) -> Tensor:
    pairs = _above_diagonal(input, len(input), len(input))

    def as_matrix(listed: Tensor) -> Tensor:
        upper = listed.new_zeros(pairs.shape).masked_scatter(pairs, listed)
        return upper + upper.T

    return _pull(as_matrix(grad), as_matrix(result), input, input, p, False)


pdist.derivatives(input=_pdist_gradient)
