"""Views that rearrange dimensions."""

from __future__ import annotations

import math
from typing import Any

from ... import _core
from ..._base.layouts import contiguous_format
from ..._base.typing import Builder, Call, DType, Ints, Sequence, Size, Tensor
from ..._core import wrap_dim
from ..._dispatch.definitions import IndexedGrad, composite
from ..._dispatch.definitions import view as view_operator
from ..._dispatch.rules import (
    ALONG_DIM,
    ALONG_EXISTING_DIM,
    EXPANDS,
    MOVES_ELEMENTS,
    MOVES_LIKE_OTHER,
    PERMUTES,
    SQUEEZES,
    TRANSPOSES,
    UNSQUEEZES,
)
from ..._names.publish import attribute
from ..checks import check_matrices, check_tensors


def _reshaped(grad: Tensor, input_shape: Size) -> Tensor:
    return grad.reshape(input_shape)


@composite(aten=lambda aten, input, dtype: aten.view.dtype(input.detach(), dtype))
def _reinterpret(input: Tensor, dtype: DType) -> Tensor:
    if input._flips and dtype.to_real() is not input.dtype.to_real():
        raise RuntimeError(
            f"a conjugated or negated view cannot be seen as {dtype}; call resolve_conj() and resolve_neg() first"
        )
    old, new = input.dtype.itemsize, dtype.itemsize
    shape, strides, offset = list(input.shape), list(input.stride()), input.storage_offset()
    if old != new:
        scaled = [*shape[-1:], *strides[:-1], offset]
        if not shape or (strides[-1] != 1 and shape[-1] > 1) or any(each * old % new for each in scaled):
            raise RuntimeError(
                f"the shape {shape} with strides {strides} and offset {offset} of {input.dtype} cannot "
                f"be viewed as {dtype}"
            )
        shape[-1], *strides[:-1], offset = (each * old // new for each in scaled)
        strides[-1] = 1
    shown = _core.detach(input)
    _core.assign(shown, _core.retype(input, dtype, shape, strides, offset))
    return shown


@_reinterpret.rule("batching")
def _(call: Call, input: Tensor, dtype: DType) -> Any:
    keeps_shape = input.dtype.itemsize == dtype.itemsize
    return call.run(input=call.rows(input)) if input.ndim or keeps_shape else call.run_each()


def _view_as_dtype(input: Tensor, *given: Any, dtype: DType | None = None) -> Tensor:
    if [type(each) for each in (*given, dtype) if each is not None] != [DType]:
        raise TypeError(f"expected integer sizes or one dtype, got {given!r}")
    return _reinterpret(input, dtype or given[0])


@view_operator(
    function=False,
    overload=_view_as_dtype,
    shortcut=_core.view_as_shape,
    quantized=MOVES_ELEMENTS,
    onnx=lambda g, input, size: g.refuse("as another dtype") if DType in map(type, size) else g.reshape(input, size),
)
def view(input: Tensor, size: Ints) -> Tensor:
    """The same memory in another shape, where one size may be -1. Given a dtype instead, its bytes read as that."""
    shown = _core.view_as_shape(input, size)
    if shown is None:
        raise RuntimeError(
            f"the shape {list(input.shape)} with strides {list(input.stride())} cannot be viewed as {list(size)}; "
            "use reshape()"
        )
    return shown


view.derivatives(input=_reshaped)


@view.rule("batching")
def _(call: Call, input: Tensor, size: Ints) -> Any:
    return call.rows(input).view(call.size, *_core.infer_shape(size, input.numel()))


@composite(function=False, quantized=MOVES_LIKE_OTHER)
def view_as(input: Tensor, other: Tensor) -> Tensor:
    """A view with the shape of `other`."""
    return view(input, other.shape)


@view_operator(
    shortcut=_core.view_as_shape, quantized=MOVES_ELEMENTS, onnx=lambda g, input, shape: g.reshape(input, shape)
)
def reshape(input: Tensor, shape: Ints) -> Tensor:
    """The elements in another shape, where one size may be -1. It is a view if the strides allow, and else a copy."""
    shown = _core.view_as_shape(input, shape)
    return view(input.contiguous(), shape) if shown is None else shown


@reshape.rule("aten")
def _(aten: Any, input: Tensor, shape: Ints) -> Tensor:
    if _core.view_as_shape(input, shape) is not None:
        return aten.view.default(input, shape)
    return aten._unsafe_view.default(aten.clone.default(input, memory_format=contiguous_format), shape)


reshape.derivatives(input=_reshaped)


@reshape.rule("batching")
def _(call: Call, input: Tensor, shape: Ints) -> Any:
    return call.rows(input).reshape(call.size, *_core.infer_shape(shape, input.numel()))


@composite(function=False, quantized=MOVES_LIKE_OTHER)
def reshape_as(input: Tensor, other: Tensor) -> Tensor:
    """`reshape` to the shape of `other`."""
    return reshape(input, other.shape)


@composite(quantized=MOVES_ELEMENTS)
def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge the dimensions from `start_dim` to `end_dim` into one."""
    shape = _core.merged_shape(input, start_dim, end_dim)
    return input if len(shape) == input.ndim else reshape(input, shape)


@flatten.rule("onnx")
def _(g: Builder, input: Tensor, start_dim: int, end_dim: int) -> Any:
    first, last, shape = wrap_dim(start_dim, input.ndim), wrap_dim(end_dim, input.ndim), input.shape
    if first == 1 and last == input.ndim - 1 > 1:
        return g.Flatten(input)
    return g.reshape(input, (*shape[:first], math.prod(shape[first : last + 1]), *shape[last + 1 :]))


@composite(quantized=MOVES_ELEMENTS)
def unflatten(input: Tensor, dim: int, sizes: Ints) -> Tensor:
    """Split a dimension into several, where one size may be -1."""
    if not sizes:
        raise RuntimeError("expected at least one size")
    split = _core.infer_shape(sizes, input.size(dim))
    dim, shape = wrap_dim(dim, input.ndim), tuple(input.shape)
    return view(input, (*shape[:dim], *split, *shape[dim + 1 :]))


@unflatten.rule("onnx")
def _(g: Builder, input: Tensor, dim: int, sizes: Ints) -> Any:
    dim, shape = wrap_dim(dim, input.ndim), input.shape
    missing = shape[dim] // math.prod(each for each in sizes if not g.is_static(each) or each != -1)
    split = [missing if g.is_static(each) and each == -1 else each for each in sizes]
    return g.reshape(input, (*shape[:dim], *split, *shape[dim + 1 :]))


@composite(quantized=MOVES_ELEMENTS)
def ravel(input: Tensor) -> Tensor:
    """The elements as a contiguous vector."""
    return view(input.contiguous(), -1)


@view_operator(inplace=True, shortcut=_core.squeeze, quantized=MOVES_ELEMENTS, sparse=SQUEEZES)
def squeeze(input: Tensor, dim: Ints | None = None) -> Tensor:
    """Drop the dimensions of size 1, or those of them that `dim` names."""
    return _core.squeeze(input, dim)


squeeze.derivatives(input=_reshaped)


@squeeze.rule("batching")
def _(call: Call, input: Tensor, dim: Ints | None) -> Any:
    return call.rows(input).view(call.size, *_core.squeeze(input, dim).shape)


@squeeze.rule("onnx")
def _(g: Builder, input: Any, dim: Ints | None) -> Any:
    """An ONNX graph has fixed ranks, so the example decides. Where that size is later not 1, the model fails."""
    named = range(input.ndim) if dim is None else [wrap_dim(each, input.ndim) for each in dim if input.ndim]
    axes = [each for each in named if input.example[each] == 1]
    return g.Squeeze(input, axes=axes) if axes else input


@view_operator(
    inplace=True,
    shortcut=_core.unsqueeze,
    quantized=MOVES_ELEMENTS,
    sparse=UNSQUEEZES,
    onnx=lambda g, input, dim: g.Unsqueeze(input, axes=[dim]),
)
def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """Insert a dimension of size 1."""
    return _core.unsqueeze(input, dim)


unsqueeze.derivatives(input=lambda grad, dim: grad.squeeze(dim))


@unsqueeze.rule("batching")
def _(call: Call, input: Tensor, dim: int) -> Any:
    return call.rows(input).unsqueeze(wrap_dim(dim, input.ndim + 1) + 1)


@view_operator(
    inplace=True,
    aliases=("swapdims", "swapaxes"),
    keywords={"axis0": "dim0", "axis1": "dim1"},
    shortcut=_core.transpose,
    batching=ALONG_DIM,
    quantized=MOVES_ELEMENTS,
    sparse=TRANSPOSES,
)
def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Swap two dimensions."""
    return _core.transpose(input, dim0, dim1)


transpose.derivatives(input=lambda grad, dim0, dim1: grad.transpose(dim0, dim1))


@transpose.rule("onnx")
def _(g: Builder, input: Tensor, dim0: int, dim1: int) -> Any:
    first, second = wrap_dim(dim0, input.ndim), wrap_dim(dim1, input.ndim)
    return input.permute([{first: second, second: first}.get(dim, dim) for dim in range(input.ndim)])


@view_operator(
    inplace=True,
    shortcut=_core.transpose_matrix,
    quantized=MOVES_ELEMENTS,
    sparse=TRANSPOSES,
    onnx=lambda g, input: input.transpose(0, -1),
)
def t(input: Tensor) -> Tensor:
    """The transpose of a matrix. Vectors and numbers stay as they are."""
    if input.ndim > 2:
        raise RuntimeError(f"expected at most 2 dimensions, got the shape {list(input.shape)}")
    return _core.transpose(input, 0, -1)


t.derivatives(input=lambda grad: grad.t())


@t.rule("batching")
def _(call: Call, input: Tensor) -> Any:
    return NotImplemented if input.ndim > 2 else input.transpose(0, -1)


@view_operator(shortcut=_core.permute, quantized=MOVES_ELEMENTS, sparse=PERMUTES)
def permute(input: Tensor, dims: Ints) -> Tensor:
    """Put the dimensions in the order `dims`."""
    return _core.permute(input, dims)


permute.derivatives(
    input=lambda grad, dims: grad.permute(sorted(range(len(dims)), key=lambda at: dims[at] % len(dims)))
)


@permute.rule("batching")
def _(call: Call, input: Tensor, dims: Ints) -> Any:
    _core.permute(input, dims)  # It checks the order against one sample.
    return call.rows(input).permute(0, *(wrap_dim(dim, input.ndim) + 1 for dim in dims))


@permute.rule("onnx")
def _(g: Builder, input: Any, dims: Ints) -> Any:
    order = [wrap_dim(dim, input.ndim) for dim in dims]
    if input.node.op == "Transpose":
        input, order = input.node.inputs[0], [input.node.attributes["perm"][dim] for dim in order]
    return input if order == sorted(order) else g.Transpose(input, perm=order)


@composite(aliases=("moveaxis",), quantized=MOVES_ELEMENTS)
def movedim(input: Tensor, source: Ints, destination: Ints) -> Tensor:
    """Move dimensions to new places, keeping the order of the others."""
    return permute(input, _moved_order(input.ndim, source, destination))


def _moved_order(ndim: int, source: Ints, destination: Ints) -> list[int]:
    sources, places = ([wrap_dim(dim, ndim) for dim in dims] for dims in (source, destination))
    if not len(set(sources)) == len(sources) == len(places) == len(set(places)):
        raise RuntimeError(f"the dimensions {list(source)} and places {list(destination)} must pair up without repeats")
    moved = dict(zip(places, sources, strict=True))
    others = (dim for dim in range(ndim) if dim not in sources)
    return [moved[place] if place in moved else next(others) for place in range(ndim)]


movedim.rule("onnx")(lambda g, input, source, destination: input.permute(_moved_order(input.ndim, source, destination)))


@composite(quantized=MOVES_ELEMENTS)
def adjoint(input: Tensor) -> Tensor:
    """The conjugate transpose of the last two dimensions."""
    return mT(input).conj()


@attribute
def T(self: Tensor) -> Tensor:
    """A view with the dimensions in reverse order."""
    return permute(self, (1, 0) if self.ndim == 2 else tuple(range(self.ndim - 1, -1, -1)))


@attribute
def mT(self: Tensor) -> Tensor:
    """A view with the last two dimensions swapped."""
    if self.ndim == 1:
        check_matrices(self)
    return transpose(self, -2, -1) if self.ndim else self


@attribute
def H(self: Tensor) -> Tensor:
    """The conjugate transpose of a matrix."""
    if self.ndim > 2:
        raise RuntimeError(f"H is for one matrix, but the shape is {list(self.shape)}; use mH")
    return adjoint(self)


@attribute
def mH(self: Tensor) -> Tensor:
    """The conjugate transpose of the last two dimensions."""
    return adjoint(self)


@view_operator(
    function=False, shortcut=_core.expand, quantized=MOVES_ELEMENTS, onnx=lambda g, input, size: g.expand(input, size)
)
def expand(input: Tensor, size: Ints) -> Tensor:
    """Repeat dimensions of size 1, and add leading ones, without copying. -1 keeps a size."""
    return _core.expand(input, size)


# The backward walk sums every gradient down to its input's shape.
expand.derivatives(input=lambda grad: grad)


@expand.rule("batching")
def _(call: Call, input: Tensor, size: Ints) -> Any:
    return call.rows(input, len(size)).expand(call.size, *_core.expand(input, size).shape)


@composite(function=False, quantized=MOVES_LIKE_OTHER)
def expand_as(input: Tensor, other: Tensor) -> Tensor:
    """`expand` to the shape of `other`."""
    return expand(input, other.shape)


@composite(quantized=MOVES_ELEMENTS, sparse=EXPANDS)
def broadcast_to(input: Tensor, size: Ints) -> Tensor:
    """`expand`, under NumPy's name."""
    return expand(input, size)


def broadcast_shapes(*shapes: int | Sequence[int]) -> Size:
    """The shape that all of `shapes` broadcast to."""
    return _core.broadcast_shapes([(shape,) if isinstance(shape, int) else shape for shape in shapes])


@composite(onnx=lambda g, tensors: g.broadcast(*tensors))
def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    """Views of the tensors, all in the shape that they broadcast to."""
    check_tensors(tensors)
    shape = _core.broadcast_shapes([each.shape for each in tensors])
    return tuple(each if each.shape == shape else expand(each, shape) for each in tensors)


@view_operator(batching=ALONG_EXISTING_DIM, quantized=MOVES_ELEMENTS)
def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """The diagonals across two dimensions, as a last dimension. A positive offset is above the main one."""
    rows, columns = wrap_dim(dim1, input.ndim), wrap_dim(dim2, input.ndim)
    if rows == columns:
        raise RuntimeError(f"dim1={dim1} and dim2={dim2} are the same dimension")
    shape, strides = input.shape, input.stride()
    row, column = max(-offset, 0), max(offset, 0)
    length = max(min(shape[rows] - row, shape[columns] - column), 0)
    others = [dim for dim in range(input.ndim) if dim not in (rows, columns)]
    first = input.storage_offset() + (
        row * strides[rows] + column * strides[columns] if length and input.numel() else 0
    )
    return _core.restride(
        input,
        [*(shape[dim] for dim in others), length],
        [*(strides[dim] for dim in others), strides[rows] + strides[columns]],
        first,
    )


diagonal.derivatives(
    input=lambda grad, offset, dim1, dim2: IndexedGrad(
        lambda total: total.diagonal(offset, dim1, dim2).add_(grad),
        lambda aten, shape: aten.diagonal_backward.default(grad, shape, offset, dim1, dim2),
    )
)


@diagonal.rule("onnx")
def _(g: Builder, input: Tensor, offset: int, dim1: int, dim2: int) -> Any:
    matrices, row, column = input.movedim((dim1, dim2), (-2, -1)), g.maximum(-offset, 0), g.maximum(offset, 0)
    rows, columns = matrices.shape[-2:]
    places = g.arange(g.maximum(g.minimum(rows - row, columns - column), 0)) * (columns + 1) + (row * columns + column)
    return g.Gather(matrices.flatten(-2), places, axis=-1)


@view_operator(function=False, quantized=MOVES_ELEMENTS)
def unfold(input: Tensor, dimension: int, size: int, step: int) -> Tensor:
    """Windows of `size` elements along a dimension, `step` apart. A new last dimension runs through each window."""
    dim = wrap_dim(dimension, input.ndim)
    shape, strides = list(input.shape) or [1], list(input.stride()) or [1]
    if not 0 <= size <= shape[dim] or step < 1:
        raise RuntimeError(
            f"windows of size {size} and step {step} do not suit dimension {dim}, which has size {shape[dim]}"
        )
    within = strides[dim]
    shape[dim] = (shape[dim] - size) // step + 1
    strides[dim] *= step if shape[dim] > 1 else 1
    return _core.restride(input, [*shape[: input.ndim], size], [*strides[: input.ndim], within], input.storage_offset())


def add_windows(total: Tensor, windows: Tensor, dim: int, step: int) -> Tensor:
    """Add each of `windows` to the place that `unfold` takes it from, by whichever way takes fewer additions."""
    dim, size = wrap_dim(dim, total.ndim), windows.size(-1)
    if size > step and (wide := total.dtype._computed_as) is not total.dtype:
        return total.copy_(add_windows(total.to(wide), windows, dim, step))
    if total.is_meta:
        return total
    places = total.unfold(dim, size, step)
    if total.ndim and windows.size(dim) * step < size:
        for at, window in enumerate(windows.unbind(dim)):
            places.select(dim, at).add_(window)
    elif size:
        # No two windows overlap within one slice of `step` positions.
        for at, part in enumerate(windows.split(step, -1)):
            places.narrow(-1, at * step, part.size(-1)).add_(part)
    return total


unfold.derivatives(
    input=lambda grad, dimension, step: IndexedGrad(lambda total: add_windows(total, grad, dimension, step))
)


@unfold.rule("batching")
def _(call: Call, input: Tensor, dimension: int) -> Any:
    windows = call.run(input=call.rows(input, 1), dimension=wrap_dim(dimension, input.ndim) + 1)
    return windows if input.ndim else windows[:, 0]


@unfold.rule("onnx")
def _(g: Builder, input: Tensor, dimension: int, size: int, step: int) -> Any:
    if not input.ndim:
        return g.expand(input, [size])
    dim = wrap_dim(dimension, input.ndim)
    starts = g.arange((input.size(dim) - size) // step + 1) * step
    return g.Gather(input, starts.unsqueeze(1) + g.arange(size), axis=dim).movedim(dim + 1, -1)
