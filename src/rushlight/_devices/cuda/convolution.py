"""Convolution by im2col: a product of the weights with a matrix that has a column for each window of each sample."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from ... import _core
from ..._core import Tensor
from ..._dispatch.fused import fused
from ...backends import cudnn
from .copies import deliver, dense
from .elementwise import apply
from .kernel import THREADS, Kernel, blocks_for
from .layout import NARROW_LIMIT, divisor
from .products import ALIGNMENT, matmul

__all__ = ["convolve", "convolve_transposed", "convolve_weight_gradient"]

_im2col = Kernel("im2col.cu", "im2col")
_col2im = Kernel("im2col.cu", "col2im")
_sum = fused(lambda input, other: input + other, result=0)

# Samples are taken a few at a time, so that their columns have about so many elements at most.
MOST_ELEMENTS = 1 << 27
# A product for each sample is fast on images of at least so many pixels, if their rows suit the tensor cores.
MANY_PLACES = 256


class Im2col:
    """How the pixels of `images` are gathered for each pixel of `features`."""

    def __init__(
        self, images: Tensor, features: Tensor, weight: Tensor, stride: Sequence[int], padding: Sequence[int],
        dilation: Sequence[int], groups: int,
    ) -> None:  # fmt: skip
        self._samples, self._channels, self._groups = images.size(0), images.size(1), groups
        self._places, self._taps = math.prod(features.shape[2:]), math.prod(weight.shape[2:])
        self.is_depthwise = self._channels == features.size(1) == groups
        # Each window is one pixel, so the images are the matrix but for the order of their axes.
        self._is_pointwise = self._taps == 1 and not any(padding) and images.shape[2:] == features.shape[2:]
        is_roomy = self._places >= MANY_PLACES and not self._places % ALIGNMENT
        self.needs_no_matrix = self._is_pointwise and groups == 1 and is_roomy
        axes = zip(images.shape[2:], features.shape[2:], stride, weight.shape[2:], padding, dilation, strict=True)
        self._axes = [(*map(divisor, axis[:3]), *axis[3:]) for axis in axes]
        self._overhang = 2 * max(*padding, *stride, *dilation) * max(*weight.shape[2:], *features.shape[2:])

    def runs(self) -> Iterator[slice]:
        step = max(MOST_ELEMENTS // (self._channels * self._taps * self._places), 1)
        return (slice(first, first + step) for first in range(0, self._samples, step))

    def empty(self, images: Tensor) -> Tensor:
        shape = self._groups, self._channels // self._groups * self._taps, len(images) * self._places
        return _core.empty(shape, images.dtype, images.device)

    def gather(self, images: Tensor) -> Tensor:
        if self._is_pointwise:
            return _by_group(images.transpose(0, 1), self._groups)
        matrix = self.empty(images)
        self._launch(_im2col, matrix.numel() // self._taps, len(images), matrix, images, None, None)
        return matrix

    def write(self, kernel: Kernel, out: Tensor, input: Tensor, weight: Tensor | None, bias: Tensor | None) -> None:
        """Run a kernel that has a thread for each element of some images."""
        result = dense(out)
        self._launch(kernel, out.numel(), len(out), result, input, weight, bias)
        deliver(out, result)

    def _launch(
        self, kernel: Kernel, count: int, samples: int, out: Tensor, input: Tensor, weight: Tensor | None,
        bias: Tensor | None,
    ) -> None:  # fmt: skip
        offset = "int" if max(out.numel(), input.numel()) + self._overhang < NARROW_LIMIT else "Index"
        shape = divisor(samples), divisor(self._channels), self._places, self._taps, self._axes
        sources = (None if each is None else each.contiguous() for each in (input, weight, bias))
        instance = kernel[out.dtype, offset, len(self._axes), weight is not None]
        instance(blocks_for(count), THREADS, out, *sources, shape, count)


def _by_group(tensor: Tensor, groups: int) -> Tensor:
    """A matrix for each group, whose rows are the tensor's first dimension."""
    return tensor.reshape(groups, len(tensor) // groups, -1)


def _along(bias: Tensor, ndim: int) -> Tensor:
    return bias.view(len(bias), *[1] * (ndim - 1))


def _write_bias(out: Tensor, bias: Tensor | None) -> None:
    out.zero_() if bias is None else out.copy_(_along(bias, out.ndim - 1))


def _mix_channels(out: Tensor, filters: Tensor, input: Tensor, bias: Tensor | None) -> None:
    result = dense(out)
    if bias is not None:
        _write_bias(result, bias)
    matmul(result.flatten(2), filters, input.flatten(2), 1, bias is not None, cudnn.allow_tf32)
    deliver(out, result)


def convolve(
    out: Tensor, input: Tensor, weight: Tensor, bias: Tensor | None, stride: Sequence[int], padding: Sequence[int],
    dilation: Sequence[int], groups: int,
) -> None:  # fmt: skip
    if not input.numel() or not out.numel():
        return _write_bias(out, bias)
    columns = Im2col(input, out, weight, stride, padding, dilation, groups)
    if columns.is_depthwise:
        return columns.write(_im2col, out, input, weight, bias)
    filters = _by_group(weight, groups)
    if columns.needs_no_matrix:
        return _mix_channels(out, filters, input, bias)
    for run in columns.runs():
        target = out[run].transpose(0, 1)
        sums = dense(target)
        matmul(_by_group(sums, groups), filters, columns.gather(input[run]), 1, False, cudnn.allow_tf32)
        if bias is None:
            deliver(target, sums)
        else:
            apply(target, _sum, sums, _along(bias, out.ndim))
    return None


def convolve_transposed(
    out: Tensor, input: Tensor, weight: Tensor, bias: Tensor | None, stride: Sequence[int], padding: Sequence[int],
    dilation: Sequence[int], groups: int,
) -> None:  # fmt: skip
    if not input.numel() or not out.numel():
        return _write_bias(out, bias)
    columns = Im2col(out, input, weight, stride, padding, dilation, groups)
    if columns.is_depthwise:
        return columns.write(_col2im, out, input, weight, bias)
    filters = _by_group(weight, groups)
    if columns.needs_no_matrix:
        return _mix_channels(out, filters.mT, input, bias)
    for run in columns.runs():
        matrix = columns.empty(out[run])
        matmul(matrix, filters.mT, _by_group(input[run].transpose(0, 1), groups), 1, False, cudnn.allow_tf32)
        columns.write(_col2im, out[run], matrix, None, bias)
    return None


def convolve_weight_gradient(
    out: Tensor, input: Tensor, grad: Tensor, stride: Sequence[int], padding: Sequence[int], dilation: Sequence[int],
    groups: int,
) -> None:  # fmt: skip
    if not input.numel() or not grad.numel():
        out.zero_()
        return
    columns, sums = Im2col(input, grad, out, stride, padding, dilation, groups), dense(out, out.dtype._computed_as)
    for run in columns.runs():
        factors = _by_group(grad[run].transpose(0, 1), groups), columns.gather(input[run]).mT
        matmul(_by_group(sums, groups), *factors, 1, run.start > 0, cudnn.allow_tf32)
    deliver(out, sums)
