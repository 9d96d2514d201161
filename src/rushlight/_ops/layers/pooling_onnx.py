"""The ONNX rules of the pooling operators."""

from __future__ import annotations

import math
from typing import Any

from ..._base import dtypes as _dtypes
from ..._base.typing import Builder, Ints, Tensor
from .images import per_dimension


def _sliding(dims: int, kernel: Ints, stride: Ints | None, padding: Ints, dilation: Ints, ceil_mode: bool) -> Any:
    """The attributes. A last, partial window is had by padding, since opsets and runtimes differ on `ceil_mode`."""
    kernel, stride, dilation = (per_dimension("a setting", each, dims) for each in (kernel, stride or kernel, dilation))
    padding = per_dimension("padding", padding, dims, 0)
    settings = zip(kernel, stride, padding, dilation, strict=True)
    ends = [min(pad + step - 1, gap * (taps - 1)) if ceil_mode else pad for taps, step, pad, gap in settings]
    return {"kernel_shape": kernel, "strides": stride, "pads": [*padding, *ends]}, dilation


def _padded(g: Builder, images: Tensor, pads: Any, value: float) -> Any:
    return g.Pad(images, [0, 0, *pads[: len(pads) // 2], 0, 0, *pads[len(pads) // 2 :]], value) if any(pads) else images


def max_pool_in_onnx(dims: int, has_indices: bool) -> Any:
    def rule(
        g: Builder, input: Tensor, kernel_size: Ints, stride: Any, padding: Ints, dilation: Ints, ceil_mode: bool
    ) -> Any:
        settings, gaps = _sliding(dims, kernel_size, stride, padding, dilation, ceil_mode)

        def pool(images: Tensor) -> Any:
            images = images if images.dtype.is_floating_point else images.to(_dtypes.float64)
            if any(pad >= taps for pad, taps in zip(settings["pads"], settings["kernel_shape"] * 2, strict=True)):
                images = _padded(g, images, settings.pop("pads"), -math.inf)  # ONNX Runtime pads only by less.
            values = g.MaxPool(images, dilations=gaps, **settings)
            if not has_indices or "pads" not in settings:
                return (values, None) if has_indices else values
            values, places = g.MaxPool(images, dilations=gaps, outputs=2, **settings)
            return values, places % math.prod(images.shape[2:])

        return g.with_rank(dims + 2, pool, input)

    return rule


def avg_pool_in_onnx(g: Builder, dims: int, input: Tensor, *given: Any, divisor: int | None = None) -> Any:
    kernel, stride, padding, ceil_mode, counts_padding = given
    settings, _ = _sliding(dims, kernel, stride, padding, (1,), ceil_mode)

    def pool(images: Tensor) -> Any:
        if divisor:
            return g.AveragePool(images, count_include_pad=1, **settings) * (
                math.prod(settings["kernel_shape"]) / divisor
            )
        if ceil_mode and counts_padding:  # The padding counts, but not what the last window has beyond it.
            counted = settings["pads"][:dims] * 2
            beyond = [whole - part for whole, part in zip(settings["pads"], counted, strict=True)]
            return g.AveragePool(_padded(g, images, counted, 0), **settings | {"pads": beyond})
        return g.AveragePool(images, count_include_pad=counts_padding, **settings)

    return g.with_rank(dims + 2, pool, input) if input.dtype.is_floating_point else g.refuse(f"for {input.dtype}")


def _stretched(g: Builder, length: Any, count: Any) -> tuple[Any, Any]:
    """A row of positions for each adaptive window, in which the last may repeat, and which of them are no repeats."""
    numbers = g.arange(count).unsqueeze(1)
    ends = ((numbers + 1) * length + (count - 1)) // count
    places = numbers * length // count + g.arange(g.minimum(length // count + 2, length))
    return places.minimum(ends - 1), places < ends


def adaptive_avg_pool_in_onnx(g: Builder, input: Tensor, output_size: Any) -> Any:
    dims, space = len(output_size), input.shape[-len(output_size) :]
    if g.is_static(*output_size) and set(output_size) == {1}:
        is_plain = input.ndim == dims + 2 and input.dtype is not _dtypes.float64
        return g.GlobalAveragePool(input) if is_plain else input.mean(tuple(range(-dims, 0)), True)
    if g.is_static(*space, *output_size) and all(b and not a % b for a, b in zip(space, output_size, strict=True)):
        kernel = tuple(a // b for a, b in zip(space, output_size, strict=True))
        return avg_pool_in_onnx(g, dims, input, kernel, None, (0,), False, False)
    (values,) = g.widened(input)
    for dim, count in enumerate(output_size, -dims):
        places, counts = _stretched(g, values.size(dim), count)
        windows = g.where(counts, g.Gather(values.movedim(dim, -1), places, axis=-1), 0)
        values = (windows.sum(-1) / counts.sum(-1)).movedim(-1, dim)
    return values


def adaptive_max_pool_in_onnx(g: Builder, input: Tensor, output_size: Any) -> Any:
    """The last dimension goes first, so that of equal maxima the first in the plane wins."""
    space = input.shape[-len(output_size) :]
    found = [input, g.expand(g.arange(math.prod(space)).reshape(space), input.shape)]
    for dim, count in enumerate(reversed(output_size), 1):
        places = _stretched(g, input.size(-dim), count)[0]
        windows, positions = (g.Gather(each.movedim(-dim, -1), places, axis=-1) for each in found)
        winners = g.Squeeze(positions.gather(-1, windows.argmax(-1, True)), axes=[-1])
        found = [each.movedim(-1, -dim) for each in (windows.amax(-1), winners)]
    return found
