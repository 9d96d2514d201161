"""Copies that hold the same elements in other places."""

from __future__ import annotations

from itertools import product
from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.layouts import contiguous_format
from ..._base.typing import Builder, Call, Ints, Tensor
from ..._core import wrap_dim
from ..._dispatch.definitions import composite, operator
from ..._dispatch.rules import ALONG_DIM, ALONG_EXISTING_DIM, FOLDS_INPUT, MOVES_ELEMENTS, STACKED
from ..checks import check_least_ndim
from ..layers.images import blank_in_format_of, empty_images, has_channels_last


@composite(quantized=MOVES_ELEMENTS)
def fliplr(input: Tensor) -> Tensor:
    """A copy with the columns in reverse order."""
    check_least_ndim(input, 2)
    return flip(input, 1)


@composite(quantized=MOVES_ELEMENTS)
def flipud(input: Tensor) -> Tensor:
    """A copy with the rows in reverse order."""
    check_least_ndim(input, 1)
    return flip(input, 0)


@operator(batching=ALONG_EXISTING_DIM, quantized=MOVES_ELEMENTS)
def rot90(input: Tensor, k: int = 1, dims: Ints = (0, 1)) -> Tensor:
    """Turn by `k` right angles, from the first of `dims` towards the second."""
    check_least_ndim(input, 2)
    if len(dims) != 2 or wrap_dim(dims[0], input.ndim) == wrap_dim(dims[1], input.ndim):
        raise RuntimeError(f"expected two different dimensions, got {list(dims)}")
    if not k % 4:
        return input.clone(memory_format=contiguous_format)
    return flip(input, dims[k % 4 == 1]).transpose(*dims) if k % 2 else flip(input, dims)


rot90.derivatives(input=lambda grad, k, dims: rot90(grad, -k, dims))


@rot90.rule("onnx")
def _(g: Builder, input: Tensor, k: int, dims: Ints) -> Any:
    return input.flip(dims[k % 4 == 1]).transpose(*dims) if k % 2 else input.flip(dims if k % 4 else ())


@operator(quantized=MOVES_ELEMENTS, linear="input")
def roll(input: Tensor, shifts: Ints, dims: Ints | None = None) -> Tensor:
    """Move the elements along `dims`, those that leave at one end entering at the other.

    Without `dims`, it rolls the flattened tensor.
    """
    if not shifts or len(shifts) != (len(dims) if dims else 1):
        raise RuntimeError(f"the shifts {list(shifts)} do not pair up with the dimensions {list(dims or ())}")
    if not input.numel():
        return input.clone()
    if not dims:
        return roll(input.reshape(-1), shifts, 0).view(input.shape)
    totals = [0] * input.ndim
    for dim, shift in zip(dims, shifts, strict=True):
        totals[dim] = (shift + totals[wrap_dim(dim, input.ndim)]) % input.size(dim)
    whole = [(slice(None), slice(None))]
    moves = [[(slice(by, None), slice(-by)), (slice(by), slice(-by, None))] if by else whole for by in totals]
    # As in PyTorch, a shift that moves nothing loses the format.
    out = empty_images(input, input.shape, has_channels_last(input) and all(totals[dim] for dim in dims))
    for corner in product(*moves):
        to, source = zip(*corner, strict=True)
        _core.kernels(out).copy(_core.basic_index(out, to), _core.basic_index(input, source))
    return out


roll.derivatives(input=lambda grad, shifts, dims: roll(grad, [-shift for shift in shifts], dims))


@roll.rule("batching")
def _(call: Call, input: Tensor, shifts: Ints, dims: Ints | None) -> Any:
    if not dims:
        return input.reshape(-1).roll(shifts, 0).view(input.shape) if input.numel() else NotImplemented
    return call.run(input=call.rows(input), dims=[wrap_dim(dim, input.ndim) + 1 for dim in dims])


@roll.rule("onnx")
def _(g: Builder, input: Tensor, shifts: Ints, dims: Ints | None) -> Any:
    if not dims:
        return input.flatten().roll(shifts, 0).reshape(input.shape)
    for dim, shift in zip(dims, shifts, strict=True):
        cut = -shift % g.maximum(input.size(dim), 1)
        input = g.cat([g.slice(input, dim, cut), g.slice(input, dim, 0, cut)], dim)
    return input


def _pixel_blocks(deep: Tensor, wide: Tensor, factor: int) -> tuple[Tensor, Tensor]:
    """Views of one shape, in which the channels of `deep` line up with the blocks of pixels of `wide`."""
    *batch, channels, _, _ = wide.shape
    height, width = deep.shape[-2:]
    blocks = wide.view(*batch, channels, height, factor, width, factor).movedim((-3, -1), (-4, -3))
    return deep.view(blocks.shape), blocks


@operator(method=False, batching=STACKED(3), quantized=MOVES_ELEMENTS)
def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """Spread each group of `upscale_factor` squared channels over a square block of pixels."""
    check_least_ndim(input, 3)
    (*batch, channels, height, width), factor = input.shape, upscale_factor
    if factor < 1 or channels % factor**2:
        raise RuntimeError(f"the factor {factor} must be positive, and its square must divide the {channels} channels")
    out = blank_in_format_of(input, (*batch, channels // factor**2, height * factor, width * factor))
    deep, wide = _pixel_blocks(input, out, factor)
    wide.copy_(deep)
    return out


@operator(method=False, batching=STACKED(3), quantized=MOVES_ELEMENTS)
def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    """Stack each square block of pixels as channels, which undoes `pixel_shuffle`."""
    check_least_ndim(input, 3)
    (*batch, channels, height, width), factor = input.shape, downscale_factor
    if factor < 1 or height % factor or width % factor:
        raise RuntimeError(f"the factor {factor} must be positive, and divide the height {height} and width {width}")
    out = blank_in_format_of(input, (*batch, channels * factor**2, height // factor, width // factor))
    deep, wide = _pixel_blocks(out, input, factor)
    deep.copy_(wide)
    return out


pixel_shuffle.derivatives(input=lambda grad, upscale_factor: pixel_unshuffle(grad, upscale_factor))
pixel_unshuffle.derivatives(input=lambda grad, downscale_factor: pixel_shuffle(grad, downscale_factor))


@pixel_shuffle.rule("onnx")
def _(g: Builder, input: Tensor, upscale_factor: int) -> Any:
    if input.ndim == 4 and input.dtype is _dtypes.float32:
        return g.DepthToSpace(input, blocksize=upscale_factor, mode="CRD")
    blocks = input.unflatten(-3, (-1, upscale_factor, upscale_factor)).movedim((-4, -3), (-3, -1))
    return blocks.flatten(-4, -3).flatten(-2)


@pixel_unshuffle.rule("onnx")
def _(g: Builder, input: Tensor, downscale_factor: int) -> Any:
    blocks = input.unflatten(-2, (-1, downscale_factor)).unflatten(-1, (-1, downscale_factor))
    return blocks.movedim((-3, -1), (-4, -3)).flatten(-5, -3)


@operator(method=False, aliases=("native_channel_shuffle",), batching=FOLDS_INPUT, quantized=MOVES_ELEMENTS)
def channel_shuffle(input: Tensor, groups: int) -> Tensor:
    """Split the channels into groups, and deal them out one from each group in turn."""
    check_least_ndim(input, 3)
    channels = input.size(1)
    if groups < 1 or channels % groups:
        raise RuntimeError(f"{channels} channels cannot form {groups} equal groups")
    out, each = blank_in_format_of(input, input.shape), channels // groups
    out.unflatten(1, (each, groups)).copy_(input.unflatten(1, (groups, each)).transpose(1, 2))
    return out


channel_shuffle.derivatives(input=lambda grad, groups: channel_shuffle(grad, max(grad.size(1) // groups, 1)))


channel_shuffle.rule("onnx")(lambda g, input, groups: input.unflatten(1, (groups, -1)).transpose(1, 2).flatten(1, 2))


@operator(batching=ALONG_DIM, quantized=MOVES_ELEMENTS, linear="input")
def flip(input: Tensor, dims: Ints) -> Tensor:
    """A copy with the order along `dims` reversed."""
    flipped = _core.wrap_dims(dims, input.ndim) if dims else ()
    key = tuple(slice(None, None, -1 if dim in flipped else 1) for dim in range(input.ndim))
    return _core.empty_like(input, input.dtype, input.device).copy_(input[key])


flip.derivatives(input=lambda grad, dims: grad.flip(dims))


@flip.rule("onnx")
def _(g: Builder, input: Tensor, dims: Ints) -> Any:
    backwards = [-1] * len(dims)
    return (
        g.sized(g.Slice(input, backwards, [1 - 2**63] * len(dims), dims, backwards), input.shape)
        if dims and input.ndim
        else input
    )
