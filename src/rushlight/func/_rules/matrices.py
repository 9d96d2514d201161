"""Matrix products, and operators that already take any leading dimensions for a batch."""

from __future__ import annotations

from typing import Any

from ..._core import Tensor
from ..._operator import operator
from ..._ops.bilinear import whole_forms, whole_outer_sum
from ..._ops.distances import folded_cdist
from .._batched import Batched
from .._call import Call, map_results, rule


@operator(node="UnsafeViewBackward0")
def _times_repeated(input: Tensor, other: Tensor) -> Tensor:
    """`input @ other`, where `other` repeats one matrix. It is one tall product, but each repeat has a gradient."""
    product: Tensor = input.contiguous() @ other[(0,) * (other.ndim - 2)]
    return product


_times_repeated.derivatives(
    input=lambda grad, other: _product(grad, other.mH),
    other=lambda grad, input, other_contiguous: input.mH @ grad if other_contiguous else (grad.mT @ input.conj()).mT,
)


def _is_repeated(matrices: Tensor, other: Tensor) -> bool:
    """So are the parameters when gradients are taken sample by sample."""
    is_stack = type(matrices) is not Batched and matrices.ndim == other.ndim and matrices.numel() > 0
    return is_stack and all(
        size in (1, wanted) and (size == 1 or not stride)
        for size, stride, wanted in zip(matrices.shape[:-2], matrices.stride(), other.shape, strict=False)
    )


def _product(a: Tensor, b: Tensor) -> Tensor:
    if _is_repeated(b, a):
        return _times_repeated(a, b)
    if b.size(-1) == 1 and _is_repeated(a, b):
        return _times_repeated(b.mT, a.mT).mT
    product: Tensor = a @ b
    return product


@rule("matmul _times_repeated")
def _matmul(call: Call, input: Tensor, other: Tensor) -> Any:
    if not input.ndim or not other.ndim or input.size(-1) != other.size(-min(other.ndim, 2)):
        return NotImplemented
    if other.ndim <= 2 and not call.varies(other):
        return call.rows(input) @ other
    if input.ndim <= 2 and other.ndim == 1 and not call.varies(input):
        return call.rows(other) @ input.t()
    columns = other if other.ndim > 1 else other.unsqueeze(1)
    ndim = max(input.ndim, columns.ndim)
    product = _product(call.operand(input if input.ndim > 1 else input.unsqueeze(0), ndim), call.operand(columns, ndim))
    lost = [dim for dim, factor in ((-2, input), (-1, other)) if factor.ndim == 1]
    return product.squeeze(lost) if lost else product


# The dimensions of the two factors, which are the last tensors among the arguments.
FACTORS = {
    "mm": (2, 2), "bmm": (3, 3), "mv": (2, 1), "dot": (1, 1),
    "addmm": (2, 2), "baddbmm": (3, 3), "addmv": (2, 1), "addbmm": (3, 3), "addr": (1, 1),
}  # fmt: skip


@rule(" ".join(FACTORS))
def _fixed_product(call: Call) -> Any:
    name, (*addend, a, b) = call.op.__name__, call.tensors().values()
    if (a.ndim, b.ndim) != FACTORS[name] or (a.ndim == 3 and len(a) != len(b)):
        return NotImplemented
    if not addend:
        return a @ b
    if not (a.dtype is b.dtype is addend[0].dtype and a.dtype._is_inexact):
        return NotImplemented
    if name == "addbmm":
        if a.size(2) != b.size(1):
            return NotImplemented
        a, b = a.transpose(0, 1).flatten(1), b.flatten(0, 1)
    product = a[:, None] * b if name == "addr" else a @ b
    alpha, beta = call.arguments["alpha"], call.arguments["beta"]
    start = addend[0].expand(product.shape)
    # With `beta=0` the addend is not read, not even its NaNs.
    start = start if beta == 1 else start * beta if beta else start.new_zeros(())
    return start.add(product, alpha=alpha)


@rule("linear")
def _linear(call: Call, input: Tensor, weight: Tensor, bias: Tensor | None) -> Any:
    if not input.ndim or weight.ndim not in (1, 2) or (bias is not None and bias.dtype is not input.dtype):
        return NotImplemented
    if not call.varies(weight) and not call.varies(bias):
        return call.run(input=call.rows(input))
    rows = input if input.ndim <= 2 else input.flatten(0, -2)
    product = rows @ weight.t()
    product = product if rows is input else product.unflatten(0, input.shape[:-1])
    return product if bias is None else product + bias


@rule("_forms")
def _forms(call: Call, input1: Tensor, input2: Tensor, weight: Tensor) -> Any:
    if call.varies(weight):
        return whole_forms(input1, input2, weight)
    forms = call.run(input1=call.rows(input1).flatten(0, 1), input2=call.rows(input2).flatten(0, 1))
    return forms.unflatten(0, (call.size, len(input1)))


@rule("_outer_sum")
def _outer_sum(call: Call, first: Tensor, second: Tensor, third: Tensor) -> Any:
    return whole_outer_sum(first, second, third)


@rule("trace")
def _trace(call: Call, input: Tensor) -> Any:
    return input.diagonal().sum() if input.ndim == 2 else NotImplemented


def _run_stacked(call: Call, cores: tuple[int, ...], broadcasts: bool = False) -> Any:
    """`cores` says, for each tensor in turn, how many of its last dimensions are not a batch.

    If the operator `broadcasts` the batches, a tensor that does not vary is not repeated.
    """
    tensors = call.tensors()
    if len(tensors) != len(cores):
        return NotImplemented
    depths = [each.ndim - core for each, core in zip(tensors.values(), cores, strict=True)]
    if min(depths) < 0:
        return NotImplemented
    stacked = call.aligned if broadcasts else call.rows
    rows = {name: stacked(each, max(depths) + core) for (name, each), core in zip(tensors.items(), cores, strict=True)}

    def for_each_sample(result: Tensor) -> Tensor:
        # A result that was not asked for is an empty vector, whatever the batch.
        if result.shape == (0,) and call.size:
            return result.expand(call.size, 0)
        return result if len(result) == call.size else result.expand(call.size, *result.shape[1:])

    return map_results(for_each_sample, call.run(**rows))


def _define_stacked(names: str, *cores: int, broadcasts: bool = False) -> None:
    rule(names)(lambda call: _run_stacked(call, cores, broadcasts))


_define_stacked(
    """
    triu triu_ tril tril_ det slogdet eigh _eigvalsh eig _eigvals inv_ex matrix_rank _pinv lu_factor_ex _factor_apart
    unpack matrix_exp qr geqrf svd _values_only cholesky cholesky_ex cholesky_inverse ldl_factor_ex
    """,
    2,
)
_define_stacked("cholesky_solve triangular_solve solve_triangular", 2, 2, broadcasts=True)
_define_stacked("euclidean_pulls _pulls", 2, 2, 2, 2)
_define_stacked("_swap_rows householder_product", 2, 1)
_define_stacked("apply_reflections", 2, 1, 2)
_define_stacked("_standard_gamma_grad", 0, 0)
_define_stacked("_find_ranked", 1, 1)
_define_stacked("pixel_shuffle pixel_unshuffle", 3)


@rule("_cdist")
def _cdist(call: Call, x1: Tensor, x2: Tensor, p: float, by_product: bool) -> Any:
    ndim = max(x1.ndim, x2.ndim)
    return folded_cdist(call.aligned(x1, ndim), call.aligned(x2, ndim), p, by_product)


@rule("constant_pad_nd")
def _pad(call: Call, pad: tuple[int, ...]) -> Any:
    return _run_stacked(call, (len(pad) // 2,))


@rule("lu_solve ldl_solve")
def _solve_factored(call: Call) -> Any:
    factors, pivots, _ = call.tensors().values()
    return _run_stacked(call, (2, 1, 2), call.varies(factors) == call.varies(pivots))


@rule("_solve")
def _solve(call: Call, A: Tensor, is_vector: bool) -> Any:
    results = _run_stacked(call, (2, 1 if is_vector else 2), True)
    if results is NotImplemented:
        return results
    # What describes `A` alone keeps its shape, however far the solution broadcasts.
    added = tuple(range(1, results[2].ndim - A.ndim))
    solution, info, LU, pivots = results[0], *(each.squeeze(added) for each in results[1:])
    return solution, info.contiguous(), LU, pivots
