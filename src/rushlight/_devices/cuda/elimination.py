"""LU, Cholesky, LDL and QR, and solving with their factors."""

from __future__ import annotations

from ctypes import addressof

from ... import _core
from ..._base import dtypes as _dtypes
from ..._core import Tensor
from .copies import copy
from .gpu import gpu_of
from .kernel import THREADS, WARP, Kernel, blocks_for, moved_as, threads_for
from .libraries import ADJOINT, AS_IT_IS, LEFT, LOWER, RIGHT, TRANSPOSED, UPPER, arrangement, blas, scalar
from .solver import LETTERS, addresses, by_columns, run, run_generic, run_typed, stack_of, typed

__all__ = [
    "factor_cholesky", "factor_ldl", "factor_lu", "factor_qr", "reflect", "solve_ldl", "solve_triangular", "swap_rows",
]  # fmt: skip

_swap_rows = Kernel("elimination.cu", "swap_rows")
_factor_ldl = Kernel("elimination.cu", "factor_ldl")
_solve_ldl = Kernel("elimination.cu", "solve_ldl")

# NVIDIA's batched routines are meant for matrices up to about this size, and some take only so many.
SMALL, MOST_MATRICES = 256, 65535


def _are_many_and_small(stack: Tensor) -> bool:
    return len(stack) > 1 and max(stack.shape[1:]) <= SMALL


def _one_each(tensor: Tensor, like: Tensor, ndim: int) -> Tensor:
    """A contiguous stack with an entry for each of the matrices `like`."""
    return stack_of(tensor.expand(*like.shape[:-2], *[-1] * ndim).contiguous(), ndim)


def factor_lu(matrices: Tensor, pivots: Tensor, info: Tensor) -> None:
    info.zero_()
    if not matrices.numel():
        return
    stack, (rows, columns) = by_columns(matrices), matrices.shape[-2:]
    if rows == columns and _are_many_and_small(stack):
        table, name = addresses(stack), f"{LETTERS[stack.dtype]}getrf_batched"
        blas(stack, name, rows, table._address(), rows, pivots._address(), info._address(), len(stack))
    else:
        wide = pivots.new_empty(pivots.shape, dtype=_dtypes.int64)
        for matrix, own, status in zip(stack, stack_of(wide, 1), info.view(-1), strict=True):
            run_generic(matrix, "xgetrf", (rows, columns, *typed(matrix), rows), status, unsized=[own._address()])
        copy(pivots, wide)
    copy(stack_of(matrices), stack.mT)


def factor_cholesky(matrices: Tensor, info: Tensor) -> None:
    info.zero_()
    if not matrices.numel():
        return
    # The transpose of a Hermitian matrix has the transpose of its factor.
    stack, size, statuses = stack_of(matrices), matrices.size(-1), info.view(-1)
    if _are_many_and_small(stack):
        name = f"{LETTERS[stack.dtype]}potrf_batched"
        for table, status in zip(addresses(stack).split(MOST_MATRICES), statuses.split(MOST_MATRICES), strict=True):
            run(stack, name, LOWER, size, table._address(), size, status._address(), len(table))
    else:
        for matrix, status in zip(stack, statuses, strict=True):
            run_generic(matrix, "xpotrf", (LOWER, size, *typed(matrix), size), status)
    # cuSOLVER does not always stop at a NaN.
    is_bad = ~(stack.diagonal(0, 1, 2).real > 0)
    statuses.copy_((is_bad.int().argmax(1) + 1).where(is_bad.any(1) & (statuses == 0), statuses))
    matrices.triu_()


def solve_triangular(sides: Tensor, matrices: Tensor, is_upper: bool, has_unit_diagonal: bool) -> None:
    if not sides.numel():
        return
    targets, (size, columns) = stack_of(sides), sides.shape[-2:]
    stack = matrices.expand(*sides.shape[:-2], -1, -1).reshape(-1, size, size)
    if (found := arrangement(stack)) is None:
        stack, found = stack.contiguous(), (AS_IT_IS, size)
    # cuBLAS solves `X.mT @ matrices.mT = sides.mT`.
    (operation, leading), one, name = found, scalar(1, sides.dtype), f"{LETTERS[sides.dtype]}trsm"
    triangle = UPPER if is_upper == (operation == TRANSPOSED) else LOWER
    problem = RIGHT, triangle, operation, has_unit_diagonal, columns, size, addressof(one)
    if _are_many_and_small(targets):
        for a, b in zip(addresses(stack).split(MOST_MATRICES), addresses(targets).split(MOST_MATRICES), strict=True):
            blas(sides, f"{name}_batched", *problem, a._address(), leading, b._address(), columns, len(a))
    else:
        for a, b in zip(stack, targets, strict=True):
            blas(sides, name, *problem, a._address(), leading, b._address(), columns)


def swap_rows(matrices: Tensor, pivots: Tensor, undoes: bool) -> None:
    (rows, columns), pivots = matrices.shape[-2:], _one_each(pivots, matrices, 1)
    fault = gpu_of(matrices).faults.site(RuntimeError, "pivots count from 1 to {}, but one is {}")
    count = len(pivots) * columns
    _swap_rows[moved_as(matrices.dtype)](
        blocks_for(count), THREADS, matrices, pivots, count, rows, columns, pivots.size(1), undoes, fault
    )


def factor_ldl(matrices: Tensor, pivots: Tensor, info: Tensor, is_hermitian: bool) -> None:
    size = matrices.size(-1)
    _factor_ldl[matrices.dtype](info.numel(), threads_for(size), matrices.triu_(), pivots, info, size, is_hermitian)


def solve_ldl(sides: Tensor, factors: Tensor, pivots: Tensor, is_hermitian: bool) -> None:
    (size, columns), factors, pivots = sides.shape[-2:], _one_each(factors, sides, 2), _one_each(pivots, sides, 1)
    message = "pivots count from 1 to {}, and negative ones come in equal pairs, but one is {}"
    fault = gpu_of(sides).faults.site(RuntimeError, message)
    _solve_ldl[sides.dtype](len(pivots) * columns, WARP, sides, factors, pivots, size, columns, is_hermitian, fault)


def factor_qr(matrices: Tensor, tau: Tensor) -> None:
    if not matrices.numel():
        return
    (columns, rows), status = matrices.shape[-2:], tau.new_empty((), dtype=_dtypes.int32)
    for matrix, scales in zip(stack_of(matrices), stack_of(tau, 1), strict=True):
        run_generic(matrix, "xgeqrf", (rows, columns, *typed(matrix), rows, *typed(scales)), status)


def reflect(targets: Tensor, packed: Tensor, tau: Tensor, adjoint: bool, forms_q: bool) -> None:
    if forms_q:
        targets.zero_().diagonal(0, -2, -1).fill_(1)
    if not targets.numel() or not tau.numel():
        return
    (columns, rows), status = targets.shape[-2:], _core.empty((), _dtypes.int32, tau.device)
    name, reverse = ("unmqr", ADJOINT) if tau.is_complex() else ("ormqr", TRANSPOSED)
    problem = LEFT, reverse if adjoint else AS_IT_IS, rows, columns, tau.size(-1)
    stacks = stack_of(targets), _one_each(packed, targets, 2), _one_each(tau, targets, 1)
    for target, vectors, scales in zip(*stacks, strict=True):
        run_typed(
            target, name, (*problem, vectors._address(), rows, scales._address(), target._address(), rows), status
        )
