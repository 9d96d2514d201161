"""The rules of element-wise operators."""

from __future__ import annotations

import math
from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.dtypes import can_cast
from ..._base.layouts import sparse_coo
from ..._base.scopes import Setting
from ..._base.typing import DType, Tensor
from ..._dispatch.definitions import works_in_place
from ..._dispatch.rules import ADDS, FILLS_STORED, KEEPS_ZERO, MAPS_LINEARLY, SCALES, SUBTRACTS
from ..._ops.indexing.sparse_indices import merge_positions
from ..._ops.shape.join import cat
from .bridge import become, coalesced, dense, look_up, sample, sorted_entries, sparse_from, values_of
from .calls import Rule, call_with, keeps_derivatives, refuse
from .conversions import as_coo, in_layout_of, without_repeats
from .memory import to_hold
from .pattern import coo
from .tensor import SparseTensor, hold, wrap

# A sum with fewer stored elements than this is never coalesced unasked.
FEWEST_COALESCED = 1000


def is_sparse(value: Any) -> bool:
    return type(value) is SparseTensor


def _is_uniform(value: Any) -> bool:
    return not isinstance(value, Tensor) or (not value.ndim and not is_sparse(value))


def _replace(target: Any, result: Any) -> Tensor:
    if result.shape != target.shape:
        raise RuntimeError(
            f"a result of shape {list(result.shape)} cannot be stored in a tensor of shape {list(target.shape)}"
        )
    result = to_hold(target, result)
    return hold(target, result._pattern, result._stored)


def _keeping_zero(op: Any, input: Any, *others: Any) -> Tensor:
    """Any element-wise operator runs on the values, if with its other arguments it maps zero to zero."""
    if not is_sparse(input) or not all(map(_is_uniform, others)):
        refuse(op, input, *others)
    in_place = works_in_place(op)
    with Setting(_core.thread_state, grad_enabled=False, modes=None, dispatch_modes=None, defers=False):
        plain = [each.cpu() if isinstance(each, Tensor) and not each.is_meta else each for each in others]
        if call_with(op, op, (_core.empty((1,), input.dtype, "cpu").zero_(), *plain)).item():
            refuse(op, input, why=", since it would change the zeros")
    source = without_repeats(input)
    if not in_place:
        return sparse_from(source._pattern.copy(), call_with(op, op, (values_of(source), *others)))
    is_recorded = any(isinstance(each, Tensor) and each._is_differentiated for each in (input, *others))
    values = values_of(source).clone() if is_recorded else source._stored
    return become(input, sparse_from(source._pattern, call_with(op, op, (values, *others))), op.__name__)


@keeps_derivatives
def _mapping_linearly(op: Any, input: Any, *others: Any) -> Tensor:
    """The values of one place may be mapped before they are added up."""
    values = call_with(op, op, (input._stored, *others))
    return input if works_in_place(op) else wrap(input._pattern.copy(), values)


def _filling_stored(op: Any, input: Any, *others: Any) -> Tensor:
    if not is_sparse(input) or input.is_sparse or not all(map(_is_uniform, others)):
        refuse(op, input, *others)
    if not works_in_place(op):
        return sparse_from(input._pattern.copy(), call_with(op, op, (values_of(input), *others)))
    values = values_of(input).clone() if input._is_differentiated else input._stored
    return become(input, sparse_from(input._pattern, call_with(op, op, (values, *others))), op.__name__)


def _check_alike(a: Any, b: Any) -> None:
    if a.shape != b.shape or len(a._pattern.shape) != len(b._pattern.shape):
        raise RuntimeError(
            f"sparse tensors must agree in their shapes and their sparse dimensions, but got {list(a.shape)} with "
            f"{a.sparse_dim()} and {list(b.shape)} with {b.sparse_dim()}"
        )


def _add_into_dense(target: Tensor, source: Any, alpha: Any) -> Tensor:
    """It touches only the stored places."""
    if target.shape != source.shape:
        raise RuntimeError(f"a sparse tensor of shape {list(source.shape)} cannot be added to {list(target.shape)}")
    if not can_cast(_core.result_type((target, source)), target.dtype):
        raise RuntimeError(f"a result of {source.dtype} cannot be stored in a tensor of {target.dtype}")
    pattern = source._pattern
    rows = pattern.flat(source._stored).to(target.dtype)
    if len(pattern.shape) == 1:
        return target.index_add_(0, pattern.positions(), rows, alpha=alpha)
    if target._is_row_major:
        target.view(math.prod(pattern.shape), *rows.shape[1:]).index_add_(0, pattern.positions(), rows, alpha=alpha)
        return target
    return target.index_put_(tuple(pattern.coordinates()), rows if alpha == 1 else rows * alpha, True)


def _scaled(values: Tensor, alpha: Any, dtype: DType) -> Tensor:
    """A copy, for which `add` decides whether `alpha` suits the dtype."""
    return values.new_zeros((), dtype=dtype).add(values.to(dtype), alpha=alpha)


def _sum_of_sparse(a: Any, b: Any, alpha: Any) -> SparseTensor:
    own = a._pattern
    if a.shape == b.shape and a.is_sparse and b.is_sparse and not (own.nnz and b._pattern.nnz):
        source, factor = (b, alpha) if b._pattern.nnz else (a, 1)
        return wrap(source._pattern.copy(), _scaled(source._stored, factor, _core.result_type((a, b))))
    _check_alike(a, b)
    is_coalesced = own.is_coalesced and b._pattern.is_coalesced
    # Where there are repeats anyway, PyTorch merges only contiguous values. Programs can tell by `_nnz`.
    is_merged = is_coalesced or (a._stored._is_row_major and b._stored._is_row_major)
    if is_merged and own.equals(b._pattern):
        return wrap(own.copy()._replace(is_coalesced=is_coalesced), a._stored.add(b._stored, alpha=alpha))
    first, second, dtype = as_coo(a), as_coo(b), _core.result_type((a, b))
    indices, values = cat([first._pattern.indices, second._pattern.indices], 1), first._stored.to(dtype)
    if is_merged and not a.is_meta:
        slots = merge_positions(first._pattern.positions(), second._pattern.positions())
        count = int(slots[-1])
        indices = indices.new_empty((len(indices), count)).index_copy_(1, slots[:-1], indices)
        merged = values.new_zeros((count, *values.shape[1:])).index_add_(0, slots[: len(values)], values)
        values = merged.index_add_(0, slots[len(values) : -1], _scaled(second._stored, alpha, dtype))
    else:
        values = cat([values, _scaled(second._stored, alpha, dtype)])
    total = wrap(coo(indices, own.shape, first._pattern.is_coalesced and second._pattern.is_coalesced), values)
    if own.layout is not sparse_coo:
        return in_layout_of(total, own)
    # Repeats must not pile up without bound in a sum that runs on.
    return coalesced(total) if len(values) > max(2 * math.prod(own.shape), FEWEST_COALESCED) else total


def _add(op: Any, input: Any, other: Any, alpha: Any) -> Tensor:
    if not isinstance(input, Tensor) or not isinstance(other, Tensor):
        refuse(op, input, other, why=" with a number, which would change the zeros")
    if input.device != other.device:
        raise RuntimeError(f"expected all tensors on one device, but found {input.device} and {other.device}")
    if is_sparse(input) and is_sparse(other):
        total = _sum_of_sparse(input, other, alpha)
        return _replace(input, total) if works_in_place(op) else total
    if works_in_place(op):
        if is_sparse(input):
            raise RuntimeError(f"a dense sum cannot be stored in a tensor of the layout {input.layout}")
        return _add_into_dense(input, other, alpha)
    if is_sparse(input):
        input, other, alpha = other if alpha == 1 else other * alpha, input, 1
    return _add_into_dense(input.to(_core.result_type((input, other)), copy=True), other, alpha)


@keeps_derivatives
def _adding(op: Any, input: Any, other: Any, alpha: Any) -> Tensor:
    return _add(op, input, other, alpha)


@keeps_derivatives
def _subtracting(op: Any, input: Any, other: Any, alpha: Any) -> Tensor:
    if any(getattr(each, "dtype", None) is _dtypes.bool for each in (input, other)):
        raise RuntimeError("not defined for bool tensors; use ^ or logical_xor()")
    return _add(op, input, other, -alpha)


def _product_of_sparse(a: Any, b: Any) -> SparseTensor:
    own = a._pattern
    if a.shape != b.shape:
        shape = _core.broadcast_shapes((a.shape, b.shape))
        return _product_of_sparse(a.broadcast_to(shape), b.broadcast_to(shape))
    _check_alike(a, b)
    if own.nnz and b._pattern.nnz and not (own.is_coalesced and b._pattern.is_coalesced):
        longer, shorter = (
            (b, a) if own.is_coalesced or (not b._pattern.is_coalesced and b._nnz() >= own.nnz) else (a, b)
        )
        if own.layout is b.layout:
            return wrap(longer._pattern.copy(), longer._stored * sample(shorter, longer._pattern))
    if own.is_coalesced and own.equals(b._pattern):
        return wrap(own.copy(), a._stored * b._stored)
    (coordinates, positions, rows), (_, among, other_rows) = sorted_entries(a), sorted_entries(b)
    kept = places = positions[:0]
    if len(among):
        places, is_stored = look_up(positions, among)
        places = places.index_select(0, kept := is_stored.nonzero().view(-1))
    values = rows.index_select(0, kept) * other_rows.index_select(0, places)
    return in_layout_of(wrap(coo(coordinates.index_select(1, kept), own.shape, True), values), own)


@keeps_derivatives
def _scaling(op: Any, input: Any, other: Any) -> Tensor:
    """A product or a quotient. The places that are not stored stay zero, even beside an infinity."""
    in_place, is_product = works_in_place(op), op.__name__.startswith("mul")
    if is_sparse(input) and _is_uniform(other):
        # True and True make one, but not once they have become numbers.
        source = coalesced(input) if input.dtype is _dtypes.bool and not in_place else input
        values = op(source._stored, other)
        return input if in_place else wrap(source._pattern.copy(), values)
    if not is_product and is_sparse(other):
        refuse(op, input, other, why=", since it would divide by the zeros")
    if not is_sparse(input):
        return input.copy_(dense(other * input)) if in_place else op(other, input)
    if is_sparse(other):
        product = _product_of_sparse(input, other)
        return _replace(input, product) if in_place else product
    shape = _core.broadcast_shapes((input.shape, other.shape))
    source = input if shape == input.shape else input.broadcast_to(shape)
    values = op._definition.forms[0](source._stored, sample(other.expand(shape), source._pattern))
    return _replace(input, wrap(source._pattern, values)) if in_place else wrap(source._pattern.copy(), values)


RULES: dict[Any, Rule] = {
    KEEPS_ZERO: _keeping_zero,
    MAPS_LINEARLY: _mapping_linearly,
    FILLS_STORED: _filling_stored,
    ADDS: _adding,
    SUBTRACTS: _subtracting,
    SCALES: _scaling,
}
