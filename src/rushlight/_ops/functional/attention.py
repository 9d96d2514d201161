"""Scaled dot-product attention: its checks, and its dropout."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.generators import state_of, vmapped
from ..._base.typing import Builder, Ints, Tensor
from ..._core import kernels
from ..._dispatch.definitions import composite, with_node_name
from ..._dispatch.node_names import of_attention
from ..._dispatch.rules import SHORT
from ..._dispatch.shown import are_ordinary, is_shown
from ..checks import check_floating, check_same_dtype
from ..random.draws import blank_for_draws
from ..shape.join import cat
from .flash_attention import Setting, _attend, attend_as_shown, cuts

# The dropout mask is drawn for at most so many scores at a time, unless one query has more.
LARGEST_MASK, LARGEST_GPU_MASK = 1 << 22, 1 << 28


def _largest_mask(query: Tensor) -> int:
    return LARGEST_GPU_MASK if query.is_cuda else LARGEST_MASK


def _drawn_twice(like: Tensor, shape: Ints, rate: float) -> Callable[[], Tensor]:
    """Draws dropout masks from the default generator at its first call, and the same ones again at later calls."""
    state, device = state_of(None, like.device), like.device
    unused, start = [state], state.clone()

    def draw() -> Tensor:
        keep = _core.empty(shape, _dtypes.bool, device)
        kernels(keep).random_below(unused.pop() if unused else start.clone(), keep, rate)
        return keep

    return draw


def _attend_in_parts(tensors: list[Any], drawn: Ints, rate: float, setting: Setting) -> Tensor:
    """Attention with dropout, cut along the first dimension of the scores so that they are drawn in order."""
    dim = next((dim for dim in range(-len(drawn), -1) if drawn[dim] > 1), None)
    if dim is None or math.prod(drawn) <= _largest_mask(tensors[0]) or tensors[0].is_meta:
        draw = _drawn_twice(tensors[0], drawn, rate)
        return _attend(*tensors, None, setting._replace(draw_keep=draw))[0]
    # Keys and values have no dimension of queries.
    cut, parts = tensors if dim < -2 else [tensors[0], None, None, tensors[3]], []
    for start, count, own in cuts(cut, dim, drawn[dim], _largest_mask(tensors[0]) // math.prod(drawn[dim + 1 :])):
        own[1:3] = own[1:3] if dim < -2 else tensors[1:3]
        shape, batch = ((*each[:dim], count, *each[dim + 1 :]) for each in (drawn, (*setting.batch, *drawn[-2:])))
        part = setting._replace(batch=batch[:-2], first_query=start if dim == -2 else 0)
        parts.append(_attend_in_parts(own, shape, rate, part))
    return cat(parts, dim)


def batch_shape(query: Tensor, key: Tensor, value: Tensor, enable_gqa: bool) -> Ints:
    shapes = tuple(query.shape), tuple(key.shape), tuple(value.shape)
    if min(query.ndim, key.ndim, value.ndim) < 2 or shapes[0][-1] != shapes[1][-1] or shapes[1][-2] != shapes[2][-2]:
        raise RuntimeError(
            f"expected the shapes [*, L, E], [*, S, E] and [*, S, V], got {[list(each) for each in shapes]}"
        )
    batches = shapes[0][:-2], shapes[1][:-2], shapes[2][:-2]
    if enable_gqa:
        heads = query.size(-3), key.size(-3), value.size(-3)
        if 0 in heads[1:] or heads[0] % heads[1] or heads[0] % heads[2]:
            raise RuntimeError(
                f"the key's {heads[1]} heads and the value's {heads[2]} must divide the query's {heads[0]}"
            )
        batches = batches[0], (*batches[1][:-1], heads[0]), (*batches[2][:-1], heads[0])
    return batches[0] if batches[0] == batches[1] == batches[2] else tuple(_core.broadcast_shapes(batches))


@composite(autocast=SHORT)
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """`softmax(query @ key.mT * scale + attn_mask) @ value`, computed in blocks.

    A bool mask marks the keys that a query may see, and `is_causal` also hides those past its own position. A query
    that sees none gives zeros. `scale` is by default one over the root of the query's width. With `enable_gqa`,
    neighbouring heads of the query share a head of the key and the value.
    """
    if not query.dtype is key.dtype is value.dtype or not query.dtype.is_floating_point:
        check_same_dtype(query, key, value)
        check_floating(query)
    batch = batch_shape(query, key, value, enable_gqa)
    scores = (*batch, query.size(-2), key.size(-2))
    if attn_mask is not None:
        if attn_mask.dtype not in (_dtypes.bool, _dtypes.float32, query.dtype):
            raise RuntimeError(f"attn_mask must be bool, float32 or the query's {query.dtype}, not {attn_mask.dtype}")
        if _core.broadcast_shapes((attn_mask.shape, scores)) != scores:
            raise RuntimeError(
                f"attn_mask of shape {list(attn_mask.shape)} does not fit scores of shape {list(scores)}"
            )
    if not 0 <= dropout_p <= 1:
        raise RuntimeError(f"dropout_p must be from 0 to 1, got {dropout_p}")
    is_plain = (
        query.ndim == key.ndim == value.ndim == 4
        and query.size(0) == key.size(0) == value.size(0)
        and (enable_gqa or query.size(1) == key.size(1))
        and key.shape == value.shape
        and query.stride(-1) == key.stride(-1) == value.stride(-1) == 1
        and not dropout_p
        and (attn_mask is None or not attn_mask.requires_grad)
    )
    scale = max(query.size(-1), 1) ** -0.5 if scale is None else scale
    setting = Setting(batch, scale, 1 / (1 - dropout_p) if dropout_p < 1 else 0.0, is_causal, is_plain)
    is_seen = is_shown(query, key, value, attn_mask)
    if not 0 < dropout_p < 1:
        if is_seen:
            return attend_as_shown(query, key, value, attn_mask, None, setting)
        return _attend(query, key, value, attn_mask, None, setting)[0]
    # Values that broadcast further than the keys share their weights.
    drawn = (*batch_shape(query, key, key, enable_gqa), *scores[-2:])
    if math.prod(drawn) <= _largest_mask(query) or vmapped.levels or is_seen:
        keep = blank_for_draws(drawn, _dtypes.bool, query.device).bernoulli_(1 - dropout_p)
        if is_seen and are_ordinary(keep):
            return attend_as_shown(query, key, value, attn_mask, keep, setting)
        return _attend(query, key, value, attn_mask, keep, setting)[0]
    tensors = [query, key, value, attn_mask]
    return with_node_name(_attend_in_parts(tensors, drawn, 1 - dropout_p, setting), of_attention(query, setting))


@scaled_dot_product_attention.rule("onnx")
def _(
    g: Builder,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Any,
    dropout_p: float,
    is_causal: bool,
    scale: float | None,
    enable_gqa: bool,
) -> Any:
    if enable_gqa:
        key, value = (each.repeat_interleave(query.size(-3) // each.size(-3), -3) for each in (key, value))
    query, key, value = g.widened(query, key, value)
    scores = query.matmul(key.transpose(-2, -1)) * (g.maximum(query.size(-1), 1) ** -0.5 if scale is None else scale)
    mask, zero = attn_mask, g.constant(0, scores.dtype)
    if mask is not None:
        mask = g.where(mask, zero, -math.inf) if mask.dtype is _dtypes.bool else mask.to(scores.dtype)
    if is_causal:
        is_later = g.arange(query.size(-2)).unsqueeze(1) < g.arange(key.size(-2))
        mask = g.where(is_later, -math.inf, zero if mask is None else mask)
    # A query that sees no key gives zeros, where a softmax would give NaN.
    is_blind = attn_mask is not None and (mask == -math.inf).all(-1, True)
    weights = (scores if mask is None else scores + g.where(is_blind, 0, mask)).softmax(-1)
    weights = g.Dropout(weights, g.constant(dropout_p), g.constant(True)) if 0 < dropout_p < 1 else weights
    return g.where(is_blind, 0, weights.matmul(value) * (dropout_p < 1))


__all__ = ["scaled_dot_product_attention"]
