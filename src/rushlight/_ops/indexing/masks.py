"""Reading and writing by boolean masks."""

from __future__ import annotations

from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.layouts import contiguous_format
from ..._base.typing import Builder, Call, Operand, Size, Tensor
from ..._core import kernels
from ..._dispatch.definitions import composite, mutating, operator
from ..._dispatch.rules import DATA_DEPENDENT_SHAPE, REQUANTIZES
from ..checks import check_mask, check_same_dtype
from ..pointwise.logic import where
from ..shape.views import broadcast_tensors
from .index_writes import write_flat


@operator(differentiable=False, batching=DATA_DEPENDENT_SHAPE, aten="nonzero")
def argwhere(input: Tensor) -> Tensor:
    """The coordinates of the elements that are not zero, one row each."""
    return kernels(input).nonzero((input if input.dtype is _dtypes.bool else input != 0).contiguous())


@argwhere.rule("onnx")
def _(g: Builder, input: Tensor) -> Any:
    return g.NonZero(input != 0).t() if input.ndim else g.slice(g.NonZero(input.flatten() != 0).t(), 1, 0, 0)


@composite
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Any:
    """Where the elements are not zero: one row each, or with `as_tuple` one vector for each dimension."""
    return argwhere(input if input.ndim else input[None]).t().contiguous().unbind() if as_tuple else argwhere(input)


@operator
def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    """The elements that `mask` marks, as a vector. The two broadcast."""
    check_mask(mask)
    input, mask = broadcast_tensors(input, mask)
    return kernels(input).compress(input.contiguous(), mask.contiguous())


def _masked_select_gradient(grad: Tensor, input_shape: Any, mask: Tensor) -> Tensor:
    shape = _core.broadcast_shapes((input_shape, mask.shape))
    total = grad.new_zeros(shape or (1,))
    return total.index_put_((mask.expand(total.shape),), grad).view(shape)


masked_select.derivatives(input=_masked_select_gradient, mask=None)


@masked_select.rule("batching")
def _(call: Call, input: Tensor, mask: Tensor) -> Any:
    if mask.dtype is not _dtypes.bool:
        return NotImplemented
    shape = _core.broadcast_shapes((input.shape, mask.shape))
    return input.expand(shape)[mask.expand(shape)]


@masked_select.rule("onnx")
def _(g: Builder, input: Tensor, mask: Tensor) -> Any:
    values, marks = (each.flatten() for each in g.broadcast(input, mask))
    return g.Gather(values, g.NonZero(marks).select(0, 0))


def _fill_value(input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    check_mask(mask)
    return input.new_empty(()).fill_(
        value.item() if isinstance(value, Tensor) and value.is_cpu and not value.ndim else value
    )


@operator(quantized=REQUANTIZES, linear="input value")
def masked_fill(input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    """A copy with `value` where `mask` is true. The two broadcast."""
    out = input.new_empty(_core.broadcast_shapes((input.shape, mask.shape)))
    where.operator(mask, _fill_value(input, mask, value), input, out=out)
    return out


@mutating(quantized=REQUANTIZES, linear="input value")
def masked_fill_(input: Tensor, mask: Tensor, value: Operand) -> None:
    """Write `value` where `mask` is true."""
    where.operator(_core.expand(mask, input.shape), _fill_value(input, mask, value), input, out=input)


@masked_fill.rule("batching")
@masked_fill_.rule("batching")
def _(call: Call, input: Tensor, mask: Tensor, value: Any) -> Any:
    ndim = max(input.ndim, mask.ndim)
    if call.writes and input.ndim < ndim:
        return NotImplemented
    if not call.varies(value):
        return call.run(input=call.operand(input, ndim), mask=call.operand(mask, ndim))
    if value.ndim or mask.dtype is not _dtypes.bool:
        return NotImplemented
    filled = where(mask, value.to(input.dtype), input)
    return input.copy_(filled) if call.writes else filled


for _fill in masked_fill, masked_fill_:
    _fill.derivatives(
        input=lambda grad, mask: where(mask, 0, grad), value=lambda grad, mask: where(mask, grad, 0), mask=None
    )


@masked_fill.rule("onnx")
@masked_fill_.rule("onnx")
def _(g: Builder, input: Tensor, mask: Tensor, value: Operand) -> Any:
    return g.where(mask, g.constant(value, input.dtype), input)


@mutating(outplace=contiguous_format, keywords={"tensor": "source"})
def _masked_scatter_(input: Tensor, mask: Tensor, source: Tensor) -> None:
    check_mask(mask)
    check_same_dtype(input, source)
    flat_mask = mask.expand(input.shape).reshape(-1)
    if input.is_meta:
        return
    positions = argwhere(flat_mask).view(-1)
    if len(positions) > source.numel():
        raise RuntimeError(f"the mask marks {len(positions)} elements, but the source has only {source.numel()}")
    write_flat(input, positions, source.reshape(-1)[: len(positions)], "assign")


def _masked_source_gradient(grad: Tensor, mask: Tensor, source_shape: Size) -> Tensor:
    if grad.is_meta:
        return grad.new_empty(source_shape)
    used = grad.masked_select(mask)
    return used.new_zeros(source_shape.numel()).slice_scatter(used, 0, 0, len(used)).view(source_shape)


_masked_scatter_.derivatives(
    input=lambda grad, mask: grad.masked_fill(mask, 0), source=_masked_source_gradient, mask=None
)


@_masked_scatter_.rule("onnx")
def _(g: Builder, input: Tensor, mask: Tensor, source: Tensor) -> Any:
    input, mask = g.broadcast(input, mask)
    places = g.NonZero(mask.flatten()).select(0, 0)
    return g.scatter(input.flatten(), 0, places, g.Gather(source.flatten(), g.arange(places.size(0)))).reshape(
        input.shape
    )


@composite(keywords={"tensor": "source"})
def masked_scatter_(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """Write the elements of `source`, in order, to the places that `mask` marks."""
    _masked_scatter_(input, mask, source)
    return input


@composite(keywords={"tensor": "source"})
def masked_scatter(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """`masked_scatter_` on a copy. `input` and `mask` broadcast."""
    return _masked_scatter_.outplace(input.expand(_core.broadcast_shapes((input.shape, mask.shape))), mask, source)


@operator(differentiable=False)
def nonzero_static(input: Tensor, *, size: int, fill_value: int = -1) -> Tensor:
    """`nonzero`, cut to `size` rows or filled up to that many with `fill_value`."""
    out = input.new_empty((size, input.ndim), dtype=_dtypes.int64)
    if not input.is_meta:
        found = argwhere(input)[:size]
        out[: len(found)], out[len(found) :] = found, fill_value
    return out


@nonzero_static.rule("onnx")
def _(g: Builder, input: Tensor, size: int, fill_value: int) -> Any:
    return g.slice(g.cat([input.argwhere(), g.full((size, input.ndim), fill_value, _dtypes.int64)]), 0, 0, size)
