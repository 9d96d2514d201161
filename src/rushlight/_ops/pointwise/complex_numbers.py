"""The parts of complex numbers. On real numbers most of these change nothing."""

from __future__ import annotations

import math

from ..._dispatch.rules import MAPS_LINEARLY
from ..._formula.definition import BOOLEAN, FLOATING, REAL, Value, pointwise
from ..._formula.primitives import BOOL, COMPLEX
from ..._formula.trace import kind_of, primitive
from .logic import where


@pointwise(name="conj_physical", public=False, keeps_reals=True, aten="_conj_physical", sparse=MAPS_LINEARLY)
def conj(input: Value) -> Value:
    """The complex conjugate."""
    return primitive("conj", input) if kind_of(input) == COMPLEX else input


conj.derivatives(input=lambda grad: conj(grad))


@pointwise(REAL, public=False, keeps_reals=True, aten=lambda aten, input: input.real.clone())
def real(input: Value) -> Value:
    """A copy of the real part."""
    return primitive("real", input) if kind_of(input) == COMPLEX else input


real.derivatives(input=lambda grad: grad)


@pointwise(
    REAL,
    public=False,
    aten=lambda aten, input: input.imag.clone() if input.is_complex() else aten.zeros_like.default(input),
)
def imag(input: Value) -> Value:
    """A copy of the imaginary part."""
    return primitive("imag", input) if kind_of(input) == COMPLEX else 0


imag.derivatives(input=lambda grad, input: grad * 1j if kind_of(input) == COMPLEX else 0)


@pointwise(REAL, hot=True, aliases=("absolute",), symbol="abs")
def abs(input: Value) -> Value:
    """The distance from zero."""
    return primitive("abs", input)


abs.derivatives(input=lambda grad, input: grad * sgn(input))


@pointwise(hot=True)
def sign(input: Value) -> Value:
    """-1, 0 or 1 for a negative, zero or positive element. NaN gives 0."""
    return input if kind_of(input) == BOOL else (input > 0) - (input < 0)


sign.derivatives(input=lambda grad: flat(grad))


def _scale_of(input: Value) -> Value:
    """A factor for a complex number whose magnitude overflows, or is so small that it has few digits."""
    size = abs(input)
    return where(size == math.inf, 0.5, where(size * 2.0**-60 == 0, 2.0**60, flat(size) + 1))


@pointwise()
def sgn(input: Value) -> Value:
    """Like `sign`, and for a complex number the point on the unit circle in its direction."""
    if kind_of(input) != COMPLEX:
        return sign(input)
    scaled = input * _scale_of(input)
    return where(input == 0, 0, scaled / abs(scaled))


def _off_zero(divisor: Value) -> Value:
    """A division by zero that `where` hides would still give NaN in the rule's own derivative."""
    return where(divisor == 0, 1, divisor)


def _sgn_gradient(grad: Value, input: Value, result: Value) -> Value:
    if kind_of(input) != COMPLEX:
        return flat(grad)
    scale = _scale_of(input)
    return where(input == 0, 0, (grad - conj(grad) * result * result) / abs(_off_zero(input) * scale) * (scale / 2))


sgn.derivatives(input=_sgn_gradient)


@pointwise(FLOATING, public=False, inplace=False)
def angle(input: Value) -> Value:
    """The angle of a real number: pi if it is negative."""
    return where(input != input, input, where(input < 0, math.pi, 0))


angle.derivatives(input=lambda grad: flat(grad))


@pointwise(BOOLEAN, inplace=False, aten=True)
def isreal(input: Value) -> Value:
    """True where the imaginary part is zero."""
    return imag(input) == 0


@pointwise(public=False, aten=lambda aten, grad: aten.zeros_like.default(grad))
def flat(grad: Value) -> Value:
    """The gradient of a step function: zero, whatever `grad` holds."""
    return 0


flat.derivatives(grad=None)
