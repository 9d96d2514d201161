"""Inverses and determinants."""

from __future__ import annotations

from .._core import kernels
from .._operator import operator
from .._ops.reduce import products_of_the_others
from .._typing import Tensor
from ._checks import check_factorable
from ._svd import svd


@operator(node="LinalgInvExBackward0", keywords={"input": "A"})
def inv(A: Tensor) -> Tensor:
    """The inverse of each square matrix. A singular one raises `LinAlgError`."""
    check_factorable(A, square=True)
    out = A.new_empty(A.shape)
    kernels(A).invert(out, A)
    return out


inv.derivatives(A=lambda grad, result: -result.mH @ grad @ result.mH)


@operator(keywords={"input": "A"})
def det(A: Tensor) -> Tensor:
    """The determinant of each square matrix."""
    check_factorable(A, square=True)
    out = A.new_empty(A.shape[:-2])
    kernels(A).determinant(out, A)
    return out


def _det_gradient(grad: Tensor, A: Tensor, result: Tensor) -> Tensor:
    if A.is_meta or (result != 0).all():
        return (grad * result.conj())[..., None, None] * inv(A).mH
    # The adjugate, which a singular matrix has too.
    u, values, vh = svd(A)
    phase = (det(u) * det(vh)).conj()
    return (grad * phase)[..., None, None] * (u * products_of_the_others(values, (values.ndim - 1,)).unsqueeze(-2)) @ vh


det.derivatives(A=_det_gradient)
