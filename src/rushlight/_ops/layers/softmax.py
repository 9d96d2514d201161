"""Softmax and its kin."""

from __future__ import annotations

import math
from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.typing import Builder, DType, Ints, Tensor
from ..._core import kernels, wrap_dim, wrap_dims
from ..._devices.interface import element_dtype
from ..._dispatch.definitions import composite, operator
from ..._dispatch.fused import fused
from ..._dispatch.rules import ALONG_DIM, FLOAT32_ON_GPU, REDUCES
from ..._dispatch.shown import showing
from ..checks import check_floating
from ..pointwise.elementary import exp
from ..pointwise.logic import where
from ..reductions.reduce import restore_dims, sum_of


def _run(kernel: Any, dim: int, is_log: bool, *inputs: Tensor) -> Tensor:
    first = inputs[0]
    dtype = first.dtype
    if element_dtype(first) is not dtype or not first._is_row_major or not inputs[-1]._is_row_major:
        return _run(kernel, dim, is_log, *[each.to(element_dtype(first)).contiguous() for each in inputs]).to(dtype)
    out = _core.empty_like(first, dtype, first.device)
    kernel(out, *inputs, dim, is_log)
    return out


@operator(
    node=lambda input, dim, is_log: "LogSoftmaxBackward0" if is_log else "SoftmaxBackward0",
    shortcut=_core.cpu.plain_softmax,
    batching=ALONG_DIM,
)
def _softmax(input: Tensor, dim: int, is_log: bool) -> Tensor:
    check_floating(input)
    return _run(kernels(input).softmax, wrap_dim(dim, input.ndim), is_log, input)


@_softmax.rule("aten")
def _(aten: Any, input: Tensor, dim: int, is_log: bool) -> Tensor:
    return (aten._log_softmax if is_log else aten._softmax).default(input, dim, False)


def _softmax_gradient(grad: Tensor, result: Tensor, dim: int, is_log: bool) -> Tensor:
    if _core.may_call_kernels():
        return _run(kernels(grad).softmax_backward, dim, is_log, grad, result)
    if aten := showing(grad, result):
        backward = aten._log_softmax_backward_data if is_log else aten._softmax_backward_data
        return backward.default(grad, result, dim, result.dtype)
    grad = grad.to(grad.dtype._computed_as)
    if is_log:
        return grad - result.exp() * grad.sum(dim, keepdim=True)
    return result * (grad - (grad * result).sum(dim, keepdim=True))


_softmax.derivatives(input=_softmax_gradient)


def softmax_backward(grad_output: Tensor, output: Tensor, dim: int, input_dtype: DType) -> Tensor:
    return _softmax_gradient(grad_output, output, dim % max(output.ndim, 1), False).to(input_dtype)


@composite(autocast=FLOAT32_ON_GPU)
def softmax(input: Tensor, dim: int, dtype: DType | None = None) -> Tensor:
    """Exponentiate, and scale each line along `dim` to sum to 1. The input is first cast to `dtype`."""
    return _softmax(input if dtype is None else input.to(dtype), dim, False)


@composite(autocast=FLOAT32_ON_GPU)
def log_softmax(input: Tensor, dim: int, dtype: DType | None = None) -> Tensor:
    """The logarithm of `softmax`, without its underflow."""
    return _softmax(input if dtype is None else input.to(dtype), dim, True)


def _in_onnx(name: str) -> Any:
    def rule(g: Builder, input: Tensor, dim: int, dtype: DType | None) -> Any:
        axis = dim if g.opset >= 13 else -1  # Before, it takes the later dimensions along.
        found = g.with_rank(1, lambda lines: g.op(name, lines, axis=axis), input.to(dtype).transpose(dim, axis))
        return found.transpose(dim, axis)

    return rule


softmax.rule("onnx")(_in_onnx("Softmax"))
log_softmax.rule("onnx")(_in_onnx("LogSoftmax"))


_shifted_exp = fused(lambda input, shift: exp(input - shift))


@operator(batching=REDUCES, autocast=FLOAT32_ON_GPU)
def logsumexp(input: Tensor, dim: Ints, keepdim: bool = False) -> Tensor:
    """The logarithm of the sum of the exponentials, without their overflow."""
    input = input.to(_dtypes.floating(input.dtype))
    if not input.numel():
        return input.sum(dim, keepdim).log_()
    peak = input.real.amax(dim, keepdim=True)
    peak = where(peak.abs() == math.inf, 0, peak)
    total = sum_of(_shifted_exp, (input, peak), wrap_dims(dim, input.ndim), keepdim, input.dtype._computed_as)
    return total.log_().add_(peak.view(total.shape)).to(input.dtype)


def _logsumexp_gradient(grad: Tensor, input: Tensor, result: Tensor, dim: Ints) -> Tensor:
    if (wide := input.dtype._computed_as) is not input.dtype:
        # The exponential would magnify the rounding of the result.
        result = logsumexp(input := input.to(wide), dim, True)
    return restore_dims(grad, input.shape, dim) * _shifted_exp(input, restore_dims(result, input.shape, dim)).conj()


logsumexp.derivatives(input=_logsumexp_gradient)


@logsumexp.rule("onnx")
def _(g: Builder, input: Tensor, dim: Ints, keepdim: bool) -> Any:
    values = input.to(_dtypes.floating(input.dtype)._computed_as)
    peak = g.reduce("Max", values, dim, True)
    peak = peak.masked_fill(peak.isinf(), 0)
    return (values - peak).exp().sum(dim, keepdim).log() + peak.sum(dim, keepdim)
