"""The element-wise functions that choose among formulas, or check more than a formula can."""

from __future__ import annotations

from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.typing import DType, Number, Operand, Tensor
from ..._dispatch.definitions import composite, operator, with_node_name
from ..._dispatch.fused import fused
from ..._dispatch.rules import BROADCASTS, KEEPS_ZERO
from ..._names.publish import attach
from ..checks import check_same_dtype
from ..pointwise import arithmetic, complex_numbers, logic, rounding
from ..pointwise.arithmetic import pow

DIVISIONS = {None: arithmetic.true_divide, "trunc": rounding.truncating_divide, "floor": rounding.floor_divide}


def _division(rounding_mode: str | None) -> Any:
    if rounding_mode not in DIVISIONS:
        raise RuntimeError(f"rounding_mode must be None, 'trunc' or 'floor', not {rounding_mode!r}")
    return DIVISIONS[rounding_mode].operator


@composite(aliases=("divide",))
def div(input: Operand, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
    """Divide exactly, or rounding toward zero (`"trunc"`) or down (`"floor"`)."""
    return _division(rounding_mode)(input, other)


@composite(aliases=("divide",))
def div_(input: Tensor, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
    """`div`, in place."""
    _division(rounding_mode).inplace(input, other)
    return input


div.rule("onnx")(lambda g, input, other, rounding_mode: g.call(DIVISIONS[rounding_mode], input, other))


# The names that Python 2 had for `/`.
attach("__div__", _division(None), is_symbol=True)
attach("__rdiv__", _division(None), is_symbol=True, is_reflected=True)
attach("__idiv__", _division(None).inplace, is_symbol=True)


@composite(method=False)
def rsub(input: Tensor, other: Operand, *, alpha: Number = 1) -> Tensor:
    """`other - alpha * input`."""
    return arithmetic.sub(other, input, alpha=alpha)


@composite
def square(input: Tensor) -> Tensor:
    """Multiply each element by itself."""
    return input**2


@composite(function=True)
def square_(input: Tensor) -> Tensor:
    """`square`, in place."""
    return input.pow_(2)


@composite
def __invert__(input: Tensor) -> Tensor:
    """`bitwise_not`."""
    if input.dtype._is_inexact:
        raise TypeError(f"~ is defined for integers and bools, not for {input.dtype}")
    return input.bitwise_not()


@composite(symbol="pos")
def positive(input: Tensor) -> Tensor:
    """The tensor itself."""
    if input.dtype is _dtypes.bool:
        raise RuntimeError("not defined for bool tensors")
    return input


@composite(sparse=KEEPS_ZERO)
def angle(input: Tensor) -> Tensor:
    """The angle from the positive real axis, in radians."""
    if input.dtype.is_complex:
        input = input.contiguous()
        return with_node_name(input.imag.atan2(input.real), "AngleBackward0")
    return complex_numbers.angle(input)


@composite
def where(condition: Tensor, input: Operand | None = None, other: Operand | None = None) -> Any:
    """Take `input` where `condition` holds and `other` elsewhere. Alone, `condition` gives where it holds."""
    if input is None and other is None:
        return condition.nonzero(as_tuple=True)
    return logic.where.operator(condition, input, other)


@composite
def _where_method(input: Tensor, condition: Tensor, other: Operand) -> Tensor:
    """Keep the elements where `condition` holds, and take `other` elsewhere."""
    return logic.where.operator(condition, input, other)


attach("where", _where_method)


_step = fused(lambda input, values: logic.where(input == 0, values, input > 0), 0)


@operator(inplace=True, batching=BROADCASTS, onnx=lambda g, input, values: g.call(_step, input, values))
def heaviside(input: Tensor, values: Tensor) -> Tensor:
    """1 where the element is positive, `values` where it is zero, and 0 elsewhere."""
    check_same_dtype(input, values)
    return _step(input, values)


def _power_dtype(input: Operand, exponent: Operand) -> DType:
    return _dtypes.complex128 if _core.result_type((input, exponent)).is_complex else _dtypes.float64


@composite
def float_power(input: Operand, exponent: Operand) -> Tensor:
    """`input ** exponent`, computed and returned in float64 or complex128."""
    dtype = _power_dtype(input, exponent)
    return pow(*(each.to(dtype) if isinstance(each, Tensor) else each for each in (input, exponent)))


@composite
def float_power_(input: Tensor, exponent: Operand) -> Tensor:
    """`float_power`, in place."""
    if input.dtype is not (dtype := _power_dtype(input, exponent)):
        raise RuntimeError(f"a result of {dtype} cannot be stored in a tensor of {input.dtype}")
    return input.pow_(exponent)
