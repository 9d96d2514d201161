"""Joining several tensors into one."""

from __future__ import annotations

from typing import Any

from ... import _core
from ..._base.typing import Builder, Call, Sequence, Size, Tensor
from ..._core import kernels, wrap_dim
from ..._dispatch.definitions import operator
from ..._dispatch.rules import CONCATENATES, JOINS, STACKS
from ..layers.images import empty_images, has_channels_last


def blank_joined(tensors: Sequence[Tensor], dim: int) -> Tensor:
    """An empty result for `cat`. Only the channels-last formats carry over, and no other order."""
    out = _core.empty_joined(tensors, dim)
    return out if out._is_row_major else empty_images(out, out.shape, all(map(has_channels_last, tensors)))


@operator(
    aliases=("concat", "concatenate"),
    shortcut=_core.cpu.plain_cat,
    quantized=JOINS,
    linear="tensors",
    sparse=CONCATENATES,
)
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors along a dimension that they have."""
    out = blank_joined(tensors, dim)
    if out.numel():
        kernels(out).concatenate(out, tensors, dim)
    return out


def _cat_gradient(grad: Tensor, tensors_shape: tuple[Size, ...], dim: int) -> list[Tensor]:
    if not grad.numel():
        return [grad.new_zeros(shape) for shape in tensors_shape]
    parts = grad.split_with_sizes([0 if shape == (0,) else shape[dim] for shape in tensors_shape], dim)
    return [part.reshape(0) if shape == (0,) else part for part, shape in zip(parts, tensors_shape, strict=True)]


cat.derivatives(tensors=_cat_gradient)


@cat.rule("batching")
def _(call: Call, tensors: Sequence[Tensor], dim: int) -> Any:
    # An empty vector may join tensors of any shape.
    model = _core.empty_joined([_core.empty(each.shape, each.dtype, "meta") for each in tensors], dim)
    parts = [call.rows(each) for each in tensors if each.ndim == model.ndim]
    return call.run(tensors=parts, dim=wrap_dim(dim, model.ndim) + 1).to(model.dtype)


@cat.rule("fusion")
def _(tensors: Sequence[Tensor], dim: int) -> Tensor | None:
    """Computes deferred parts straight into their places."""
    if not any(map(_core.is_deferred, tensors)) or not all(each.numel() for each in tensors):
        return None
    out, start = blank_joined(tensors, dim), 0
    for part in tensors:
        _core.narrow(out, dim, start, part.shape[dim]).copy_(part)
        start += part.shape[dim]
    return out


@cat.rule("onnx")
def _(g: Builder, tensors: Sequence[Tensor], dim: int) -> Any:
    ndim = max(each.ndim for each in tensors)
    parts = [each for each in g.promoted(*tensors) if each.ndim == ndim]
    return g.cat([each for each in parts if each.dims != (0,)] or parts[:1], dim if ndim > 1 else 0)


@operator(
    shortcut=_core.cpu.plain_stack,
    quantized=JOINS,
    linear="tensors",
    sparse=STACKS,
    onnx=lambda g, tensors, dim: g.stack(g.promoted(*tensors), dim),
)
def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors of one shape along a new dimension."""
    if not tensors:
        raise RuntimeError("expected at least one tensor")
    shape = tensors[0].shape
    for position, tensor in enumerate(tensors):
        if tensor.shape != shape:
            raise RuntimeError(f"tensor {position} has shape {list(tensor.shape)}, but tensor 0 has {list(shape)}")
    parts = [_core.unsqueeze(tensor, dim) for tensor in tensors]
    out = _core.empty_joined(parts, dim)
    out = out if out._is_row_major else out.new_empty(out.shape)
    kernels(out).concatenate(out, parts, dim)
    return out


stack.derivatives(tensors=lambda grad, dim: grad.unbind(dim))


@stack.rule("batching")
def _(call: Call, tensors: Sequence[Tensor], dim: int) -> Any:
    return call.run(tensors=[call.rows(each) for each in tensors], dim=wrap_dim(dim, tensors[0].ndim + 1) + 1)
