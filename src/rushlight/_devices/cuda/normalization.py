"""Normalisation. A layer's lines have kernels of their own, and the other forms are reductions of formulas."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ... import _core
from ..._core import Tensor
from ..._dispatch.fused import Fused, fused
from ..._ops.pointwise.arithmetic import sqrt
from .elementwise import apply, elementwise
from .kernel import THREADS, Kernel
from .lines import plan_lines
from .reductions import locate, reduce, squared_gap

__all__ = ["normalize", "normalize_backward"]

_normalize_lines = Kernel("normalize.cu", "normalize_lines")
_normalize_lines_backward = Kernel("normalize.cu", "normalize_lines_backward")

_from_known = fused(lambda mean, variance, eps: (1, mean, 1 / sqrt(variance + eps)))
_from_scaled = fused(
    lambda square, scale, centre, eps: (centre / scale, square / scale / scale, 1 / sqrt(square + eps * scale * scale))
)
_result = fused(lambda input, scale, centre, inverse, weight, bias: (input * scale - centre) * inverse * weight + bias)
_overlap = fused(lambda grad, input, scale, centre, inverse: grad * ((input * scale - centre) * inverse))
_slope = fused(
    lambda grad, input, scale, centre, inverse, weight, tilt, drift: (
        (grad * weight - (input * scale - centre) * inverse * tilt - drift) * inverse * scale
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
    mean, variance, scale, centre, inverse = moments.view(-1, form[0], 1, form[4], 1, 1)
    if measures:
        locate(centre, scale, input, (1, 3, 4), centres, math.sqrt(max(eps, 0)))
        _total(variance, squared_gap, (input, scale, centre), (1, 3, 4), True)
        complete, missing, given = _from_scaled, (mean, variance, inverse), [variance, scale, centre]
    else:
        complete, missing, given = _from_known, (scale, centre, inverse), [mean, variance]
    elementwise(complete.compiled(moments.device, moments.dtype), missing, (*given, eps))
    apply(out, _result, input, scale, centre, inverse, _by_channel(weight, form, 1), _by_channel(bias, form, 0))


def normalize_backward(
    out: Tensor | None, affine_out: Tensor, grad: Tensor, moments: Tensor, input: Tensor, weight: Tensor | None,
    form: Sequence[int], eps: float, centres: bool, measures: bool,
) -> None:  # fmt: skip
    samples, rows, channels, inner, groups = form
    grad, input = _grouped(form, grad, input)
    _, _, *scaled = moments.view(-1, samples, 1, groups, 1, 1)
    is_layer = _is_layer(form, measures)
    # Outside a layer, each sample's share of the parameters' gradients also gives the sums that its own needs.
    is_by_sample = samples > 1 and not is_layer
    sums = _core.empty((2, samples, channels), moments.dtype, moments.device) if is_by_sample else affine_out
    dims = (1, 4) if is_by_sample else (0, 1, 4)
    _total(sums[0], _overlap, (grad, input, *scaled), dims)
    reduce("sum", sums[1], (grad,), dims, None, False)
    if is_by_sample:
        reduce("sum", affine_out, (sums,), (1,), None, False)
    if out is None:
        return
    if is_layer:
        plan = plan_lines((input,), 3, False)
        _normalize_lines_backward[out.dtype, centres](
            plan.blocks, THREADS, out, grad, input, moments, weight, plan.lines
        )
        return
    weights = _by_channel(weight, form, 1)
    tilt, drift = (sums.view(2, samples, 1, groups, -1, 1) * (weights / (rows * inner))).mean(4, True)
    pulls = tilt if measures else 0, drift if measures and centres else 0
    apply(out.view(input.shape), _slope, grad, input, *scaled, weights, *pulls)
