"""Convolutions, and the explicit im2col matrix that they multiply by."""

from __future__ import annotations

from itertools import product
from math import prod
from typing import Any

from ... import _core
from ..._base.typing import Builder, DType, Ints, Tensor
from ..._dispatch.definitions import composite, operator
from ..._dispatch.rules import FOLDS_INPUT
from ..layers.convolution import conv1d, conv2d, conv3d, conv_tbc, conv_transpose1d, conv_transpose2d, conv_transpose3d
from ..layers.images import check_filled, check_images, count_windows, per_dimension
from ..shape.padding import constant_pad_nd

# The kernel's size, the stride, the padding and the dilation.
Geometry = tuple[Ints, Ints, Ints, Ints]


def _geometry(kernel_size: Ints, stride: Ints, padding: Ints, dilation: Ints) -> Geometry:
    return (
        per_dimension("kernel_size", kernel_size, 2),
        per_dimension("stride", stride, 2),
        per_dimension("padding", padding, 2, 0),
        per_dimension("dilation", dilation, 2),
    )


def _in_aten_order(geometry: Geometry) -> tuple[Ints, ...]:
    kernel, stride, padding, dilation = geometry
    return kernel, dilation, padding, stride


def _canvas(like: Tensor, shape: Ints, padding: Ints, dtype: DType) -> tuple[Tensor, Tensor]:
    """Zeros with room for the padding, and the part of them inside it."""
    (*outer, height, width), (top, left) = shape, padding
    padded = like.new_zeros((*outer, height + 2 * top, width + 2 * left), dtype=dtype)
    return padded, padded[..., top : top + height, left : left + width]


def _im2col_view(padded: Tensor, counts: Ints, geometry: Geometry) -> Tensor:
    """An alias shaped (..., channels, *kernel, *counts)."""
    kernel, stride, _, dilation = geometry
    *outer, down, across = padded.stride()
    strides = (*outer, down * dilation[0], across * dilation[1], down * stride[0], across * stride[1])
    return _core.restride(padded, (*padded.shape[:-2], *kernel, *counts), strides, padded.storage_offset())


@operator(
    batching=FOLDS_INPUT, aten=lambda aten, input, geometry: aten.im2col.default(input, *_in_aten_order(geometry))
)
def _unfold(input: Tensor, geometry: Geometry) -> Tensor:
    kernel, _, padding, _ = geometry
    counts = count_windows(input.shape[-2:], *geometry)
    padded = input
    if any(padding):
        padded, inside = _canvas(input, input.shape, padding, input.dtype)
        inside.copy_(input)
    windows = _im2col_view(padded, counts, geometry)
    out = input.new_empty((*input.shape[:-3], input.shape[-3] * prod(kernel), prod(counts)))
    out.view(windows.shape).copy_(windows)
    return out


@operator(
    batching=FOLDS_INPUT,
    aten=lambda aten, input, size, geometry: aten.col2im.default(input, size, *_in_aten_order(geometry)),
)
def _fold(input: Tensor, size: Ints, geometry: Geometry) -> Tensor:
    kernel, stride, padding, dilation = geometry
    counts = count_windows(size, *geometry)
    *batch, rows, columns = input.shape
    if rows % prod(kernel) or not rows or columns != prod(counts):
        raise RuntimeError(
            f"an output of size {list(size)} needs {prod(counts)} columns, each a multiple of {prod(kernel)} long, "
            f"but the input's shape is {list(input.shape)}"
        )
    padded, inside = _canvas(input, (*batch, rows // prod(kernel), *size), padding, input.dtype._computed_as)
    windows = _im2col_view(padded, counts, geometry)
    pieces = input.view(windows.shape)
    # Taps that span no more than a stride never meet, so each such run of them is added at once.
    runs = kernel if input.is_meta else [max(step // gap, 1) for step, gap in zip(stride, dilation, strict=True)]
    for top, left in product(range(0, kernel[0], runs[0]), range(0, kernel[1], runs[1])):
        taps = ..., slice(top, top + runs[0]), slice(left, left + runs[1]), slice(None), slice(None)
        windows[taps].add_(pieces[taps])
    return input.new_empty(inside.shape).copy_(inside) if any(padding) else padded.to(input.dtype)


_unfold.derivatives(input=lambda grad, input_shape, geometry: _fold(grad, input_shape[-2:], geometry))
_fold.derivatives(input=lambda grad, geometry: _unfold(grad, geometry))


def _windows_in_onnx(g: Builder, padded: Tensor, geometry: Geometry) -> Any:
    """What `unfold` gives for an image that has its padding."""
    kernel, stride, _, dilation = geometry
    for dim, taps, step, gap in zip((-2, -1), kernel, stride, dilation, strict=True):
        starts = g.arange((padded.size(dim) - gap * (taps - 1) - 1) // step + 1) * step
        padded = g.Gather(padded, (g.arange(taps) * gap).unsqueeze(1) + starts, axis=dim)
    return padded.transpose(-3, -2).flatten(-2).flatten(-4, -2)


@composite(graph="im2col")
def unfold(
    input: Tensor, kernel_size: Ints, dilation: Ints = (1,), padding: Ints = (0,), stride: Ints = (1,)
) -> Tensor:
    """Copy each window of an image, through all its channels, to a column of a matrix."""
    check_images(input, 2)
    check_filled(input, 3)
    return _unfold(input, _geometry(kernel_size, stride, padding, dilation))


@unfold.rule("onnx")
def _(g: Builder, input: Tensor, kernel_size: Ints, dilation: Ints, padding: Ints, stride: Ints) -> Any:
    _, _, (top, left), _ = geometry = _geometry(kernel_size, stride, padding, dilation)
    return _windows_in_onnx(g, g.call(constant_pad_nd, input, (left, left, top, top)), geometry)


@composite(graph="col2im")
def fold(
    input: Tensor,
    output_size: Ints,
    kernel_size: Ints,
    dilation: Ints = (1,),
    padding: Ints = (0,),
    stride: Ints = (1,),
) -> Tensor:
    """Add each column of a matrix to its window of an image. It is the gradient of `unfold`."""
    check_images(input, 1)
    return _fold(
        input, per_dimension("output_size", output_size, 2, 0), _geometry(kernel_size, stride, padding, dilation)
    )


@fold.rule("onnx")
def _(
    g: Builder, input: Tensor, output_size: Ints, kernel_size: Ints, dilation: Ints, padding: Ints, stride: Ints
) -> Any:
    kernel, _, (top, left), _ = geometry = _geometry(kernel_size, stride, padding, dilation)
    shape = (*input.shape[:-2], input.size(-2) // prod(kernel), output_size[0] + 2 * top, output_size[-1] + 2 * left)
    padded = g.overwritten(
        g.full(shape, 0, input.dtype), lambda each: _windows_in_onnx(g, each, geometry), input, "add"
    )
    return g.call(constant_pad_nd, padded, (-left, -left, -top, -top))


__all__ = [
    "conv1d", "conv2d", "conv3d", "conv_tbc", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d", "fold",
    "unfold",
]  # fmt: skip
