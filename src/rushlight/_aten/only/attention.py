"""The methods of scaled dot-product attention, forward and backward."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import rushlight as torch

from ..._typing import Tensor
from ...nn import functional as F
from ..kernels import implements
from .activations import safe_softmax

# The sums over the keys are found for about so many scores at a time.
MOST_SCORES = 1 << 22


def _for_each_head(tensor: Tensor, query: Tensor, is_grouped: bool) -> Tensor:
    return tensor.repeat_interleave(query.size(-3) // tensor.size(-3), -3) if is_grouped else tensor


def _scores(query: Tensor, key: Tensor, mask: Tensor | None, first_query: int | None, scale: float | None) -> Tensor:
    """With `first_query`, each query sees only the keys up to its own position."""
    wide = query.dtype._computed_as
    scores = query.to(wide) * (max(query.size(-1), 1) ** -0.5 if scale is None else scale) @ key.to(wide).mT
    if mask is not None:
        scores = scores.masked_fill(~mask, -math.inf) if mask.dtype is torch.bool else scores + mask
    if first_query is not None:
        is_later = scores.new_ones(scores.shape[-2:], dtype=torch.bool).triu(first_query + 1)
        scores = scores.masked_fill(is_later, -math.inf)
    return scores


@implements("_scaled_dot_product_attention_math")
def _with_weights(query: Tensor, key: Tensor, value: Tensor, *rest: Any, scale: float | None, enable_gqa: bool) -> Any:
    mask, dropout_p, is_causal, keeps = rest
    key, value = (_for_each_head(each, query, enable_gqa) for each in (key, value))
    weights = safe_softmax(_scores(query, key, mask, 0 if is_causal else None, scale), -1, None)
    if dropout_p and keeps is not None:
        weights = weights.masked_fill(~keeps.bool(), 0)
        return (weights @ value.to(weights.dtype) / (1 - dropout_p)).to(query.dtype), weights.to(query.dtype)
    weights = F.dropout(weights, dropout_p)
    return (weights @ value.to(weights.dtype)).to(query.dtype), weights.to(query.dtype)


def _attend(tensors: Sequence[Tensor], mask: Tensor | None, dropout_p: float, is_causal: bool, scale: Any) -> Tensor:
    if dropout_p:
        raise RuntimeError(f"the fused attention of the CPU takes no dropout, but got dropout_p={dropout_p}")
    if any(each.ndim != 4 for each in tensors):
        raise RuntimeError(f"expected 4 dimensions, got the shapes {[list(each.shape) for each in tensors]}")
    return F.scaled_dot_product_attention(*tensors, mask, 0.0, is_causal, scale=scale, enable_gqa=True)


def _log_sums(query: Tensor, key: Tensor, mask: Tensor | None, is_causal: bool, scale: float | None) -> Tensor:
    key, count = _for_each_head(key, query, key.size(1) != query.size(1)), query.size(2)
    mask = None if mask is None else mask.detach().expand(*query.shape[:3], key.size(2))
    step, parts = max(count if query.is_meta else MOST_SCORES // max(math.prod(key.shape[:3]), 1), 1), []
    for start in range(0, max(count, 1), step):
        rows, marks = (None if each is None else each[:, :, start : start + step] for each in (query, mask))
        parts.append(_scores(rows, key, marks, start if is_causal else None, scale).logsumexp(-1))
    sums = torch.cat(parts, -1)
    return sums.masked_fill(sums.isneginf(), 0)


@implements("_scaled_dot_product_flash_attention_for_cpu")
def _fused(
    query: Tensor, key: Tensor, value: Tensor, dropout_p: float, is_causal: bool, *, attn_mask: Any, scale: Any
) -> tuple[Tensor, Tensor]:
    output = _attend((query, key, value), attn_mask, dropout_p, is_causal, scale)
    return output, _log_sums(query.detach(), key.detach(), attn_mask, is_causal, scale)


@implements("_scaled_dot_product_flash_attention_for_cpu_backward")
def _fused_backward(
    grad: Tensor, query: Tensor, key: Tensor, value: Tensor, *rest: Any, attn_mask: Any, scale: Any
) -> Any:
    """It keeps to the given output and sums, which in ring attention cover more keys than these."""
    output, log_sums, dropout_p, is_causal = rest
    if dropout_p:
        raise RuntimeError(f"the fused attention of the CPU takes no dropout, but got dropout_p={dropout_p}")
    wide, count = query.dtype._computed_as, query.size(2)
    scale = max(query.size(-1), 1) ** -0.5 if scale is None else scale
    keys, values = (_for_each_head(each.to(wide), query, each.size(1) != query.size(1)) for each in (key, value))
    mask = None if attn_mask is None else attn_mask.expand(*query.shape[:3], key.size(2))
    step = max(count if query.is_meta else MOST_SCORES // max(math.prod(keys.shape[:3]), 1), 1)
    of_queries, of_keys, of_values = [], 0, 0
    for start in range(0, max(count, 1), step):
        rows, grads, outputs, sums = (
            each[:, :, start : start + step].to(wide) for each in (query, grad, output, log_sums)
        )
        marks = None if mask is None else mask[:, :, start : start + step]
        weights = (_scores(rows, keys, marks, start if is_causal else None, scale) - sums.unsqueeze(-1)).exp()
        slopes = weights * (grads @ values.mT - (grads * outputs).sum(-1, True)) * scale
        of_queries.append(slopes @ keys)
        of_keys, of_values = of_keys + slopes.mT @ rows, of_values + weights.mT @ grads
    shared = [each.unflatten(1, (own.size(1), -1)).sum(2) for each, own in ((of_keys, key), (of_values, value))]
    return [each.to(query.dtype) for each in (torch.cat(of_queries, 2), *shared)]
