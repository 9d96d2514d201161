"""Normalisation. A layer's lines have kernels of their own, and the other forms are reductions of formulas."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ... import _core
from ..._core import Tensor
from ..._fused import Fused, fused
from ..._pointwise.arithmetic import sqrt
from .elementwise import apply
from .kernel import THREADS, Kernel
from .lines import plan_lines
from .reductions import reduce

__all__ = ["normalize", "normalize_backward"]

_normalize_lines = Kernel("normalize.cu", "normalize_lines")
_normalize_lines_backward = Kernel("normalize.cu", "normalize_lines_backward")

_squared_gap = fused(lambda input, mean: (input - mean) * (input - mean))
_scale = fused(lambda variance, eps: 1 / sqrt(variance + eps))
_result = fused(lambda input, mean, scale, weight, bias: (input - mean) * scale * weight + bias)
_overlap = fused(lambda grad, input, mean, scale: grad * ((input - mean) * scale))
_slope = fused(
    lambda grad, input, mean, scale, weight, tilt, drift: (
        (grad * weight - (input - mean) * scale * tilt - drift) * scale
    )
)


def _is_layer(form: Sequence[int], measures: bool) -> bool:
    return measures and form[1] == form[3] == form[4] == 1


def _grouped(form: Sequence[int], *tensors: Tensor) -> list[Tensor]:
    """Views with the dimensions (samples, rows, groups, channels of a group, inner)."""
    samples, rows, channels, inner, groups = form
    return [each.view(samples, rows, groups, channels // groups, inner) for each in tensors]


def _by_channel(parameter: Tensor | None, form: Sequence[int], default: float) -> Any:
    return default if parameter is None else parameter.view(form[4], -1, 1)


def _total(out: Tensor, formula: Fused, inputs: Sequence[Tensor], dims: Sequence[int], averages: bool = False) -> None:
    reduce("sum", out, inputs, dims, formula.compiled(out.device, out.dtype), averages)


def normalize(
    out: Tensor, moments: Tensor, input: Tensor, weight: Tensor | None, bias: Tensor | None, form: Sequence[int],
    eps: float, centres: bool, measures: bool,
) -> None:  # fmt: skip
    if _is_layer(form, measures):
        plan = plan_lines((input.view(form[0], form[2]),), 1, False)
        _normalize_lines[out.dtype, centres](plan.blocks, THREADS, out, moments, input, weight, bias, plan.lines, eps)
        return
    out, input = _grouped(form, out, input)
    mean, variance = moments.view(2, form[0], 1, form[4], 1, 1)
    if not centres:
        mean.zero_()
    elif measures:
        reduce("sum", mean, (input,), (1, 3, 4), None, True)
    if measures:
        _total(variance, _squared_gap, (input, mean), (1, 3, 4), True)
    apply(out, _result, input, mean, _scale(variance, eps), _by_channel(weight, form, 1), _by_channel(bias, form, 0))


def normalize_backward(
    out: Tensor | None, affine_out: Tensor, grad: Tensor, moments: Tensor, input: Tensor, weight: Tensor | None,
    form: Sequence[int], eps: float, centres: bool, measures: bool,
) -> None:  # fmt: skip
    samples, rows, channels, inner, groups = form
    grad, input = _grouped(form, grad, input)
    mean, variance = moments.view(2, samples, 1, groups, 1, 1)
    scale, is_layer = _scale(variance, eps), _is_layer(form, measures)
    # Outside a layer, each sample's share of the parameters' gradients also gives the sums that its own needs.
    is_by_sample = samples > 1 and not is_layer
    sums = _core.empty((2, samples, channels), moments.dtype, moments.device) if is_by_sample else affine_out
    dims = (1, 4) if is_by_sample else (0, 1, 4)
    _total(sums[0], _overlap, (grad, input, mean, scale), dims)
    reduce("sum", sums[1], (grad,), dims, None, False)
    if is_by_sample:
        reduce("sum", affine_out, (sums,), (1,), None, False)
    if out is None:
        return
    if is_layer:
        plan = plan_lines((input,), 3, False)
        _normalize_lines_backward[out.dtype, centres](
            plan.blocks, THREADS, out, grad, input, mean, scale, weight, plan.lines
        )
        return
    weights = _by_channel(weight, form, 1)
    tilt, drift = (sums.view(2, samples, 1, groups, -1, 1) * (weights / (rows * inner))).mean(4, True)
    pulls = tilt if measures else 0, drift if measures and centres else 0
    apply(out.view(input.shape), _slope, grad, input, mean, scale, weights, *pulls)
