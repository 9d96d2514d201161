"""Products, and the steps behind `linalg`, which also give the factors that they worked with."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import rushlight as torch

from ..._base.typing import Builder, Ints, Tensor
from ..._ops.products.einsum import LETTERS, _parse
from ..kernels import implements, translates

implements("_linalg_eigvals")(lambda matrix: torch.linalg.eigvals(matrix))


@implements("tensordot")
def _tensordot(input: Tensor, other: Tensor, dims_self: Ints, dims_other: Ints) -> Tensor:
    return torch.tensordot(input, other, (dims_self, dims_other))


@translates("einsum")
def _einsum_in_onnx(g: Builder, equation: str, tensors: list[Tensor], path: Any) -> Any:
    """With every subscript spelled out, since runtimes differ on ellipses and on an output that is left out."""
    inputs, output = _parse(equation, tuple(each.ndim for each in tensors))
    letters = dict(zip(dict.fromkeys(label for own in inputs for label in own), LETTERS[::-1], strict=False))
    *left, right = ("".join(letters[label] for label in own) for own in (*inputs, output))
    return g.Einsum(*g.promoted(*tensors), equation=f"{','.join(left)}->{right}")


@translates("tensordot")
def _(g: Builder, input: Tensor, other: Tensor, of_input: Ints, of_other: Ints) -> Any:
    left, right = LETTERS[: input.ndim], list(LETTERS[26 : 26 + other.ndim])
    for first, second in zip(of_input, of_other, strict=True):
        right[second] = left[first]
    return _einsum_in_onnx(g, f"{left},{''.join(right)}", [input, other], None)


@implements("_trilinear")
def _trilinear(a: Tensor, b: Tensor, c: Tensor, *rest: Ints) -> Tensor:
    *missing, summed, _ = rest
    ndim = a.ndim + len(missing[0])

    def without(dims: Ints) -> list[int]:
        return [dim for dim in range(ndim) if dim not in dims and dim - ndim not in dims]

    return torch.einsum(a, without(missing[0]), b, without(missing[1]), c, without(missing[2]), without(summed))


@translates("bilinear")
def _(g: Builder, first: Tensor, second: Tensor, weight: Tensor, bias: Tensor | None) -> Any:
    product = _einsum_in_onnx(g, "...i,oij,...j->...o", [first, weight, second], None)
    return product if bias is None else product + bias


@implements("_int_mm")
def _int_mm(input: Tensor, mat2: Tensor) -> Tensor:
    if input.dtype not in (torch.int8, torch.uint8) or mat2.dtype is not torch.int8:
        raise RuntimeError(f"_int_mm(): expected factors of 8-bit integers, got {input.dtype} and {mat2.dtype}")
    return input.int().mm(mat2.int())


translates("_int_mm")(lambda g, input, mat2: input.to(torch.int32).matmul(mat2.to(torch.int32)))


@translates("_grouped_mm")
def _(g: Builder, rows: Tensor, stack: Any, offs: Tensor | None, *unused: None) -> Any:
    """The form that a mixture of experts takes."""
    if offs is None:
        return rows.matmul(stack)
    if (rows.ndim, stack.ndim) != (2, 3) or not g.is_static(stack.size(0)):
        g.refuse("but for rows and a stack of fixed length")
    ends = [offs.select(0, at) for at in range(stack.size(0))]
    parts = [g.slice(rows, 0, *span).matmul(stack.select(0, at)) for at, span in enumerate(pairwise([0, *ends]))]
    return g.Pad(g.cat(parts), [0, 0, rows.size(0) - ends[-1], 0])


@implements("_weight_int8pack_mm")
def _by_scaled_rows(input: Tensor, weight: Tensor, scales: Tensor) -> Tensor:
    if weight.dtype is not torch.int8:
        raise RuntimeError(f"_weight_int8pack_mm(): the weight must be int8, not {weight.dtype}")
    wide = input.dtype._computed_as
    return (input.to(wide).mm(weight.to(wide).T) * scales).to(input.dtype)


def _factors(matrix: Tensor) -> Sequence[Tensor]:
    return torch.linalg.lu_factor_ex(matrix.detach())


def _factors_for_determinant(matrix: Tensor) -> Sequence[Tensor]:
    """ATen gives those of the transpose, where that lies column by column."""
    return _factors(matrix.mT if matrix.is_contiguous() and not matrix.is_complex() else matrix)[:2]


@implements("_linalg_det")
def _det(matrix: Tensor) -> Sequence[Tensor]:
    return torch.linalg.det(matrix), *_factors_for_determinant(matrix)


@implements("_linalg_slogdet")
def _slogdet(matrix: Tensor) -> Sequence[Tensor]:
    return *torch.linalg.slogdet(matrix), *_factors_for_determinant(matrix)


@implements("_linalg_solve_ex")
def _solve(matrix: Tensor, right_side: Tensor, **options: bool) -> Sequence[Tensor]:
    result, info = torch.linalg.solve_ex(matrix, right_side, **options)
    return result, *_factors(matrix)[:2], info


@implements("_lu_with_info")
def _lu(matrix: Tensor, pivot: bool, check_errors: bool) -> Sequence[Tensor]:
    """As in ATen, errors are only reported in the last result."""
    return torch.linalg.lu_factor_ex(matrix, pivot=pivot)


@implements("_linalg_eigh")
def _eigh(matrix: Tensor, triangle: str, with_vectors: bool) -> Sequence[Tensor]:
    return (
        torch.linalg.eigh(matrix, triangle)
        if with_vectors
        else (torch.linalg.eigvalsh(matrix, triangle), matrix.new_empty(0))
    )


@implements("_linalg_svd")
def _svd(matrix: Tensor, full_matrices: bool, with_vectors: bool, *, driver: str | None) -> Sequence[Tensor]:
    if with_vectors:
        return torch.linalg.svd(matrix, full_matrices, driver=driver)
    return matrix.new_empty(0), torch.linalg.svdvals(matrix, driver=driver), matrix.new_empty(0)


@implements("_linalg_check_errors")
def _check_errors(info: Tensor, name: str, *, is_matrix: bool) -> None:
    if not info.is_meta and info.any():
        at = int(info.flatten().nonzero()[0])
        place = "" if is_matrix else f" for matrix {at} of the batch"
        raise torch.linalg.LinAlgError(f"{name}: failed{place}, with the code {int(info.flatten()[at])}")
