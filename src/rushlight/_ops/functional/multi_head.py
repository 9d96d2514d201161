"""Attention with several heads, and the projections around it."""

from __future__ import annotations

import math
import warnings

from ..._base import dtypes as _dtypes
from ..._base.typing import DType, Ints, Tensor
from ..._dispatch.definitions import composite
from ..._dispatch.rules import STEPWISE
from ..shape.join import cat
from .attention import scaled_dot_product_attention
from .dropout import dropout
from .linear import linear


def _require(condition: bool, message: str) -> None:
    # Programs written for PyTorch catch this type.
    if not condition:
        raise AssertionError(message)


def _additive(name: str, mask: Tensor, dtype: DType) -> Tensor:
    if mask.dtype is _dtypes.bool:
        additive: Tensor = mask.new_zeros(mask.shape, dtype=dtype).masked_fill_(mask, -math.inf)
        return additive
    _require(mask.dtype.is_floating_point, f"{name} must be bool or floating, not {mask.dtype}")
    return mask


def _merged_mask(attn_mask: Tensor | None, padding: Tensor | None, scores: Ints, dtype: DType) -> Tensor | None:
    """What to add to scores of the shape [samples, heads, queries, keys]."""
    samples, heads, queries, keys = scores
    if attn_mask is not None and padding is not None and attn_mask.dtype is not padding.dtype:
        warnings.warn("give attn_mask and key_padding_mask the same dtype; mixing them is deprecated", stacklevel=3)
    if attn_mask is not None:
        _require(
            attn_mask.ndim in (2, 3), f"attn_mask must have 2 or 3 dimensions, not the shape {list(attn_mask.shape)}"
        )
        expected = (samples * heads, queries, keys)[-attn_mask.ndim :]
        if attn_mask.shape != expected:
            raise RuntimeError(f"attn_mask must have the shape {list(expected)}, not {list(attn_mask.shape)}")
        attn_mask = _additive("attn_mask", attn_mask, dtype)
        attn_mask = attn_mask if attn_mask.ndim == 2 else attn_mask.reshape(scores)
    if padding is None:
        return attn_mask
    _require(
        padding.shape == (samples, keys),
        f"key_padding_mask must cover {keys} keys in each of {samples} samples, but its shape is {list(padding.shape)}",
    )
    padding = _additive("key_padding_mask", padding, dtype)[:, None, None]
    return padding if attn_mask is None else attn_mask + padding


def _weights(logits: Tensor, mask: Tensor | None) -> Tensor:
    """As in the fused kernel, the mask is added in at least 32 bits, and a query that sees no key has no weights."""
    if mask is None:
        return logits.softmax(-1)
    mask = mask.to(logits.dtype._computed_as)
    is_blind = mask.isneginf().all(-1, True)
    return ((logits + mask.masked_fill(is_blind, 0)).softmax(-1) * ~is_blind).to(logits.dtype)


def _project(inputs: tuple[Tensor, Tensor, Tensor], weight: Tensor, bias: Tensor | None) -> list[Tensor]:
    """Apply the thirds of a packed weight, with one product for neighbours that are the same tensor."""
    query, key, value = inputs
    if query is key is value:
        return list(_dense(query, weight, bias).chunk(3, -1))
    width = query.size(-1)
    sources, sizes = ((query, key), [width, 2 * width]) if key is value else (inputs, [width] * 3)
    weights, biases = weight.split(sizes), [None] * len(sizes) if bias is None else bias.split(sizes)
    parts = zip(sources, weights, biases, strict=True)
    return [each for part in parts for each in _dense(*part).split(width, -1)]


def _dense(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`linear`, which need not copy a batch-first tensor that was transposed."""
    if input._is_row_major or input.ndim == 2:
        return linear(input, weight, bias)
    return linear(input.transpose(0, 1), weight, bias).transpose(0, 1)


@composite(autocast=STEPWISE)
def multi_head_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Tensor | None,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    need_weights: bool = True,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Tensor | None = None,
    k_proj_weight: Tensor | None = None,
    v_proj_weight: Tensor | None = None,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """What `nn.MultiheadAttention` computes: the output, and with `need_weights` the attention weights.

    Inputs are [position, sample, feature], or lack the samples. Bool masks mark what is hidden, and floating ones are
    added to the scores. `is_causal` promises that `attn_mask` is the causal mask, which may then go unread. A query
    that sees no key has weights of zero.
    """
    shapes = [list(each.shape) for each in (query, key, value)]
    _require(
        query.ndim in (2, 3) and query.ndim == key.ndim == value.ndim and shapes[1][:-1] == shapes[2][:-1],
        f"expected inputs that all have 2 or all 3 dimensions, and a value for each key; got the shapes {shapes}",
    )
    is_batched, width = query.ndim == 3, query.size(-1)
    _require(width == embed_dim_to_check, f"expected queries of width {embed_dim_to_check}, got the shape {shapes[0]}")
    _require(num_heads > 0 and not width % num_heads, f"a width of {width} does not divide into {num_heads} heads")
    _require((bias_k is None) == (bias_v is None), "give both bias_k and bias_v, or neither")
    _require(bias_k is None or static_k is static_v is None, "bias_k and bias_v cannot join static keys or values")
    if is_causal and attn_mask is None:
        raise RuntimeError("is_causal only describes attn_mask, so pass the causal mask as well")
    if is_batched and key.size(1) != query.size(1):
        raise RuntimeError(f"the queries and keys must have equally many samples, got the shapes {shapes}")
    samples, head_width = query.size(1) if is_batched else 1, width // num_heads

    if use_separate_proj_weight:
        weights = [each for each in (q_proj_weight, k_proj_weight, v_proj_weight) if each is not None]
        _require(len(weights) == 3, "use_separate_proj_weight needs q_proj_weight, k_proj_weight and v_proj_weight")
        biases = [None] * 3 if in_proj_bias is None else in_proj_bias.chunk(3)
        for each, weight in zip((query, key, value), weights, strict=True):
            expected = (width, each.size(-1))
            _require(weight.shape == expected, f"expected a weight of shape {list(expected)}, not {list(weight.shape)}")
        projected = [_dense(*part) for part in zip((query, key, value), weights, biases, strict=True)]
    elif in_proj_weight is None:
        raise AssertionError("in_proj_weight is needed unless use_separate_proj_weight is set")
    else:
        _require(shapes[1] == shapes[2], f"one packed weight needs keys and values of one shape, got {shapes[1:]}")
        projected = _project((query, key, value), in_proj_weight, in_proj_bias)

    def split_heads(rows: Tensor) -> Tensor:
        return rows.reshape(rows.size(0), samples, num_heads, head_width).permute(1, 2, 0, 3)

    def memory(rows: Tensor, static: Tensor | None, extra: Tensor | None) -> Tensor:
        parts = [split_heads(rows)]
        if static is not None:
            _require(
                static.ndim == 3 and static.shape[::2] == (samples * num_heads, head_width),
                f"static keys and values must be [{samples * num_heads}, *, {head_width}], not {list(static.shape)}",
            )
            parts = [static.unflatten(0, (samples, num_heads))]
        if extra is not None:
            parts.append(split_heads(extra.expand(1, samples, width)))
        if add_zero_attn:
            parts.append(rows.new_zeros(samples, num_heads, 1, head_width))
        return cat(parts, 2) if len(parts) > 1 else parts[0]

    queries = split_heads(projected[0])
    keys, values = memory(projected[1], static_k, bias_k), memory(projected[2], static_v, bias_v)
    added = (bias_k is not None) + add_zero_attn
    if key_padding_mask is not None and not is_batched:
        key_padding_mask = key_padding_mask[None]
    is_causal = is_causal and key_padding_mask is None and not need_weights and not added
    scores = (samples, num_heads, query.size(0), keys.size(2) - added)
    mask = None if is_causal else _merged_mask(attn_mask, key_padding_mask, scores, query.dtype)
    if mask is not None and added:
        mask = cat([mask, mask.new_zeros(*mask.shape[:-1], added)], -1)

    dropout_p, attention = dropout_p if training else 0.0, None
    if need_weights:
        attention = dropout(_weights(queries * head_width**-0.5 @ keys.mT, mask), dropout_p)
        mixed = attention @ values
        attention = attention.mean(1) if average_attn_weights else attention.view(attention.shape)
        attention = attention if is_batched else attention.squeeze(0)
    else:
        mixed = scaled_dot_product_attention(queries, keys, values, mask, dropout_p, is_causal)
    out = linear(mixed.permute(2, 0, 1, 3).reshape(query.size(0) * samples, width), out_proj_weight, out_proj_bias)
    out = out.view(query.size(0), samples, out.size(1))
    return out if is_batched else out.squeeze(1), attention


__all__ = ["multi_head_attention_forward"]
