"""Bessel functions and their relatives. As in PyTorch, no gradient flows through these."""

from __future__ import annotations

from ..._formula.definition import FLOATING, Value, pointwise
from ..._formula.trace import primitive
from ..pointwise.activation import require_floats
from ..pointwise.comparison import isinf
from ..pointwise.elementary import exp, sin
from ..pointwise.logic import where
from ..pointwise.special import i0, i1

_function = pointwise(FLOATING, inplace=False, differentiable=False)


@_function
def bessel_j0(input: Value) -> Value:
    """The Bessel function of the first kind and order 0."""
    return primitive("j0", input)


@_function
def bessel_j1(input: Value) -> Value:
    """The Bessel function of the first kind and order 1."""
    return primitive("j1", input)


@_function
def bessel_y0(input: Value) -> Value:
    """The Bessel function of the second kind and order 0."""
    return primitive("y0", input)


@_function
def bessel_y1(input: Value) -> Value:
    """The Bessel function of the second kind and order 1."""
    return primitive("y1", input)


@_function
def modified_bessel_i0(input: Value) -> Value:
    """The modified Bessel function of the first kind and order 0."""
    return i0(input)


@_function
def modified_bessel_i1(input: Value) -> Value:
    """The modified Bessel function of the first kind and order 1."""
    return i1(input)


@_function
def modified_bessel_k0(input: Value) -> Value:
    """The modified Bessel function of the second kind and order 0."""
    return scaled_modified_bessel_k0(input) * exp(-input)


@_function
def modified_bessel_k1(input: Value) -> Value:
    """The modified Bessel function of the second kind and order 1."""
    return scaled_modified_bessel_k1(input) * exp(-input)


@_function
def scaled_modified_bessel_k0(input: Value) -> Value:
    """`modified_bessel_k0(input) * exp(input)`, without its underflow."""
    return primitive("k0e", input)


@_function
def scaled_modified_bessel_k1(input: Value) -> Value:
    """`modified_bessel_k1(input) * exp(input)`, without its underflow."""
    return primitive("k1e", input)


@_function
def spherical_bessel_j0(input: Value) -> Value:
    """`sin(input) / input`, which is 1 at zero."""
    require_floats(input)
    return where(input == 0, 1, where(isinf(input), 0, sin(input) / input))


@_function
def airy_ai(input: Value) -> Value:
    """The Airy function Ai: the solution of y'' = x * y that dies away as x grows."""
    return primitive("airy_ai", input)
