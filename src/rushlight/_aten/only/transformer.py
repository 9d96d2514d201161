"""The fused layers that PyTorch's transformers call for inference, and that saved programs therefore name."""

from __future__ import annotations

import math
from typing import Any

import rushlight as torch

from ..._base.typing import Tensor
from ...nn import functional as F
from ..kernels import implements

PADDING_MASK = 1


def _hidden(mask: Tensor | None, mask_type: int | None) -> Tensor | None:
    """Any element that is not zero hides a key."""
    if mask is None:
        return None
    return (mask[:, None, None, :] if mask_type == PADDING_MASK and mask.ndim == 2 else mask).to(torch.bool)


@implements("_masked_softmax")
def _masked_softmax(input: Tensor, mask: Tensor, dim: int | None, mask_type: int | None) -> Tensor:
    hidden: Any = _hidden(mask, mask_type if input.ndim == 4 else None)
    return input.masked_fill(hidden, -math.inf).softmax(-1 if dim is None else dim)


@implements("_native_multi_head_attention")
def _attention(query: Tensor, key: Tensor, value: Tensor, width: int, heads: int, *rest: Any) -> tuple[Tensor, Any]:
    in_weight, in_bias, out_weight, out_bias, mask, needs_weights, averages, mask_type = rest
    if query is key is value:
        parts = F.linear(query, in_weight, in_bias).chunk(3, -1)
    else:
        parts = tuple(map(F.linear, (query, key, value), in_weight.chunk(3), in_bias.chunk(3)))
    query, key, value = (each.unflatten(-1, (heads, width // heads)).transpose(1, 2) for each in parts)
    hidden, weights = _hidden(mask, mask_type), None
    if needs_weights:
        scores = query * (width // heads) ** -0.5 @ key.mT
        weights = (scores if hidden is None else scores.masked_fill(hidden, -math.inf)).softmax(-1)
        mixed, weights = weights @ value, weights.mean(1) if averages else weights
    else:
        mixed = F.scaled_dot_product_attention(query, key, value, None if hidden is None else ~hidden)
    return F.linear(mixed.transpose(1, 2).flatten(2), out_weight, out_bias), weights


@implements("_transformer_encoder_layer_fwd")
def _encoder_layer(source: Tensor, width: int, heads: int, *rest: Any) -> Tensor:
    projections, (uses_gelu, norms_first, eps), norms, dense = rest[:4], rest[4:7], rest[7:11], rest[11:15]
    mask, mask_type = rest[15:]

    def attend(x: Tensor) -> Tensor:
        return _attention(x, x, x, width, heads, *projections, mask, False, False, mask_type)[0]

    def feed_forward(x: Tensor) -> Tensor:
        return F.linear((F.gelu if uses_gelu else F.relu)(F.linear(x, *dense[:2])), *dense[2:])

    for block, (weight, bias) in (attend, norms[:2]), (feed_forward, norms[2:]):
        if norms_first:
            source = source + block(F.layer_norm(source, (width,), weight, bias, eps))
        else:
            source = F.layer_norm(source + block(source), (width,), weight, bias, eps)
    return source
