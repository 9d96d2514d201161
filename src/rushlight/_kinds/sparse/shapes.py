"""The rules of operators that move elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.layouts import sparse_coo, sparse_csc, sparse_csr
from ..._base.typing import Tensor
from ..._core import wrap_dim
from ..._dispatch.rules import (
    CONCATENATES,
    EXPANDS,
    NARROWS,
    PERMUTES,
    SELECTS,
    SELECTS_SLICES,
    SQUEEZES,
    STACKS,
    SUBSCRIPTS,
    TRANSPOSES,
    UNBINDS,
    UNSQUEEZES,
    VIEWS_PARTS,
)
from ..._ops.memory.ranges import arange
from ..._ops.reductions.sets import searchsorted
from ..._ops.shape.join import cat
from .bridge import become, renamed, sparse_from, values_of
from .calls import Rule, keeps_derivatives, refuse
from .conversions import as_coo, in_layout_of
from .pattern import TRANSPOSED, Pattern, coo, is_sorted
from .tensor import SparseTensor, wrap


def _parts(tensor: Any) -> tuple[Pattern, Tensor, Tensor]:
    """The pattern, the checked coordinates and the values, as COO."""
    entries = as_coo(tensor)
    return entries._pattern, entries._pattern.coordinates(), values_of(entries)


def _without(rows: Tensor, row: int) -> Tensor:
    return cat([rows[:row], rows[row + 1 :]])


def _with_size(shape: tuple[int, ...], dim: int, *sizes: int) -> tuple[int, ...]:
    return (*shape[:dim], *sizes, *shape[dim + 1 :])


def _unclaimed(pattern: Pattern) -> Pattern:
    """PyTorch's views along a dense dimension forget that they are coalesced."""
    return coo(pattern.indices, pattern.shape) if pattern.layout is sparse_coo else pattern


def viewing_in_place(op: Any, input: Any, *options: Any) -> Tensor:
    return become(input, op._definition.forms[0](input, *options), op.__name__)


def _permuted(input: Any, dims: list[int]) -> SparseTensor:
    pattern, values = input._pattern, input._stored
    count = len(pattern.shape)
    outer, inner = dims[:count], [dim - count + pattern.entry_ndim for dim in dims[count:]]
    if sorted(outer) != list(range(count)):
        raise RuntimeError(f"the order {dims} exchanges sparse and dense dimensions")
    shape = tuple([pattern.shape[dim] for dim in outer])
    if pattern.layout is sparse_coo:
        if outer != sorted(outer):
            indices = pattern.indices.flip(0) if count == 2 else pattern.indices[outer]
            pattern = coo(indices, shape)
        return sparse_from(pattern, values if inner == sorted(inner) else values.permute(0, *inner))
    batch = outer[:-2]
    if sorted(batch) != list(range(count - 2)):
        raise RuntimeError(f"the order {dims} exchanges batch and sparse dimensions")
    step = -1 if outer[-1] < outer[-2] else 1
    indices, pointers = pattern.indices, pattern.pointers
    if batch != sorted(batch):
        indices, pointers = indices.permute(*batch, -1), pointers.permute(*batch, -1)
    order = [*batch, count - 2, *range(count - 1, pattern.entry_ndim)[::step], *inner]
    layout = pattern.layout if step == 1 else TRANSPOSED[pattern.layout]
    moved = Pattern(layout, shape, indices, True, pointers, pattern.blocksize[::step])
    return sparse_from(moved, values if order == sorted(order) else values.permute(order))


@keeps_derivatives
def _transposing(op: Any, input: Any, *dims: int) -> Tensor:
    if not dims and input.ndim > 2:
        raise RuntimeError(f"expected at most 2 dimensions, got the shape {list(input.shape)}")
    first, second = (wrap_dim(dim, input.ndim) for dim in dims or (0, -1))
    swapped = _permuted(input, [{first: second, second: first}.get(dim, dim) for dim in range(input.ndim)])
    if not input.is_sparse:
        return swapped
    # As in PyTorch, the transpose of a COO tensor is a copy.
    pattern = swapped._pattern
    return wrap(pattern.copy() if pattern is input._pattern else pattern, swapped._stored.clone())


@keeps_derivatives
def _permuting(op: Any, input: Any, dims: Sequence[int]) -> Tensor:
    order = [wrap_dim(dim, input.ndim) for dim in dims]
    if sorted(order) != list(range(input.ndim)):
        raise RuntimeError(f"the order {list(dims)} must name each dimension of {list(input.shape)} once")
    return _permuted(input, order)


@keeps_derivatives
def _unsqueezing(op: Any, input: Any, dim: int) -> Tensor:
    dim, pattern, values = wrap_dim(dim, input.ndim + 1), input._pattern, values_of(input)
    shape, indices = (*pattern.shape[:dim], 1, *pattern.shape[dim:]), pattern.indices
    if dim > len(pattern.shape):
        return sparse_from(_unclaimed(pattern), values.unsqueeze(dim - len(pattern.shape) + pattern.entry_ndim))
    if pattern.layout is sparse_coo:
        return sparse_from(coo(cat([indices[:dim], indices.new_zeros(1, pattern.nnz), indices[dim:]]), shape), values)
    if dim > len(pattern.batch):
        refuse(op, input, why=", except among the batch's dimensions")
    moved = pattern._replace(shape=shape, indices=indices.unsqueeze(dim), pointers=pattern.pointers.unsqueeze(dim))
    return sparse_from(moved, values.unsqueeze(dim))


def _squeezing(op: Any, input: Any, dims: Sequence[int] | None) -> Tensor:
    result = sparse_from(input._pattern, values_of(input))
    for dim in sorted(_core.wrap_dims(dims, input.ndim), reverse=True):
        result = result.select(dim, 0) if input.shape[dim : dim + 1] == (1,) else result
    return result


def _compressed_line(input: Any, index: int, shape: tuple[int, ...]) -> Tensor:
    """A row of CSR or a column of CSC, which costs only what it stores."""
    pattern = input._pattern
    start, end = pattern.pointers[index : index + 2].tolist()
    if not 0 <= start <= end <= pattern.nnz:
        raise RuntimeError(f"the compressed indices {start} and {end} fall, or overshoot the {pattern.nnz} elements")
    indices = pattern.indices[None, start:end].long()
    return sparse_from(coo(indices, shape, is_sorted(indices, shape)), values_of(input)[start:end])


def _selecting(op: Any, input: Any, dim: int, index: int) -> Tensor:
    if not input.ndim:
        raise IndexError("a 0-d tensor has no dimension to select from")
    dim, pattern = wrap_dim(dim, input.ndim), input._pattern
    if not -input.size(dim) <= index < input.size(dim):
        raise IndexError(f"the index {index} is out of range for dimension {dim} of size {input.size(dim)}")
    index, shape = index % input.size(dim), _with_size(pattern.shape, dim)
    if dim >= len(pattern.shape):
        return sparse_from(
            _unclaimed(pattern), values_of(input).select(dim - len(pattern.shape) + pattern.entry_ndim, index)
        )
    if dim < len(pattern.batch):
        indices, pointers = pattern.indices.select(dim, index), pattern.pointers.select(dim, index)
        part = pattern._replace(shape=shape, indices=indices, pointers=pointers)
        return sparse_from(part, values_of(input).select(dim, index))
    if pattern.layout is (sparse_csc if dim else sparse_csr) and not pattern.batch:
        return _compressed_line(input, index, shape)
    _, coordinates, values = _parts(input)
    kept = (coordinates[dim] == index).nonzero().view(-1)
    values = values.index_select(0, kept)
    if not shape:
        return values.sum(0, dtype=values.dtype)
    coordinates = _without(coordinates, dim).index_select(1, kept)
    return sparse_from(coo(coordinates, shape, not input.is_sparse and is_sorted(coordinates, shape)), values)


def _unbinding(op: Any, input: Any, dim: int) -> tuple[Tensor, ...]:
    return tuple(renamed(input.select(dim, index), "UnbindBackward0") for index in range(input.size(dim)))


def _narrowing(op: Any, input: Any, dim: int, start: Any, length: int) -> Tensor:
    if not input.ndim:
        raise RuntimeError("a 0-d tensor cannot be narrowed")
    dim, own, start = wrap_dim(dim, input.ndim), input._pattern, int(start)
    size = input.size(dim)
    if not -size <= start <= size:
        raise IndexError(f"the start {start} is out of range for dimension {dim} of size {size}")
    start += size * (start < 0)
    if not 0 <= length <= size - start:
        raise RuntimeError(f"a length of {length} from {start} does not fit dimension {dim} of size {size}")
    if dim >= len(own.shape):
        return sparse_from(
            own.copy(), values_of(input).narrow_copy(dim - len(own.shape) + own.entry_ndim, start, length)
        )
    pattern, coordinates, values = _parts(input)
    kept = ((coordinates[dim] >= start) & (coordinates[dim] < start + length)).nonzero().view(-1)
    coordinates = coordinates.index_select(1, kept)
    coordinates[dim] -= start
    part = coo(coordinates, _with_size(own.shape, dim, length), pattern.is_coalesced)
    return in_layout_of(sparse_from(part, values.index_select(0, kept)), own)


def _selecting_slices(op: Any, input: Any, dim: int, index: Any) -> Tensor:
    if index._is_sparse_layout:
        refuse(op, input, index)
    if not input.ndim or index.ndim != 1 or index.dtype not in (_dtypes.int64, _dtypes.int32):
        raise IndexError(f"expected a vector of integers to index {list(input.shape)}, got {list(index.shape)}")
    dim, own = wrap_dim(dim, input.ndim), input._pattern
    size, index = input.size(dim), index.long()
    if len(index) and not -size <= int(index.min()) <= int(index.max()) < size:
        raise IndexError(f"an index is out of range for dimension {dim} of size {size}")
    index = index.where(index >= 0, index + size)
    if dim >= len(own.shape):
        return sparse_from(own.copy(), values_of(input).index_select(dim - len(own.shape) + own.entry_ndim, index))
    _, coordinates, values = _parts(input)
    # A join: each index takes the run of elements that have it, once they are sorted by that coordinate.
    along, order = coordinates[dim].sort(stable=True)
    starts = searchsorted(along, index)
    counts = searchsorted(along, index, right=True) - starts
    owners = counts.repeat_interleave()
    taken = order[arange(len(owners), device=index.device) + (starts + counts - counts.cumsum(0))[owners]]
    coordinates = coordinates.index_select(1, taken)
    coordinates[dim] = owners
    part = coo(coordinates, _with_size(own.shape, dim, len(index)))
    return in_layout_of(sparse_from(part, values.index_select(0, taken)), own)


def _subscripting(op: Any, input: Any, key: Any) -> Tensor:
    """Integers, slices with no step, `None` and one `...`."""
    keys = key if isinstance(key, tuple) else (key,)
    if not input._is_sparse_layout:
        refuse(op, input, key)
    used, dim, result = sum(each is not None and each is not ... for each in keys), 0, input
    if used > input.ndim or sum(each is ... for each in keys) > 1:
        raise IndexError(f"too many indices for a tensor of {input.ndim} dimensions")
    for each in keys:
        if each is ...:
            dim += input.ndim - used
        elif each is None:
            result, dim = result.unsqueeze(dim), dim + 1
        elif isinstance(each, slice) and each.step in (None, 1):
            span = range(result.size(dim))[each]
            result, dim = result if each == slice(None) else result.narrow(dim, span.start, len(span)), dim + 1
        elif hasattr(each, "__index__") and not getattr(each, "ndim", 0) and not _is_bool(each):
            result = result.select(dim, each.__index__())
        else:
            refuse(op, input, why=f" with an index of the type {type(each).__name__}; use index_select()")
    return result


def _is_bool(key: Any) -> bool:
    return isinstance(key, bool) or getattr(key, "dtype", None) is _dtypes.bool


def _concatenating(op: Any, tensors: Sequence[Any], dim: int) -> Tensor:
    first = tensors[0]
    if any(each.layout is not first.layout for each in tensors):
        refuse(op, tensors)
    if not first.ndim:
        raise RuntimeError("0-d tensors cannot be concatenated")
    dim, count = wrap_dim(dim, first.ndim), len(first._pattern.shape)
    for each in tensors:
        form = each.ndim, _with_size(each.shape, dim), len(each._pattern.shape)
        if form != (first.ndim, _with_size(first.shape, dim), count):
            raise RuntimeError(
                f"tensors of the shapes {list(first.shape)} and {list(each.shape)}, with {count} and {form[2]} sparse "
                f"dimensions, cannot be joined along dimension {dim}"
            )
    parts, total = list(map(_parts, tensors)), sum(each.size(dim) for each in tensors)
    coordinates, start, first_entry, all_values = cat([each[1] for each in parts], 1), 0, 0, []
    for each, (_, _, values) in zip(tensors, parts, strict=True):
        if dim < count:
            coordinates[dim, first_entry : first_entry + len(values)].add_(start)
        else:
            axis = dim - count + 1
            before, after = (
                values.new_zeros(_with_size(values.shape, axis, size))
                for size in (start, total - start - each.size(dim))
            )
            values = cat([before, values, after], axis)
        all_values.append(values)
        start, first_entry = start + each.size(dim), first_entry + len(values)
    joined = coo(coordinates, _with_size(first.shape, dim, total))
    return in_layout_of(sparse_from(joined, cat(all_values)), first._pattern)


@keeps_derivatives
def _stacking(op: Any, tensors: Sequence[Any], dim: int) -> Tensor:
    if any(each.shape != tensors[0].shape for each in tensors):
        raise RuntimeError(f"expected tensors of one shape, got {[list(each.shape) for each in tensors]}")
    return cat([each.unsqueeze(dim) for each in tensors], dim)


def _expanding(op: Any, input: Any, size: Sequence[int]) -> Tensor:
    """New dimensions are sparse. Each element is stored once for each place that it fills."""
    added = len(size) - input.ndim
    shape = tuple(_core.expand(_core.empty((), input.dtype, "meta").expand(input.shape), size).shape)
    own, (_, coordinates, values) = input._pattern, _parts(input)
    count = added + len(own.shape)
    coordinates = cat([coordinates.new_zeros(added, len(values)), coordinates])
    for dim, old in enumerate((*[1] * added, *own.shape)):
        if shape[dim] != old:
            places = arange(shape[dim], device=input.device).repeat_interleave(len(values))
            coordinates, values = coordinates.repeat(1, shape[dim]), values.repeat(shape[dim], *[1] * (values.ndim - 1))
            coordinates[dim] = places
    spread = coo(coordinates, shape, own.is_coalesced and own.layout is sparse_coo and shape[added:count] == own.shape)
    return in_layout_of(sparse_from(spread, values.expand(len(values), *shape[count:]).contiguous()), own)


def _viewing_parts(op: Any, input: Any) -> Tensor:
    if not input.dtype.is_complex and input.ndim == len(input._pattern.shape):
        raise RuntimeError("the last dimension, which holds the two parts, must be dense and not sparse")
    return sparse_from(input._pattern, op(values_of(input)))


RULES: dict[Any, Rule] = {
    TRANSPOSES: _transposing,
    PERMUTES: _permuting,
    UNSQUEEZES: _unsqueezing,
    SQUEEZES: _squeezing,
    SELECTS: _selecting,
    UNBINDS: _unbinding,
    NARROWS: _narrowing,
    SELECTS_SLICES: _selecting_slices,
    SUBSCRIPTS: _subscripting,
    CONCATENATES: _concatenating,
    STACKS: _stacking,
    EXPANDS: _expanding,
    VIEWS_PARTS: _viewing_parts,
}
