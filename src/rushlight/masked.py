"""Reductions over only those elements where a mask, which broadcasts to the input, is True."""

from __future__ import annotations

import math
from typing import Any

from ._base.dtypes import floating, int64
from ._base.limits import iinfo
from ._base.typing import DType, Tensor
from ._names.loading import submodule_loader
from ._ops.precision import rounded, widened
from ._ops.reductions.rescaling import powers_fit, unit_scale

__all__ = ["amax", "amin", "log_softmax", "logsumexp", "mean", "prod", "softmax", "std", "sum", "var"]
__getattr__ = submodule_loader(__name__)


def _filled(input: Tensor, mask: Tensor | None, dtype: DType | None, filler: float) -> Tensor:
    """The input as `dtype`, with a value that changes no result in place of each hidden element."""
    if mask is not None and mask.ndim > input.ndim:
        raise IndexError(f"a mask of shape {list(mask.shape)} has more dimensions than the input's {list(input.shape)}")
    input = input.to(dtype)
    if math.isinf(filler) and not input.dtype._is_inexact:
        filler = iinfo(input.dtype).max if filler > 0 else iinfo(input.dtype).min
    return input if mask is None else input.masked_fill(mask.logical_not().expand(input.shape), filler)


def _reduction(name: str, filler: float) -> Any:
    def reduce(
        input: Tensor, dim: Any = None, *, keepdim: bool = False, dtype: DType | None = None, mask: Tensor | None = None
    ) -> Tensor:
        short, (result,) = widened(_filled(input, mask, dtype, filler))
        dims = [dim] if isinstance(dim, int) else dim or range(input.ndim)
        for each in dims:
            result = getattr(result, name)(each, True)
        return (result if keepdim else result.squeeze(tuple(dims))).to(dtype or short)

    reduce.__name__ = reduce.__qualname__ = name
    reduce.__doc__ = f"`{name}` of the elements that the mask shows."
    return reduce


sum, prod = _reduction("sum", 0), _reduction("prod", 1)
amax, amin, logsumexp = _reduction("amax", -math.inf), _reduction("amin", math.inf), _reduction("logsumexp", -math.inf)


def softmax(input: Tensor, dim: int, *, dtype: DType | None = None, mask: Tensor | None = None) -> Tensor:
    """`softmax` among the elements that the mask shows. The others give 0."""
    return _filled(input, mask, dtype, -math.inf).softmax(dim)


def log_softmax(input: Tensor, dim: int, *, dtype: DType | None = None, mask: Tensor | None = None) -> Tensor:
    """The logarithm of `softmax`."""
    return _filled(input, mask, dtype, -math.inf).log_softmax(dim)


def _count(input: Tensor, dim: Any, keepdim: bool, mask: Tensor | None) -> Tensor:
    return sum(input.new_ones((), dtype=int64).expand(input.shape), dim, keepdim=keepdim, mask=mask)


def _in_range(input: Tensor, dim: Any, mask: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """The elements that the mask shows, times a scale that keeps their sums and squares in range if they need one."""
    shown = _filled(input, mask, None, 0).to(floating(input.dtype))
    if powers_fit(shown, 3):
        return shown, None
    scale = unit_scale(shown, dim)
    return shown * scale, scale


def _mean(shown: Tensor, dim: Any, keepdim: bool, mask: Tensor | None) -> Tensor:
    return sum(shown, dim, keepdim=keepdim) / _count(shown, dim, keepdim, mask)


def mean(
    input: Tensor, dim: Any = None, *, keepdim: bool = False, dtype: DType | None = None, mask: Tensor | None = None
) -> Tensor:
    """The mean of the elements that the mask shows, or NaN if it shows none."""
    short, (input,) = widened(input.to(dtype))
    shown, scale = _in_range(input, dim, mask)
    result = _mean(shown, dim, keepdim, mask)
    return rounded(result if scale is None else result / scale.reshape(result.shape), short)


def _spread(
    input: Tensor,
    dim: Any,
    unbiased: bool | None,
    takes_root: bool,
    *,
    correction: float | None = None,
    keepdim: bool = False,
    dtype: DType | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    if unbiased is not None and correction is not None:
        raise RuntimeError("var(): give either unbiased or correction, not both")
    lost = int(unbiased is None or unbiased) if correction is None else correction
    short, (input,) = widened(input.to(dtype))
    deviations, scale = _in_range(input, dim, mask)
    # A second turn takes away the rounding of the mean, whose square might overflow.
    for _ in range(1 if scale is None else 2):
        deviations = _filled(deviations - _mean(deviations, dim, True, mask), mask, None, 0)
    squares = sum(deviations.abs().square(), dim, keepdim=keepdim)
    variance = squares / (_count(input, dim, keepdim, mask) - lost).clamp_min(0)
    result = variance.sqrt() if takes_root else variance
    if scale is not None:
        scale = scale.reshape(result.shape)
        result = result / scale if takes_root else result / scale / scale
    return result.to(short.to_real() if short else squares.dtype)


def var(
    input: Tensor,
    dim: Any = None,
    unbiased: bool | None = None,
    *,
    correction: float | None = None,
    keepdim: bool = False,
    dtype: DType | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    """The variance of the elements that the mask shows. `correction`, by default 1, is taken from their count."""
    return _spread(input, dim, unbiased, False, correction=correction, keepdim=keepdim, dtype=dtype, mask=mask)


def std(input: Tensor, dim: Any = None, unbiased: bool | None = None, **options: Any) -> Tensor:
    """The root of `var`, which has the same options."""
    return _spread(input, dim, unbiased, True, **options)
