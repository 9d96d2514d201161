"""Orthogonal polynomials. The degree `n` is rounded toward zero, and a negative one gives 0. No gradient flows."""

from __future__ import annotations

from ..._formula.definition import FLOATING, Operand, Value, pointwise
from ..._formula.trace import primitive

_polynomial = pointwise(FLOATING, inplace=False, differentiable=False)


@_polynomial
def chebyshev_polynomial_t(input: Operand, n: Operand) -> Value:
    """The Chebyshev polynomial of the first kind and degree `n`."""
    return primitive("chebyshev", input, n, input)


@_polynomial
def chebyshev_polynomial_u(input: Operand, n: Operand) -> Value:
    """The Chebyshev polynomial of the second kind and degree `n`."""
    return primitive("chebyshev", input, n, 2 * input)


@_polynomial
def chebyshev_polynomial_v(input: Operand, n: Operand) -> Value:
    """The Chebyshev polynomial of the third kind and degree `n`."""
    return primitive("chebyshev", input, n, 2 * input - 1)


@_polynomial
def chebyshev_polynomial_w(input: Operand, n: Operand) -> Value:
    """The Chebyshev polynomial of the fourth kind and degree `n`."""
    return primitive("chebyshev", input, n, 2 * input + 1)


@_polynomial
def shifted_chebyshev_polynomial_t(input: Operand, n: Operand) -> Value:
    """`chebyshev_polynomial_t`, moved to the range from 0 to 1."""
    return chebyshev_polynomial_t(2 * input - 1, n)


@_polynomial
def shifted_chebyshev_polynomial_u(input: Operand, n: Operand) -> Value:
    """`chebyshev_polynomial_u`, moved to the range from 0 to 1."""
    return chebyshev_polynomial_u(2 * input - 1, n)


@_polynomial
def shifted_chebyshev_polynomial_v(input: Operand, n: Operand) -> Value:
    """`chebyshev_polynomial_v`, moved to the range from 0 to 1."""
    return chebyshev_polynomial_v(2 * input - 1, n)


@_polynomial
def shifted_chebyshev_polynomial_w(input: Operand, n: Operand) -> Value:
    """`chebyshev_polynomial_w`, moved to the range from 0 to 1."""
    return chebyshev_polynomial_w(2 * input - 1, n)


@_polynomial
def hermite_polynomial_h(input: Operand, n: Operand) -> Value:
    """The physicists' Hermite polynomial of degree `n`."""
    return primitive("hermite", input, n, 2)


@_polynomial
def hermite_polynomial_he(input: Operand, n: Operand) -> Value:
    """The probabilists' Hermite polynomial of degree `n`."""
    return primitive("hermite", input, n, 1)


@_polynomial
def laguerre_polynomial_l(input: Operand, n: Operand) -> Value:
    """The Laguerre polynomial of degree `n`."""
    return primitive("laguerre", input, n)


@_polynomial
def legendre_polynomial_p(input: Operand, n: Operand) -> Value:
    """The Legendre polynomial of degree `n`."""
    return primitive("legendre", input, n)
