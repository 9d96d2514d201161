"""Decompositions of the operators of common networks into those of Core ATen. They are for graphs with no writes."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from .._aten.namespace import aten
from .._base import dtypes as _dtypes
from .._base.layouts import contiguous_format
from .._core import Tensor
from .._dispatch.overloads import OpOverload
from .._graph.symbols import sym_max, sym_sqrt

Rule = Callable[..., Any]
CORE_ATEN: dict[OpOverload, Rule] = {}


def decomposes(names: str) -> Callable[[Rule], Rule]:
    """The rule gets the value of each of the schema's parameters, in order."""

    def register(rule: Rule) -> Rule:
        for name, _, overload in (each.partition(".") for each in names.split()):
            op = getattr(getattr(aten, name), overload or "default")
            CORE_ATEN[op] = lambda *args, op=op, **kwargs: rule(*op._schema.bind(args, kwargs).values())
        return rule

    return register


def _swapped(x: Tensor, first: int, second: int) -> Tensor:
    order = list(range(x.ndim))
    if order:
        order[first], order[second] = order[second], order[first]
    return x.permute(order)


def _reshaped(x: Tensor, sizes: Any) -> Tensor:
    return x.clone(memory_format=contiguous_format).view(sizes)


def _cast(x: Tensor, dtype: Any = None, device: Any = None) -> Tensor:
    return aten._to_copy.default(x, dtype=dtype, device=device)


decomposes("transpose.int")(_swapped)
decomposes("t")(lambda x: _swapped(x, 0, -1))
decomposes("reshape _unsafe_view")(_reshaped)
decomposes("contiguous")(lambda x, form: x.clone(memory_format=form))
decomposes("view_as reshape_as")(lambda x, other: _reshaped(x, other.shape))
decomposes("expand_as")(lambda x, other: x.expand(other.shape))
decomposes("type_as")(lambda x, other: _cast(x, other.dtype, other.device))
decomposes("to.dtype")(lambda x, dtype, _, __, form: aten._to_copy.default(x, dtype=dtype, memory_format=form))
decomposes("unbind.int")(lambda x, dim: [x.select(dim, at) for at in range(x.shape[dim])])
decomposes("stack")(lambda parts, dim: aten.cat.default([each.unsqueeze(dim) for each in parts], dim))
decomposes("sum")(lambda x, dtype: aten.sum.dim_IntList(x, [], dtype=dtype))
decomposes("silu")(lambda x: x * x.sigmoid())
decomposes("hardsigmoid")(lambda x: (x + 3).clamp(0, 6) / 6)
decomposes("hardswish")(lambda x: x * (x + 3).clamp(0, 6) / 6)
decomposes("relu6")(lambda x: aten.hardtanh.default(x, 0, 6))
decomposes("softmax.int")(lambda x, dim, dtype: aten._softmax.default(_cast(x, dtype) if dtype else x, dim, False))
decomposes("log_softmax.int")(
    lambda x, dim, dtype: aten._log_softmax.default(_cast(x, dtype) if dtype else x, dim, False)
)
decomposes("dropout")(lambda x, p, train: aten.native_dropout.default(x, p, True)[0] if train and p else x.clone())
decomposes("layer_norm")(lambda *given: aten.native_layer_norm.default(*given[:5])[0])
decomposes("max_pool2d")(lambda *given: aten.max_pool2d_with_indices.default(*given)[0])
decomposes("adaptive_avg_pool2d")(aten._adaptive_avg_pool2d.default)


@decomposes("flatten.using_ints")
def _flatten(x: Tensor, start: int, end: int) -> Tensor:
    start, end = start % max(x.ndim, 1), end % max(x.ndim, 1) + 1
    return _reshaped(x, [*x.shape[:start], math.prod(x.shape[start:end]), *x.shape[end:]])


@decomposes("unflatten.int")
def _unflatten(x: Tensor, dim: int, sizes: list[int]) -> Tensor:
    return x.view(*x.shape[: dim % x.ndim], *sizes, *x.shape[dim % x.ndim + 1 :])


@decomposes("split.Tensor")
def _split(x: Tensor, size: int, dim: int) -> Any:
    count = int(-(-x.shape[dim] // size)) - 1 if x.shape[dim] else 0
    return aten.split_with_sizes.default(x, [*[size] * count, x.shape[dim] - size * count], dim)


@decomposes("chunk")
def _chunk(x: Tensor, count: int, dim: int) -> Any:
    return _split(x, -(-x.shape[dim] // count), dim) if x.shape[dim] else [x.clone() for _ in range(count)]


@decomposes("masked_fill.Scalar")
def _masked_fill(x: Tensor, mask: Tensor, value: Any) -> Tensor:
    return aten.where.self(mask, aten.scalar_tensor.default(value, dtype=x.dtype, device=x.device), x)


@decomposes("matmul")
def _matmul(a: Tensor, b: Tensor) -> Tensor:
    if a.ndim == 1:
        return _matmul(a.unsqueeze(0), b).squeeze(-min(b.ndim, 2))
    if b.ndim == 1:
        return _matmul(a, b.unsqueeze(1)).squeeze(-1)
    if b.ndim == 2:
        rows = a if a.ndim == 2 else _reshaped(a, [math.prod(a.shape[:-1]), a.shape[-1]])
        return rows.mm(b).view(*a.shape[:-1], b.shape[1])
    batch = aten.add.Tensor(*(aten.empty.memory_format([*x.shape[:-2], 0]) for x in (a, b))).shape[:-1]
    left, right = (_reshaped(x.expand(*batch, *x.shape[-2:]), [math.prod(batch), *x.shape[-2:]]) for x in (a, b))
    return left.bmm(right).view(*batch, a.shape[-2], b.shape[-1])


@decomposes("linear")
def _linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if x.ndim == weight.ndim == 2 and bias is not None:
        return bias.addmm(x, weight.t())
    return x @ weight.t() if bias is None else x @ weight.t() + bias


def _convolution(x: Tensor, weight: Tensor, *options: Any) -> Tensor:
    is_batched = x.ndim == weight.ndim
    result = aten.convolution.default(x if is_batched else x.unsqueeze(0), weight, *options)
    return result if is_batched else result.squeeze(0)


@decomposes("conv1d conv2d conv3d")
def _conv(x: Tensor, weight: Tensor, bias: Any, stride: Any, padding: Any, dilation: Any, groups: int) -> Tensor:
    return _convolution(x, weight, bias, stride, padding, dilation, False, [0] * (weight.ndim - 2), groups)


@decomposes("conv_transpose1d conv_transpose2d.input conv_transpose3d.input")
def _conv_transpose(x: Tensor, weight: Tensor, bias: Any, stride: Any, padding: Any, *rest: Any) -> Tensor:
    extra, groups, dilation = rest
    return _convolution(x, weight, bias, stride, padding, dilation, True, extra, groups)


@decomposes("batch_norm")
def _batch_norm(x: Tensor, weight: Any, bias: Any, mean: Any, variance: Any, is_training: bool, *rest: Any) -> Tensor:
    if is_training:  # One that tracks statistics has been made functional already.
        return aten._native_batch_norm_legit.no_stats(x, weight, bias, True, *rest[:2])[0]
    return aten._native_batch_norm_legit_no_training.default(x, weight, bias, mean, variance, *rest[:2])[0]


@decomposes("group_norm")
def _group_norm(x: Tensor, groups: int, weight: Any, bias: Any, eps: float, _: bool) -> Tensor:
    return aten.native_group_norm.default(x, weight, bias, *x.shape[:2], math.prod(x.shape[2:]), groups, eps)[0]


@decomposes("scaled_dot_product_attention")
def _attention(query: Tensor, key: Tensor, value: Tensor, mask: Any, *options: Any) -> Tensor:
    dropout, is_causal, scale, has_groups = options
    dtype, wide = query.dtype, _dtypes.float32 if query.dtype.itemsize < 4 else query.dtype
    query, key, value = (each if dtype is wide else each.to(wide) for each in (query, key, value))
    if has_groups:
        key, value = (
            each.unsqueeze(-3).expand(*each.shape[:-2], query.shape[-3] // each.shape[-3], -1, -1).flatten(-4, -3)
            for each in (key, value)
        )
    scores = query @ key.transpose(-2, -1) * (1 / sym_sqrt(sym_max(query.shape[-1], 1)) if scale is None else scale)
    if is_causal:
        rows, columns = (aten.arange.start_step(0, each, device=query.device) for each in scores.shape[-2:])
        scores = scores.masked_fill(rows.unsqueeze(1) < columns, -math.inf)
    if mask is not None:
        scores = scores.masked_fill(mask.logical_not(), -math.inf) if mask.dtype is _dtypes.bool else scores + mask
    weights = scores.softmax(-1).masked_fill((scores != -math.inf).any(-1, keepdim=True).logical_not(), 0)
    result = (aten.dropout.default(weights, dropout, True) if dropout else weights) @ value
    return result if dtype is wide else result.to(dtype)
