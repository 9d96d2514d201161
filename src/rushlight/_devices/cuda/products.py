"""Matrix products: through cuBLAS, or for integers, which it lacks, by a kernel."""

from __future__ import annotations

from collections.abc import Sequence
from ctypes import addressof
from typing import NamedTuple

from ..._base import dtypes as _dtypes
from ..._base.switches import get_float32_matmul_precision
from ..._core import Tensor
from .copies import deliver, fill
from .kernel import THREADS, Kernel, blocks_for
from .layout import axes_of, broadcast_strides, by_layout, merged
from .libraries import DATA_TYPES, arrangement, blas, scalar

__all__ = ["matmul"]

_multiply_integers = Kernel("products.cu", "multiply_integers")

# As `cublasComputeType_t` and `cublasGemmAlgo_t`.
IN_FLOAT32, IN_FLOAT64, IN_TF32 = 68, 70, 77
ANY_ALGORITHM = -1
# Tensor cores need rows that start at multiples of so many elements.
ALIGNMENT = 8


class Plan(NamedTuple):
    """cuBLAS computes `out.mT = b.mT @ a.mT`. Each operand has a type, a leading dimension, and in a batch a stride."""

    function: str = ""
    problem: tuple[int, ...] = ()
    a: tuple[int, ...] = ()
    b: tuple[int, ...] = ()
    out: tuple[int, ...] = ()
    copies: tuple[bool, ...] = ()  # If cuBLAS cannot step through the factors: which of them to copy.


@by_layout
def _plan(operands: Sequence[Tensor]) -> Plan:
    out, a, _ = operands
    *batch, rows, columns = out.shape
    strides = [broadcast_strides(each, (*batch, *each.shape[-2:]))[:-2] for each in operands]
    alone = [merged(axes_of(batch, (strides[0], own)), 2) for own in strides[1:]]
    is_ragged = [len(axes) > 1 or axes[0].strides[1] < 0 for axes in alone]
    of_out, of_a, of_b = map(arrangement, operands)
    if not (of_out and of_a and of_b) or any(is_ragged):
        return Plan(copies=(is_ragged[0] or not of_a, is_ragged[1] or not of_b))
    ((count, steps),) = merged(axes_of(batch, strides), 3)
    problem = of_b[0], of_a[0], columns, rows, a.size(-1)
    for_out, for_a, for_b = (
        (DATA_TYPES[each.dtype], own[1]) for each, own in zip(operands, (of_out, of_a, of_b), strict=True)
    )
    if count == 1:
        return Plan("gemm_ex_64", problem, for_a, for_b, for_out)
    return Plan(
        "gemm_strided_batched_ex_64", problem, (*for_a, steps[1]), (*for_b, steps[2]), (*for_out, steps[0], count)
    )


def _packed(factor: Tensor, batch: Sequence[int]) -> Tensor:
    """A copy that cuBLAS can take. It keeps the order of the elements within a matrix, which makes copying fast."""
    if factor.shape[:-2].numel() > 1:
        factor = factor.expand(*batch, -1, -1)
    return factor.mT.contiguous().mT if factor.stride(-2) == 1 else factor.contiguous()


def _multiply_by_kernel(out: Tensor, a: Tensor, b: Tensor, alpha: complex, accumulates: bool) -> None:
    *batch, rows, columns = out.shape
    a, b = (each.expand(*batch, -1, -1).reshape(-1, *each.shape[-2:]) for each in (a, b))
    factors = (a, a.stride()), (b, b.stride())
    _multiply_integers[out.dtype](
        blocks_for(out.numel()), THREADS, out, *factors, out.numel(), rows, columns, a.size(-1), alpha, accumulates
    )


def matmul(out: Tensor, a: Tensor, b: Tensor, alpha: complex, accumulates: bool, allows_tf32: bool = True) -> None:
    """Beyond the interface, a floating `out` may be a slice of a stack, and float32 for factors of 16 bits."""
    dtype = out.dtype._computed_as
    if not a.numel() or not b.numel():
        return None if accumulates else fill(out, 0)
    if not dtype._is_inexact:
        return _multiply_by_kernel(out, a, b, alpha, accumulates)
    if out.dtype is _dtypes.complex32:
        wide = out.to(dtype)
        matmul(wide, a.to(dtype), b.to(dtype), alpha, accumulates)
        return deliver(out, wide)
    plan = _plan((out, a, b))
    if plan.copies:
        a, b = (
            _packed(each, out.shape[:-2]) if asked else each for each, asked in zip((a, b), plan.copies, strict=True)
        )
        plan = _plan((out, a, b))
    if dtype.to_real() is _dtypes.float64:
        precision = IN_FLOAT64
    else:
        is_rough = a.dtype is dtype and allows_tf32 and get_float32_matmul_precision() != "highest"
        precision = IN_TF32 if is_rough else IN_FLOAT32
    scale, kept = scalar(alpha, dtype), scalar(accumulates, dtype)
    return blas(
        out, plan.function, *plan.problem, addressof(scale), b._address(), *plan.b, a._address(), *plan.a,
        addressof(kept), out._address(), *plan.out, precision, ANY_ALGORITHM,
    )  # fmt: skip
