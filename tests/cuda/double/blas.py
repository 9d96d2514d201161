"""A double of cuBLAS."""

import numpy as np
from nvmath.bindings.cublas import ComputeType, DiagType, FillMode, GemmAlgo, Math, Operation, SideMode

from tests.cuda.double.library import BFLOAT16, LETTERS, TYPES, host_number

# For each way to compute: the types of the factors and of the result that the manual lists.
PRODUCTS = {
    ComputeType.COMPUTE_32F: {
        ("f2", "f2"),
        ("f2", "f4"),
        (BFLOAT16, BFLOAT16),
        (BFLOAT16, "f4"),
        ("f4", "f4"),
        ("c8", "c8"),
    },
    ComputeType.COMPUTE_32F_FAST_TF32: {("f4", "f4"), ("c8", "c8")},
    ComputeType.COMPUTE_64F: {("f8", "f8"), ("c16", "c16")},
}


def set_math_mode(handle, mode):
    assert mode == Math.DISALLOW_REDUCED_PRECISION_REDUCTION, "only full precision is doubled"


def operand(handle, address, dtype, operation, rows, columns, leading):
    if operation == Operation.N:
        return handle.load(address, dtype, rows, columns, leading)
    matrix = handle.load(address, dtype, columns, rows, leading).T
    return {Operation.T: matrix, Operation.C: matrix.conj()}[operation]


def as_tf32(matrix):
    narrow = np.ascontiguousarray(matrix, "c8" if np.iscomplexobj(matrix) else "f4")
    return ((narrow.view(np.uint32) + 0x1000) & 0xFFFFE000).view(narrow.dtype)


def gemm_ex_64(
    handle, transa, transb, m, n, k, alpha, a, atype, lda, b, btype, ldb, beta, c, ctype, ldc, compute_type, algo
):
    given, made = TYPES[atype], TYPES[ctype]
    assert atype == btype and algo == GemmAlgo.DEFAULT
    assert (given, made) in [tuple(map(np.dtype, pair)) for pair in PRODUCTS[compute_type]]
    left, right = operand(handle, a, given, transa, m, k, lda), operand(handle, b, given, transb, k, n, ldb)
    if compute_type == ComputeType.COMPUTE_32F_FAST_TF32:
        left, right = as_tf32(left), as_tf32(right)
    alpha, beta = (host_number(each, made if made.itemsize > 2 else LETTERS["s"]) for each in (alpha, beta))
    result = alpha * (left @ right) if alpha else np.zeros((m, n))
    handle.store(c, made, ldc, result + beta * handle.load(c, made, m, n, ldc) if beta else result)


def gemm_strided_batched_ex_64(a, stride_a, b, stride_b, c, stride_c, batch_count, **rest):
    assert batch_count > 0 and stride_a >= 0 and stride_b >= 0
    assert stride_c >= (rest["n"] - 1) * rest["ldc"] + rest["m"], "the results overlap"
    given, made = TYPES[rest["atype"]].itemsize, TYPES[rest["ctype"]].itemsize
    for at in range(batch_count):
        gemm_ex_64(a=a + at * stride_a * given, b=b + at * stride_b * given, c=c + at * stride_c * made, **rest)


def trsm(dtype, handle, side, uplo, trans, diag, m, n, alpha, a, lda, b, ldb):
    assert side == SideMode.RIGHT, "only this side is doubled"
    matrix, sides = (
        operand(handle, a, dtype, trans, n, n, lda),
        host_number(alpha, dtype) * handle.load(b, dtype, m, n, ldb),
    )
    is_upper = {FillMode.UPPER: True, FillMode.LOWER: False}[uplo] == (trans == Operation.N)
    for at in range(n) if is_upper else reversed(range(n)):
        known = slice(at) if is_upper else slice(at + 1, n)
        sides[:, at] -= sides[:, known] @ matrix[known, at]
        if DiagType(diag) == DiagType.NON_UNIT:
            sides[:, at] /= matrix[at, at]
    handle.store(b, dtype, ldb, sides)


def trsm_batched(dtype, handle, a, b, batch_count, **rest):
    for matrix, sides in zip(handle.addresses(a, batch_count), handle.addresses(b, batch_count), strict=True):
        trsm(dtype, handle, a=matrix, b=sides, **rest)


def eliminate(matrix, size=lambda z: abs(z.real) + abs(z.imag)):
    """LU in place. It returns the pivots and the first zero among them, both from 1."""
    pivots, info = [], 0
    for at in range(min(matrix.shape)):
        pivot = at + int(np.argmax(size(matrix[at:, at])))
        pivots.append(pivot + 1)
        matrix[[at, pivot]] = matrix[[pivot, at]]
        if matrix[at, at]:
            matrix[at + 1 :, at] /= matrix[at, at]
        else:
            info = info or at + 1
        matrix[at + 1 :, at + 1 :] -= np.outer(matrix[at + 1 :, at], matrix[at, at + 1 :])
    return pivots, info


def getrf_batched(dtype, handle, n, a, lda, p, info, batch_size):
    for at, address in enumerate(handle.addresses(a, batch_size)):
        matrix = handle.load(address, dtype, n, n, lda)
        pivots, first_zero = eliminate(matrix, abs)  # Unlike LAPACK, cuBLAS pivots by the modulus.
        handle.store(address, dtype, lda, matrix)
        handle.write(p + 4 * n * at, np.int32, pivots)
        handle.write(info + 4 * at, np.int32, [first_zero])
