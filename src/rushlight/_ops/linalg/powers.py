"""Powers of matrices, and their exponential."""

from __future__ import annotations

from math import comb, perm

from ..._base import dtypes as _dtypes
from ..._base.typing import Tensor
from ..._dispatch.definitions import composite, operator
from ..._dispatch.rules import STACKED, STEPWISE
from ..checks import check_inexact, check_matrices
from ..pointwise.logic import where
from ..shape.join import cat
from .inverse import inv, solve_ex
from .matrices import identity

# Up to this norm, a Padé approximant of degree 5 is exact in float32, and one of degree 9 in float64.
PADE_RANGE = 1.8


@composite(keywords={"A": "input"}, autocast=STEPWISE)
def matrix_power(input: Tensor, n: int) -> Tensor:
    """The product of `n` copies of a square matrix, or of its inverse if `n` is negative."""
    check_matrices(input, square=True)
    if n in (0, 1):
        return input.clone() if n else input.clone().copy_(identity(input, *input.shape[-2:]))
    result = base = inv(input) if n < 0 else input
    for bit in f"{abs(n):b}"[1:]:
        result = result @ result @ base if bit == "1" else result @ result
    return result


def _largest_column(A: Tensor) -> Tensor:
    return A.abs().sum(-2, True).amax(-1, True)


def _pade(A: Tensor) -> Tensor:
    degree = 9 if A.dtype.to_real() is _dtypes.float64 else 5
    weights = [comb(degree, power) / perm(2 * degree, power) for power in range(degree + 1)]
    one, square = identity(A, *A.shape[-2:]), A @ A
    even, odd, term = one.add(square, alpha=weights[2]), (one * weights[1]).add(square, alpha=weights[3]), square
    for power in range(4, degree, 2):
        term = term @ square
        even.add_(term, alpha=weights[power])
        odd.add_(term, alpha=weights[power + 1])
    odd = A @ odd
    return solve_ex(even - odd, even + odd)[0]


@operator(keywords={"A": "input"}, batching=STACKED(2))
def matrix_exp(input: Tensor) -> Tensor:
    """The exponential of each square matrix: the sum of `matrix_power(input, k) / k!`."""
    check_matrices(input, square=True)
    check_inexact(input)
    if input.size(-1) == 1 or input.is_meta or not input.numel():
        return input.exp()
    # Halve each matrix until it is in range, and square its exponential as often.
    A = input.to(input.dtype._computed_as)
    halvings = (_largest_column(A) / PADE_RANGE).log2_().ceil_()
    halvings = where(halvings.isfinite(), halvings.clamp_min(0), 0)
    result = _pade(A * (-halvings).exp2_())
    for done in range(int(halvings.max())):
        result = where(halvings > done, result @ result, result) if halvings.numel() > 1 else result @ result
    return result.to(input.dtype)


def _exp_gradient(grad: Tensor, input: Tensor) -> Tensor:
    # The derivative is a corner of the exponential of a block matrix. A large `grad` would cost needless halvings.
    size, A = input.size(-1), input.mH
    scale = _largest_column(grad.detach()).clamp_min(1) if size else 1
    blocks = cat((cat((A, grad / scale), -1), cat((A.new_zeros(A.shape), A), -1)), -2)
    return matrix_exp(blocks)[..., :size, size:] * scale


matrix_exp.derivatives(input=_exp_gradient)
