"""QR, and the Householder reflections that make up its Q."""

from __future__ import annotations

from ... import _core
from ..._base.typing import Tensor
from ..._core import kernels
from ..._dispatch.definitions import operator
from ..._dispatch.rules import FLOAT32_ON_CPU, STACKED
from ..checks import check_matrices, check_same_dtype
from ..shape.join import cat
from .checks import check_factorable
from .matrices import diagonals, identity, or_zeros, transposed, with_diagonal, working_copy
from .triangular import solve_triangular


def factor(A: Tensor) -> tuple[Tensor, Tensor]:
    """The transpose of R with the reflections' vectors below it, and their scales. Unrecorded."""
    check_factorable(A)
    lines, tau = working_copy(transposed(A)), A.new_empty((*A.shape[:-2], min(A.shape[-2:])))
    kernels(A).factor_qr(lines, tau)
    return lines, tau


def reflections(A: Tensor) -> tuple[Tensor, Tensor]:
    lines, tau = factor(A)
    return transposed(lines), tau


def triangle(lines: Tensor, height: int) -> Tensor:
    """The first rows of R."""
    return transposed(_core.narrow(lines, -1, 0, height).tril())


def first_columns(lines: Tensor, tau: Tensor, width: int) -> Tensor:
    out = lines.new_empty((*lines.shape[:-2], width, lines.size(-1)))
    kernels(out).reflect(out, lines, tau, False, True)
    return transposed(out)


def reflected(target: Tensor, lines: Tensor, tau: Tensor, adjoint: bool) -> Tensor:
    """`Q @ target` or `Q.mH @ target`, where a target with too few rows continues with zeros."""
    batch, (rows, columns) = _core.broadcast_shapes((target.shape[:-2], tau.shape[:-1])), target.shape[-2:]
    out = (lines.new_zeros if rows < lines.size(-1) else lines.new_empty)((*batch, columns, lines.size(-1)))
    kernels(out).copy(_core.narrow(out, -1, 0, rows), transposed(target))
    kernels(out).reflect(out, lines, tau, adjoint, False)
    return transposed(out)


def _vectors(packed: Tensor) -> Tensor:
    vectors = packed.tril(-1)
    diagonals(vectors).fill_(1)
    return vectors


def _reflection_gradients(
    grad: Tensor, packed: Tensor, tau: Tensor, target: Tensor, adjoint: bool
) -> tuple[Tensor, Tensor, Tensor]:
    count = tau.size(-1)
    V = _vectors(packed[..., :count])
    # How each reflection's vector bears on those applied after it, and the multiples of them that the target loses.
    scales, overlaps = (tau.conj() if adjoint else tau).unsqueeze(-1), V.mH @ V
    overlaps = overlaps.tril(-1) if adjoint else overlaps.triu(1)
    amounts = solve_triangular(scales * overlaps, scales * (V.mH @ target), upper=not adjoint, unitriangular=True)
    pull = solve_triangular((scales * overlaps).mH, -V.mH @ grad, upper=adjoint, unitriangular=True)
    of_scales = (pull * (V.mH @ target - overlaps @ amounts).conj()).sum(-1)
    pull = scales.conj() * pull
    of_overlaps = (pull @ amounts.mH).tril(-1) if adjoint else (pull @ amounts.mH).triu(1)
    of_vectors = target @ pull.mH - grad @ amounts.mH - V @ (of_overlaps + of_overlaps.mH)
    unread = grad.new_zeros(*packed.shape[:-1], packed.size(-1) - count)
    return cat((of_vectors.tril(-1), unread), -1), of_scales.conj() if adjoint else of_scales, grad + V @ pull


def _check_reflections(packed: Tensor, tau: Tensor) -> None:
    check_factorable(packed)
    check_same_dtype(packed, tau)
    if tau.ndim != packed.ndim - 1 or tau.shape[:-1] != packed.shape[:-2] or tau.size(-1) > min(packed.shape[-2:]):
        raise RuntimeError(f"tau of shape {list(tau.shape)} does not fit vectors of shape {list(packed.shape)}")


@operator(keywords={"A": "input"}, batching=STACKED(2, 1), autocast=FLOAT32_ON_CPU)
def householder_product(input: Tensor, tau: Tensor) -> Tensor:
    """The first columns of the product of the reflections `I - tau * v @ v.mH`, with each v below the diagonal."""
    _check_reflections(input, tau)
    if input.size(-2) < input.size(-1):
        raise RuntimeError(f"expected at least as many rows as columns, got the shape {list(input.shape)}")
    return first_columns(input.mT.contiguous(), tau.contiguous(), input.size(-1))


def _product_gradients(grad: Tensor, needs: tuple[bool, ...], input: Tensor, tau: Tensor) -> tuple[Tensor, Tensor]:
    return _reflection_gradients(grad, input, tau, identity(input, *input.shape[-2:]), False)[:2]


householder_product.derivatives(input=_product_gradients, tau=_product_gradients)


@operator(batching=STACKED(2, 1, 2))
def apply_reflections(packed: Tensor, tau: Tensor, other: Tensor, left: bool, adjoint: bool) -> Tensor:
    _check_reflections(packed, tau)
    check_matrices(other)
    check_same_dtype(packed, other)
    if other.shape[:-2] != packed.shape[:-2] or other.size(-2 if left else -1) != packed.size(-2):
        raise RuntimeError(f"vectors of shape {list(packed.shape)} cannot reflect the shape {list(other.shape)}")
    lines, tau = packed.mT.contiguous(), tau.contiguous()
    if left:
        return reflected(other, lines, tau, adjoint)
    return transposed(reflected(other.mH, lines, tau, not adjoint).conj())


def _apply_gradients(
    grad: Tensor, needs: tuple[bool, ...], packed: Tensor, tau: Tensor, other: Tensor, left: bool, adjoint: bool
) -> tuple[Tensor, Tensor, Tensor]:
    if left:
        return _reflection_gradients(grad, packed, tau, other, adjoint)
    of_packed, of_tau, of_other = _reflection_gradients(grad.mH, packed, tau, other.mH, not adjoint)
    return of_packed, of_tau, of_other.mH


apply_reflections.derivatives(packed=_apply_gradients, tau=_apply_gradients, other=_apply_gradients)


@operator(returns=("Q", "R"), keywords={"input": "A"}, batching=STACKED(2), autocast=FLOAT32_ON_CPU)
def qr(A: Tensor, mode: str = "reduced") -> tuple[Tensor, Tensor]:
    """Factorise as `Q @ R`: orthonormal columns and an upper triangle.

    Q is square in the mode `"complete"`, no wider than A in `"reduced"`, and empty in `"r"`.
    """
    if mode not in ("reduced", "complete", "r"):
        raise RuntimeError(f"mode must be 'reduced', 'complete' or 'r', not {mode!r}")
    lines, tau = factor(A)
    width = A.size(-2) if mode == "complete" else tau.size(-1)
    return A.new_empty(0) if mode == "r" else first_columns(lines, tau, width), triangle(lines, width)


def _qr_gradient(grads: list[Tensor | None], Q: Tensor, R: Tensor, mode: str) -> Tensor:
    rank = R.size(-2)
    if mode == "r" or rank > R.size(-1):
        raise RuntimeError(f"qr() has no derivative in the mode {mode!r} for this shape; use 'reduced'")
    of_Q, of_R = or_zeros(grads[0], Q), or_zeros(grads[1], R)
    # The columns beyond the leading square are only turned by Q.
    is_wide, square, of_rest = R.size(-1) > rank, R[..., :rank], of_R[..., rank:]
    if is_wide:
        of_Q = of_Q + Q @ (R[..., rank:] @ of_rest.mH)
    core = (of_R[..., :rank] @ square.mH - Q.mH @ of_Q).triu()
    core = with_diagonal(core + core.mH, diagonals(core).real)
    front = solve_triangular(square.mH, of_Q + Q @ core, upper=False, left=False)
    return cat((front, Q @ of_rest), -1) if is_wide else front


qr.derivatives(A=_qr_gradient)
