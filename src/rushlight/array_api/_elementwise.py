"""Element-wise functions."""

from __future__ import annotations

import rushlight as torch

from .._base.typing import Tensor
from ._array import Function, standard
from ._promotion import Operand, inexact, promoted


def _unary(op: Function, floating: bool = False) -> Function:
    def apply(x: Tensor, /) -> Tensor:
        return op(inexact(x) if floating else x)

    return standard(apply, op.__doc__)


def _binary(op: Function, floating: bool = False) -> Function:
    def apply(x1: Operand, x2: Operand, /) -> Tensor:
        if not isinstance(x1, Tensor) and not isinstance(x2, Tensor):
            raise TypeError(f"expected at least one array, got {type(x1).__name__} and {type(x2).__name__}")
        operands = promoted(x1, x2)
        return op(*(map(inexact, operands) if floating else operands))

    return standard(apply, op.__doc__)


def _conj(x: Tensor) -> Tensor:
    """The complex conjugate."""
    return x.conj_physical() if x.is_complex() else x.clone()


def _expm1(x: Tensor) -> Tensor:
    """`exp(x) - 1`, accurate near zero."""
    return x.expm1().where(x.abs() < 1, x.exp() - 1) if x.is_complex() else x.expm1()


def _round(x: Tensor) -> Tensor:
    """Round to a whole number, with halves going to the even neighbour."""
    return torch.complex(x.real.round(), x.imag.round()) if x.is_complex() else x.round()


def _sign(x: Tensor) -> Tensor:
    """Each element over its magnitude, or zero."""
    return x.where(x.isnan(), x.sign()) if x.is_floating_point() else x.sgn()


def _remainder(x1: Tensor, x2: Tensor) -> Tensor:
    """The remainder of a division. It has the sign of `x2`, even if it is zero."""
    return (x1 % x2).copysign(x2) if x1.is_floating_point() else x1 % x2


abs = _unary(torch.abs)
acos = _unary(torch.acos, floating=True)
acosh = _unary(torch.acosh, floating=True)
asin = _unary(torch.asin, floating=True)
asinh = _unary(torch.asinh, floating=True)
atan = _unary(torch.atan, floating=True)
atanh = _unary(torch.atanh, floating=True)
bitwise_invert = _unary(torch.bitwise_not)
ceil = _unary(torch.ceil)
conj = _unary(_conj)
cos = _unary(torch.cos, floating=True)
cosh = _unary(torch.cosh, floating=True)
exp = _unary(torch.exp, floating=True)
expm1 = _unary(_expm1, floating=True)
floor = _unary(torch.floor)
imag = _unary(torch.imag)
isfinite = _unary(torch.isfinite)
isinf = _unary(torch.isinf)
isnan = _unary(torch.isnan)
log = _unary(torch.log, floating=True)
log10 = _unary(torch.log10, floating=True)
log1p = _unary(torch.log1p, floating=True)
log2 = _unary(torch.log2, floating=True)
logical_not = _unary(torch.logical_not)
negative = _unary(torch.neg)
positive = _unary(torch.clone)
real = _unary(torch.real)
reciprocal = _unary(torch.reciprocal, floating=True)
round = _unary(_round)
sign = _unary(_sign)
signbit = _unary(torch.signbit)
sin = _unary(torch.sin, floating=True)
sinh = _unary(torch.sinh, floating=True)
sqrt = _unary(torch.sqrt, floating=True)
square = _unary(torch.square)
tan = _unary(torch.tan, floating=True)
tanh = _unary(torch.tanh, floating=True)
trunc = _unary(torch.trunc)

add = _binary(torch.add)
atan2 = _binary(torch.atan2, floating=True)
bitwise_and = _binary(torch.bitwise_and)
bitwise_left_shift = _binary(torch.bitwise_left_shift)
bitwise_or = _binary(torch.bitwise_or)
bitwise_right_shift = _binary(torch.bitwise_right_shift)
bitwise_xor = _binary(torch.bitwise_xor)
copysign = _binary(torch.copysign, floating=True)
divide = _binary(torch.true_divide, floating=True)
equal = _binary(torch.eq)
floor_divide = _binary(torch.floor_divide)
greater = _binary(torch.gt)
greater_equal = _binary(torch.ge)
hypot = _binary(torch.hypot, floating=True)
less = _binary(torch.lt)
less_equal = _binary(torch.le)
logaddexp = _binary(torch.logaddexp, floating=True)
logical_and = _binary(torch.logical_and)
logical_or = _binary(torch.logical_or)
logical_xor = _binary(torch.logical_xor)
maximum = _binary(torch.maximum)
minimum = _binary(torch.minimum)
multiply = _binary(torch.mul)
nextafter = _binary(torch.nextafter, floating=True)
not_equal = _binary(torch.ne)
remainder = _binary(_remainder)
subtract = _binary(torch.sub)
_power = _binary(torch.pow)


@standard
def pow(x1: Operand, x2: Operand, /) -> Tensor:
    """Raise `x1` to the power `x2`."""
    # A tensor raised to a small Python integer is only multiplied, and refuses a negative one if it holds integers.
    return x1**x2 if isinstance(x1, Tensor) and type(x2) is int else _power(x1, x2)


@standard
def clip(x: Tensor, /, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """Bring each element between the bounds. The dtype stays that of `x`."""
    clipped = x
    for bound, limit in (min, torch.clamp_min), (max, torch.clamp_max):
        if bound is not None:
            clipped = limit(*promoted(clipped, bound)) if isinstance(bound, Tensor) else limit(clipped, bound)
    return clipped.to(x.dtype, copy=clipped is x)


@standard
def where(condition: Tensor, x1: Operand, x2: Operand, /) -> Tensor:
    """`x1` where `condition` holds, and `x2` elsewhere."""
    return torch.where(condition, *promoted(x1, x2))
