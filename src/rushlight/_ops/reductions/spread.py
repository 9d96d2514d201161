"""Variance and standard deviation, by two passes, over the dtype's whole range."""

from __future__ import annotations

import math
from typing import Any

from ... import _core
from ..._base.typing import Builder, Ints, Number, Tensor
from ..._core import kernels, wrap_dims
from ..._dispatch.definitions import composite, operator, with_node_name
from ..._dispatch.fused import fused
from ..._dispatch.rules import REDUCES
from ..._dispatch.shown import aten_namespace, is_shown
from ..checks import check_inexact
from ..numbers.complex_views import view_as_real
from ..pointwise.arithmetic import sqrt
from ..pointwise.logic import where
from ..steps import Step
from .norms import vector_norm
from .reduce import mean, reduced_count, restore_dims, sum_of
from .rescaling import evaluate_as, unit_scale

_times = fused(lambda input, scale: input * scale)
_gap = fused(lambda input, scale, centre: input * scale - centre)
_squared_gap = fused(
    lambda input, scale, centre, offset: (input * scale - centre - offset) * (input * scale - centre - offset)
)
_root_of_share = fused(lambda total, freedom: sqrt(total / freedom))
_deviation_gradient = fused(
    lambda input, scale, centre, deviation, weight: (input * scale - centre) / deviation * weight
)
_variance_gradient = fused(lambda input, scale, centre, weight: (input * scale - centre) * weight / scale)


def _rescaled_sums(input: Tensor, dims: Ints) -> tuple[Tensor, Tensor, Tensor]:
    """A scale, and of the input times that, the mean and the sum of the squared distances from it."""
    scale, count = unit_scale(input, dims), reduced_count(input.shape, dims)
    centre = sum_of(_times, (input, scale), dims, True, scale.dtype).div_(count)
    # The first correction makes the mean of equal elements exact, and the second is what rounding took from it.
    centre += sum_of(_gap, (input, scale, centre), dims, True, scale.dtype).div_(count)
    offset = sum_of(_gap, (input, scale, centre), dims, True, scale.dtype).div_(count)
    return scale, centre, sum_of(_squared_gap, (input, scale, centre, offset), dims, True, scale.dtype)


@operator(returns=("output", "centre", "deviation", "scale"), batching=REDUCES)
def _spread(
    input: Tensor, dim: Ints | None, keepdim: bool, freedom: float, takes_root: bool
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The variance of real elements or its root, and what the `spread` kernel says of them."""
    dims, wide = wrap_dims(dim, input.ndim), input.dtype._computed_as
    out = _core.empty_reduced(input, dim, keepdim, input.dtype)
    centre, deviation, scale = (_core.empty_reduced(input, dim, True, wide) for _ in range(3))
    if not input.numel():
        return out.fill_(0 if freedom else math.nan), centre.zero_(), deviation.zero_(), scale.fill_(1)
    if not kernels(input).spread(out, centre, deviation, scale, input, dims, freedom, takes_root):
        scale, centre, total = _rescaled_sums(input, dims)
        deviation = _root_of_share(total, freedom)
        out.copy_((deviation / scale if takes_root else total / freedom / scale / scale).view(out.shape))
    return out, centre, deviation, scale


def _spread_gradient(
    grad: Tensor,
    input: Tensor,
    centre: Tensor,
    deviation: Tensor,
    scale: Tensor,
    dim: Ints | None,
    freedom: float,
    takes_root: bool,
) -> Tensor:
    if not _core.may_call_kernels():
        scale = scale.detach()
        values = input * scale - centre.detach()
        centre = centre.detach() + values.mean(dim, True)
        deviation = _spread(values, dim, True, freedom, True)[0] if takes_root else deviation
    weight = restore_dims(grad, input.shape, dim).to(scale.dtype) / freedom
    if not takes_root:
        return evaluate_as(input.dtype, _variance_gradient, input, scale, centre, 2 * weight)
    is_flat = deviation == 0
    deviation, weight = where(is_flat, 1, deviation), where(is_flat, 0, weight)
    return evaluate_as(input.dtype, _deviation_gradient, input, scale, centre, deviation, weight)


_spread.derivatives(input=_spread_gradient)


def _complex_spread(input: Tensor, dim: Ints | None, keepdim: bool, freedom: float, takes_root: bool) -> Tensor:
    """The variances of the two parts add up."""
    dims, parts = wrap_dims(dim, input.ndim), view_as_real(input.to(input.dtype._computed_as))
    if not dims:
        dims, parts, keepdim = (0,), parts[None], False
    if takes_root:
        scale = unit_scale(parts, (*dims, -1))
        root = vector_norm(_spread(parts * scale, dims, keepdim, freedom, True)[0], 2, (-1,), False)
        return with_node_name((root / scale.view(root.shape)).to(input.dtype.to_real()), "StdBackward0")
    variance = _spread(parts, dims, keepdim, freedom, False)[0].sum(-1)
    return with_node_name(variance.to(input.dtype.to_real()), "VarBackward0")


def _spread_as_step(input: Tensor, dim: Ints | None, keepdim: bool, correction: float, takes_root: bool) -> Tensor:
    forward = (aten_namespace().std if takes_root else aten_namespace().var).correction
    freedom = reduced_count(input.shape, dim) - correction

    def backward(grad: Tensor, _: Any, input: Tensor) -> Tensor:
        values = input.to(input.dtype._computed_as)
        gaps, weight = values - values.mean(dim, True), restore_dims(grad, input.shape, dim).to(values.dtype) / freedom
        if not takes_root:
            return gaps * (2 * weight)
        deviation = _spread_as_step(values, dim, True, correction, True)
        return gaps / deviation.masked_fill(deviation == 0, math.inf) * weight

    node = "StdBackward0" if takes_root else "VarBackward0"
    return Step(node, lambda input: forward(input, dim, correction=correction, keepdim=keepdim), backward)(input)[0]


@composite
def _spread_of(input: Tensor, dim: Ints | None, keepdim: bool, correction: float, takes_root: bool) -> Tensor:
    check_inexact(input)
    freedom = reduced_count(input.shape, dim) - correction
    if freedom > 0 and _core.would_dispatch((input,)) and is_shown(input) and not input.dtype.is_complex:
        return _spread_as_step(input, dim, keepdim, correction, takes_root)
    arguments = input, dim, keepdim, max(freedom, 0), takes_root
    result = _complex_spread(*arguments) if input.dtype.is_complex else _spread(*arguments)[0]
    if freedom <= 0 and result.numel():
        import warnings

        warnings.warn(
            f"a correction of {correction:g} leaves no degrees of freedom in the shape {list(input.shape)}",
            stacklevel=3,
        )
    return result


@_spread_of.rule("graph")
def _(aten: Any, input: Tensor, dim: Ints | None, keepdim: bool, correction: float, takes_root: bool) -> Tensor:
    return (aten.std if takes_root else aten.var).correction(input, dim, correction=correction, keepdim=keepdim)


def _define_spread(name: str, doc: str) -> Any:
    def spread(
        input: Tensor,
        dim: Any = None,
        unbiased: bool | None = None,
        keepdim: bool = False,
        *,
        correction: Number | None = None,
    ) -> Any:
        if isinstance(dim, bool):
            dim, unbiased = None, dim
        if unbiased is not None and correction is not None:
            raise TypeError("give unbiased or correction, not both")
        correction = int(unbiased is not False) if correction is None else correction
        result = _spread_of(input, dim, keepdim, correction, name.startswith("std"))
        if not name.endswith("mean"):
            return result
        return result, mean(input, dim, keepdim)

    def in_onnx(
        g: Builder, input: Tensor, dim: Any, unbiased: bool | None, keepdim: bool, correction: Number | None
    ) -> Any:
        dims, (values,) = [dim] if isinstance(dim, int) else dim, g.widened(input)
        freedom = g.count(input, dims) - (int(unbiased is not False) if correction is None else correction)
        variance = ((values - values.mean(dims, True)) ** 2).sum(dims, keepdim) / g.maximum(freedom, 0)
        result = variance.sqrt() if name.startswith("std") else variance
        return (result, values.mean(dims, keepdim)) if name.endswith("mean") else result

    spread.__name__ = name
    spread.__doc__ = f"{doc} The divisor is the count less `correction`, which is 1 by default."
    return composite(method=not name.endswith("mean"), onnx=in_onnx)(spread)


var = _define_spread("var", "The variance.")
std = _define_spread("std", "The standard deviation.")
var_mean = _define_spread("var_mean", "The variance and the mean.")
std_mean = _define_spread("std_mean", "The standard deviation and the mean.")
