"""The primitives of sparse products, on plain tensors of indices and values. SpMM and SDDMM are each other's gradients.

A matrix is given by `rows` and `columns`, and `compressed` says which of the two holds pointers, if either does.
"""

from __future__ import annotations

import math

from ..._base import dtypes as _dtypes
from ..._base.typing import DType, Ints, Sequence, Tensor
from ..._core import empty, kernels
from ..._dispatch.definitions import operator
from ..checks import check_same_dtype
from ..indexing.sparse_indices import expand_rows, group_coordinates, sort_rows
from ..shape.padding import constant_pad_nd

ROWS, COLUMNS, NEITHER = "rows", "columns", ""
TRANSPOSED = {ROWS: COLUMNS, COLUMNS: ROWS, NEITHER: NEITHER}


def _summed_as(dtype: DType) -> DType:
    return dtype._computed_as if dtype._is_inexact else _dtypes.int64


def _as_factor(matrix: Tensor) -> Tensor:
    """As kernels take a dense matrix. A complex number becomes two columns."""
    dtype = matrix.dtype
    if dtype.is_floating_point:
        return matrix.contiguous()
    wide = matrix.to(_summed_as(dtype)).contiguous()
    return (
        wide.flatten()[:, None].view(wide.dtype.to_real()).view(len(wide), 2 * wide.size(1))
        if dtype.is_complex
        else wide
    )


def _complex(real: Tensor, imag: Tensor) -> Tensor:
    out = real.new_empty(real.shape, dtype=real.dtype.to_complex())
    out.real.copy_(real)
    out.imag.copy_(imag)
    return out


def coordinates_of(rows: Tensor, columns: Tensor, compressed: str) -> tuple[Tensor, Tensor]:
    """The row and the column of each entry."""
    if compressed == ROWS:
        return expand_rows(rows, columns.size(-1)), columns.contiguous()
    return rows.contiguous(), expand_rows(columns, rows.size(-1)) if compressed else columns.contiguous()


@operator(public=False, linear="values, dense")
def spmm(values: Tensor, dense: Tensor, rows: Tensor, columns: Tensor, compressed: str, height: int) -> Tensor:
    """A sparse matrix of `height` rows times a dense one. Entries may repeat, and come in any order."""
    dtype = dense.dtype
    if values.dtype is not dtype:
        check_same_dtype(values, dense)
    if dtype.is_complex:
        # In a real product, the two parts of the dense factor lie side by side.
        factor, scales = _as_factor(dense), values.to(dtype._computed_as)
        first, second = (spmm(part, factor, rows, columns, compressed, height) for part in (scales.real, scales.imag))
        return _complex(first[:, ::2] - second[:, 1::2], first[:, 1::2] + second[:, ::2]).to(dtype)
    wide = _summed_as(dtype)
    scales, factor = (values if wide is dtype else values.to(wide)).contiguous(), _as_factor(dense)
    out = empty((height, dense.size(1)), wide, dense.device)
    if compressed == ROWS:
        kernels(out).multiply_compressed(out, rows.contiguous(), columns.contiguous(), scales, factor)
    else:
        kernels(out).multiply_scattered(out, *coordinates_of(rows, columns, compressed), scales, factor)
    return out if wide is dtype else out.to(dtype)


@operator(public=False, linear="left, right")
def sddmm(left: Tensor, right: Tensor, rows: Tensor, columns: Tensor, compressed: str) -> Tensor:
    """The elements of `left @ right.T` at the entries of a sparse matrix."""
    check_same_dtype(left, right)
    (rows, columns), factor = coordinates_of(rows, columns, compressed), _as_factor(left)

    def sample(other: Tensor) -> Tensor:
        out = empty(rows.shape, factor.dtype._computed_as, factor.device)
        kernels(out).sample_product(out, rows, columns, factor, _as_factor(other))
        return out

    if not left.dtype.is_complex:
        return sample(right).to(left.dtype)
    wide = right.to(right.dtype._computed_as)
    return _complex(sample(_complex(wide.real, -wide.imag)), sample(_complex(wide.imag, wide.real))).to(left.dtype)


def _transposed_spmm(
    values: Tensor, dense: Tensor, rows: Tensor, columns: Tensor, compressed: str, width: int
) -> Tensor:
    return spmm(values, dense, columns, rows, TRANSPOSED[compressed], width)


spmm.derivatives(
    values=lambda grad, dense, rows, columns, compressed: sddmm(grad, dense.conj(), rows, columns, compressed),
    dense=lambda grad, values, rows, columns, compressed, dense_shape: _transposed_spmm(
        values.conj(), grad, rows, columns, compressed, dense_shape[0]
    ),
)
sddmm.derivatives(
    left=lambda grad, right, rows, columns, compressed, left_shape: spmm(
        grad, right.conj(), rows, columns, compressed, left_shape[0]
    ),
    right=lambda grad, left, rows, columns, compressed, right_shape: _transposed_spmm(
        grad, left.conj(), rows, columns, compressed, right_shape[0]
    ),
)


@operator(public=False, returns=("extremes", "winners"))
def extreme_terms(
    values: Tensor, dense: Tensor, pointers: Tensor, columns: Tensor, largest: bool, notes_winners: bool
) -> tuple[Tensor, Tensor]:
    """`spmm` in CSR with each sum's largest or smallest term in its place, and the entries that those came from."""
    check_same_dtype(values, dense)
    wide = dense.dtype._computed_as
    out = dense.new_empty((len(pointers) - 1, dense.size(1)), dtype=wide)
    winners = dense.new_empty(out.shape if notes_winners else 0, dtype=_dtypes.int64)
    pointers, columns, values, factor = (
        each.contiguous() for each in (pointers, columns, values.to(wide), dense.to(wide))
    )
    kernels(out).find_extreme_terms(out, winners if notes_winners else None, pointers, columns, values, factor, largest)
    return out.to(dense.dtype), winners


def _extreme_gradients(
    grad: Tensor, values: Tensor, dense: Tensor, columns: Tensor, winners: Tensor, needs: Sequence[bool]
) -> tuple[Tensor | None, Tensor | None]:
    # An empty row's winner is -1, which names a spare entry in a spare row.
    sources = constant_pad_nd(columns.long(), (0, 1), len(dense))[winners]
    grad, of_values, of_dense = grad.to(grad.dtype._computed_as), None, None
    if needs[0]:
        terms = grad * constant_pad_nd(dense, (0, 0, 0, 1)).gather(0, sources)
        of_values = terms.new_zeros(len(values) + 1).index_put_((winners,), terms, True)[:-1]
    if needs[1]:
        terms = grad * constant_pad_nd(values, (0, 1))[winners]
        of_dense = terms.new_zeros((len(dense) + 1, dense.size(1))).scatter_add_(0, sources, terms)[:-1]
    return of_values, of_dense


extreme_terms.derivatives(values=_extreme_gradients, dense=_extreme_gradients)


@operator(public=False, linear="values")
def sum_runs(values: Tensor, order: Tensor, bounds: Tensor) -> Tensor:
    """The segmented sum of `values[order]`, whose runs start at `bounds`."""
    slices = _as_factor(values.reshape(len(values), math.prod(values.shape[1:])))
    out = empty((len(bounds) - 1, slices.size(1)), slices.dtype._computed_as, slices.device)
    kernels(out).multiply_compressed(out, bounds, order, None, slices)
    if values.dtype.is_complex:
        out = _complex(out[:, ::2], out[:, 1::2])
    return out.view(len(out), *values.shape[1:]).to(values.dtype)


sum_runs.derivatives(
    values=lambda grad, order, bounds: grad.index_select(0, order.scatter(0, order, expand_rows(bounds, len(order))))
)


def coalesce_entries(coordinates: Tensor, values: Tensor, sizes: Ints) -> tuple[Tensor, Tensor]:
    """Sort the entries of a tensor in COO, and add up those that have the same coordinates."""
    distinct, order, bounds = group_coordinates(coordinates, sizes)
    return distinct, sum_runs(values, order, bounds)


def _in_csr(pattern: Sequence[Tensor], values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    return pattern[0].contiguous(), pattern[1].contiguous(), values.contiguous()


@operator(public=False, linear="left_values, right_values")
def sampled_spgemm(
    left_values: Tensor,
    right_values: Tensor,
    left: Sequence[Tensor],
    right: Sequence[Tensor],
    wanted: Sequence[Tensor],
    width: int,
) -> Tensor:
    """The elements of the product of two matrices in CSR, at the entries of a third pattern."""
    check_same_dtype(left_values, right_values)

    def multiply(a: Tensor, b: Tensor) -> Tensor:
        out = a.new_empty(len(wanted[1]))
        kernels(out).sample_sparse_product(
            out, wanted[0].contiguous(), wanted[1].contiguous(), *_in_csr(left, a), *_in_csr(right, b), width
        )
        return out

    a, b = (each.to(_summed_as(each.dtype)) for each in (left_values, right_values))
    if not a.dtype.is_complex:
        return multiply(a, b).to(left_values.dtype)
    real = multiply(a.real, b.real) - multiply(a.imag, b.imag)
    return _complex(real, multiply(a.real, b.imag) + multiply(a.imag, b.real)).to(left_values.dtype)


def _adjoint(values: Tensor, pattern: Sequence[Tensor], width: int) -> tuple[Tensor, Sequence[Tensor]]:
    pointers, order = sort_rows(pattern[1], width)
    return values.conj().index_select(0, order), (pointers, expand_rows(pattern[0], len(order)).index_select(0, order))


def _left_gradient(
    grad: Tensor,
    right_values: Tensor,
    left: Sequence[Tensor],
    right: Sequence[Tensor],
    wanted: Sequence[Tensor],
    width: int,
) -> Tensor:
    values, pattern = _adjoint(right_values, right, width)
    return sampled_spgemm(grad, values, wanted, pattern, left, len(right[0]) - 1)


def _right_gradient(
    grad: Tensor,
    left_values: Tensor,
    left: Sequence[Tensor],
    right: Sequence[Tensor],
    wanted: Sequence[Tensor],
    width: int,
) -> Tensor:
    values, pattern = _adjoint(left_values, left, len(right[0]) - 1)
    return sampled_spgemm(values, grad, pattern, wanted, right, width)


sampled_spgemm.derivatives(left_values=_left_gradient, right_values=_right_gradient)


@operator(public=False, returns=("values", "pointers", "columns"))
def spgemm(
    left_values: Tensor, right_values: Tensor, left: Sequence[Tensor], right: Sequence[Tensor], width: int
) -> tuple[Tensor, Tensor, Tensor]:
    """The product of two matrices in CSR. A pattern is the pointers and the columns."""
    check_same_dtype(left_values, right_values)
    a, b = (each.to(_summed_as(each.dtype)).real for each in (left_values, right_values))
    pointers, columns, values = kernels(a).multiply_sparse(*_in_csr(left, a), *_in_csr(right, b), width)
    if left_values.dtype.is_complex:
        values = sampled_spgemm(left_values, right_values, left, right, (pointers, columns), width)
    return values.to(left_values.dtype), pointers, columns


spgemm.derivatives(
    left_values=lambda grad, right_values, left, right, pointers, columns, width: _left_gradient(
        grad, right_values, left, right, (pointers, columns), width
    ),
    right_values=lambda grad, left_values, left, right, pointers, columns, width: _right_gradient(
        grad, left_values, left, right, (pointers, columns), width
    ),
)
