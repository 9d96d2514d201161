"""The methods of scaled dot-product attention, forward and backward."""

from __future__ import annotations

import math
from typing import Any

import rushlight as torch

from ..._base.typing import Tensor
from ..._dispatch.overloads import is_recorded
from ..._dispatch.shown import are_ordinary, is_shown
from ..._ops.checks import check_floating, check_same_dtype
from ..._ops.functional.attention import batch_shape
from ..._ops.functional.flash_attention import Setting, _attend, _gradients, for_each_head
from ...nn import functional as F
from ..kernels import implements
from .activations import safe_softmax
from .gradients import gradients


def _scores(query: Tensor, key: Tensor, mask: Tensor | None, is_causal: bool, scale: float | None) -> Tensor:
    wide = query.dtype._computed_as
    scores = query.to(wide) * (max(query.size(-1), 1) ** -0.5 if scale is None else scale) @ key.to(wide).mT
    if mask is not None:
        scores = scores.masked_fill(~mask, -math.inf) if mask.dtype is torch.bool else scores + mask
    if is_causal:
        is_later = scores.new_ones(scores.shape[-2:], dtype=torch.bool).triu(1)
        scores = scores.masked_fill(is_later, -math.inf)
    return scores


@implements("_scaled_dot_product_attention_math")
def _with_weights(query: Tensor, key: Tensor, value: Tensor, *rest: Any, scale: float | None, enable_gqa: bool) -> Any:
    mask, dropout_p, is_causal, keeps = rest
    batch = batch_shape(query, key, value, enable_gqa)
    key, value = (for_each_head(each, batch) for each in (key, value))
    weights = safe_softmax(_scores(query, key, mask, is_causal, scale), -1, None)
    if dropout_p and keeps is not None:
        weights = weights.masked_fill(~keeps.bool(), 0)
        return (weights @ value.to(weights.dtype) / (1 - dropout_p)).to(query.dtype), weights.to(query.dtype)
    weights = F.dropout(weights, dropout_p)
    return (weights @ value.to(weights.dtype)).to(query.dtype), weights.to(query.dtype)


def _setting(query: Tensor, key: Tensor, value: Tensor, dropout_p: float, is_causal: bool, scale: Any) -> Setting:
    if dropout_p:
        raise RuntimeError(f"ATen's fused attention takes no dropout here, but got dropout_p={dropout_p}")
    if not query.ndim == key.ndim == value.ndim == 4:
        raise RuntimeError(f"expected 4 dimensions, got {query.ndim}, {key.ndim} and {value.ndim}")
    check_same_dtype(query, key, value)
    check_floating(query)
    scale = max(query.size(-1), 1) ** -0.5 if scale is None else scale
    return Setting(batch_shape(query, key, value, True), scale, 1.0, is_causal, True)


def _checked_mask(mask: Tensor | None, query: Tensor, key: Tensor) -> Tensor | None:
    if mask is not None and mask.dtype not in (torch.float32, query.dtype):
        raise RuntimeError(f"attn_mask must be float32 or the query's {query.dtype}, not {mask.dtype}")
    return None if mask is None else mask.detach().expand(*query.shape[:-1], key.size(-2))


@implements("_scaled_dot_product_flash_attention_for_cpu")
def _fused(
    query: Tensor, key: Tensor, value: Tensor, *options: Any, attn_mask: Any, scale: Any
) -> tuple[Tensor, Tensor]:
    setting, mask = _setting(query, key, value, options[0], options[1], scale), _checked_mask(attn_mask, query, key)
    if is_shown(query, key, value, mask):
        # The call is recorded, which only the public function can do while it shows itself under this name.
        output = F.scaled_dot_product_attention(query, key, value, attn_mask, *options, scale=scale, enable_gqa=True)
        return output, _scores(query, for_each_head(key, setting.batch), mask, options[1], scale).detach().logsumexp(-1)
    output, statistics = _attend(query, key, value, mask, None, setting)
    highest, inverse = statistics.detach().unbind(-1)
    return output, torch.where(highest.isneginf() | (inverse == 0), 0, highest - inverse.log())


@implements("_scaled_dot_product_flash_attention_for_cpu_backward")
def _fused_backward(
    grad: Tensor, query: Tensor, key: Tensor, value: Tensor, *rest: Any, attn_mask: Any, scale: Any
) -> Any:
    output, log_sums, dropout_p, is_causal = rest
    setting, mask = _setting(query, key, value, dropout_p, is_causal, scale), _checked_mask(attn_mask, query, key)
    if (
        not grad.shape == output.shape == (*setting.batch, query.size(-2), value.size(-1))
        or log_sums.shape != grad.shape[:-1]
    ):
        raise RuntimeError(
            "the gradient, the output and logsumexp must have the shapes of the forward operator's results"
        )
    check_same_dtype(query, grad, output)
    needs = True, True, True, False
    statistics = torch.stack((log_sums, torch.ones_like(log_sums)), -1).to(query.dtype._computed_as)
    if is_recorded((grad, query, key, value)) or not are_ordinary(grad, query, key, value, mask, output):
        return gradients(lambda *inputs: _attend(*inputs, mask, None, setting)[0], grad, (query, key, value), needs)
    with torch.no_grad():
        found = _gradients(grad, needs, query, key, value, mask, None, setting, output, statistics)
    return [each.to(query.dtype) for each in found[:3] if each is not None]


def _unused_seeds() -> tuple[Tensor, Tensor]:
    """They would let the backward operator draw again, but these take no dropout."""
    return torch.zeros((), dtype=torch.int64, device="cpu"), torch.zeros((), dtype=torch.int64, device="cpu")


@implements("_scaled_dot_product_efficient_attention")
def _efficient(
    query: Tensor, key: Tensor, value: Tensor, bias: Any, keeps_sums: bool, *options: Any, scale: Any
) -> Any:
    if bias is not None and is_recorded([bias]):
        raise NotImplementedError("_scaled_dot_product_efficient_attention(): attn_bias cannot have a gradient")
    output, sums = _fused(query, key, value, *options, attn_mask=bias, scale=scale)
    # ATen rounds their number up to a multiple of 32.
    sums = F.pad(sums, (0, -sums.size(-1) % 32)) if keeps_sums else sums[..., :0]
    return output, sums, *_unused_seeds()


@implements("_scaled_dot_product_efficient_attention_backward")
def _efficient_backward(grad: Tensor, query: Tensor, key: Tensor, value: Tensor, *rest: Any, scale: Any) -> Any:
    bias, output, sums, _, _, dropout_p, needs, is_causal = rest
    if needs[3] and bias is not None:
        raise NotImplementedError("_scaled_dot_product_efficient_attention(): attn_bias cannot have a gradient")
    saved = output, sums[..., : query.size(-2)]
    return *_fused_backward(grad, query, key, value, *saved, dropout_p, is_causal, attn_mask=bias, scale=scale), None
