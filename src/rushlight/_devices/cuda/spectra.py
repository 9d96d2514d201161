"""Singular values and eigenvalues. Each of these waits for the GPU, to learn whether it converged."""

from __future__ import annotations

from ..._base import dtypes as _dtypes
from ..._base.errors import LinAlgError
from ..._core import Tensor
from .copies import copy
from .gpu import gpu_of
from .libraries import DATA_TYPES, UPPER
from .solver import by_columns, run_generic, run_typed, settings, stack_of, typed

__all__ = ["eig", "eigh", "svd"]

# The largest matrices that cuSOLVER's batched SVD takes.
JACOBI_SIZE = 32
# The workspace of the batched eigensolver is large, so it gets at most so many matrices and elements at a time.
MOST_MATRICES, MOST_ELEMENTS = 512, 1 << 24


def _check_finite(input: Tensor) -> None:
    if not input.isfinite().all():
        raise LinAlgError(f"the input of shape {list(input.shape)} holds NaN or infinity")


def _statuses(stack: Tensor) -> Tensor:
    return stack.new_zeros(len(stack), dtype=_dtypes.int32)


def _check_convergence(statuses: Tensor, input: Tensor) -> None:
    if statuses.any():
        raise LinAlgError(f"did not converge on an input of shape {list(input.shape)}")


def _store_transposed(out: Tensor | None, stack: Tensor) -> None:
    if out is not None:
        copy(out, stack.view(*out.shape[:-2], *stack.shape[1:])[..., : out.size(-1), : out.size(-2)].mT)


def _svd_by_rotations(u: Tensor | None, values: Tensor, vh: Tensor | None, stack: Tensor) -> Tensor:
    (count, columns, rows), statuses = stack.shape, _statuses(stack)
    left, right = stack.new_empty(count, rows, rows), stack.new_empty(count, columns, columns)
    problem = u is not None, rows, columns, stack._address(), rows, values._address()
    vectors = left._address(), rows, right._address(), columns
    run_typed(stack, "gesvdj_batched", (*problem, *vectors), statuses, settings(gpu_of(stack), "gesvdj_info"), count)
    _store_transposed(u, left)
    _store_transposed(vh, right.mT.conj())
    return statuses


def _svd_one_by_one(u: Tensor | None, values: Tensor, vh: Tensor | None, stack: Tensor) -> Tensor:
    (count, columns, rows), statuses = stack.shape, _statuses(stack)
    job = ord("N" if u is None else "A" if u.size(-1) == rows else "S")
    lefts = stack.new_empty(count, 1 if u is None else u.size(-1), rows)
    rights = stack.new_empty(count, 1 if u is None else columns, columns)
    for matrix, own, left, right, status in zip(stack, stack_of(values, 1), lefts, rights, statuses, strict=True):
        results = *typed(own), *typed(left), rows, *typed(right), columns
        run_generic(matrix, "xgesvd", (job, job, rows, columns, *typed(matrix), rows, *results), status)
    _store_transposed(u, lefts)
    _store_transposed(vh, rights)
    return statuses


def svd(u: Tensor | None, values: Tensor, vh: Tensor | None, input: Tensor) -> None:
    if not input.numel():
        for each in u, vh:
            if each is not None:
                each.zero_().diagonal(0, -2, -1).fill_(1)
        return
    _check_finite(input)
    tall = input
    if input.size(-2) < input.size(-1):  # cuSOLVER takes no wide matrices.
        tall, u, vh = (None if each is None else each.mT for each in (input, vh, u))  # type: ignore[assignment]
    are_many_and_small = tall.shape[:-2].numel() > 1 and tall.size(-2) <= JACOBI_SIZE
    # Rotations are faster, but may not converge on ill-conditioned matrices.
    if not are_many_and_small or _svd_by_rotations(u, values, vh, by_columns(tall)).any():
        _check_convergence(_svd_one_by_one(u, values, vh, by_columns(tall)), input)


def eigh(values: Tensor, vectors: Tensor | None, input: Tensor, reads_upper: bool) -> None:
    if not input.numel():
        return
    # Some versions of the batched routine misread complex lower triangles, so it always gets the upper one.
    stack, size = by_columns(input if reads_upper else input.mH), input.size(-1)
    step, statuses = min(max(MOST_ELEMENTS // size**2, 1), MOST_MATRICES), _statuses(stack)
    for some, own, status in zip(*(each.split(step) for each in (stack, stack_of(values, 1), statuses)), strict=True):
        problem = vectors is not None, UPPER, size, *typed(some), size, *typed(own)
        if len(some) == 1:
            run_generic(some, "xsyevd", problem, status)
        else:
            run_generic(some, "xsyev_batched", problem, status, len(some))
    _check_convergence(statuses, input)
    _store_transposed(vectors, stack)


def _paired(rows: Tensor, values: Tensor) -> Tensor:
    """The eigenvectors of real matrices. Those of a conjugate pair come as one real part and one imaginary part."""
    side = values.imag.sign().unsqueeze(-1)
    real, imaginary = rows.where(side >= 0, rows.roll(1, -2)), rows.where(side < 0, rows.roll(-1, -2))
    return real + 1j * side * imaginary


def eig(values: Tensor, vectors: Tensor | None, input: Tensor) -> None:
    if not input.numel():
        return
    _check_finite(input)
    stack, size, values = by_columns(input), input.size(-1), stack_of(values, 1)
    rights, statuses = stack.new_empty(stack.shape), _statuses(stack)
    for matrix, own, right, status in zip(stack, values, rights, statuses, strict=True):
        results = *typed(own), DATA_TYPES[stack.dtype], 0, size, *typed(right), size
        run_generic(matrix, "xgeev", (False, vectors is not None, size, *typed(matrix), size, *results), status)
    _check_convergence(statuses, input)
    if vectors is not None:
        _store_transposed(vectors, rights if input.is_complex() else _paired(rights, values))
