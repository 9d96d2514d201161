"""What the factorisations and solvers ask of their input, and of what their kernels report."""

from __future__ import annotations

from ..._base.errors import LinAlgError
from ..._base.typing import Tensor
from ..._core import broadcast_shapes
from ..checks import check_inexact, check_matrices, check_same_dtype

SINGULAR = "is singular: its pivot {} is zero"


def check_factorable(matrices: Tensor, square: bool = False) -> None:
    check_matrices(matrices, square)
    check_inexact(matrices)
    if matrices.dtype._computed_as is not matrices.dtype:
        raise RuntimeError(f"{matrices.dtype} is too coarse to factorise; convert to {matrices.dtype._computed_as}")


def check_system(A: Tensor, B: Tensor, left: bool = True) -> tuple[int, ...]:
    """Check `A @ X = B`, or `X @ A = B`, and return the shape of its batch."""
    check_factorable(A, square=True)
    check_matrices(B)
    check_same_dtype(A, B)
    if A.size(-1) != B.size(-2 if left else -1):
        raise RuntimeError(
            f"A of shape {list(A.shape)} and B of shape {list(B.shape)} do not fit {'A @ X' if left else 'X @ A'} = B"
        )
    return broadcast_shapes((A.shape[:-2], B.shape[:-2]))


def holds_vectors(A: Tensor, B: Tensor) -> bool:
    """Whether the right-hand side is one vector, or one for each matrix."""
    return B.ndim == 1 or B.shape == A.shape[:-1]


def check_info(info: Tensor, fault: str) -> None:
    """Raise for the first matrix whose `info` is not zero. `fault` has a place for that number."""
    if info.is_meta or not (info.any() if info.ndim else info).item():
        return
    where = info.nonzero()[0].tolist()
    which = f"the matrix at {where} of the batch" if where else "the matrix"
    raise LinAlgError(f"{which} {fault.format(info[tuple(where)].item())}")


def check_phase_is_unused(turn: Tensor) -> None:
    """`turn` is the gradient of complex vectors in their own basis. Its imaginary diagonal pulls on their phases."""
    if turn.is_complex() and turn.numel() and not turn.is_meta:
        turn = turn._all_samples.detach()
        if turn.diagonal(0, -2, -1).imag.abs().max() > 0.01 * (1 + turn.abs().max()):
            raise RuntimeError("the loss depends on the arbitrary phase of a complex eigenvector or singular vector")
