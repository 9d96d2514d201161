"""Attention with several heads, in steps whose branches meet again before the next."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ...._aten.namespace import aten
from ...._core import Tensor, thread_state
from ...._ops.functional.attention import scaled_dot_product_attention
from ...._ops.functional.dropout import dropout
from ...._ops.functional.linear import linear
from ...._ops.functional.multi_head import multi_head_attention_forward
from ...._ops.shape.join import cat
from ..paths import Refusal


def _additive(mask: Tensor, like: Tensor) -> Tensor:
    return mask if mask.is_floating_point() else like.new_zeros(mask.shape).masked_fill_(mask, -math.inf)


def _for_each_head(mask: Tensor, samples: int, heads: int, queries: int, keys: int) -> Tensor:
    return mask.view(queries, keys) if mask.ndim == 2 else mask.reshape(samples, heads, queries, keys)


def _attend(query: Tensor, key: Tensor, value: Tensor, num_heads: int, **given: Any) -> tuple[Tensor, Tensor | None]:
    if given["static_k"] is not None or given["static_v"] is not None:
        raise Refusal("static keys and values cannot be captured")
    if given["attn_mask"] is None and given["is_causal"]:
        raise RuntimeError("is_causal only describes attn_mask, so pass the causal mask as well")
    merged = thread_state.modes.first.capture.values.merged
    inputs = [each.reshape(each.size(0), -1, each.size(-1)) for each in (query, key, value)]
    samples, width = inputs[0].size(1), given["embed_dim_to_check"]
    is_separate, bias = given["use_separate_proj_weight"], given["in_proj_bias"]
    weights = [given[f"{each}_proj_weight"] for each in "qkv"] if is_separate else given["in_proj_weight"].chunk(3)
    rows = list(map(linear, inputs, weights, [None] * 3 if bias is None else bias.chunk(3)))

    added = [] if given["bias_k"] is None else [(given["bias_k"], given["bias_v"])]
    added += [(query.new_zeros(1, 1, width),) * 2 for _ in range(given["add_zero_attn"])]
    is_causal = (
        given["is_causal"] is True and given["key_padding_mask"] is None and not given["need_weights"] and not added
    )
    masks = []
    if (mask := given["attn_mask"]) is not None and not is_causal:
        masks.append(
            merged(_for_each_head, merged(_additive, mask, query), samples, num_heads, query.size(0), key.size(0))
        )
    if (mask := given["key_padding_mask"]) is not None:
        masks.append(merged(_additive, mask, query).reshape(samples, 1, 1, key.size(0)))
    mask = sum(masks[1:], masks[0]) if masks else None
    for extra in added:
        rows[1:] = [cat([each, more.expand(1, samples, width)]) for each, more in zip(rows[1:], extra, strict=True)]
        mask = None if mask is None else aten.constant_pad_nd.default(mask, [0, 1])

    queries, keys, values = (each.unflatten(2, (num_heads, -1)).permute(1, 2, 0, 3) for each in rows)
    p, attention = given["dropout_p"] * given["training"] if given["dropout_p"] else 0.0, None
    if given["need_weights"]:
        logits = queries * (width // num_heads) ** -0.5 @ keys.mT
        if mask is None:
            attention = dropout(logits.softmax(-1), p)
        else:  # A query that sees no key has no weights.
            is_blind = mask.isneginf().all(-1, True)
            attention = dropout(((logits + mask.masked_fill(is_blind, 0)).softmax(-1) * ~is_blind).type_as(logits), p)
        mixed = attention @ values
        attention = attention.mean(1) if given["average_attn_weights"] else attention
    else:
        mixed = scaled_dot_product_attention(queries, keys, values, mask, p, is_causal)
    out = linear(mixed.permute(2, 0, 1, 3).flatten(2), given["out_proj_weight"], given["out_proj_bias"])
    if attention is not None:
        attention = merged(lambda: attention if query.ndim == 3 else attention.squeeze(0))
    return out.view_as(query), attention


RULES: dict[Any, Callable[..., Any]] = {multi_head_attention_forward: _attend}
