"""The factorisations that come from NumPy's LAPACK."""

from __future__ import annotations

from typing import Any

from ..._core import Tensor
from ..._errors import LinAlgError


def _call(name: str, outputs: tuple[Tensor | None, ...], input: Tensor, **options: Any) -> None:
    """Run a function of `numpy.linalg`, and copy its results to those of `outputs` that are not None."""
    import numpy

    try:
        with numpy.errstate(all="ignore"):
            results = getattr(numpy.linalg, name)(input.detach().clone().numpy(), **options)
    except numpy.linalg.LinAlgError as error:
        raise LinAlgError(f"failed on an input of shape {list(input.shape)}: {str(error).lower()}") from None
    wanted = [out for out in outputs if out is not None]
    for out, result in zip(wanted, results if isinstance(results, tuple) else (results,), strict=True):
        out[...] = result


def _check_finite(input: Tensor) -> None:
    if not input.isfinite().all():
        raise LinAlgError(f"the input of shape {list(input.shape)} holds NaN or infinity")


def svd(u: Tensor | None, values: Tensor, vh: Tensor | None, input: Tensor) -> None:
    _check_finite(input)
    is_full = u is not None and vh is not None and u.shape[-1] == u.shape[-2] and vh.shape[-1] == vh.shape[-2]
    _call("svd", (u, values, vh), input, full_matrices=is_full, compute_uv=u is not None)


def factor_qr(packed: Tensor, tau: Tensor, input: Tensor) -> None:
    _call("qr", (packed.mT, tau), input, mode="raw")


def eigh(values: Tensor, vectors: Tensor | None, input: Tensor, reads_upper: bool) -> None:
    _call("eigvalsh" if vectors is None else "eigh", (values, vectors), input, UPLO="U" if reads_upper else "L")


def eig(values: Tensor, vectors: Tensor | None, input: Tensor) -> None:
    _check_finite(input)
    _call("eigvals" if vectors is None else "eig", (values, vectors), input)
