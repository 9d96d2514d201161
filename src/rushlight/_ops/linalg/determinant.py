"""Determinants."""

from __future__ import annotations

from ..._base.typing import Tensor
from ..._dispatch.definitions import operator
from ..._dispatch.rules import STACKED
from ..memory.ranges import arange
from ..pointwise.logic import where
from ..reductions.reduce import products_of_the_others
from .checks import check_factorable
from .inverse import inv_ex
from .lu import factor
from .matrices import diagonals, transposed
from .svd import svd


def _factors_of_determinant(A: Tensor) -> Tensor:
    """The diagonal of U, negated wherever two rows were swapped."""
    check_factorable(A, square=True)
    LU, pivots, _ = factor(transposed(A))  # The transpose rounds as PyTorch does.
    diagonal = diagonals(LU)
    return where(pivots == arange(1, A.size(-1) + 1, dtype=pivots.dtype, device=A.device), diagonal, -diagonal)


@operator(keywords={"input": "A"}, batching=STACKED(2), aten=lambda aten, A: aten._linalg_det.default(A)[0], onnx="Det")
def det(A: Tensor) -> Tensor:
    """The determinant of each square matrix."""
    return _factors_of_determinant(A).prod(-1)


def _det_gradient(grad: Tensor, A: Tensor, result: Tensor) -> Tensor:
    if A.is_meta or (result != 0).all():
        return (grad * result.conj())[..., None, None] * inv_ex(A)[0].mH
    # The adjugate, which a singular matrix has too.
    u, values, vh = svd(A)
    phase = (det(u) * det(vh)).conj()
    return (grad * phase)[..., None, None] * (u * products_of_the_others(values, (values.ndim - 1,)).unsqueeze(-2)) @ vh


det.derivatives(A=_det_gradient)


@operator(
    returns=("sign", "logabsdet"),
    keywords={"input": "A"},
    batching=STACKED(2),
    aten=lambda aten, A: aten._linalg_slogdet.default(A)[:2],
)
def slogdet(A: Tensor) -> tuple[Tensor, Tensor]:
    """The sign of each determinant and the logarithm of its magnitude, which does not overflow where `det` would."""
    factors = _factors_of_determinant(A)
    return factors.sgn().prod(-1), factors.abs().log_().sum(-1)


def _slogdet_gradient(grads: list[Tensor | None], A: Tensor, sign: Tensor) -> Tensor | None:
    of_sign, weight = grads
    if of_sign is not None and A.is_complex():
        turn = 1j * (of_sign * sign.conj()).imag
        weight = turn if weight is None else weight + turn
    return None if weight is None else weight[..., None, None] * inv_ex(A)[0].mH


slogdet.derivatives(A=_slogdet_gradient)
