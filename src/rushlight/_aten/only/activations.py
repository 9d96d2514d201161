"""Activations, softmax and dropout, forward and backward."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import rushlight as torch

from ..._base.typing import DType, Number, Tensor
from ..._ops.layers.rectifiers import _random_slopes
from ...nn import functional as F
from ..kernels import implements
from .gradients import gradient

implements("log_sigmoid")(F.logsigmoid)


@implements("_softmax")
def _softmax(input: Tensor, dim: int, half_to_float: bool) -> Tensor:
    return input.softmax(dim, torch.float32 if half_to_float else None)


@implements("_log_softmax")
def _log_softmax(input: Tensor, dim: int, half_to_float: bool) -> Tensor:
    return input.log_softmax(dim, torch.float32 if half_to_float else None)


@implements("_safe_softmax")
def safe_softmax(input: Tensor, dim: int, dtype: DType | None) -> Tensor:
    """A row in which everything is hidden gives zeros."""
    is_hidden = input.isneginf().all(dim, True)
    return input.masked_fill(is_hidden, 0).softmax(dim, dtype).masked_fill(is_hidden, 0)


@implements("_log_softmax_backward_data")
def _log_softmax_backward(grad: Tensor, output: Tensor, dim: int, input_dtype: DType) -> Tensor:
    grad, output = (each.to(each.dtype._computed_as) for each in (grad, output))
    return (grad - output.exp() * grad.sum(dim, True)).to(input_dtype)


@implements("log_sigmoid_forward")
def _log_sigmoid_and_buffer(input: Tensor) -> tuple[Tensor, Tensor]:
    return F.logsigmoid(input), (-input.detach().abs()).exp()


@implements("elu")
def _elu(input: Tensor, alpha: Number, scale: Number, input_scale: Number) -> Tensor:
    if input_scale != 1:
        return torch.where(input > 0, input, F.elu(input.clamp(max=0) * input_scale, alpha)) * scale
    return F.elu(input, alpha) if scale == 1 else F.elu(input, alpha) * scale


@implements("_prelu_kernel")
def _prelu(input: Tensor, weight: Tensor) -> Tensor:
    return torch.where(input > 0, input, input * weight)


@implements("rrelu_with_noise")
def _rrelu(input: Tensor, noise: Tensor, lower: float, upper: float, training: bool, generator: Any) -> Tensor:
    slopes = _random_slopes(input, lower, upper, training, generator)
    if not isinstance(slopes, Tensor):
        return F.leaky_relu(input, slopes)
    noise.copy_(slopes)
    return input * slopes


@implements("rrelu_with_noise_functional")
def _rrelu_and_noise(input: Tensor, noise: Tensor, *options: Any) -> tuple[Tensor, Tensor]:
    noise = noise.clone()
    return _rrelu(input, noise, *options), noise


@implements("_add_relu")
def _add_relu(input: Tensor, other: Any, alpha: Number) -> Tensor:
    return input.add(other, alpha=alpha).relu()


@implements("_addmm_activation")
def _addmm_activation(input: Tensor, mat1: Tensor, mat2: Tensor, *, use_gelu: bool, **factors: Any) -> Tensor:
    return (F.gelu if use_gelu else F.relu)(input.addmm(mat1, mat2, **factors))


def _define_backward(name: str, forward: Callable[..., Tensor]) -> None:
    @implements(f"{name}_backward")
    def backward(grad: Tensor, input: Tensor, *settings: Any, **named: Any) -> Tensor:
        return gradient(lambda input: forward(input, *settings, **named), grad, input)


for _name in "gelu", "glu", "hardshrink", "hardsigmoid", "hardswish", "mish", "silu", "softplus", "softshrink":
    _define_backward(_name, getattr(F, _name))


@implements("sigmoid_backward")
def _sigmoid_backward(grad: Tensor, output: Tensor) -> Tensor:
    wide = output.to(output.dtype._computed_as)
    return (grad * (wide * (1 - wide)).conj()).to(torch.result_type(grad, output))


@implements("tanh_backward")
def _tanh_backward(grad: Tensor, output: Tensor) -> Tensor:
    wide = output.to(output.dtype._computed_as)
    return (grad * (1 - wide * wide).conj()).to(torch.result_type(grad, output))


@implements("logit_backward")
def _logit_backward(grad: Tensor, input: Tensor, eps: float | None) -> Tensor:
    least, outside = (0.0, math.nan) if eps is None or eps < 0 else (eps, 0.0)
    return torch.where((input < least) | (input > 1 - least), outside, grad / (input * (1 - input)))


@implements("log_sigmoid_backward")
def _log_sigmoid_backward(grad: Tensor, input: Tensor, buffer: Tensor) -> Tensor:
    return grad * (-input).sigmoid()


@implements("threshold_backward")
def _threshold_backward(grad: Tensor, input: Tensor, threshold: Number) -> Tensor:
    return torch.where(input <= threshold, 0, grad)


@implements("hardtanh_backward")
def _hardtanh_backward(grad: Tensor, input: Tensor, min_val: Number, max_val: Number) -> Tensor:
    return torch.where((input <= min_val) | (input >= max_val), 0, grad)


def _check_sign_is_kept(name: str, factor: Any, is_result: bool) -> None:
    if is_result and factor < 0:
        raise RuntimeError(f"{name}(): with the negative factor {factor}, a result does not tell its input's sign")


@implements("leaky_relu_backward")
def _leaky_relu_backward(grad: Tensor, input: Tensor, slope: Number, is_result: bool) -> Tensor:
    _check_sign_is_kept("leaky_relu_backward", slope, is_result)
    return torch.where(input > 0, grad, grad * slope)


@implements("elu_backward")
def _elu_backward(grad: Tensor, alpha: Any, scale: Any, input_scale: Any, is_result: bool, saved: Tensor) -> Tensor:
    _check_sign_is_kept("elu_backward", alpha, is_result)
    below = saved + alpha * scale if is_result else (saved.clamp(max=0) * input_scale).exp() * (alpha * scale)
    return grad * torch.where(saved > 0, scale, below * input_scale)


@implements("rrelu_with_noise_backward")
def _rrelu_backward(
    grad: Tensor, input: Tensor, noise: Tensor, lower: float, upper: float, training: bool, is_result: bool
) -> Tensor:
    return grad * noise if training else _leaky_relu_backward(grad, input, (lower + upper) / 2, is_result)


@implements("_prelu_kernel_backward")
def _prelu_backward(grad: Tensor, input: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    return torch.where(input > 0, grad, grad * weight), torch.where(input > 0, 0, grad * input)


@implements("native_dropout_backward")
def _dropout_backward(grad: Tensor, mask: Tensor, scale: float) -> Tensor:
    return grad * mask * scale
