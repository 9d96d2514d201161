# Written by tools/generate_stubs.py.
# ruff: noqa
# fmt: off
"""Special functions. Integer tensors give floats."""
from typing import Any
from rushlight._arguments import Ints
from rushlight._arguments import Number
from rushlight._arguments import Operand
from rushlight._core import Tensor
from rushlight._base.dtypes import dtype as DType

def airy_ai(input: Tensor, *, out: Any = None) -> Tensor:
    """The Airy function Ai: the solution of y'' = x * y that dies away as x grows."""
def bessel_j0(input: Tensor, *, out: Any = None) -> Tensor:
    """The Bessel function of the first kind and order 0."""
def bessel_j1(input: Tensor, *, out: Any = None) -> Tensor:
    """The Bessel function of the first kind and order 1."""
def bessel_y0(input: Tensor, *, out: Any = None) -> Tensor:
    """The Bessel function of the second kind and order 0."""
def bessel_y1(input: Tensor, *, out: Any = None) -> Tensor:
    """The Bessel function of the second kind and order 1."""
def chebyshev_polynomial_t(input: Operand, n: Operand, *, out: Any = None) -> Tensor:
    """The Chebyshev polynomial of the first kind and degree `n`."""
def chebyshev_polynomial_u(input: Operand, n: Operand, *, out: Any = None) -> Tensor:
    """The Chebyshev polynomial of the second kind and degree `n`."""
def chebyshev_polynomial_v(input: Operand, n: Operand, *, out: Any = None) -> Tensor:
    """The Chebyshev polynomial of the third kind and degree `n`."""
def chebyshev_polynomial_w(input: Operand, n: Operand, *, out: Any = None) -> Tensor:
    """The Chebyshev polynomial of the fourth kind and degree `n`."""
def digamma(input: Tensor, *, out: Any = None) -> Tensor:
    """The derivative of `lgamma`."""
def entr(input: Tensor, *, out: Any = None) -> Tensor:
    """`-input * log(input)`: the entropy that a probability adds. It is 0 at zero, and minus infinity below."""
def erf(input: Tensor, *, out: Any = None) -> Tensor:
    """The error function."""
def erfc(input: Tensor, *, out: Any = None) -> Tensor:
    """`1 - erf(input)`, accurate where that is small."""
def erfcx(input: Tensor, *, out: Any = None) -> Tensor:
    """`erfc(input) * exp(input ** 2)`, without its underflow."""
def erfinv(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse of `erf`."""
def exp2(input: Tensor, *, out: Any = None) -> Tensor:
    """Two to the power of each element."""
def expit(input: Tensor, *, out: Any = None) -> Tensor:
    """Squash each element into (0, 1)."""
def expm1(input: Tensor, *, out: Any = None) -> Tensor:
    """`exp(input) - 1`, accurate near zero."""
def gammainc(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The chance that a gamma-distributed number of shape `input` and scale 1 is below `other`."""
def gammaincc(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """`1 - igamma(input, other)`, accurate where that is small."""
def gammaln(input: Tensor, *, out: Any = None) -> Tensor:
    """The logarithm of the gamma function's magnitude."""
def hermite_polynomial_h(input: Operand, n: Operand, *, out: Any = None) -> Tensor:
    """The physicists' Hermite polynomial of degree `n`."""
def hermite_polynomial_he(input: Operand, n: Operand, *, out: Any = None) -> Tensor:
    """The probabilists' Hermite polynomial of degree `n`."""
def i0(input: Tensor, *, out: Any = None) -> Tensor:
    """The modified Bessel function of the first kind and order 0."""
def i0e(input: Tensor, *, out: Any = None) -> Tensor:
    """`i0(input) * exp(-abs(input))`, without its overflow."""
def i1(input: Tensor, *, out: Any = None) -> Tensor:
    """The modified Bessel function of the first kind and order 1."""
def i1e(input: Tensor, *, out: Any = None) -> Tensor:
    """`i1(input) * exp(-abs(input))`, without its overflow."""
def laguerre_polynomial_l(input: Operand, n: Operand, *, out: Any = None) -> Tensor:
    """The Laguerre polynomial of degree `n`."""
def legendre_polynomial_p(input: Operand, n: Operand, *, out: Any = None) -> Tensor:
    """The Legendre polynomial of degree `n`."""
def log1p(input: Tensor, *, out: Any = None) -> Tensor:
    """`log(1 + input)`, accurate near zero."""
def log_ndtr(input: Tensor, *, out: Any = None) -> Tensor:
    """The logarithm of `ndtr`, accurate in both tails."""
def log_softmax(input: Tensor, dim: int, dtype: DType | None = None, *, out: Any = None) -> Tensor:
    """The logarithm of `softmax`, without its underflow."""
def logit(input: Tensor, eps: Number | None = None, *, out: Any = None) -> Tensor:
    """The inverse of `sigmoid`. With `eps`, the input is first brought that far inside the range from 0 to 1."""
def logsumexp(input: Tensor, dim: Ints, keepdim: bool = False, *, out: Any = None) -> Tensor:
    """The logarithm of the sum of the exponentials, without their overflow."""
def modified_bessel_i0(input: Tensor, *, out: Any = None) -> Tensor:
    """The modified Bessel function of the first kind and order 0."""
def modified_bessel_i1(input: Tensor, *, out: Any = None) -> Tensor:
    """The modified Bessel function of the first kind and order 1."""
def modified_bessel_k0(input: Tensor, *, out: Any = None) -> Tensor:
    """The modified Bessel function of the second kind and order 0."""
def modified_bessel_k1(input: Tensor, *, out: Any = None) -> Tensor:
    """The modified Bessel function of the second kind and order 1."""
def multigammaln(input: Tensor, p: int, *, out: Any = None) -> Tensor:
    """The logarithm of the multivariate gamma function of dimension `p`."""
def ndtr(input: Tensor, *, out: Any = None) -> Tensor:
    """The chance that a standard normal number is below the element."""
def ndtri(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse of `ndtr`."""
def polygamma(n: int, input: Tensor, *, out: Any = None) -> Tensor:
    """The `n`-th derivative of `digamma`."""
def psi(input: Tensor, *, out: Any = None) -> Tensor:
    """The derivative of `lgamma`."""
def round(input: Tensor, *, decimals: Number = 0, out: Any = None) -> Tensor:
    """Round to `decimals` places, with halves going to the even neighbour."""
def scaled_modified_bessel_k0(input: Tensor, *, out: Any = None) -> Tensor:
    """`modified_bessel_k0(input) * exp(input)`, without its underflow."""
def scaled_modified_bessel_k1(input: Tensor, *, out: Any = None) -> Tensor:
    """`modified_bessel_k1(input) * exp(input)`, without its underflow."""
def shifted_chebyshev_polynomial_t(input: Operand, n: Operand, *, out: Any = None) -> Tensor:
    """`chebyshev_polynomial_t`, moved to the range from 0 to 1."""
def shifted_chebyshev_polynomial_u(input: Operand, n: Operand, *, out: Any = None) -> Tensor:
    """`chebyshev_polynomial_u`, moved to the range from 0 to 1."""
def shifted_chebyshev_polynomial_v(input: Operand, n: Operand, *, out: Any = None) -> Tensor:
    """`chebyshev_polynomial_v`, moved to the range from 0 to 1."""
def shifted_chebyshev_polynomial_w(input: Operand, n: Operand, *, out: Any = None) -> Tensor:
    """`chebyshev_polynomial_w`, moved to the range from 0 to 1."""
def sinc(input: Tensor, *, out: Any = None) -> Tensor:
    """`sin(pi * input) / (pi * input)`, which is 1 at zero."""
def softmax(input: Tensor, dim: int, dtype: DType | None = None, *, out: Any = None) -> Tensor:
    """Exponentiate, and scale each line along `dim` to sum to 1. The input is first cast to `dtype`."""
def spherical_bessel_j0(input: Tensor, *, out: Any = None) -> Tensor:
    """`sin(input) / input`, which is 1 at zero."""
def xlog1py(input: Operand, other: Operand, *, out: Any = None) -> Tensor:
    """`input * log1p(other)`, which is 0 where `input` is 0, unless `other` is NaN."""
def xlogy(input: Operand, other: Operand, *, out: Any = None) -> Tensor:
    """`input * log(other)`, which is 0 where `input` is 0, unless `other` is NaN."""
def zeta(input: Operand, other: Operand, *, out: Any = None) -> Tensor:
    """Hurwitz's zeta function: the sum of `(other + k) ** -input` over k = 0, 1, 2 and so on."""
