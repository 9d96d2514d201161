"""The operator behind scaled dot-product attention: its kernel calls and its gradients."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from ... import _core, _dtypes
from ..._core import kernels
from ..._devices.interface import element_dtype
from ..._operator import operator
from ..._ops.reduce import product, sum_of
from ..._pointwise.logic import where
from ..._typing import DType, Ints, Tensor


class Setting(NamedTuple):
    """What one call fixes besides its tensors."""

    batch: Ints
    scale: float
    keep_scale: float
    is_causal: bool
    is_plain: bool  # Whether PyTorch fuses the call too, which decides the result's layout and node.
    draw_keep: Callable[[], Tensor] | None = None  # Stands in for `keep`, where that is too large to save.
    first_query: int = 0  # Where the queries start, if they are a part of a longer sequence.


def _marks(
    query: Tensor, key: Tensor, mask: Tensor | None, keep: Tensor | None, setting: Setting
) -> tuple[Any, Tensor | None, bool]:
    """The mask, the kept weights and `is_causal`, once the setting has had its say."""
    keep = setting.draw_keep() if setting.draw_keep else keep
    if not setting.is_causal or not setting.first_query:
        return mask, keep, setting.is_causal
    is_seen = query.new_ones((query.size(-2), key.size(-2)), dtype=_dtypes.bool).tril_(setting.first_query)
    if mask is None:
        return is_seen, keep, False
    return mask & is_seen if mask.dtype is _dtypes.bool else where(is_seen, mask, -math.inf), keep, False


def node_name(*arguments: Any) -> str:
    setting = arguments[-1]
    if setting.is_plain:
        return f"ScaledDotProduct{'EfficientAttention' if arguments[0].is_cuda else 'FlashAttentionForCpu'}Backward0"
    return "UnsafeViewBackward0" if setting.batch else "MmBackward0"


def _empty_rows(like: Tensor, shape: Ints, dtype: DType) -> Tensor:
    """A tensor with contiguous rows, laid out as `like` if it can be, so that joining the heads copies nothing."""
    if not like._is_row_major and like.shape == shape:
        out = _core.empty_like(like, dtype, like.device)
        if out.stride(-1) == 1:
            return out
    return _core.empty(shape, dtype, like.device)


def _expanded(mask: Tensor | None, query: Tensor, key: Tensor) -> Tensor | None:
    return None if mask is None else _core.expand(mask, (*mask.shape[:-2], query.size(-2), key.size(-2)))


@operator(returns=("output", "statistics"), node=node_name)
def _attend(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, keep: Tensor | None, setting: Setting
) -> tuple[Tensor, Tensor]:
    dtype, rows = element_dtype(query), (*setting.batch, query.size(-2))
    shape = (*rows, value.size(-1))
    out = _empty_rows(query, shape, dtype) if setting.is_plain else _core.empty(shape, dtype, query.device)
    statistics = _core.empty((*rows, 2), dtype._computed_as, query.device)
    mask, keep, is_causal = _marks(query, key, mask, keep, setting)
    by_query: list[Any] = [out, statistics, query, _expanded(mask, query, key), keep]
    if rows[-1] == 1 and query.ndim > 2 < min(key.ndim, value.ndim) and not is_causal:
        by_query = _heads_as_queries(by_query, key.size(-3), value.size(-3))
    target, totals, queries, mask, keep = by_query
    kernels(query).attend(target, totals, queries, key, value, mask, keep, setting.scale, setting.keep_scale, is_causal)
    return out if dtype is query.dtype else out.to(query.dtype), statistics


def _heads_as_queries(tensors: list[Any], key_heads: int, value_heads: int) -> list[Any]:
    """Lone queries that share their keys and values become one block, which reads those once."""
    heads = tensors[0].size(-3)
    if key_heads != value_heads or heads <= key_heads:
        return tensors
    return [
        each if each is None else each.expand(*each.shape[:-3], heads, 1, -1).squeeze(-2).unflatten(-2, (key_heads, -1))
        for each in tensors
    ]


def for_each_head(tensor: Tensor, batch: Ints) -> Tensor:
    """Keys or values with a head for each of the queries'."""
    if tensor.ndim == 2 or tensor.size(-3) in (1, batch[-1]):
        return tensor
    repeated: Tensor = tensor.repeat_interleave(batch[-1] // tensor.size(-3), -3)
    return repeated


def _regrouped(grad: Tensor, tensor: Tensor) -> Tensor:
    """The gradient of `for_each_head`."""
    if tensor.ndim == 2 or tensor.size(-3) in (1, grad.size(-3)):
        return grad
    return grad.unflatten(-3, (tensor.size(-3), grad.size(-3) // tensor.size(-3))).sum(-3)


def _composite_gradients(
    grad: Tensor, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, keep: Tensor | None, setting: Setting
) -> tuple[Tensor, ...]:
    mask, keep, is_causal = _marks(query, key, mask, keep, setting)
    grad, query, key, value = (each.to(grad.dtype._computed_as) for each in (grad, query, key, value))
    key, value = for_each_head(key, setting.batch), for_each_head(value, setting.batch)
    scores = query @ key.mT * setting.scale
    if mask is not None:
        scores = where(mask, scores, -math.inf) if mask.dtype is _dtypes.bool else scores + mask
    if is_causal:
        scores = where(scores.new_ones(scores.shape[-2:], dtype=_dtypes.bool).tril(), scores, -math.inf)
    is_blind = (scores == -math.inf).all(-1, True)
    weights = where(is_blind, 0, where(is_blind, 0, scores).softmax(-1))
    used = (weights if keep is None else weights * keep) * setting.keep_scale
    pull = grad @ value.mT * used
    slopes = pull - weights * pull.sum(-1, True)
    return slopes @ key * setting.scale, slopes.mT @ query * setting.scale, used.mT @ grad, slopes


def _gradients(
    grad: Tensor,
    needs: tuple[bool, ...],
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    keep: Tensor | None,
    setting: Setting,
    output: Tensor,
    statistics: Tensor,
) -> tuple[Tensor | None, ...]:
    of_mask: Tensor | None
    if _core.is_grad_enabled() or not grad.numel() or not key.size(-2):
        *outs, of_mask = _composite_gradients(grad, query, key, value, mask, keep, setting)
    else:
        dtype = statistics.dtype
        outs = [
            _empty_rows(each, (*setting.batch, *each.shape[-2:]), element_dtype(each)) for each in (query, key, value)
        ]
        of_mask = mask.new_zeros(mask.shape, dtype=dtype) if needs[3] and mask is not None else None
        overlaps = sum_of(product, (output, grad), (grad.ndim - 1,), True, dtype)
        mask, keep, is_causal = _marks(query, key, mask, keep, setting)
        kernels(grad).attend_backward(
            outs, _expanded(of_mask, query, key), grad, overlaps, statistics, query, key, value,
            _expanded(mask, query, key), keep, setting.scale, setting.keep_scale, is_causal,
        )  # fmt: skip
    return outs[0], _regrouped(outs[1], key), _regrouped(outs[2], value), of_mask


_attend.derivatives(query=_gradients, key=_gradients, value=_gradients, mask=_gradients, keep=None)
