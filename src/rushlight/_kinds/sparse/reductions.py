"""Sums, norms, softmax and comparisons of whole tensors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.typing import DType, Tensor
from ..._dispatch.rules import COMPARES, REDUCES_STORED, SUMS, SUMS_TO_SIZE
from ..._ops.indexing.sparse_indices import flatten_coordinates
from ..._tensor.subclasses import without_overrides
from .bridge import coalesced, dense, renamed, sample, sparse_from, values_of
from .calls import LARGEST_WHOLE_GRADIENT, Rule, call_with, refuse
from .conversions import as_coo, in_layout_of, without_repeats
from .pattern import coo


def summed(input: Any, dims: Sequence[int], keepdim: bool, dtype: DType | None) -> Tensor:
    """It is dense if no sparse dimension is left."""
    own = input._pattern
    dims, count = _core.wrap_dims(dims or None, input.ndim), len(own.shape)
    values = own.flat(values_of(input))
    inner = [dim - count + 1 for dim in dims if dim >= count]
    kept = [dim for dim in range(count) if dim not in dims]
    if not kept and not (keepdim and own.pointers is not None):
        total = values.sum([0, *inner] if input.ndim else 0, dtype=dtype)
        return total.view(_core.reduced_shape(input.shape, dims, True)) if keepdim and input.ndim else total
    dtype = dtype or (values.dtype if values.dtype._is_inexact else _dtypes.int64)
    values = values.sum(inner, keepdim, dtype=dtype) if inner else values.to(dtype, copy=len(kept) == count)
    if len(kept) == count:
        return sparse_from(own.copy(), own.unflat(values))
    coordinates = own.coordinates()
    if keepdim:
        coordinates = coordinates * coordinates.new_tensor([dim in kept for dim in range(count)])[:, None]
    shape = _core.reduced_shape(own.shape, [dim for dim in dims if dim < count], keepdim)
    total = coalesced(sparse_from(coo(coordinates if keepdim else coordinates[kept], shape), values))
    return in_layout_of(total, own) if keepdim and not own.blocksize else total


def _summing(op: Any, input: Any, dims: Any, keepdim: bool, dtype: DType | None) -> Tensor:
    """A dense sum has a dense gradient, from the operator's own node, unless that would be too large."""
    is_dense = not dims or set(range(len(input._pattern.shape))) <= set(_core.wrap_dims(dims, input.ndim))
    if is_dense and input.requires_grad and _core.is_grad_enabled() and input.numel() <= LARGEST_WHOLE_GRADIENT:
        return without_overrides(op, input, dims, keepdim, dtype=dtype)
    return summed(input, dims, keepdim, dtype)


def _summing_to_size(op: Any, input: Any, size: Sequence[int]) -> Tensor:
    """It makes the gradient of an operand that was broadcast."""
    added = input.ndim - len(size)
    if added < 0 or any(wanted not in (1, own) for wanted, own in zip(size, input.shape[added:], strict=True)):
        raise RuntimeError(f"the shape {list(size)} cannot be broadcast to {list(input.shape)}")
    dims = [dim for dim in range(input.ndim) if dim < added or size[dim - added] != input.size(dim)]
    return dense(summed(as_coo(input), dims, True, input.dtype)).view(size) if dims else input


def _reducing_stored(op: Any, input: Any, *options: Any) -> Tensor:
    """A reduction of all elements to which zeros add nothing."""
    named = {each.name: value for each, value in zip(op._definition.parameters()[1:], options, strict=True)}
    order, dims = named.get("p", named.get("ord")), named.get("dim")
    is_whole = (
        dims in (None, ()) or len(_core.wrap_dims([dims] if isinstance(dims, int) else dims, input.ndim)) >= input.ndim
    )
    if not is_whole or named.get("keepdim") or order == "nuc" or (isinstance(order, int | float) and order < 0):
        refuse(op, input, why=" with these arguments")
    values = values_of(without_repeats(input)).flatten()
    # A norm of no elements would raise for the order infinity.
    values = values if len(values) or not input.numel() else values.sum(0, True, dtype=values.dtype)
    result = call_with(op, op, (values, *(named | {"dim": None}).values()))
    return renamed(result, "NormBackward1") if "p" in named else result


def _comparing(op: Any, input: Any, other: Any, *options: Any) -> bool:
    """Two sparse tensors are compared at the places that either stores."""
    if not (input._is_sparse_layout and other._is_sparse_layout):
        refuse(op, input, other)
    if input.shape != other.shape and not options:
        return False
    union = coalesced(as_coo(input.detach()) + as_coo(other.detach()))._pattern
    return call_with(op, op, (sample(input, union), sample(other, union), *options))


def softmax(input: Any, dim: int, dtype: DType | None, is_log: bool) -> Tensor:
    """The places that are not stored count as minus infinity."""
    input = without_repeats(input if dtype is None else input.to(dtype))
    dim, pattern, values = _core.wrap_dim(dim, input.ndim), input._pattern, values_of(input)
    count, node = len(pattern.shape), f"Sparse{'Log' * is_log}SoftmaxBackward0"
    if not values.is_floating_point():
        raise NotImplementedError(f"expected floating-point values, got {values.dtype}")
    if dim >= count:
        axis = dim - count + pattern.entry_ndim
        return sparse_from(pattern.copy(), values.log_softmax(axis) if is_log else values.softmax(axis), node)
    others = [each for each in range(count) if each != dim]
    sizes = [pattern.shape[each] for each in others]
    groups, group_count = flatten_coordinates(pattern.coordinates()[others], sizes), math.prod(sizes)
    if group_count > 4 * len(groups) and not groups.is_meta:
        distinct, groups = groups.unique(return_inverse=True)
        group_count = len(distinct)
    rows = pattern.flat(values).to(values.dtype._computed_as)
    totals = rows.new_zeros((group_count, *rows.shape[1:]))
    spread = groups.view(-1, *[1] * (rows.ndim - 1)).expand(rows.shape)
    shifted = rows - totals.scatter_reduce(0, spread, rows.detach(), "amax", include_self=False).index_select(0, groups)
    powers = shifted.exp()
    sums = totals.index_add(0, groups, powers).index_select(0, groups)
    result = shifted - sums.log() if is_log else powers / sums
    return sparse_from(pattern.copy(), pattern.unflat(result.to(values.dtype)), node)


RULES: dict[Any, Rule] = {
    SUMS: _summing,
    SUMS_TO_SIZE: _summing_to_size,
    REDUCES_STORED: _reducing_stored,
    COMPARES: _comparing,
}
