"""The factorisations that come from NumPy's LAPACK."""

from __future__ import annotations

from typing import Any

from ..._core import Tensor
from ..._errors import LinAlgError


def call_numpy(name: str, outputs: tuple[Tensor | None, ...], *inputs: Tensor, **options: Any) -> None:
    """Run a function of `numpy.linalg`, and copy its results to those of `outputs` that are not None."""
    import numpy

    try:
        with numpy.errstate(all="ignore"):
            results = getattr(numpy.linalg, name)(*(each.detach().clone().numpy() for each in inputs), **options)
    except numpy.linalg.LinAlgError as error:
        raise LinAlgError(f"failed on an input of shape {list(inputs[0].shape)}: {str(error).lower()}") from None
    for out, result in zip(
        filter(lambda out: out is not None, outputs), results if isinstance(results, tuple) else (results,), strict=True
    ):
        out[...] = numpy.asarray(result)  # type: ignore[index]


def svd(u: Tensor | None, values: Tensor, vh: Tensor | None, input: Tensor) -> None:
    if not input.isfinite().all():
        raise LinAlgError(f"the input of shape {list(input.shape)} holds NaN or infinity")
    is_full = u is not None and vh is not None and u.shape[-1] == u.shape[-2] and vh.shape[-1] == vh.shape[-2]
    call_numpy("svd", (u, values, vh), input, full_matrices=is_full, compute_uv=u is not None)


def invert(out: Tensor, input: Tensor) -> None:
    call_numpy("inv", (out,), input)


def determinant(out: Tensor, input: Tensor) -> None:
    call_numpy("det", (out,), input)
