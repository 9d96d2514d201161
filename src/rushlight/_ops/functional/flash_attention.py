"""The operator behind scaled dot-product attention: its kernel calls and its gradients."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.typing import Call, DType, Ints, Tensor
from ..._core import kernels
from ..._devices.interface import element_dtype
from ..._dispatch.definitions import operator
from ..._dispatch.node_names import of_attention
from ..._dispatch.shown import aten_namespace
from ..pointwise.logic import where
from ..products.shared_matrices import ROWS, folded, shared_dims, summed_product, unfolded
from ..reductions.reduce import product, sum_of
from ..steps import Step

# Shared queries, keys and values get a gradient for each head, in parts that may always have so many elements.
MOST_REPEATED, MOST_GPU_REPEATED = 1 << 18, 1 << 26


class Setting(NamedTuple):
    """What one call fixes besides its tensors."""

    batch: Ints
    scale: float
    keep_scale: float
    is_causal: bool
    is_plain: bool  # Whether PyTorch fuses the call too, which decides the result's layout and node.
    draw_keep: Callable[[], Tensor] | None = None  # Stands in for `keep`, where that is too large to save.
    first_query: int = 0  # Where the queries start, if they are a part of a longer sequence.


def _kernel_masks(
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


def _empty_rows(like: Tensor, shape: Ints, dtype: DType) -> Tensor:
    """A tensor with contiguous rows, laid out as `like` if it can be, so that joining the heads copies nothing."""
    if not like._is_row_major and like.shape == shape:
        out = _core.empty_like(like, dtype, like.device)
        if out.stride(-1) == 1:
            return out
    return _core.empty(shape, dtype, like.device)


def _expanded(mask: Tensor | None, query: Tensor, key: Tensor) -> Tensor | None:
    return None if mask is None else _core.expand(mask, (*mask.shape[:-2], query.size(-2), key.size(-2)))


@operator(returns=("output", "statistics"))
def _attend(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, keep: Tensor | None, setting: Setting
) -> tuple[Tensor, Tensor]:
    dtype, rows = query.dtype, (*setting.batch, query.size(-2))
    shape = (*rows, value.size(-1))
    out = _empty_rows(query, shape, dtype) if setting.is_plain else _core.empty(shape, dtype, query.device)
    statistics = _core.empty((*rows, 2), dtype._computed_as, query.device)
    mask, keep, is_causal = _kernel_masks(query, key, mask, keep, setting)
    by_query: list[Any] = [out, statistics, query, _expanded(mask, query, key), keep]
    if rows[-1] == 1 and query.ndim > 2 < min(key.ndim, value.ndim) and not is_causal:
        by_query = _heads_as_queries(by_query, key.size(-3), value.size(-3))
    target, totals, queries, mask, keep = by_query
    kernels(query).attend(target, totals, queries, key, value, mask, keep, setting.scale, setting.keep_scale, is_causal)
    return out, statistics


def _heads_as_queries(tensors: list[Any], key_heads: int, value_heads: int) -> list[Any]:
    """Lone queries that share their keys and values become one block, which reads those once."""
    heads = tensors[0].size(-3)
    if key_heads != value_heads or not 0 < key_heads < heads:
        return tensors

    def regrouped(tensor: Tensor) -> Tensor | None:
        batch, width = tensor.shape[:-3], tensor.size(-1)
        whole = _core.expand(tensor, (*batch, heads, 1, width))
        return _core.view_as_shape(whole, (*batch, key_heads, heads // key_heads, width))

    return [each if each is None else regrouped(each) for each in tensors]


def cuts(tensors: list[Any], dim: int, size: int, most: int) -> Iterator[tuple[int, int, list[Any]]]:
    """Runs of at most `most` of the `size` places along `dim`: each one's start and length, and what serves it.

    A tensor with fewer places serves groups of neighbours. A run holds whole groups, or lies within one.
    """
    counts = [each.size(dim) if each is not None and each.ndim >= -dim else 1 for each in tensors]
    groups, step = [size // count for count in counts if count > 1], max(most, 1)
    while any(step % group and group % step for group in groups):
        step -= 1
    for start in range(0, size, step):
        length = min(step, size - start)
        yield (
            start,
            length,
            [
                each if count == 1 else each.narrow(dim, start * count // size, max(length * count // size, 1))
                for each, count in zip(tensors, counts, strict=True)
            ],
        )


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


def _weights(query: Tensor, key: Tensor, mask: Tensor | None, is_causal: bool, scale: float) -> Tensor:
    scores = query @ key.mT * scale
    if mask is not None:
        scores = where(mask, scores, -math.inf) if mask.dtype is _dtypes.bool else scores + mask
    if is_causal:
        scores = where(scores.new_ones(scores.shape[-2:], dtype=_dtypes.bool).tril(), scores, -math.inf)
    is_blind = (scores == -math.inf).all(-1, True)
    return where(is_blind, 0, where(is_blind, 0, scores).softmax(-1))


def _composite_gradients(
    grad: Tensor, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, keep: Tensor | None, setting: Setting
) -> tuple[Tensor, ...]:
    mask, keep, is_causal = _kernel_masks(query, key, mask, keep, setting)
    grad, query, key, value = (each.to(grad.dtype._computed_as) for each in (grad, query, key, value))
    key, value = for_each_head(key, setting.batch), for_each_head(value, setting.batch)
    shapes, weights = (query.shape, key.shape, value.shape), _weights(query, key, mask, is_causal, setting.scale)
    used = (weights if keep is None else weights * keep) * setting.keep_scale
    pull = grad @ value.mT * used
    slopes = pull - weights * pull.sum(-1, True)
    query, key, used = (each.expand(*setting.batch, -1, -1) for each in (query, key, used))
    factors = (slopes, key), (slopes.mT, query), (used.mT, grad)
    of_query, of_key, of_value = (summed_product(*pair, shape) for pair, shape in zip(factors, shapes, strict=True))
    return of_query * setting.scale, of_key * setting.scale, of_value, slopes


def _gradients_by_kernel(tensors: list[Any], options: tuple[float, float, bool]) -> list[Tensor]:
    """Those of the query, the key and the value. That of the mask is added to the first of the tensors."""
    grad, inputs = tensors[1], tensors[4:7]
    (query, key, value), batch = inputs, grad.shape[:-2]
    if not query.shape[:-2] == key.shape[:-2] == value.shape[:-2] and not grad.is_meta:
        repeated = batch.numel() * sum(each.size(-2) * each.size(-1) for each in inputs)
        most = max(2 * sum(map(Tensor.numel, (grad, *inputs))), MOST_GPU_REPEATED if grad.is_cuda else MOST_REPEATED)
        if repeated > most:
            return _gradients_as_one(tensors, options) or _gradients_in_parts(tensors, options, most / repeated)
    outs = [_empty_rows(each, (*batch, *each.shape[-2:]), element_dtype(each)) for each in inputs]
    arguments: list[Any] = [*tensors, *options]
    kernels(grad).attend_backward(outs, *arguments)
    return [outs[0], _regrouped(outs[1], key), _regrouped(outs[2], value)]


def _gradients_as_one(tensors: list[Any], options: tuple[float, float, bool]) -> list[Tensor] | None:
    """Where nothing tells their places apart, the queries that share keys and values count as one sequence."""
    _, grad, overlaps, statistics, query, key, value, mask, keep = tensors
    is_alike = mask is None and keep is None and not options[2] and query.shape[:-1] == grad.shape[:-1]
    if not is_alike or key.shape[:-2] != value.shape[:-2] or not (dims := shared_dims(key.shape, query.shape)):
        return None
    by_query = [folded(each, dims, ROWS).contiguous() for each in (grad, overlaps, statistics, query)]
    found, *others = _gradients_by_kernel([None, *by_query, key, value, None, None], options)
    return [unfolded(found, dims, query.shape), *others]


def _gradients_in_parts(tensors: list[Any], options: tuple[float, float, bool], share: float) -> list[Tensor]:
    """Each part has at most that share of the batch's first dimension."""
    grad = tensors[1]
    dim = next(dim for dim in range(-grad.ndim, -2) if grad.size(dim) > 1)
    totals = [each.new_zeros(each.shape, dtype=each.dtype._computed_as) for each in tensors[4:7]]
    for _, _, part in cuts(totals + tensors, dim, grad.size(dim), int(grad.size(dim) * share)):
        for total, own in zip(part[:3], _gradients_by_kernel(part[3:], options), strict=True):
            total += own.sum_to_size(total.shape)
    return totals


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
    if not _core.may_call_kernels() or not grad.numel() or not key.size(-2):
        of_query, of_key, of_value, slopes = _composite_gradients(grad, query, key, value, mask, keep, setting)
        return of_query, _regrouped(of_key, key), _regrouped(of_value, value), slopes
    of_mask = mask.new_zeros(mask.shape, dtype=statistics.dtype) if needs[3] and mask is not None else None
    overlaps = sum_of(product, (output, grad), (grad.ndim - 1,), True, statistics.dtype)
    mask, keep, is_causal = _kernel_masks(query, key, mask, keep, setting)
    tensors = [
        _expanded(of_mask, query, key), grad, overlaps, statistics, query, key, value, _expanded(mask, query, key), keep
    ]  # fmt: skip
    return *_gradients_by_kernel(tensors, (setting.scale, setting.keep_scale, is_causal)), of_mask


def _attend_by_parts(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, keep: Tensor | None, setting: Setting
) -> Tensor:
    mask, keep, is_causal = _kernel_masks(query, key, mask, keep, setting)
    dtype = query.dtype
    query, key, value = (each.to(dtype._computed_as) for each in (query, key, value))
    weights = _weights(query, for_each_head(key, setting.batch), mask, is_causal, setting.scale)
    weights = weights if keep is None else weights * keep
    weights = weights if setting.keep_scale == 1 else weights * setting.keep_scale
    return (weights @ for_each_head(value, setting.batch)).to(dtype)


def attend_as_shown(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, keep: Tensor | None, setting: Setting
) -> Tensor:
    """As ATen's fused operator where PyTorch would use that, and otherwise as products and a softmax."""
    if not setting.is_plain or not query.numel() or not key.numel():
        return _attend_by_parts(query, key, value, mask, keep, setting)
    aten, options = aten_namespace(), (0.0, setting.is_causal)
    if mask is not None and mask.dtype is _dtypes.bool:
        mask = where(mask, query.new_zeros(()), -math.inf)
    scale = None if setting.scale == query.size(-1) ** -0.5 else setting.scale

    def forward(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> tuple[Tensor, ...]:
        fused = aten._scaled_dot_product_flash_attention_for_cpu.default
        output, totals = fused(query, key, value, *options, attn_mask=mask, scale=scale)
        return output, _core.detach(output), totals

    def backward(grad: Tensor, _: Any, query: Tensor, key: Tensor, value: Tensor, mask: Any, *saved: Tensor) -> Any:
        fused = aten._scaled_dot_product_flash_attention_for_cpu_backward.default
        return fused(grad, query, key, value, *saved, *options, attn_mask=mask, scale=scale)

    def composed(grad: Tensor, _: Any, query: Tensor, key: Tensor, value: Tensor, mask: Any) -> Any:
        of_query, of_key, of_value, _ = _composite_gradients(grad, query, key, value, mask, None, setting)
        return of_query, _regrouped(of_key, key), _regrouped(of_value, value)

    return Step(of_attention(query, setting), forward, backward, composed)(query, key, value, mask)[0]


_attend.derivatives(query=_gradients, key=_gradients, value=_gradients, mask=_gradients, keep=None)


@_attend.rule("batching")
def _(call: Call, setting: Any) -> Any:
    whole, ndim = setting._replace(batch=(call.size, *setting.batch)), len(setting.batch) + 2
    return call.run(**{name: call.aligned(each, ndim) for name, each in call.tensors().items()}, setting=whole)
