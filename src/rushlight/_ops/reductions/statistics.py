"""Covariance and correlation, and sums that pass over NaN."""

from __future__ import annotations

from ..._base import dtypes as _dtypes
from ..._base.typing import DType, Ints, Tensor
from ..._core import wrap_dims
from ..._dispatch.definitions import composite, operator
from ..._dispatch.fused import fused
from ..._dispatch.rules import REDUCES, STEPWISE
from ..._formula.definition import BOOLEAN
from ..checks import check_inexact, happens
from ..numbers.complex_views import complex
from ..pointwise.logic import where
from ..precision import rounded, widened
from .reduce import restore_dims, sum_of
from .rescaling import unit_scale

_unless_nan = fused(lambda input: where(input == input, input, 0))
_is_extreme = fused(lambda square: ~((square > 1e-30) & (square < 1e30)), BOOLEAN)
_is_number = fused(lambda input: input == input)


@operator(batching=REDUCES)
def nansum(input: Tensor, dim: Ints | None = None, keepdim: bool = False, *, dtype: DType | None = None) -> Tensor:
    """Add up the elements that are not NaN, over `dim` or over everything."""
    if not input.dtype._is_inexact:
        return input.sum(dim, keepdim, dtype=dtype)
    if dtype not in (None, input.dtype):
        return _unless_nan(input).sum(dim, keepdim, dtype=dtype)
    return sum_of(_unless_nan, (input,), wrap_dims(dim, input.ndim), keepdim, input.dtype)


nansum.derivatives(input=lambda grad, input, dim: restore_dims(grad, input.shape, dim) * (input == input))


nansum.rule("onnx")(
    lambda g, input, dim, keepdim, dtype: g.where(input.isnan(), 0, input).sum(dim, keepdim, dtype=dtype)
)


@operator(
    differentiable=False,
    batching=REDUCES,
    aten=lambda aten, input, dim, keepdim, dtype: (input == input).sum(dim, keepdim, dtype=dtype),
)
def _count_numbers(input: Tensor, dim: Ints | None, keepdim: bool, dtype: DType) -> Tensor:
    return sum_of(_is_number, (input,), wrap_dims(dim, input.ndim), keepdim, dtype)


@composite
def nanmean(input: Tensor, dim: Ints | None = None, keepdim: bool = False, *, dtype: DType | None = None) -> Tensor:
    """The average of the elements that are not NaN, over `dim` or over everything."""
    check_inexact(input)
    dtype = dtype or input.dtype
    if not dtype._is_inexact:
        raise RuntimeError(f"expected a floating-point or complex dtype, got {dtype}")
    wide = dtype._computed_as
    count = _count_numbers(input, dim, keepdim, wide.to_real())
    return (nansum(input, dim, keepdim, dtype=wide) / count).to(dtype)


def _check_weights(name: str, weights: Tensor, count: int, category: int) -> None:
    if weights.ndim > 1 or weights.numel() != count or weights.dtype._category != category:
        raise RuntimeError(
            f"{name} must be {count} {'integers' if category == 1 else 'floats'}, one for each observation, "
            f"not {weights.dtype} of shape {list(weights.shape)}"
        )
    if happens(~(weights >= 0)):
        raise RuntimeError(f"{name} must not be negative, but one is {weights._all_samples.min().item()}")


@composite(autocast=STEPWISE)
def cov(
    input: Tensor, *, correction: int = 1, fweights: Tensor | None = None, aweights: Tensor | None = None
) -> Tensor:
    """The covariances of the rows, whose columns are observations.

    `fweights` says how often each observation was made, and `aweights` how much it matters.
    """
    if input.ndim > 2 or input.dtype is _dtypes.bool:
        raise RuntimeError(f"expected a numeric vector or matrix, got {input.dtype} of shape {list(input.shape)}")
    rows = input if input.ndim == 2 else input.reshape(1, -1)
    count, weights = rows.size(1), fweights
    if fweights is not None:
        _check_weights("fweights", fweights, count, 1)
    if aweights is not None:
        _check_weights("aweights", aweights, count, 2)
        short, (rows, _) = widened(rows, aweights.reshape(-1))
        aweights = aweights.to(aweights.dtype._computed_as)
        weights = aweights if fweights is None else fweights * aweights
    else:
        short, (rows,) = widened(rows)
    total = rows.new_full((), count, dtype=_dtypes.int64) if weights is None else weights.sum()
    if weights is not None and happens(total == 0):
        raise RuntimeError("the weights add up to zero")
    centred = rows - (rows if weights is None else rows * weights).sum(1, keepdim=True) / total
    freedom = total - (correction if aweights is None else correction * (aweights * weights).sum() / total)
    if happens(freedom <= 0):
        import warnings

        warnings.warn(
            f"a correction of {correction} leaves no degrees of freedom in {count} observations", stacklevel=2
        )
    products = centred @ (centred if weights is None else centred * weights).mH
    return rounded((products / freedom.clamp(min=0)).squeeze(), short)


def _covariances_in_range(input: Tensor) -> Tensor:
    """Those of the rows times any scales. A GPU always rescales, since looking would wait for it."""
    if not input.dtype._is_inexact:
        return cov(input)
    if input.is_cpu:
        covariances = cov(input)
        variances = (covariances.diagonal() if covariances.ndim else covariances).real
        if not happens(_is_extreme(variances._all_samples)):
            return covariances
    return cov(input * unit_scale(input, (-1,)))


@composite(autocast=STEPWISE)
def corrcoef(input: Tensor) -> Tensor:
    """The correlations of the rows, whose columns are observations."""
    short, (input,) = widened(input)
    covariances = _covariances_in_range(input)
    if not covariances.ndim:
        return rounded(covariances / covariances, short)
    deviations = covariances.diagonal().real.sqrt()
    ratios = covariances / deviations[:, None] / deviations
    # Rounding may have carried them past 1.
    if ratios.is_complex():
        return rounded(complex(ratios.real.clamp(-1, 1), ratios.imag.clamp(-1, 1)), short)
    return rounded(ratios.clamp(-1, 1), short)
