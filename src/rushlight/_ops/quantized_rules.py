"""How ordinary operators run on quantized tensors. A rule gets the operator, and then its arguments."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import _core
from .._tensor.subclasses import without_overrides
from .._typing import DType, Sequence, Tensor
from .quantized import RULES, QuantizedTensor, Quantizer, along_axis, quantizer_of
from .ranges import arange

Function = Callable[..., Any]


def rule(names: str) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        RULES.update(dict.fromkeys(names.split(), function))
        return function

    return register


def _real(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return type(value)(map(_real, value))
    return value.dequantize() if isinstance(value, QuantizedTensor) else value


rule("""
    dequantize int_repr qscheme q_scale q_zero_point q_per_channel_scales q_per_channel_zero_points q_per_channel_axis
    numel is_contiguous is_floating_point is_complex is_same_size is_conj dim_order requires_grad_
""")(without_overrides)


@rule("eq ne lt le gt ge __eq__ __ne__ __lt__ __le__ __gt__ __ge__ argmax argmin argsort is_nonzero")
def _on_the_values(op: Function, *arguments: Any, **keywords: Any) -> Any:
    return op(*_real(arguments), **{name: _real(value) for name, value in keywords.items()})


@rule("clone contiguous cpu detach empty_like to")
def _in_the_same_shape(op: Function, input: Tensor, *arguments: Any, **keywords: Any) -> Tensor:
    quantizer, integers = quantizer_of(input), _core.detach(input)

    def held(value: Any) -> Any:
        if isinstance(value, DType | Tensor) and value is not quantizer.dtype:
            raise RuntimeError(f"{op.__name__}(): a tensor of {quantizer.dtype} cannot be cast; dequantize() first")
        return integers.dtype if value is quantizer.dtype else value

    result = op(integers, *map(held, arguments), **{name: held(value) for name, value in keywords.items()})
    return input if result is integers and op.__name__ != "detach" else quantizer.wrap(result)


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


@rule("""
    __getitem__ adjoint as_strided broadcast_to channel_shuffle chunk diagonal dsplit expand expand_as flatten flip
    fliplr flipud hsplit index_select movedim narrow permute pixel_shuffle pixel_unshuffle ravel repeat reshape
    reshape_as roll rot90 select split split_with_sizes squeeze t tensor_split tile transpose unbind unflatten unfold
    unsqueeze view view_as vsplit
""")
def _moving_elements(op: Function, input: Tensor, *arguments: Any, **keywords: Any) -> Any:
    quantizer = quantizer_of(input, False if op.__name__ == "as_strided" else None)
    if any(isinstance(each, DType) for each in (*arguments, *keywords.values())):
        raise RuntimeError(f"{op.__name__}(): a tensor of {quantizer.dtype} cannot be read as another dtype")
    if op.__name__.endswith("_as"):
        arguments, keywords = tuple(map(_core.detach, (*arguments, *keywords.values()))), {}
    result = op(_core.detach(input), *arguments, **keywords)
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


@rule("squeeze_ unsqueeze_ t_ transpose_")
def _viewing_in_place(op: Function, input: QuantizedTensor, *arguments: Any, **keywords: Any) -> Tensor:
    shown = getattr(input, op.__name__[:-1])(*arguments, **keywords)
    _core.assign(input, _core.detach(shown))
    input._quantizer = shown._quantizer
    return input


@rule("clamp mean masked_fill maximum minimum")
def _through_the_values(op: Function, input: Tensor, *arguments: Any, **keywords: Any) -> Tensor:
    quantizer = quantizer_of(input, False)
    return quantizer.wrap(quantizer.encode(_on_the_values(op, input, *arguments, **keywords).float()))


@rule("max min amax amin sort topk")
def _by_order(op: Function, input: Tensor, *arguments: Any, **keywords: Any) -> Any:
    if any(isinstance(each, Tensor) for each in (*arguments, *keywords.values())):
        return _through_the_values(op, input, *arguments, **keywords)
    wrap, result = quantizer_of(input, False).wrap, op(_core.detach(input), *arguments, **keywords)
    return type(result)((wrap(result[0]), result[1])) if isinstance(result, tuple) else wrap(result)


@rule("relu relu_")
def _relu(op: Function, input: Tensor, inplace: bool = False) -> Tensor:
    quantizer, integers = quantizer_of(input, False), _core.detach(input)
    if not inplace and op.__name__ == "relu":
        return quantizer.wrap(integers.clamp(min=quantizer.zero_point))
    integers.clamp_(min=quantizer.zero_point)
    return input


@rule("cat stack hstack vstack dstack")
def _joining(op: Function, tensors: Sequence[Tensor], *arguments: Any, **keywords: Any) -> Tensor:
    """The result takes the scale and the zero point of the first tensor."""
    first = quantizer_of(tensors[0], False)
    parts = []
    for tensor in tensors:
        own = quantizer_of(tensor, False)
        if own.dtype is not first.dtype:
            raise RuntimeError(f"{op.__name__}(): expected tensors of one dtype, got {first.dtype} and {own.dtype}")
        parts.append(_core.detach(tensor) if own == first else first.encode(tensor.dequantize()))
    return first.wrap(op(parts, *arguments, **keywords))


@rule("equal")
def _equal(op: Function, input: Tensor, other: Tensor) -> bool:
    if not isinstance(input, QuantizedTensor) or not isinstance(other, QuantizedTensor):
        return False
    return input._quantizer.equals(other._quantizer) and bool(op(_core.detach(input), _core.detach(other)))


@rule("__setitem__ clamp_ fill_ masked_fill_ zero_")
def _writing_values(op: Function, input: Tensor, *arguments: Any, **keywords: Any) -> Tensor:
    quantizer, integers = quantizer_of(input), _core.detach(input)
    before = quantizer.decode(integers)
    after = before.clone()
    _on_the_values(op, after, *arguments, **keywords)
    # An int32 need not survive the trip through float32, so unchanged elements keep their integers.
    integers.copy_(integers.where(after == before, quantizer.encode(after)))
    return input


@rule("copy_")
def _copy(op: Function, input: QuantizedTensor, src: Tensor, non_blocking: bool = False) -> Tensor:
    """A quantized source brings its scale and its zero point along."""
    quantizer = quantizer_of(input)
    if not isinstance(src, QuantizedTensor):
        _writing_values(op, input, src)
    elif src.dtype is not quantizer.dtype:
        raise RuntimeError(f"copy_(): a tensor of {src.dtype} cannot be copied to one of {quantizer.dtype}")
    else:
        src = src if src.shape == input.shape else src.expand(input.shape)
        op(_core.detach(input), _core.detach(src))
        input._quantizer = quantizer_of(src)
    return input
