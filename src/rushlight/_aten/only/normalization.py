"""The norm layers, with the moments that their backward operators take."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import rushlight as torch

from ..._base.typing import Ints, Tensor
from ..kernels import implements
from .gradients import gradients

Gradients = Sequence[Tensor | None]


implements("_native_batch_norm_legit")(torch.native_batch_norm)


@implements("_native_batch_norm_legit.no_stats")
def _without_statistics(input: Tensor, weight: Tensor | None, bias: Tensor | None, *rest: Any) -> Sequence[Tensor]:
    return torch.native_batch_norm(input, weight, bias, None, None, *rest)


def _batch_norm(training: bool, *values: Any) -> Sequence[Tensor]:
    input, weight, bias, mean, variance, momentum, eps = values
    return torch.native_batch_norm(input, weight, bias, mean, variance, training, momentum, eps)


@implements("_native_batch_norm_legit_no_training")
def _in_evaluation(*values: Any) -> Sequence[Tensor]:
    return _batch_norm(False, *values)


@implements("_native_batch_norm_legit_functional")
def _with_new_statistics(input: Tensor, weight: Any, bias: Any, mean: Tensor, variance: Tensor, *rest: Any) -> Any:
    mean, variance = mean.clone(), variance.clone()
    return *torch.native_batch_norm(input, weight, bias, mean, variance, *rest), mean, variance


def _no_workspace(input: Tensor) -> Tensor:
    return input.new_empty(0, dtype=torch.uint8)


@implements("_batch_norm_impl_index")
def _with_method(input: Tensor, *rest: Any) -> Any:
    return *torch.native_batch_norm(input, *rest[:-1]), _no_workspace(input), 0


@implements("_batch_norm_with_update")
def _with_update(input: Tensor, *rest: Any) -> Sequence[Tensor]:
    return *_batch_norm(True, input, *rest), _no_workspace(input)


@implements("_batch_norm_no_update")
def _without_update(input: Tensor, *rest: Any) -> Sequence[Tensor]:
    return *_in_evaluation(input, *rest), _no_workspace(input)


@implements("_fused_rms_norm")
def _rms_norm(input: Tensor, shape: Ints, weight: Tensor | None, eps: float | None) -> tuple[Tensor, Tensor]:
    output, wide = torch.rms_norm(input, shape, weight, eps), input.detach().to(input.dtype._computed_as)
    squares = wide.square().mean(tuple(range(-len(shape), 0)), True)
    return output, (squares + (torch.finfo(wide.dtype).eps if eps is None else eps)).rsqrt()


@implements("_weight_norm_interface")
def _weight_and_norms(direction: Tensor, length: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    norms = torch.norm_except_dim(direction.to(direction.dtype._computed_as), 2, dim)
    return (direction * (length / norms)).to(direction.dtype), norms.detach().view(length.shape)


@implements("_weight_norm")
def _weight_norm(direction: Tensor, length: Tensor, dim: int) -> Tensor:
    return direction * (length / torch.norm_except_dim(direction, 2, dim))


@implements("_weight_norm_interface_backward")
def _weight_norm_backward(grad: Tensor, direction: Tensor, length: Tensor, norms: Tensor, dim: int) -> Gradients:
    return gradients(partial(_weight_norm, dim=dim), grad, (direction, length), (True, True))


def _following(given: Tensor, measured: Tensor) -> Tensor:
    """A saved moment, with the derivative of the one that is measured again."""
    return given.detach() + (measured - measured.detach())


def _backward(
    grad: Tensor,
    input: Tensor,
    mean: Tensor,
    inverse: Tensor,
    weight: Tensor | None,
    within: Ints,
    needs: Sequence[bool],
) -> Gradients:
    """All is shaped to broadcast, and the moments were measured along `within`, or else are constants.

    The parameters' gradients are not summed yet.
    """
    grad = grad.to(input.dtype._computed_as)
    wide, of_input = input.to(grad.dtype), None
    if within and input._is_differentiated:
        variance, centre = torch.var_mean(wide, within, correction=0, keepdim=True)
        mean, inverse = _following(mean, centre), _following(inverse.to(grad.dtype) ** -2, variance).rsqrt()
    values = (wide - mean) * inverse
    if needs[0]:
        slope = grad if weight is None else grad * weight
        if within:
            slope = slope - slope.mean(within, True) - values * (slope * values).mean(within, True)
        of_input = (slope * inverse).to(input.dtype)
    return of_input, grad * values if needs[1] else None, grad if needs[2] else None


def _summed(found: Gradients, input: Tensor, spread: Ints, shape: Ints, parameter: Tensor | None) -> Gradients:
    """`spread` is the shape in which a parameter broadcasts, and `shape` is its own."""
    dtype = (input if parameter is None else parameter).dtype
    sums = [
        None if each is None else each.sum_to_size(spread).reshape(shape).to(dtype, copy=True) for each in found[1:]
    ]
    return None if found[0] is None else found[0].reshape(input.shape), *sums


@implements("native_layer_norm_backward")
def _layer_norm_backward(
    grad: Tensor,
    input: Tensor,
    shape: Ints,
    mean: Tensor,
    inverse: Tensor,
    weight: Any,
    bias: Any,
    needs: Sequence[bool],
) -> Gradients:
    kept = (*input.shape[: -len(shape)], *[1] * len(shape))
    found = _backward(
        grad, input, mean.reshape(kept), inverse.reshape(kept), weight, tuple(range(-len(shape), 0)), needs
    )
    return _summed(found, input, shape, shape, bias if weight is None else weight)


@implements("native_group_norm_backward")
def _group_norm_backward(
    grad: Tensor, input: Tensor, mean: Tensor, inverse: Tensor, weight: Any, *rest: Any
) -> Gradients:
    samples, channels, inner, groups, needs = rest
    spread, kept = (groups, channels // groups, 1), (samples, groups, 1, 1)
    grad, values = (each.reshape(samples, *spread[:2], inner) for each in (grad, input))
    factors = None if weight is None else weight.reshape(spread)
    found = _backward(grad, values, mean.reshape(kept), inverse.reshape(kept), factors, (2, 3), needs)
    return _summed(found, input, spread, (channels,), weight)


@implements("native_batch_norm_backward")
def _batch_norm_backward(grad: Tensor, input: Tensor, weight: Tensor | None, *rest: Any) -> Gradients:
    running_mean, running_var, mean, inverse, training, eps, needs = rest
    if not training:
        mean, inverse = running_mean, (running_var.to(running_var.dtype._computed_as) + eps).rsqrt()
    spread, within = (input.size(1), *[1] * (input.ndim - 2)), (0, *range(2, input.ndim)) if training else ()
    factors = None if weight is None else weight.reshape(spread)
    found = _backward(grad, input, mean.reshape(spread), inverse.reshape(spread), factors, within, needs)
    return _summed(found, input, spread, spread[:1], weight)
