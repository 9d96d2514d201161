"""The element-wise functions that neural networks put between their layers."""

from __future__ import annotations

import math
from typing import Any

from ..._dispatch.rules import FLOAT32_ON_GPU, RECTIFIES
from ..._formula.definition import FLOATING, Coefficient, Operand, Value, pointwise
from ..._formula.primitives import FLOAT
from ..._formula.trace import kind_of, literal, primitive
from .comparison import clamp, clamp_max, maximum, minimum
from .complex_numbers import abs, conj
from .elementary import exp, expm1, log1p, tanh
from .logic import where

# With these, SELU maps inputs of mean 0 and variance 1 to outputs of the same (Klambauer et al., 2017).
SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805
# The cubic term in the approximation of GELU by tanh (Hendrycks and Gimpel, 2016).
_GELU_CUBIC = 0.044715


def require_floats(input: Value) -> None:
    if kind_of(input) != FLOAT:
        raise NotImplementedError(f"not implemented for {kind_of(input)} tensors")


@pointwise(FLOATING, hot=True, onnx="Sigmoid")
def sigmoid(input: Value) -> Value:
    """Squash each element into (0, 1)."""
    return 1 / (1 + exp(-input))


sigmoid.derivatives(input=lambda grad, result: grad * conj(result * (1 - result)))
sigmoid.shown_derivatives(input=lambda aten, grad, result: aten.sigmoid_backward.default(grad, result))


@pointwise(hot=True, quantized=RECTIFIES, onnx="Relu")
def relu(input: Value) -> Value:
    """Replace negative elements by zero."""
    return maximum(input, 0)


relu.derivatives(input=lambda grad, result: where(result <= 0, 0, grad))
relu.shown_derivatives(input=lambda aten, grad, result: aten.threshold_backward.default(grad, result, 0))


def _sloped(input: Value, value: Value, slope: Operand) -> Value:
    """`value`, multiplied by `slope` where `input` is not positive."""
    require_floats(input)
    return where(input > 0, value, value * slope)


@pointwise(hot=True, public=False, onnx=lambda g, input, negative_slope: g.LeakyRelu(input, alpha=negative_slope))
def leaky_relu(input: Value, negative_slope: Coefficient = 0.01) -> Value:
    """Multiply negative elements by `negative_slope`."""
    return _sloped(input, input, negative_slope)


leaky_relu.derivatives(input=lambda grad, input, negative_slope: _sloped(input, grad, negative_slope))
leaky_relu.shown_derivatives(
    input=lambda aten, grad, input, slope: aten.leaky_relu_backward.default(grad, input, slope, False)
)


@pointwise(public=False, inplace=False, aten="_prelu_kernel", onnx="PRelu")
def prelu_kernel(input: Value, weight: Value) -> Value:
    """`leaky_relu` with learned slopes."""
    return _sloped(input, input, weight)


prelu_kernel.derivatives(
    input=lambda grad, input, weight: _sloped(input, grad, weight),
    weight=lambda grad, input: where(input > 0, 0, grad * input),
)


@pointwise(
    public=False,
    aten=lambda aten, input, slope: aten.mul.Tensor(input, where(input > 0, 1, input.new_ones(()) * slope)),
)
def rrelu_with_noise(input: Value, slope: Operand) -> Value:
    """`leaky_relu` with slopes that were drawn at random."""
    return _sloped(input, input, slope)


rrelu_with_noise.derivatives(input=lambda grad, input, slope: _sloped(input, grad, slope), slope=None)


@pointwise(method=False)
def threshold(input: Value, threshold: Coefficient, value: Coefficient) -> Value:
    """Replace by `value` the elements that do not exceed `threshold`."""
    return where(input <= threshold, value, input)


threshold.derivatives(input=lambda grad, input, threshold: where(input <= threshold, 0, grad))
threshold.shown_derivatives(
    input=lambda aten, grad, input, threshold: aten.threshold_backward.default(grad, input, threshold)
)


@pointwise(FLOATING, public=False, inplace=False, aten=lambda aten, input: 0.5 * (input * -math.sqrt(0.5)).erfc())
def normal_cdf(input: Value) -> Value:
    """The chance that a standard normal number is below each element, to a small absolute error."""
    return primitive("normal_cdf", input)


def _normal_density(input: Value) -> Value:
    return exp(-0.5 * input * input) * (1 / math.sqrt(2 * math.pi))


normal_cdf.derivatives(input=lambda grad, input: grad * _normal_density(input))


def _normal_probability(input: Value, approximate: str) -> Value:
    if approximate == "none":
        return normal_cdf(input)
    return 0.5 + 0.5 * tanh(input * (1 + _GELU_CUBIC * input * input) * math.sqrt(2 / math.pi))


def _gelu_in_onnx(g: Any, input: Value, approximate: str) -> Any:
    return g.Gelu(input, approximate=approximate) if g.opset >= 20 else NotImplemented


@pointwise(hot=True, public=False, inplace=False, literals={"approximate": ("none", "tanh")}, onnx=_gelu_in_onnx)
def gelu(input: Value, *, approximate: str = "none") -> Value:
    """Weigh each element by the chance that a standard normal number is below it. `"tanh"` approximates that chance."""
    return input * _normal_probability(input, approximate)


def _gelu_gradient(grad: Value, input: Value, approximate: str) -> Value:
    below, square = _normal_probability(input, approximate), input * input
    if approximate == "none":
        density = _normal_density(input)
    else:
        density = below * (1 - below) * (1 + 3 * _GELU_CUBIC * square) * math.sqrt(8 / math.pi)
    return grad * (below + input * density)


gelu.derivatives(input=_gelu_gradient)
gelu.shown_derivatives(
    input=lambda aten, grad, input, approximate: aten.gelu_backward.default(grad, input, approximate=approximate)
)


@pointwise(hot=True, public=False, onnx=lambda g, input: input * g.Sigmoid(input))
def silu(input: Value) -> Value:
    """`input * sigmoid(input)`."""
    return input / (1 + exp(-input))


def _silu_gradient(grad: Value, input: Value) -> Value:
    gate = sigmoid(input)
    return grad * conj(gate * (1 + input * (1 - gate)))


silu.derivatives(input=_silu_gradient)
silu.shown_derivatives(input=lambda aten, grad, input: aten.silu_backward.default(grad, input))


def _mish_gate(input: Value) -> Value:
    """`tanh(softplus(input))` from one exponential. From 20 on it is 1."""
    grown = exp(clamp_max(input, 20))
    excess = grown * (grown + 2)
    return excess / (excess + 2)


@pointwise(public=False, onnx=lambda g, input: g.Mish(input) if g.opset >= 18 else input * g.Tanh(g.Softplus(input)))
def mish(input: Value) -> Value:
    """`input * tanh(softplus(input))`."""
    return input * _mish_gate(input)


def _mish_gradient(grad: Value, input: Value) -> Value:
    gate = _mish_gate(input)
    return grad * (gate + input * sigmoid(input) * (1 - gate * gate))


mish.derivatives(input=_mish_gradient)
mish.shown_derivatives(input=lambda aten, grad, input: aten.mish_backward.default(grad, input))


def _exponential_unit(input: Value, depth: Operand, width: Operand) -> Value:
    return where(input > 0, input, depth * expm1(clamp_max(input, 0) / width))


def _exponential_slope(input: Value, at_zero: Operand, width: Operand) -> Value:
    """Going by the input keeps the slope from rounding to zero where the result has levelled off."""
    return where(input <= 0, at_zero * exp(where(input < 0, input, 0) / width), 1)


@pointwise(public=False, onnx=lambda g, input, alpha: g.Elu(input, alpha=alpha))
def elu(input: Value, alpha: Coefficient = 1.0) -> Value:
    """Replace negative elements by `alpha * (exp(input) - 1)`."""
    return _exponential_unit(input, alpha, 1)


elu.derivatives(input=lambda grad, input, alpha: grad * _exponential_slope(input, alpha, 1))
elu.shown_derivatives(input=lambda aten, grad, input, alpha: aten.elu_backward.default(grad, alpha, 1, 1, False, input))


@pointwise(method=False, literals={"alpha": (0,)})
def celu(input: Value, alpha: Coefficient = 1.0) -> Value:
    """Replace negative elements by `alpha * (exp(input / alpha) - 1)`."""
    if literal(alpha) == 0:
        raise RuntimeError("alpha must not be 0")
    return _exponential_unit(input, alpha, alpha)


celu.derivatives(input=lambda grad, input, alpha: grad * _exponential_slope(input, 1, alpha))


@pointwise(method=False, aten=lambda aten, input: aten.elu.default(input, SELU_ALPHA, SELU_SCALE), onnx="Selu")
def selu(input: Value) -> Value:
    """`elu`, scaled so that it keeps a mean of 0 and a variance of 1."""
    return SELU_SCALE * _exponential_unit(input, SELU_ALPHA, 1)


selu.derivatives(input=lambda grad, input: grad * SELU_SCALE * _exponential_slope(input, SELU_ALPHA, 1))
selu.shown_derivatives(
    input=lambda aten, grad, input: aten.elu_backward.default(grad, SELU_ALPHA, SELU_SCALE, 1, False, input)
)


@pointwise(public=False, inplace=False, aten=lambda aten, input: aten.log_sigmoid_forward.default(input)[0])
def logsigmoid(input: Value) -> Value:
    """The logarithm of `sigmoid`, accurate in both tails."""
    return clamp_max(input, 0) - log1p(exp(-abs(input)))


logsigmoid.derivatives(input=lambda grad, input: grad * sigmoid(-input))


@pointwise(
    public=False,
    inplace=False,
    autocast=FLOAT32_ON_GPU,
    onnx=lambda g, input, beta, threshold: g.Softplus(input) if beta == 1 and threshold >= 20 else NotImplemented,
)
def softplus(input: Value, beta: Coefficient = 1.0, threshold: Coefficient = 20.0) -> Value:
    """`log(1 + exp(beta * input)) / beta`, or just `input` where `beta * input` exceeds `threshold`."""
    scaled = beta * input
    return where(scaled > threshold, input, (maximum(scaled, 0) + log1p(exp(-abs(scaled)))) / beta)


softplus.derivatives(
    input=lambda grad, input, beta, threshold: where(beta * input > threshold, grad, grad * sigmoid(beta * input))
)
softplus.shown_derivatives(input=lambda aten, *arguments: aten.softplus_backward.default(*arguments))


@pointwise(public=False, onnx="Clip")
def hardtanh(input: Value, min_val: Coefficient = -1.0, max_val: Coefficient = 1.0) -> Value:
    """Bring each element into the range from `min_val` to `max_val`."""
    return minimum(maximum(input, min_val), max_val)


hardtanh.derivatives(
    input=lambda grad, input, min_val, max_val: where((input <= min_val) | (input >= max_val), 0, grad)
)
hardtanh.shown_derivatives(input=lambda aten, *arguments: aten.hardtanh_backward.default(*arguments))


@pointwise(hot=True, public=False, onnx=lambda g, input: g.HardSigmoid(input, alpha=1 / 6))
def hardsigmoid(input: Value) -> Value:
    """A straight ramp from 0 at -3 to 1 at 3."""
    return clamp(input + 3, 0, 6) / 6


hardsigmoid.derivatives(input=lambda grad, input: where(abs(input) < 3, grad / 6, 0))
hardsigmoid.shown_derivatives(input=lambda aten, grad, input: aten.hardsigmoid_backward.default(grad, input))


@pointwise(hot=True, public=False, onnx=lambda g, input: g.HardSwish(input) if g.opset >= 14 else NotImplemented)
def hardswish(input: Value) -> Value:
    """`input * hardsigmoid(input)`."""
    return input * clamp(input + 3, 0, 6) / 6


hardswish.derivatives(input=lambda grad, input: where(input <= -3, 0, where(input < 3, grad * (input / 3 + 0.5), grad)))
hardswish.shown_derivatives(input=lambda aten, grad, input: aten.hardswish_backward.default(grad, input))


@pointwise(inplace=False)
def hardshrink(input: Value, lambd: Coefficient = 0.5) -> Value:
    """Replace by zero the elements that are within `lambd` of it."""
    require_floats(input)
    return where(abs(input) <= lambd, 0, input)


@pointwise(public=False, inplace=False)
def softshrink(input: Value, lambd: Coefficient = 0.5) -> Value:
    """Move each element toward zero by `lambd`, but not past it."""
    require_floats(input)
    return input - clamp(input, -lambd, lambd)


for _shrink in hardshrink, softshrink:
    _shrink.derivatives(input=lambda grad, input, lambd: where(abs(input) <= lambd, 0, grad))
