"""Norms of vectors."""

from __future__ import annotations

import math
from typing import Any

from ..._base import dtypes as _dtypes
from ..._base.typing import Builder, DType, Ints, Number, Sequence, Tensor
from ..._core import is_grad_enabled, would_dispatch, wrap_dim
from ..._dispatch.definitions import composite, operator
from ..._dispatch.rules import FLOAT32_ON_GPU, REDUCES
from ..._dispatch.shown import aten_namespace, is_shown
from ..checks import check_least_ndim
from ..pointwise.logic import where
from ..steps import Step
from .lengths import along_slopes, measure
from .reduce import restore_dims
from .rescaling import times_scaled


@operator(public=False, returns=("norm", "length", "scale"), batching=REDUCES, autocast=FLOAT32_ON_GPU)
def _norm(input: Tensor, ord: float, dim: Ints | None, keepdim: bool) -> tuple[Tensor, Tensor, Tensor]:
    return measure(input, ord, dim, keepdim)


@_norm.rule("graph")
def _(aten: Any, input: Tensor, ord: float, dim: Ints | None, keepdim: bool) -> tuple[Tensor, None, None]:
    return aten.linalg_vector_norm.default(input, ord, dim or None, keepdim), None, None


def _norm_gradient(
    grads: Sequence[Tensor | None], input: Tensor, length: Tensor, scale: Tensor, ord: float, dim: Ints | None
) -> Tensor | None:
    of_norm, of_length, _ = grads
    scale = scale.detach() if is_grad_enabled() else scale
    grad = None if of_norm is None else restore_dims(of_norm, input.shape, dim)
    if of_length is not None:
        grad = of_length * scale if grad is None else grad + of_length * scale
    if grad is None:
        return None
    return along_slopes(grad, input, length, scale, ord, dim)


_norm.derivatives(input=_norm_gradient)


def vector_norm(input: Tensor, ord: float, dim: Ints | None, keepdim: bool) -> Tensor:
    if not would_dispatch((input,)) or not is_shown(input):
        return _norm(input, ord, dim, keepdim)[0]

    def backward(grad: Tensor, _: Any, input: Tensor) -> Tensor:
        length = vector_norm(input.to(input.dtype._computed_as), ord, dim, True)
        return along_slopes(restore_dims(grad, input.shape, dim), input, length, length.new_ones(()), ord, dim)

    def composed(grad: Tensor, _: Any, input: Tensor) -> Tensor | None:
        return _norm_gradient((grad, None, None), input, *scaled_norm(input, ord, dim)[1:], ord, dim)

    forward = aten_namespace().linalg_vector_norm.default
    return Step("LinalgVectorNormBackward0", lambda each: forward(each, ord, dim, keepdim), backward, composed)(input)[
        0
    ]


def norm_in_onnx(g: Builder, input: Tensor, ord: float, dim: Ints | None, keepdim: bool) -> Any:
    sizes = g.widened(input)[0].abs()
    if ord in (1, 2):
        return g.reduce(f"L{ord:.0f}", g.widened(input)[0] if input.ndim else sizes, dim, keepdim)
    if math.isinf(ord):
        return sizes.amax(dim, keepdim).clamp(min=0) if ord > 0 else sizes.amin(dim, keepdim)
    return (sizes**ord).sum(dim, keepdim) ** (1 / ord) if ord else (sizes != 0).sum(dim, keepdim).to(sizes.dtype)


def scaled_norm(input: Tensor, ord: float, dim: Ints | None) -> tuple[Tensor, Tensor, Tensor]:
    """The norm, and the length and the scale that `lengths.py` describes. All keep `dim`."""
    norm, length, scale = _norm(input, ord, dim, True)
    if scale is None:  # A captured graph has only the norm.
        return norm, (wide := norm.to(norm.dtype._computed_as)), wide.new_ones(())
    return norm, length, scale.detach() if scale._is_differentiated else scale


def widened(input: Tensor, dtype: DType | None) -> Tensor:
    """`input` as the `dtype` that a norm was asked to work in."""
    if dtype is None:
        return input
    if (
        not dtype._is_inexact
        or dtype.is_complex != input.dtype.is_complex
        or _dtypes.promote_types(input.dtype, dtype) is not dtype
    ):
        raise RuntimeError(f"the norm of {input.dtype} cannot be computed in {dtype}")
    return input.to(dtype)


@composite(autocast=FLOAT32_ON_GPU)
def dist(input: Tensor, other: Tensor, p: float = 2.0) -> Tensor:
    """The `p`-norm of the difference."""
    return vector_norm(input - other, p, None, False)


dist.rule("onnx")(lambda g, input, other, p: norm_in_onnx(g, input - other, p, None, False))


def shortened(input: Tensor, ord: float, dim: Ints, limit: float) -> Tensor:
    """Scale down each vector along `dim` whose norm is over `limit`."""
    values = input.to(input.dtype._computed_as)
    norm, length, scale = scaled_norm(values, ord, dim)
    is_long = norm > limit
    scale = where(is_long, scale, 1)
    factor = where(is_long, limit / where(is_long, length.add(scale, alpha=1e-7), 1), 1)
    return times_scaled(values, scale, factor).to(input.dtype)


@composite(inplace=True, autocast=FLOAT32_ON_GPU)
def renorm(input: Tensor, p: Number, dim: int, maxnorm: Number) -> Tensor:
    """Scale down each slice along `dim` whose `p`-norm is over `maxnorm`, to that norm."""
    if not all(isinstance(each, int | float) for each in (p, maxnorm)) or not (p > 0 and maxnorm >= 0):
        raise RuntimeError(f"p must be positive and maxnorm not negative, but they are {p} and {maxnorm}")
    check_least_ndim(input, 2)
    others = tuple(each for each in range(input.ndim) if each != wrap_dim(dim, input.ndim))
    return shortened(input, p, others, maxnorm)
