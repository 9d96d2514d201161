"""The relatives of the gamma function that take a whole number."""

from __future__ import annotations

import math

from ..._base import dtypes as _dtypes
from ..._base.typing import Tensor
from ..._dispatch.definitions import composite, operator
from ..._dispatch.rules import BROADCASTS
from ..pointwise import special


def _order(n: int) -> int:
    if n < 0:
        raise RuntimeError(f"the order n must not be negative, got {n}")
    return n


@composite
def polygamma(n: int, input: Tensor) -> Tensor:
    """The `n`-th derivative of `digamma`."""
    return special.polygamma(input, _order(n))


@composite(name="polygamma", function=False)
def _polygamma_method(input: Tensor, n: int) -> Tensor:
    """The `n`-th derivative of `digamma`."""
    return polygamma(n, input)


@composite
def polygamma_(input: Tensor, n: int) -> Tensor:
    """`polygamma`, in place."""
    special.polygamma.operator.inplace(input, _order(n))
    return input


@operator(inplace=True, batching=BROADCASTS)
def mvlgamma(input: Tensor, p: int) -> Tensor:
    """The logarithm of the multivariate gamma function of dimension `p`."""
    if p < 1 or input.dtype is _dtypes.bool:
        raise RuntimeError(f"expected numbers and a dimension of at least 1, got {input.dtype} and p={p}")
    dtype = _dtypes.floating(input.dtype)
    wide = input.to(dtype._computed_as)
    return sum(
        ((wide - at / 2).lgamma_() for at in range(1, p)), wide.lgamma().add_(p * (p - 1) / 4 * math.log(math.pi))
    ).to(dtype)


mvlgamma.derivatives(input=lambda grad, input, p: grad * sum((input - at / 2).digamma() for at in range(p)))
