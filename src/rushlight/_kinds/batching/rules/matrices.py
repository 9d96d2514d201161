"""Matrix products, and operators that already take any leading dimensions for a batch."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...._core import Tensor
from ...._dispatch.definitions import operator
from ...._dispatch.rules import MATMUL, PRODUCT, SOLVES_FACTORED, STACKED, STACKED_BROADCASTING
from ...._tensor.nested import map_tensors
from ...batched import Batched
from ..call import Call, rule


@operator(batching=MATMUL, linear="input, other")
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


@rule(MATMUL)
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


@rule(PRODUCT)
def _fixed_product(call: Call, first_ndim: int, second_ndim: int, multiply: Callable[..., Any] = Tensor.matmul) -> Any:
    *addend, a, b = call.tensors().values()
    if call.writes or (a.ndim, b.ndim) != (first_ndim, second_ndim) or (a.ndim == 3 and len(a) != len(b)):
        return NotImplemented
    if not addend:
        return a @ b
    if not (a.dtype is b.dtype is addend[0].dtype and a.dtype._is_inexact):
        return NotImplemented
    if (product := multiply(a, b)) is NotImplemented:
        return product
    alpha, beta = call.arguments["alpha"], call.arguments["beta"]
    start = addend[0].expand(product.shape)
    # With `beta=0` the addend is not read, not even its NaNs.
    start = start if beta == 1 else start * beta if beta else start.new_zeros(())
    return start.add(product, alpha=alpha)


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

    return map_tensors(for_each_sample, call.run(**rows))


rule(STACKED)(lambda call, *cores: _run_stacked(call, cores))
rule(STACKED_BROADCASTING)(lambda call, *cores: _run_stacked(call, cores, True))


@rule(SOLVES_FACTORED)
def _solve_factored(call: Call) -> Any:
    factors, pivots, _ = call.tensors().values()
    return _run_stacked(call, (2, 1, 2), call.varies(factors) == call.varies(pivots))
