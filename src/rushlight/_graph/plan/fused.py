"""The calls that a rewritten graph has in place of several of ATen's. They record no history."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ... import _core
from ..._base.layouts import channels_last
from ..._base.typing import Tensor
from ..._devices.cpu import filters, packed
from ..._devices.cpu.epilogue import Epilogue, finish
from ..._ops.functional.attention import scaled_dot_product_attention
from ..._ops.layers import normalization
from ..._ops.memory.copies import empty_in_format

Activation = tuple[float, float, Any]  # The last three fields of an `Epilogue`.
IDENTITY: Activation = -math.inf, math.inf, None


def _late(out: Tensor, residual: Tensor, activation: Activation) -> Tensor:
    """For a residual that broadcasts."""
    finish(out := out + residual, Epilogue(None, None, *activation), -1)
    return out


def linear(input: Tensor, weight: Any, bias: Tensor | None, residual: Tensor | None, activation: Activation) -> Tensor:
    columns, depth = weight.shape
    if input.shape[-1:] != (depth,):
        raise RuntimeError(f"linear(): an input of shape {list(input.shape)} does not fit {depth} features")
    shape, rows = (*input.shape[:-1], columns), math.prod(input.shape[:-1])
    if residual is not None and residual.shape != shape:
        return _late(linear(input, weight, bias, None, IDENTITY), residual, activation)
    out = _core.empty((rows, columns), input.dtype, input.device)
    residual = None if residual is None else residual.contiguous().view(rows, columns)
    epilogue = Epilogue(None if bias is None else bias.contiguous(), residual, *activation)
    packed.linear(out, input.reshape(rows, depth), weight, epilogue)
    return out.view(shape)


def convolve(
    input: Tensor,
    weight: Any,
    padding: Sequence[int],
    bias: Tensor | None,
    residual: Tensor | None,
    activation: Activation,
) -> Tensor:
    """`padding` is in the order of `pad`: left, right, top, bottom. A sequence is an image of one row."""
    if input.ndim == 3:
        lifted = None if residual is None else residual.unsqueeze(-2) if residual.ndim else residual
        return convolve(input.unsqueeze(2), weight, padding, bias, lifted, activation).squeeze(-2)
    spans = [step * (taps - 1) + 1 for step, taps in zip(weight.dilation, weight.shape[2:], strict=True)]
    padded = input.size(2) + sum(padding[2:]), input.size(3) + sum(padding[:2])
    size = [(length - span) // step + 1 for length, span, step in zip(padded, spans, weight.stride, strict=True)]
    if input.size(1) != weight.shape[1] * weight.groups or min(size) < 1:
        raise RuntimeError(
            f"conv2d(): an input of shape {list(input.shape)} does not fit filters of {list(weight.shape)}"
        )
    shape = (input.size(0), weight.shape[0], *size)
    if residual is not None and residual.shape != shape:
        return _late(convolve(input, weight, padding, bias, None, IDENTITY), residual, activation)
    out = empty_in_format(shape, input.dtype, input.device, channels_last)
    residual = None if residual is None else residual.contiguous(memory_format=channels_last)
    epilogue = Epilogue(None if bias is None else bias.contiguous(), residual, *activation)
    filters.convolve_packed(out, input, weight, (padding[2], padding[0]), epilogue)
    return out


def grouped_heads(heads: Tensor, expanded: Sequence[int], merged: Sequence[int]) -> Tensor:
    """`heads[:, :, None].expand(expanded).reshape(merged)`, or if that only repeats each head, `heads` itself."""
    spread = heads.unsqueeze(2).expand(expanded)
    batch, count, repeats, *rest = spread.shape
    is_repeated = _core.infer_shape(merged, spread.numel()) == (batch, count * repeats, *rest)
    return heads if is_repeated and heads.shape == (batch, count, *rest) else spread.reshape(merged)


def attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, is_causal: bool, scale: Any) -> Tensor:
    if mask is not None and mask.ndim > 1:
        query = query.expand(*_core.broadcast_shapes((query.shape[:-1], mask.shape[:-1])), -1)
    is_grouped = query.ndim == key.ndim == value.ndim == 4 and query.size(1) > max(key.size(1), value.size(1))
    return scaled_dot_product_attention(query, key, value, mask, 0, is_causal, scale=scale, enable_gqa=is_grouped)


def standardize(
    input: Tensor, dim: int, centres: bool, eps: float, weight: Tensor | None, bias: Tensor | None
) -> Tensor:
    """Layer normalisation along one dimension, or without `centres`, RMS normalisation."""
    lines = input.movedim(dim, -1)
    size = lines.shape[-1:]
    if any(each is not None and each.shape != size for each in (weight, bias)):
        plain = standardize(input, dim, centres, eps, None, None) * weight
        return plain if bias is None else plain + bias
    if centres:
        return normalization.layer_norm(lines, size, weight, bias, eps).movedim(-1, dim)
    return normalization.rms_norm(lines, size, weight, eps).movedim(-1, dim)


def in_layout_of(result: Tensor, images: Sequence[Tensor]) -> Tensor:
    """Convolutions keep the channels last here, but eager mode does so only if the inputs have them last."""
    is_plain = all(each.is_contiguous() or not each.is_contiguous(memory_format=channels_last) for each in images)
    return result.contiguous() if is_plain else result
