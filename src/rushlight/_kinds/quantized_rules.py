"""How ordinary operators run on quantized tensors. A rule gets the operator, and then its arguments."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

from .. import _core
from .._base.typing import DType, Sequence, Tensor
from .._dispatch.definitions import is_view_in_place, works_in_place
from .._dispatch.rules import (
    AS_IT_IS,
    BY_ORDER,
    DEQUANTIZES,
    JOINS,
    KEEPS_INTEGERS,
    MOVES_BY_STRIDES,
    MOVES_ELEMENTS,
    MOVES_LIKE_OTHER,
    RECTIFIES,
    REQUANTIZES,
    WRITES_VALUES,
    Token,
)
from .._ops.memory.ranges import arange
from .._tensor.nested import map_tensors
from .._tensor.subclasses import without_overrides
from .quantized import QuantizedTensor, Quantizer, along_axis, quantizer_of

Function = Callable[..., Any]


def _on_the_values(op: Function, *arguments: Any, **keywords: Any) -> Any:
    arguments, keywords = map_tensors(
        lambda each: each.dequantize() if each.is_quantized else each, (arguments, keywords)
    )
    return op(*arguments, **keywords)


def _in_the_same_shape(op: Function, input: QuantizedTensor, *arguments: Any, **keywords: Any) -> Tensor:
    quantizer, integers = quantizer_of(input), input._integers

    def held(value: Any) -> Any:
        if isinstance(value, DType | Tensor) and value is not quantizer.dtype:
            raise RuntimeError(f"{op.__name__}(): a tensor of {quantizer.dtype} cannot be cast; dequantize() first")
        return integers.dtype if value is quantizer.dtype else value

    result = op(integers, *map(held, arguments), **{name: held(value) for name, value in keywords.items()})
    return input if result is integers else quantizer.wrap(result)


def _for_channels(quantizer: Quantizer, channels: Tensor) -> Quantizer:
    """The quantizer of a tensor, given the channel that each of its elements came from."""
    axes = [
        dim
        for dim in range(channels.ndim)
        if channels.stride(dim) and channels.numel() and not (channels == channels.narrow(dim, 0, 1)).all()
    ]
    if len(axes) > 1:
        raise RuntimeError(f"in a result of shape {list(channels.shape)}, the channels would lie along no one axis")
    if not channels.numel():
        return Quantizer(quantizer.dtype, 1.0, 0)
    axis = axes[0] if axes else 0
    used = channels[tuple(slice(None) if dim == axis else 0 for dim in range(channels.ndim))]
    scale, zero_point = quantizer.scale[used], quantizer.zero_point[used]
    if axes or zero_point.is_floating_point():
        return Quantizer(quantizer.dtype, scale.view(-1), zero_point.view(-1), axis)
    return Quantizer(quantizer.dtype, scale.view(-1)[0].item(), zero_point.view(-1)[0].item())


def _moving_elements(op: Function, input: QuantizedTensor, *arguments: Any, **keywords: Any) -> Any:
    quantizer = quantizer_of(input)
    if any(isinstance(each, DType) for each in (*arguments, *keywords.values())):
        raise RuntimeError(f"{op.__name__}(): a tensor of {quantizer.dtype} cannot be read as another dtype")
    result = op(input._integers, *arguments, **keywords)
    parts = result if isinstance(result, tuple) else (result,)
    if quantizer.axis is None:
        wrapped = tuple(map(quantizer.wrap, parts))
    else:
        # The same move, made on each element's channel number, tells where the channels went.
        numbers = along_axis(arange(len(quantizer.scale), device="cpu"), quantizer.axis, input.ndim)
        moved = op(numbers.expand(input.shape), *arguments, **keywords)
        pairs = zip(parts, moved if isinstance(moved, tuple) else (moved,), strict=True)
        wrapped = tuple(_for_channels(quantizer, channels).wrap(part) for part, channels in pairs)
    return wrapped if isinstance(result, tuple) else wrapped[0]


def _moving_by_strides(op: Function, input: QuantizedTensor, *arguments: Any, **keywords: Any) -> Any:
    quantizer_of(input, False)
    return _moving_elements(op, input, *arguments, **keywords)


def _moving_like_other(op: Function, input: QuantizedTensor, other: Tensor) -> Any:
    return _moving_elements(op, input, other._integers if isinstance(other, QuantizedTensor) else other)


def _viewing_in_place(op: Any, input: QuantizedTensor, *arguments: Any, **keywords: Any) -> Tensor:
    shown = op._definition.forms[0](input, *arguments, **keywords)
    _core.assign(input, shown)
    input._integers, input._quantizer = shown._integers, shown._quantizer
    return input


def _through_the_values(op: Function, input: QuantizedTensor, *arguments: Any, **keywords: Any) -> Tensor:
    quantizer = quantizer_of(input, False)
    return quantizer.wrap(quantizer.encode(_on_the_values(op, input, *arguments, **keywords).float()))


def _by_order(op: Function, input: QuantizedTensor, *arguments: Any, **keywords: Any) -> Any:
    if any(isinstance(each, Tensor) for each in (*arguments, *keywords.values())):
        return _through_the_values(op, input, *arguments, **keywords)
    wrap, result = quantizer_of(input, False).wrap, op(input._integers, *arguments, **keywords)
    return type(result)((wrap(result[0]), result[1])) if isinstance(result, tuple) else wrap(result)


def _relu(op: Function, input: QuantizedTensor, inplace: bool = False) -> Tensor:
    quantizer, integers = quantizer_of(input, False), input._integers
    if not inplace and not works_in_place(op):
        return quantizer.wrap(integers.clamp(min=quantizer.zero_point))
    integers.clamp_(min=quantizer.zero_point)
    return input


def _joining(op: Function, tensors: Sequence[QuantizedTensor], *arguments: Any, **keywords: Any) -> Tensor:
    """The result takes the scale and the zero point of the first tensor."""
    first = quantizer_of(tensors[0], False)
    parts = []
    for tensor in tensors:
        own = quantizer_of(tensor, False)
        if own.dtype is not first.dtype:
            raise RuntimeError(f"{op.__name__}(): expected tensors of one dtype, got {first.dtype} and {own.dtype}")
        parts.append(tensor._integers if own == first else first.encode(tensor.dequantize()))
    return first.wrap(op(parts, *arguments, **keywords))


def _writing_values(op: Function, input: QuantizedTensor, *arguments: Any, **keywords: Any) -> Tensor:
    quantizer_of(input)
    return input._write_values(lambda values: _on_the_values(op, values, *arguments, **keywords))


RULES: dict[Token, Function] = {
    AS_IT_IS: without_overrides,
    KEEPS_INTEGERS: _in_the_same_shape,
    MOVES_ELEMENTS: _moving_elements,
    MOVES_BY_STRIDES: _moving_by_strides,
    MOVES_LIKE_OTHER: _moving_like_other,
    JOINS: _joining,
    BY_ORDER: _by_order,
    RECTIFIES: _relu,
    DEQUANTIZES: _on_the_values,
    REQUANTIZES: _through_the_values,
    WRITES_VALUES: _writing_values,
}
IN_PLACE_RULES: dict[Token, Function] = {AS_IT_IS: without_overrides, RECTIFIES: _relu, REQUANTIZES: _writing_values}


@cache
def rule_for(op: Any) -> Function | None:
    given = op._definition.option("quantized")
    if not isinstance(given, Token):
        return given
    if is_view_in_place(op):
        return _viewing_in_place
    return IN_PLACE_RULES.get(given) if works_in_place(op) else RULES[given]
