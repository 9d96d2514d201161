"""Sums, products, quotients and powers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..._dispatch.rules import ADDS, FLOAT32_ON_GPU, MAPS_LINEARLY, ONE_OPERATION, SCALES, SUBTRACTS
from ..._formula.definition import FLOATING, ON_NUMBERS, Coefficient, Operand, Value, pointwise
from ..._formula.primitives import BOOL, COMPLEX, INEXACT
from ..._formula.trace import kind_of, literal, primitive
from .complex_numbers import abs, conj, flat
from .logic import where


def _is_number(operand: Operand) -> bool:
    return isinstance(operand, int | float | complex)


def _power_in_onnx(g: Any, input: Operand, exponent: Operand) -> Any:
    """Runtimes look for this form of a square or a cube when they fuse layers."""
    return g.Pow(input, exponent) if _is_number(exponent) and exponent in (2, 3) else NotImplemented


def _times_conjugate(aten: Any, grad: Any, factor: Any) -> Any:
    return aten.mul.Tensor(grad, factor.conjugate() if _is_number(factor) else factor.conj())


def _scaled(aten: Any, grad: Any, alpha: Any) -> Any:
    return grad if _is_number(alpha) and alpha == 1 else _times_conjugate(aten, grad, alpha)


def _tensor_first(name: str) -> Any:
    """The rule for an operator whose operands commute: handlers look for their tensor in the first place."""

    def show(aten: Any, input: Any, other: Any, alpha: Any = 1) -> Any:
        if not _is_number(input) or _is_number(other):
            return NotImplemented
        return getattr(aten, name).Tensor(other if alpha == 1 else other * alpha, input)

    return show


def _show_difference(aten: Any, input: Any, other: Any, alpha: Any) -> Any:
    return aten.rsub.Scalar(other, input, alpha) if _is_number(input) and not _is_number(other) else NotImplemented


def _show_quotient(aten: Any, input: Any, other: Any) -> Any:
    if _is_number(input) and not _is_number(other):
        return aten.mul.Tensor(aten.reciprocal.default(other), input)
    return aten.div.Tensor(input, other)


def _refuse_bool(input: Value, remedy: str) -> None:
    if kind_of(input) == BOOL:
        raise RuntimeError(f"not defined for bool tensors; use {remedy}")


@pointwise(ON_NUMBERS, hot=True, symbol="add", flops=ONE_OPERATION, aten=_tensor_first("add"), sparse=ADDS)
def add(input: Operand, other: Operand, *, alpha: Coefficient = 1) -> Value:
    """`input + alpha * other`."""
    total = input + alpha * other
    return total != 0 if kind_of(input) == BOOL else total


add.derivatives(input=lambda grad: grad, other=lambda grad, alpha: grad * conj(alpha))
add.shown_derivatives(input=lambda aten, grad: grad, other=_scaled)


@pointwise(ON_NUMBERS, hot=True, symbol="sub", aliases=("subtract",), aten=_show_difference, sparse=SUBTRACTS)
def sub(input: Operand, other: Operand, *, alpha: Coefficient = 1) -> Value:
    """`input - alpha * other`."""
    _refuse_bool(input, "^ or logical_xor()")
    return input - alpha * other


sub.derivatives(input=lambda grad: grad, other=lambda grad, alpha: -grad * conj(alpha))
sub.shown_derivatives(input=lambda aten, grad: grad, other=lambda aten, grad, alpha: _scaled(aten, -grad, alpha))


@pointwise(symbol="neg", aliases=("negative",), sparse=MAPS_LINEARLY)
def neg(input: Value) -> Value:
    """Change the sign."""
    _refuse_bool(input, "~ or logical_not()")
    return -input


neg.derivatives(input=lambda grad: -grad)


@pointwise(
    ON_NUMBERS, symbol="mul", aliases=("multiply",), flops=ONE_OPERATION, aten=_tensor_first("mul"), sparse=SCALES
)
def mul(input: Operand, other: Operand) -> Value:
    """Multiply element by element."""
    return input * other


mul.derivatives(input=lambda grad, other: grad * conj(other), other=lambda grad, input: grad * conj(input))
mul.shown_derivatives(input=_times_conjugate, other=_times_conjugate)


@pointwise(FLOATING | ON_NUMBERS, hot=True, symbol="truediv", aten=_show_quotient, sparse=SCALES)
def true_divide(input: Operand, other: Operand) -> Value:
    """Divide without rounding. Integers give floats."""
    return input / other


true_divide.derivatives(
    input=lambda grad, other: grad / conj(other), other=lambda grad, input, other: -grad * conj(input / other / other)
)


@pointwise(FLOATING, hot=True, autocast=FLOAT32_ON_GPU, onnx="Reciprocal")
def reciprocal(input: Value) -> Value:
    """One over each element."""
    return 1 / input


reciprocal.derivatives(input=lambda grad, result: -grad * conj(result * result))


@pointwise(FLOATING, hot=True)
def sqrt(input: Value) -> Value:
    """The square root."""
    return primitive("sqrt", input)


sqrt.derivatives(input=lambda grad, result: grad / conj(2 * result))


@pointwise(FLOATING, hot=True, autocast=FLOAT32_ON_GPU)
def rsqrt(input: Value) -> Value:
    """One over the square root."""
    return 1 / sqrt(input)


rsqrt.derivatives(input=lambda grad, result: -0.5 * grad * conj(result * result * result))

_CHEAP_POWERS: dict[float, Callable[[Value], Value]] = {
    0: lambda x: 1,
    1: lambda x: x,
    2: lambda x: x * x,
    3: lambda x: x * x * x,
    4: lambda x: (x * x) * (x * x),
    0.5: sqrt,
    -0.5: rsqrt,
    -1: reciprocal,
    -2: lambda x: 1 / (x * x),
}


@pointwise(
    hot=True, symbol="pow", literals={"exponent": tuple(_CHEAP_POWERS)}, autocast=FLOAT32_ON_GPU, onnx=_power_in_onnx
)
def pow(input: Operand, exponent: Operand) -> Value:
    """Raise `input` to the power `exponent`."""
    known = literal(exponent)
    if known is not None and known < 0 and kind_of(input) not in INEXACT:
        raise RuntimeError(f"integers cannot be raised to the negative power {known}")
    return _CHEAP_POWERS[known](input) if known in _CHEAP_POWERS else primitive("pow", input, exponent)


@pointwise(FLOATING, hot=True, autocast=FLOAT32_ON_GPU)
def log(input: Value) -> Value:
    """The natural logarithm."""
    return primitive("log", input)


log.derivatives(input=lambda grad, input: grad / conj(input))


def _exponent_gradient(grad: Value, input: Value, exponent: Value, result: Value) -> Value:
    is_flat = (input == 0) & (exponent == abs(exponent))
    # Adding zeros like the result makes the base complex if the power is.
    return where(is_flat, 0, grad * conj(result * log(where(is_flat, 1, input) + flat(result))))


pow.derivatives(
    # A zero exponent is kept away from the power, which would be infinite at zero.
    input=lambda grad, input, exponent: grad * conj(exponent * pow(input, where(exponent == 0, 1, exponent) - 1)),
    exponent=_exponent_gradient,
)


@pointwise(hot=True)
def addcmul(input: Value, tensor1: Value, tensor2: Value, *, value: Coefficient = 1) -> Value:
    """`input + value * tensor1 * tensor2`."""
    return add(input, value * tensor1 * tensor2)


addcmul.derivatives(
    input=lambda grad: grad,
    tensor1=lambda grad, tensor2, value: grad * conj(value * tensor2),
    tensor2=lambda grad, tensor1, value: grad * conj(value * tensor1),
)


@pointwise(hot=True)
def addcdiv(input: Value, tensor1: Value, tensor2: Value, *, value: Coefficient = 1) -> Value:
    """`input + value * tensor1 / tensor2`."""
    return input + value * tensor1 / tensor2


addcdiv.derivatives(
    input=lambda grad: grad,
    tensor1=lambda grad, tensor2, value: grad * conj(value / tensor2),
    tensor2=lambda grad, tensor1, tensor2, value: -grad * conj(value * tensor1 / tensor2 / tensor2),
)


@pointwise(hot=True)
def lerp(input: Value, end: Value, weight: Operand) -> Value:
    """The point `weight` of the way from `input` to `end`."""
    if kind_of(input) not in INEXACT:
        raise NotImplementedError("expected floating-point or complex tensors")
    forward = input + weight * (end - input)
    # Measuring from the nearer end makes both ends exact.
    return (
        forward if kind_of(input) == COMPLEX else where(abs(weight) < 0.5, forward, end - (end - input) * (1 - weight))
    )


lerp.derivatives(
    input=lambda grad, weight: grad * conj(1 - weight),
    end=lambda grad, weight: grad * conj(weight),
    weight=lambda grad, input, end: grad * conj(end - input),
)
