"""The rectifiers whose slopes are learned or random."""

from __future__ import annotations

from typing import Any

from ..._base import dtypes as _dtypes
from ..._base.generators import Generator
from ..._base.typing import Builder, Operand, Tensor
from ..._dispatch.definitions import composite
from ..._dispatch.rules import SHORT
from ..checks import check_floating, check_same_dtype
from ..pointwise.activation import prelu_kernel, rrelu_with_noise


@composite(
    autocast=SHORT,
    onnx=lambda g, input, weight: g.call(
        prelu_kernel, input, weight.reshape((-1, *(1,) * (input.ndim - 2)) if input.ndim else ())
    ),
)
def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """Multiply negative elements by `weight`, which holds one slope, or one for each channel along dimension 1."""
    check_same_dtype(input, weight)
    channels = input.size(1) if input.ndim > 1 else 1
    if weight.ndim > 1 or weight.numel() not in (1, channels):
        raise RuntimeError(
            f"an input of shape {list(input.shape)} needs 1 or {channels} slopes, not the shape {list(weight.shape)}"
        )
    return prelu_kernel(input, weight.reshape((-1, *(1,) * (input.ndim - 2)) if input.ndim else ()))


def _random_slopes(input: Tensor, lower: float, upper: float, training: bool, generator: Generator | None) -> Operand:
    check_floating(input)
    if not lower <= upper:
        raise RuntimeError(f"the lower slope {lower} must not exceed the upper one, {upper}")
    if not training or input.is_meta:
        return (lower + upper) / 2
    # Only the elements that need a slope use up a draw.
    slopes, is_negative = input.new_ones(input.shape), input <= 0
    draws = input.new_empty(int(is_negative.sum()), dtype=_dtypes.float64).uniform_(lower, upper, generator=generator)
    slopes[is_negative] = draws.to(input.dtype)
    return slopes


@composite(method=False)
def rrelu(
    input: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    generator: Generator | None = None,
) -> Tensor:
    """Multiply each negative element by a slope drawn from `lower` to `upper`, or outside training by their mean."""
    return rrelu_with_noise(input, _random_slopes(input, lower, upper, training, generator))


@composite(method=False, function=True)
def rrelu_(
    input: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    generator: Generator | None = None,
) -> Tensor:
    """`rrelu`, in place."""
    rrelu_with_noise.operator.inplace(input, _random_slopes(input, lower, upper, training, generator))
    return input


@rrelu.rule("onnx")
@rrelu_.rule("onnx")
def _(g: Builder, input: Tensor, lower: float, upper: float, training: bool) -> Any:
    share = g.draw("Uniform", input.shape, input.dtype) if training else 0.5
    return g.call(rrelu_with_noise, input, lower + (upper - lower) * share)
