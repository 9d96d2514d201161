"""Square brackets: basic, advanced and boolean indexing, to read and to assign."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from functools import cache
from operator import index as as_integer
from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.layouts import preserve_format
from ..._base.typing import Builder, Call, Ints, Operand, Size, Tensor
from ..._core import is_basic, kernels
from ..._devices.interface import Selection
from ..._dispatch.callbacks import hook
from ..._dispatch.definitions import IndexedGrad, composite, mutating, operator, view
from ..._dispatch.rules import INDEXES, MOVES_ELEMENTS, PUTS_AT_INDICES, SUBSCRIPTS, WIDEST_ON_GPU, WRITES_VALUES
from ..._tensor.arrays import foreign_operand, is_numpy
from ..checks import check_same_dtype
from ..memory.data import as_tensor
from .scattering import scatter_into

# One entry for each leading dimension: None takes it whole, and a mask covers as many as it has.
Indices = Sequence[Tensor | None]
MASK_DTYPES = (_dtypes.bool, _dtypes.uint8)
WHOLE = slice(None)


@hook
@view(shortcut=_core.basic_index)
def _basic_index(input: Tensor, key: Any) -> Tensor:
    return _core.basic_index(input, key)


def _steps(shape: Ints, key: Any) -> Iterator[tuple[str, list[int], tuple[int, ...]]]:
    """The views that add up to a basic subscript: ATen's name for each, its input's shape, and its other arguments."""
    parts, sizes, dim = key if isinstance(key, tuple) else (key,), list(shape), 0
    unnamed = len(sizes) - sum(part is not None and part is not Ellipsis for part in parts)
    for part in parts:
        if part is Ellipsis:
            dim, unnamed = dim + unnamed, 0
        elif part is None:
            yield "unsqueeze", sizes.copy(), (dim,)
            sizes.insert(dim, 1)
            dim += 1
        elif isinstance(part, slice):
            if part != WHOLE or not isinstance(key, tuple):
                end = sys.maxsize if part.stop is None else part.stop
                yield "slice", sizes.copy(), (dim, part.start or 0, end, part.step or 1)
                sizes[dim] = len(range(sizes[dim])[part])
            dim += 1
        else:
            yield "select", sizes.copy(), (dim, part)
            del sizes[dim]


def _steps_back(key: Any) -> bool:
    return any(isinstance(part, slice) and (part.step or 1) < 0 for part in (key if isinstance(key, tuple) else (key,)))


@_basic_index.rule("aten")
def _(aten: Any, input: Tensor, key: Any) -> Tensor:
    _core.basic_index(input, key)  # It refuses a bad subscript as a whole.
    if _steps_back(key):
        return NotImplemented
    overloads, shown = (
        {"unsqueeze": aten.unsqueeze.default, "slice": aten.slice.Tensor, "select": aten.select.int},
        None,
    )
    for name, _shape, arguments in _steps(input.shape, key):
        shown = overloads[name](input if shown is None else shown, *arguments)
    return aten.alias.default(input) if shown is None else shown


def _shown_gradient(aten: Any, shape: Ints, grad: Tensor, key: Any) -> Tensor:
    if _steps_back(key):
        _basic_index(total := grad.new_zeros(shape), key).copy_(grad)
        return total
    for name, sizes, arguments in reversed(list(_steps(shape, key))):
        if name == "unsqueeze":
            grad = aten.squeeze.dim(grad, *arguments)
        else:
            grad = getattr(aten, f"{name}_backward").default(grad, sizes, *arguments)
    return grad


_basic_index.derivatives(
    input=lambda grad, key: IndexedGrad(
        lambda total: _basic_index(total, key).add_(grad), lambda aten, shape: _shown_gradient(aten, shape, grad, key)
    )
)


@_basic_index.rule("batching")
def _(call: Call, input: Tensor, key: Any) -> Any:
    _core.basic_index(input, key)  # It checks the key against one sample.
    return call.run(input=call.rows(input), key=(slice(None), *(key if isinstance(key, tuple) else (key,))))


def _plain_part(part: Any) -> Any:
    """One part of a subscript as an int, a slice of ints, None, the ellipsis, a bool or a tensor."""
    if isinstance(part, slice):
        return slice(*(None if bound is None else as_integer(bound) for bound in (part.start, part.stop, part.step)))
    if part is None or part is Ellipsis or isinstance(part, bool):
        return part
    if isinstance(part, list | tuple | range) or is_numpy(part, "ndarray", "bool_"):
        is_list = isinstance(part, list | tuple | range)
        part = as_tensor(part, device="cpu")
        part = part.long() if is_list and not part.numel() else part
    if not isinstance(part, Tensor):
        if not hasattr(part, "__index__"):
            raise (TypeError if isinstance(part, str) else IndexError)(
                f"a {type(part).__name__} is no index; use integers, slices, None, ..., masks or integer tensors"
            )
        return as_integer(part)
    if part.dtype._is_inexact:
        raise IndexError(f"a tensor of {part.dtype} is no index; use integers or a mask")
    if part.ndim or part.is_meta or part._is_batched:
        return part
    return bool(part) if part.dtype in MASK_DTYPES else part.item()


def _spread_key(key: Any) -> Sequence[Any]:
    # A short list that holds more than numbers is an old spelling of a tuple.
    nested = Tensor | list | tuple | slice | type(...) | None
    is_spread = (
        isinstance(key, list)
        and len(key) < 32
        and any(isinstance(part, nested) or is_numpy(part, "ndarray") for part in key)
    )
    return key if is_spread or isinstance(key, tuple) else (key,)


def dims_taken(part: Any) -> int:
    if isinstance(part, Tensor):
        return part.ndim if part.dtype in MASK_DTYPES else 1
    return int(not (part is None or part is Ellipsis or isinstance(part, bool)))


def _split_key(input: Tensor, key: Any) -> tuple[Tensor, list[Tensor | None]]:
    """The view that the basic parts of `key` select, and the tensors that index that view."""
    parts = [_plain_part(part) for part in _spread_key(key)]
    unnamed = input.ndim - sum(map(dims_taken, parts))
    if unnamed < 0:
        raise IndexError(f"too many indices ({input.ndim - unnamed}) for a tensor of shape {list(input.shape)}")
    basic: list[Any] = []
    indices: list[Tensor | None] = []
    for part in parts:
        if isinstance(part, bool):
            basic.append(None)
            indices.append(_core.from_data([part], None))
        elif isinstance(part, Tensor):
            basic += [WHOLE] * dims_taken(part)
            indices.append(part)
        elif part is Ellipsis:
            basic += [WHOLE] * unnamed
            indices += [None] * unnamed
            unnamed = 0
        else:
            basic.append(part)
            indices += [] if isinstance(part, int) else [None]
    while indices and indices[-1] is None:
        indices.pop()
    return input if indices and all(part == WHOLE for part in basic) else _basic_index(input, tuple(basic)), indices


def picked_place(indices: Indices) -> int | None:
    """The picked dimensions stand where the indexed ones stood if those were adjacent. Otherwise they come first."""
    given = [at for at, index in enumerate(indices) if index is not None]
    return given[0] if given and given[-1] - given[0] == len(given) - 1 else None


def select_by(input: Tensor, indices: Indices) -> tuple[Ints, Selection]:
    """The shape of `input[indices]`, and how its elements pair with those of `input`."""
    shape, dim = input.shape, 0
    dims: list[int] = []
    positions: list[Tensor] = []
    shapes: list[Ints] = []
    for index in indices:
        if index is None:
            dim += 1
            continue
        if not isinstance(index, Tensor):
            raise TypeError(f"expected tensors as indices, got {type(index).__name__}")
        if index.dtype._is_inexact or not (index.is_cpu or index.device is input.device):
            raise IndexError(f"a tensor of {index.dtype} on {index.device} cannot index one on {input.device}")
        is_mask = index.dtype in MASK_DTYPES
        if is_mask and index.shape != shape[dim : dim + index.ndim]:
            raise IndexError(
                f"a mask of shape {list(index.shape)} does not match the shape {list(shape)} from dimension {dim}"
            )
        # A mask of no dimensions supplies no position, but still picks once or not at all.
        coordinates = index.nonzero() if is_mask else index.long()
        shapes.append(coordinates.shape[:1] if is_mask else coordinates.shape)
        found = coordinates.unbind(1) if is_mask else (coordinates,)
        positions += found if input.is_cpu else [each.to(input.device) for each in found]
        dims += range(dim, dim + len(found))
        dim += len(found)
    if dim > len(shape):
        raise IndexError(f"too many indices ({dim}) for a tensor of shape {list(shape)}")
    try:
        picked = _core.broadcast_shapes(shapes)
    except RuntimeError:
        raise IndexError(
            f"indices of shapes {', '.join(str(list(each)) for each in shapes)} do not broadcast"
        ) from None
    place = picked_place(indices) or 0
    walks = [dim for dim in range(len(shape)) if dim not in dims]
    sizes = [shape[dim] for dim in walks]
    walks[place:place], sizes[place:place] = [-1] * len(picked), picked
    return tuple(sizes), Selection(dims, positions, walks, place + len(picked), True, IndexError)


@cache
def _row_walks(index_ndim: int, ndim: int) -> Ints:
    return (-1,) * index_ndim + tuple(range(1, ndim))


def _is_whole_mask(input: Tensor, indices: Indices) -> bool:
    mask = indices[0] if len(indices) == 1 else None
    return (
        isinstance(mask, Tensor)
        and mask.dtype is _dtypes.bool
        and mask.shape == input.shape
        and mask.device is input.device
    )


@operator(mixes_devices=True, shortcut=_core.cpu.plain_index, batching=INDEXES, linear="input")
def _index(input: Tensor, indices: Any) -> Tensor:
    rows = indices[0] if len(indices) == 1 and input.ndim else None
    if rows is not None and rows.dtype is _dtypes.int64 and rows.device is input.device:
        # Picking rows is by far the commonest case, and the shortcut leaves it alone on a GPU or when large.
        shape, walks = (*rows.shape, *input.shape[1:]), _row_walks(rows.ndim, input.ndim)
        selection = Selection._make(((0,), indices, walks, rows.ndim, True, IndexError))
    elif _is_whole_mask(input, indices):
        return kernels(input).compress(input.contiguous(), indices[0].contiguous())
    else:
        shape, selection = select_by(input, indices)
    if input._is_row_major:
        out = _core.empty(shape, input.dtype, input.device)
    else:
        # The dimensions that are not indexed keep their order in memory.
        strides = [input.stride(dim) if dim >= 0 else 0 for dim in selection.walks]
        model = _core.restride(input, shape, strides, input.storage_offset())
        out = _core.empty_like(model, input.dtype, input.device)
    kernels(input).gather(out, input, selection)
    return out


_index.derivatives(
    input=lambda grad, indices: IndexedGrad.scattering(
        grad, lambda total, values: index_put_(total, indices, values, True)
    )
)


@_index.rule("onnx")
def _index_in_onnx(g: Builder, input: Tensor, indices: Any) -> Any:
    found: dict[int, Any] = {}
    dim = 0
    for index in indices:
        if index is not None and index.dtype in MASK_DTYPES:
            coordinates = g.NonZero(index != 0) if index.ndim else g.refuse("with a 0-d mask")
            found |= {dim + at: coordinates.select(0, at) for at in range(index.ndim)}
        elif index is not None:
            found[dim] = index.to(_dtypes.int64)
        dim += index.ndim if index is not None and index.dtype in MASK_DTYPES else 1
    if len(found) == 1:
        return g.Gather(input, *found.values(), axis=min(found))
    points = g.stack(g.broadcast(*found.values()), -1)
    picked = g.GatherND(input.movedim(list(found), list(range(len(found)))), points)
    place, dims = picked_place(indices) or 0, range(points.ndim - 1)
    return picked.movedim(list(dims), [place + each for each in dims])


def _without_leading_ones(value: Tensor, ndim: int) -> Tensor:
    extra = value.ndim - ndim
    return value.view(value.shape[extra:]) if extra > 0 and value.shape[:extra].numel() == 1 else value


@mutating(outplace=preserve_format, mixes_devices=True, batching=PUTS_AT_INDICES, linear="input values")
def _index_put_(input: Tensor, indices: Any, values: Tensor, accumulate: bool) -> None:
    check_same_dtype(input, values)
    if _is_whole_mask(input, indices) and not values.ndim and not accumulate:
        input.masked_fill_(indices[0], values)
        return
    shape, selection = select_by(input, indices)
    values = _core.expand(_without_leading_ones(values, len(shape)).to(input.device), shape)
    scatter_into(input, values, selection, "sum" if accumulate else "assign")


def _put_values_gradient(grad: Tensor, indices: Indices, values_shape: Size) -> Tensor:
    picked = _index(grad, indices)
    return (
        picked.view((1,) * (len(values_shape) - picked.ndim) + tuple(picked.shape))
        if len(values_shape) > picked.ndim
        else picked
    )


_index_put_.derivatives(
    input=lambda grad, indices, accumulate: grad if accumulate else index_put(grad, indices, grad.new_zeros(())),
    values=_put_values_gradient,
)


@_index_put_.rule("onnx")
def _(g: Builder, input: Tensor, indices: Any, values: Tensor, accumulate: bool) -> Any:
    mask = indices[0] if len(indices) == 1 and indices[0].dtype is _dtypes.bool else None
    if mask is not None and not values.ndim and not accumulate:
        return input.masked_fill(mask.reshape((*mask.shape, *[1] * (input.ndim - mask.ndim))), values)
    return g.overwritten(input, lambda each: _index_in_onnx(g, each, indices), values, "add" if accumulate else None)


@composite(function=True)
def index_put_(input: Tensor, indices: Indices, values: Tensor, accumulate: bool = False) -> Tensor:
    """`input[indices] = values`, or with `accumulate`, an addition in which repeated indices all count."""
    _index_put_(input, _as_tuple(indices), values, accumulate)
    return input


@composite(autocast=WIDEST_ON_GPU)
def index_put(input: Tensor, indices: Indices, values: Tensor, accumulate: bool = False) -> Tensor:
    """`index_put_` on a copy."""
    return _index_put_.outplace(input, _as_tuple(indices), values, accumulate)


def _as_tuple(indices: Indices) -> Indices:
    if not isinstance(indices, tuple | list):
        raise TypeError(f"indices must be a tuple of tensors, not {type(indices).__name__}")
    return tuple(indices)


def _are_positions(parts: tuple[Any, ...]) -> bool:
    return all(type(part) is Tensor and part.ndim and part.dtype is _dtypes.int64 for part in parts)


@composite(quantized=MOVES_ELEMENTS, shortcut=_core.plain_subscript, sparse=SUBSCRIPTS)
def __getitem__(input: Tensor, key: Any) -> Tensor:
    """Integers, slices, None and the ellipsis give a view. Index tensors, lists and masks give a copy."""
    if is_basic(key):
        return _basic_index(input, key)
    if type(key) is Tensor and key.ndim:
        return _index(input, (key,))
    if type(key) is tuple and _are_positions(key):
        return _index(input, key)
    shown, indices = _split_key(input, key)
    return _index(shown, tuple(indices)) if indices else shown


def _assignable(value: Any, target: Tensor) -> Operand:
    if isinstance(value, Tensor | int | float | complex):
        return value
    operand = foreign_operand(value)
    if operand is None:
        raise TypeError(
            f"a {type(value).__name__} cannot be assigned to a tensor of {target.dtype}; make it a tensor first"
        )
    return operand


@composite(quantized=WRITES_VALUES)
def __setitem__(input: Tensor, key: Any, value: Any) -> None:
    """Write a number or a tensor, broadcast and cast, to the elements that `key` selects."""
    value = value if type(value) in (float, int, Tensor) else _assignable(value, input)
    target, indices = (_basic_index(input, key), []) if is_basic(key) else _split_key(input, key)
    if indices:
        values = value.to(input.dtype) if isinstance(value, Tensor) else input.new_full((), value)
        _index_put_(target, tuple(indices), values, False)
    elif isinstance(value, Tensor):
        target.copy_(_without_leading_ones(value, target.ndim))
    else:
        target.fill_(value)
