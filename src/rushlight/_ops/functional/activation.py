"""Activation functions."""

from __future__ import annotations

import math
import warnings
from typing import Any

from ..._base.limits import finfo
from ..._base.typing import Builder, DType, Number, Operand, Tensor
from ..._core import wrap_dim
from ..._dispatch.definitions import composite, operator
from ..._dispatch.fused import fused
from ..._dispatch.rules import ALONG_EXISTING_DIM, FLOAT32_ON_GPU, RECTIFIES
from ..._formula.definition import Formula
from ..checks import check_floating
from ..layers.rectifiers import prelu, rrelu_
from ..layers.rectifiers import rrelu as _rrelu
from ..pointwise import activation, elementary
from ..shape.join import cat

sigmoid = activation.sigmoid.operator
tanh = elementary.tanh.operator
gelu = activation.gelu.operator
softplus = activation.softplus.operator
hardshrink = activation.hardshrink.operator
relu_ = activation.relu.operator.inplace
leaky_relu_ = activation.leaky_relu.operator.inplace
elu_ = activation.elu.operator.inplace
celu_ = activation.celu.operator.inplace
selu_ = activation.selu.operator.inplace
hardtanh_ = activation.hardtanh.operator.inplace
threshold_ = activation.threshold.operator.inplace
# `pickle` finds a function by its module, and these are in no other.
for _own in gelu, softplus, leaky_relu_, elu_, hardtanh_:
    _own.__module__ = __name__


@composite(graph="log_sigmoid", onnx=lambda g, input: g.call(activation.logsigmoid, input))
def logsigmoid(input: Tensor) -> Tensor:
    """The logarithm of `sigmoid`, accurate in both tails."""
    return activation.logsigmoid.operator(input.contiguous())


def _apply(formula: Formula, inplace: bool, *arguments: Operand) -> Tensor:
    result: Tensor = (formula.operator.inplace if inplace else formula.operator)(*arguments)
    return result


@composite(quantized=RECTIFIES)
def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """Replace negative elements by zero."""
    return input.relu_() if inplace else input.relu()


@composite
def leaky_relu(input: Tensor, negative_slope: Number = 0.01, inplace: bool = False) -> Tensor:
    """Multiply negative elements by `negative_slope`."""
    return _apply(activation.leaky_relu, inplace, input, negative_slope)


@composite
def rrelu(
    input: Tensor, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = False, inplace: bool = False
) -> Tensor:
    """Multiply each negative element by a slope drawn from `lower` to `upper`, or outside training by their mean."""
    return (rrelu_ if inplace else _rrelu)(input, lower, upper, training)


@composite
def elu(input: Tensor, alpha: Number = 1.0, inplace: bool = False) -> Tensor:
    """Replace negative elements by `alpha * (exp(input) - 1)`."""
    return _apply(activation.elu, inplace, input, alpha)


@composite
def celu(input: Tensor, alpha: Number = 1.0, inplace: bool = False) -> Tensor:
    """Replace negative elements by `alpha * (exp(input / alpha) - 1)`."""
    return _apply(activation.celu, inplace, input, alpha)


@composite
def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """`elu`, scaled so that it keeps a mean of 0 and a variance of 1."""
    return _apply(activation.selu, inplace, input)


@composite
def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * sigmoid(input)`."""
    return _apply(activation.silu, inplace, input)


@composite
def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * tanh(softplus(input))`."""
    return _apply(activation.mish, inplace, input)


@composite
def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """A straight ramp from 0 at -3 to 1 at 3."""
    return _apply(activation.hardsigmoid, inplace, input)


@composite
def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * hardsigmoid(input)`."""
    return _apply(activation.hardswish, inplace, input)


def _levels(input: Tensor, *levels: float) -> tuple[float, ...]:
    """The numbers as elements of `input`: for integers, rounded toward zero."""
    return levels if input.dtype._is_inexact else tuple(map(int, levels))


@composite
def hardtanh(input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> Tensor:
    """Bring each element into the range from `min_val` to `max_val`."""
    if min_val > max_val:
        raise ValueError(f"min_val={min_val} must not exceed max_val={max_val}")
    return _apply(activation.hardtanh, inplace, input, *_levels(input, min_val, max_val))


@composite
def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """Bring each element into the range from 0 to 6."""
    return _apply(activation.hardtanh, inplace, input, 0, 6)


@composite
def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """Replace by `value` the elements that do not exceed `threshold`."""
    return _apply(activation.threshold, inplace, input, *_levels(input, threshold, value))


@composite
def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """Move each element toward zero by `lambd`, but not past it."""
    largest = finfo(input.dtype).max if input.dtype.is_floating_point else math.inf
    if not 0 <= lambd <= largest:
        raise RuntimeError(f"lambd must be from 0 to {largest}, got {lambd}")
    return _apply(activation.softshrink, False, input, lambd)


@composite
def softsign(input: Tensor) -> Tensor:
    """`input / (1 + abs(input))`."""
    return input / (input.abs() + 1)


@composite
def tanhshrink(input: Tensor) -> Tensor:
    """`input - tanh(input)`."""
    return input - input.tanh()


_gated = fused(lambda value, gate: value * activation.sigmoid(gate))
_gate_gradient = fused(lambda grad, value, gate: grad * value * activation.sigmoid(gate) * activation.sigmoid(-gate))


def _halves(input: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    half = input.size(dim) // 2
    return input.narrow(dim, 0, half), input.narrow(dim, half, half)


@operator(batching=ALONG_EXISTING_DIM)
def glu(input: Tensor, dim: int = -1) -> Tensor:
    """Split `dim` in two, and multiply the first half by the `sigmoid` of the second."""
    check_floating(input)
    if not input.ndim or input.size(wrap_dim(dim, input.ndim)) % 2:
        raise RuntimeError(f"dimension {dim} of the shape {list(input.shape)} cannot be halved")
    return _gated(*_halves(input, dim))


def _glu_gradient(grad: Tensor, input: Tensor, dim: int) -> Tensor:
    value, gate = _halves(input, dim)
    return cat((_gated(grad, gate), _gate_gradient(grad, value, gate)), dim)


glu.derivatives(input=_glu_gradient)


@glu.rule("onnx")
def _(g: Builder, input: Tensor, dim: int) -> Any:
    half = input.size(dim) // 2
    return g.slice(input, dim, 0, half) * g.slice(input, dim, half).sigmoid()


def softmax_dim(input: Tensor, dim: int | None) -> int:
    if dim is not None:
        return dim
    guess = 0 if input.ndim in (0, 1, 3) else 1
    warnings.warn(f"no dim was given to softmax, so it takes dim={guess}", stacklevel=3)
    return guess


@composite(autocast=FLOAT32_ON_GPU)
def softmax(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: DType | None = None) -> Tensor:
    """Exponentiate, and scale each line along `dim` to sum to 1."""
    return input.softmax(softmax_dim(input, dim), dtype)


@composite(autocast=FLOAT32_ON_GPU)
def log_softmax(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: DType | None = None) -> Tensor:
    """The logarithm of `softmax`, without its underflow."""
    return input.log_softmax(softmax_dim(input, dim), dtype)


@composite(autocast=FLOAT32_ON_GPU)
def softmin(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: DType | None = None) -> Tensor:
    """The `softmax` of the negated input, which favours the smallest elements."""
    return (-input).softmax(softmax_dim(input, dim), dtype)


@composite
def gumbel_softmax(logits: Tensor, tau: Operand = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1) -> Tensor:
    """Draw a class along `dim` as a blurred one-hot line, which sharpens as the temperature `tau` falls.

    With `hard` the result is exactly one-hot, and has the gradient of the blurred one.
    """
    if eps != 1e-10:
        warnings.warn("eps is deprecated, and has no effect", stacklevel=2)
    blurred = ((logits - logits.new_empty(logits.shape).exponential_().log_()) / tau).softmax(dim)
    if not hard:
        return blurred
    sharp = blurred.new_zeros(blurred.shape).scatter_(dim, blurred.argmax(dim, keepdim=True), 1)
    return sharp + (blurred - blurred.detach())


__all__ = [
    "celu", "celu_", "elu", "elu_", "gelu", "glu", "gumbel_softmax", "hardshrink", "hardsigmoid", "hardswish",
    "hardtanh", "hardtanh_", "leaky_relu", "leaky_relu_", "log_softmax", "logsigmoid", "mish", "prelu", "relu", "relu6",
    "relu_", "rrelu", "rrelu_", "selu", "selu_", "sigmoid", "silu", "softmax", "softmin", "softplus", "softshrink",
    "softsign", "tanh", "tanhshrink", "threshold", "threshold_",
]  # fmt: skip
