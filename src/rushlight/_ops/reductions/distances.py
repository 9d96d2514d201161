"""Distances between every pair of points. The differences of their coordinates are not stored."""

from __future__ import annotations

import math
from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.typing import Builder, Call, Size, Tensor
from ..._core import kernels
from ..._dispatch.definitions import composite, operator, with_node_name
from ..._dispatch.rules import FLOAT32, FLOAT32_ON_GPU, STACKED
from ..checks import check_ndim, check_same_dtype
from ..pointwise.logic import where
from ..products.shared_matrices import ROWS, folded, shared_dims, unfolded
from .euclidean import euclidean_distances, euclidean_pulls
from .norms import norm_in_onnx

# Above how many points each mode takes Euclidean distances from a matrix product, which is faster.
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
    a, b = (each.expand(*batch, -1, -1).contiguous().view(batch.numel(), *each.shape[-2:]) for each in (x1, x2))
    return batch, a, b


def _by_differences(x1: Tensor, x2: Tensor, p: float, is_listed: bool = False) -> Tensor:
    batch, a, b = _as_batches(x1, x2)
    out = a.new_empty((math.comb(len(x1), 2),) if is_listed else (*batch, a.size(1), b.size(1)))
    kernels(a).distances(out, a, b, p)
    return out


def _by_product(x1: Tensor, x2: Tensor) -> Tensor:
    batch, a, b = _as_batches(x1, x2)
    return euclidean_distances(a, b).view(*batch, a.size(1), b.size(1))


def _uses_product(x1: Tensor, x2: Tensor, p: float, compute_mode: str) -> bool:
    if compute_mode not in PRODUCT_ABOVE:
        raise ValueError(f"compute_mode must be one of {list(PRODUCT_ABOVE)}, not {compute_mode!r}")
    return p == 2 and any(rows > PRODUCT_ABOVE[compute_mode] for rows in x1.shape[-2:-1] + x2.shape[-2:-1])


def _product_pays(x1: Tensor, x2: Tensor) -> bool:
    """On the CPU, differences are faster for few coordinates and for few points."""
    work = max(x1.numel() * x2.size(-2), x2.numel() * x1.size(-2))
    return not x1.is_cpu or (x1.size(-1) > 16 and work > 2**20)


@operator(batching=STACKED(2, 2, 2, 2))
def _pulls(incoming: Tensor, distances: Tensor, x1: Tensor, x2: Tensor, p: float) -> Tensor:
    """The gradient of `x2` by differences, given that of the distances."""
    batch, a, b = _as_batches(x1, x2)
    out = b.new_empty(b.shape)
    kernels(out).distances_backward(out, incoming.contiguous(), distances.contiguous(), a, b, p)
    return out.view(*batch, *b.shape[1:])


def _pull_gradients(
    grad: Tensor, needs: tuple[bool, ...], incoming: Tensor, distances: Tensor, x1: Tensor, x2: Tensor, p: float
) -> tuple[Tensor, ...]:
    """Only these, the second derivatives, store the differences."""
    gaps, grad, coincide = x2.unsqueeze(-3) - x1.unsqueeze(-2), grad.unsqueeze(-3), distances == 0
    distances = where(coincide, 1, distances)
    ratios = gaps / distances.unsqueeze(-1)
    if p == 2:
        slopes, bends = ratios, ratios.new_ones(())
    elif p in (1, math.inf):
        slopes, bends = gaps.sign() if p == 1 else gaps.sign() * (ratios.abs() == 1), ratios.new_zeros(())
    else:
        powers = where(gaps == 0, 1, ratios.abs()) ** (p - 2)
        slopes, bends = ratios * powers, where(gaps == 0, 0, (p - 1) * powers)
    weights, of_incoming = where(coincide, 0, incoming) / distances, (grad * slopes).sum(-1)
    of_gaps = weights.unsqueeze(-1) * grad * bends
    of_distances = of_incoming * weights * (0 if p == math.inf else 1 - p)
    return of_incoming, of_distances, -of_gaps.sum(-2), of_gaps.sum(-3)


_pulls.derivatives(incoming=_pull_gradients, distances=_pull_gradients, x1=_pull_gradients, x2=_pull_gradients)


def _as_symmetric(listed: Tensor, size: int) -> Tensor:
    upper = listed.new_zeros(size, size).masked_scatter(listed.new_ones(size, size, dtype=_dtypes.bool).triu(1), listed)
    return upper + upper.T


def _gradient(grad: Tensor, distances: Tensor, x1: Tensor, x2: Tensor, p: float, by_product: bool = False) -> Tensor:
    """The gradient of the second set of points. Points that coincide do not pull on each other."""
    if p == 0:
        return x2.new_zeros(x2.shape)
    if by_product and (not _core.may_call_kernels() or _product_pays(x1, x2)):
        return euclidean_pulls(grad, distances, *(each.expand(*grad.shape[:-2], -1, -1) for each in (x1, x2)))
    if grad.ndim == 1 and not _core.may_call_kernels():
        grad, distances = _as_symmetric(grad, len(x1)), _as_symmetric(distances, len(x1))
    return _pulls(grad, distances, x1, x2, p)


@operator(aten=lambda aten, x1, x2, p, by_product: aten._cdist_forward.default(x1, x2, p, 1 if by_product else 2))
def _cdist(x1: Tensor, x2: Tensor, p: float, by_product: bool) -> Tensor:
    return _by_product(x1, x2) if by_product and _product_pays(x1, x2) else _by_differences(x1, x2, p)


def _cdist_gradients(
    grad: Tensor, needs: tuple[bool, bool], x1: Tensor, x2: Tensor, result: Tensor, p: float, by_product: bool
) -> Any:
    return (
        _gradient(grad.mT, result.mT, x2, x1, p, by_product) if needs[0] else None,
        _gradient(grad, result, x1, x2, p, by_product) if needs[1] else None,
    )


_cdist.derivatives(x1=_cdist_gradients, x2=_cdist_gradients)


@_cdist.rule("batching")
def _(call: Call, x1: Tensor, x2: Tensor, p: float, by_product: bool) -> Any:
    ndim = max(x1.ndim, x2.ndim)
    return folded_cdist(call.aligned(x1, ndim), call.aligned(x2, ndim), p, by_product)


def folded_cdist(x1: Tensor, x2: Tensor, p: float, by_product: bool) -> Tensor:
    """Sets of points that meet one shared set count as one, so that the shared one is not copied for each."""
    if x1.shape[:-2] == x2.shape[:-2]:
        return _cdist(x1, x2, p, by_product)
    shape = (*_core.broadcast_shapes((x1.shape[:-2], x2.shape[:-2])), x1.size(-2), x2.size(-2))
    if dims := shared_dims(x2.shape, x1.shape):
        return unfolded(folded_cdist(folded(x1, dims, ROWS), x2, p, by_product), dims, shape).contiguous()
    if shared_dims(x1.shape, x2.shape):
        return folded_cdist(x2, x1, p, by_product).mT.contiguous()
    return _cdist(x1, x2, p, by_product)


@composite(autocast=FLOAT32)
def cdist(x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: str = "use_mm_for_euclid_dist_if_necessary") -> Tensor:
    """The `p`-norm distance from each row of `x1` to each row of `x2`. Leading dimensions broadcast.

    `compute_mode` says when Euclidean distances may come from a matrix product: by default, above 25 rows. Points
    that are near each other keep their distance in every mode.
    """
    _check_points(p, x1, x2)
    if min(x1.ndim, x2.ndim) < 2 or x1.size(-1) != x2.size(-1):
        raise RuntimeError(f"expected matrices with equally long rows, got {list(x1.shape)} and {list(x2.shape)}")
    wide, by_product = x1.dtype._computed_as, _uses_product(x1, x2, p, compute_mode)
    result = folded_cdist(x1.to(wide), x2.to(wide), p, by_product).to(x1.dtype)
    return with_node_name(result, "ViewBackward0" if by_product else "CdistBackward0")


@cdist.rule("graph")
def _(aten: Any, x1: Tensor, x2: Tensor, p: float, compute_mode: str) -> Tensor:
    return aten.cdist.default(x1, x2, p, list(PRODUCT_ABOVE).index(compute_mode))


@cdist.rule("onnx")
def _(g: Builder, x1: Tensor, x2: Tensor, p: float) -> Any:
    if p == 2 and x1.dtype is not _dtypes.float64:  # In float64 a product keeps the distance of near points.
        a, b = x1.to(_dtypes.float64), x2.to(_dtypes.float64).transpose(-2, -1)
        return ((a * a).sum(-1, True) + (b * b).sum(-2, True) - 2 * a.matmul(b)).clamp(min=0).sqrt()
    return norm_in_onnx(g, x1.unsqueeze(-2) - x2.unsqueeze(-3), p, (-1,), False)


@operator(aten="_pdist_forward")
def _pdist(input: Tensor, p: float) -> Tensor:
    return _by_differences(input, input, p, is_listed=True)


_pdist.derivatives(input=lambda grad, input, result, p: _gradient(grad, result, input, input, p))


@composite(method=False, autocast=FLOAT32_ON_GPU)
def pdist(input: Tensor, p: float = 2.0) -> Tensor:
    """The `p`-norm distance from each row of a matrix to each later one, as a vector."""
    check_ndim("the matrix of points", input, 2)
    _check_points(p, input)
    return _pdist(input.to(input.dtype._computed_as), p).to(input.dtype)


@pdist.rule("onnx")
def _(g: Builder, input: Tensor, p: float) -> Any:
    rows, columns = g.NonZero(g.full([input.size(0)] * 2, 1, _dtypes.int32).triu(1)).split_with_sizes((1, 1))
    return norm_in_onnx(g, input.index_select(0, rows) - input.index_select(0, columns), p, (-1,), False)
