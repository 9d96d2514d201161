"""The factorisations that come from NumPy's LAPACK."""

from __future__ import annotations

import cmath

from ... import _core
from ..._base.dtypes import complex128, float64
from ..._base.errors import LinAlgError
from ..._core import Tensor
from .openblas import call_openblas

# The most elements that `tiny_singular_values` takes in one matrix.
TINY = 64


def _call(name: str, input: Tensor, **options: object) -> list[Tensor]:
    """The results of a function of `numpy.linalg`."""
    import numpy

    # NumPy works in double precision anyway, and casts more slowly.
    code, dtype = ("D", complex128) if input.dtype.is_complex else ("d", float64)
    wide = numpy.empty(input.shape, code)
    _core.cpu.copy(_core.from_buffer(wide, dtype), input)
    try:
        results = call_openblas(getattr(numpy.linalg, name), wide, **options)
    except numpy.linalg.LinAlgError as error:
        raise LinAlgError(f"failed on an input of shape {list(input.shape)}: {str(error).lower()}") from None
    results = results if isinstance(results, tuple) else (results,)
    return [_core.from_buffer(each, complex128 if each.itemsize == 16 else float64) for each in results]


def _store(results: list[Tensor], *outputs: Tensor | None) -> None:
    for out, result in zip([out for out in outputs if out is not None], results, strict=True):
        _core.cpu.copy(out, result)


def _check_finite(input: Tensor) -> None:
    # The sum is quicker to test, but may overflow.
    if not cmath.isfinite(input.sum().item()) and not input.isfinite().all():
        raise LinAlgError(f"the input of shape {list(input.shape)} holds NaN or infinity")


def _full_svd_of_padded(input: Tensor) -> list[Tensor]:
    """Gives a small wide matrix's vectors the signs that PyTorch prints.

    NumPy's LAPACK first reduces such a matrix to a square, which PyTorch's does not. Nor does it once zeros have made
    the matrix nearly square.
    """
    *batch, rows, columns = input.shape
    width = max(columns, 4)
    padded = input.new_zeros(*batch, (6 * width + 16) // 11, width)
    padded[..., :rows, :columns] = input
    u, values, vh = _call("svd", padded)
    if u[..., rows:, :rows].any() or vh[..., :columns, columns:].any():
        return _call("svd", input)  # The padding has got into the vectors of a zero singular value.
    return [u[..., :rows, :rows], values[..., :rows], vh[..., :columns, :columns]]


def svd(u: Tensor | None, values: Tensor, vh: Tensor | None, input: Tensor) -> None:
    if not values.numel() and not any(each is not None and each.numel() for each in (u, vh)):
        return  # NumPy would still visit each empty matrix.
    _check_finite(input)
    rows, columns = input.shape[-2:]
    if u is None and 0 < rows * columns <= TINY and not input.is_complex():
        _core.cpu.tiny_singular_values(values, (input if rows <= columns else input.mT).contiguous())
        return
    if u is None or vh is None:
        results = _call("svd", input, compute_uv=False)
    elif 3 <= 11 * rows // 6 <= columns <= 8 and not input.is_complex():
        results = _full_svd_of_padded(input)
        results[2] = results[2][..., : vh.size(-2), :]
    else:
        results = _call("svd", input, full_matrices=u.size(-1) == rows and vh.size(-2) == columns)
    _store(results, u, values, vh)


def eigh(values: Tensor, vectors: Tensor | None, input: Tensor, reads_upper: bool) -> None:
    if values.numel():
        name = "eigvalsh" if vectors is None else "eigh"
        _store(_call(name, input, UPLO="U" if reads_upper else "L"), values, vectors)


def eig(values: Tensor, vectors: Tensor | None, input: Tensor) -> None:
    _check_finite(input)
    if values.numel():
        _store(_call("eigvals" if vectors is None else "eig", input), values, vectors)
