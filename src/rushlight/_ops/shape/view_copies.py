"""The forms of views that copy: `x_copy` reads a view into new memory, and `x_scatter` writes one in a copy."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ... import _core
from ..._base.layouts import contiguous_format
from ..._base.typing import Call, DType, Ints, Tensor
from ..._dispatch.definitions import Definition, Role, composite, operator
from ..._dispatch.rules import BROADCASTS, NARROWS
from ..memory import history
from ..numbers import complex_views
from . import slices, strided, views


@operator(batching=BROADCASTS, linear="input", aten=True)
def _copy(input: Tensor, node: str) -> Tensor:
    return input.clone(memory_format=contiguous_format)


_copy.derivatives(input=lambda grad: grad)


def copy_of_view(shown: Tensor) -> Tensor:
    name = type(shown.grad_fn).__name__
    return _copy(shown, f"{name}_copy")


def _define_copy(name: str, view: Any) -> None:
    def body(*arguments: Any, **keywords: Any) -> Any:
        shown = view(*arguments, **keywords)
        return tuple(map(copy_of_view, shown)) if isinstance(shown, tuple) else copy_of_view(shown)

    source = getattr(view, "_definition", None) or Definition(view, {})
    definition = Definition(
        source.function, {"method": False, **{key: source.option(key) for key in ("keywords", "autocast")}}
    )
    made = definition.make(f"{name}_copy", Role.COMPOSITE, body)
    made.__doc__ = f"What the view `{name}` shows, in contiguous memory of its own."


def _alias(input: Tensor) -> Tensor:
    return input[...]


def _slice(input: Tensor, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1) -> Tensor:
    if step < 1:
        raise RuntimeError(f"the step must be positive, got {step}")
    dim = _core.wrap_dim(dim, input.ndim)
    return input[(*[slice(None)] * dim, slice(start, end, step))] if dim else input[start:end:step]


def _view(input: Tensor, size: Any = None, *, dtype: DType | None = None) -> Tensor:
    given = dtype if size is None else size
    return input.view(given) if isinstance(given, DType) else input.contiguous().view(given)


for _op in (
    *(views.diagonal, views.expand, views.permute, views.squeeze, views.t, views.transpose, views.unfold),
    *(views.unsqueeze, slices.select, slices.split, slices.split_with_sizes, slices.unbind, strided.as_strided),
    *(complex_views.view_as_real, complex_views.view_as_complex, history.detach),
):
    _define_copy(_op.__name__, _op)
for _function in _alias, _slice, _view:
    _define_copy(_function.__name__[1:], _function)


@composite(sparse=NARROWS)
def narrow_copy(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    """What `narrow` shows, in contiguous memory of its own."""
    if dim >= input.ndim:
        raise RuntimeError(f"the shape {list(input.shape)} has no dimension {dim}")
    return _copy(input.narrow(dim, start, length), "NarrowCopyBackward0")


@operator(aten=True)
def _with_window(input: Tensor, src: Tensor, window: Callable[[Tensor], Tensor], node: str) -> Tensor:
    out = input.clone()
    shown = window(out)
    if shown.shape != src.shape:
        raise RuntimeError(f"the source must have the shape {list(shown.shape)} of its place, not {list(src.shape)}")
    shown.copy_(src)
    return out


_with_window.derivatives(
    input=lambda grad, src_shape, window, node: _with_window(
        grad.contiguous(), grad.new_zeros(()).expand(src_shape), window, node
    ),
    src=lambda grad, window: window(grad.clone(memory_format=contiguous_format)),
)


@_with_window.rule("batching")
def _(call: Call, input: Tensor, src: Tensor, window: Callable[[Tensor], Tensor]) -> Any:
    copy = call.copy_to_hold(input, src)
    part = window(copy)
    if part.shape != src.shape:
        return NotImplemented
    part.copy_(src)
    return copy


@composite
def diagonal_scatter(input: Tensor, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """A copy with `src` in the place that `diagonal` shows."""
    return _with_window(input, src, lambda out: out.diagonal(offset, dim1, dim2), "DiagonalScatterBackward0")


@composite
def select_scatter(input: Tensor, src: Tensor, dim: int, index: int) -> Tensor:
    """A copy with `src` in the place that `select` shows."""
    return _with_window(input, src, lambda out: out.select(dim, index), "SelectScatterBackward0")


@composite
def slice_scatter(
    input: Tensor, src: Tensor, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1
) -> Tensor:
    """A copy with `src` in the slice `start:end:step` of a dimension."""
    return _with_window(input, src, lambda out: _slice(out, dim, start, end, step), "SliceScatterBackward0")


@composite
def as_strided_scatter(
    input: Tensor, src: Tensor, size: Ints, stride: Ints, storage_offset: int | None = None
) -> Tensor:
    """A copy with `src` in the cells of the storage that `as_strided` shows."""
    node = "AsStridedScatterBackward0"
    if _core.may_overlap_itself(input.shape, input.stride()):
        input = input.contiguous()
    first = input.storage_offset() if storage_offset is None else storage_offset
    cells = input.as_strided((input.untyped_storage().nbytes() // input.dtype.itemsize,), (1,), 0)
    cells = _with_window(cells, src, lambda out: out.as_strided(size, stride, first), node)
    return cells.as_strided(input.shape, input.stride(), input.storage_offset())
