"""Batch normalisation by the moments of the batches of all ranks together."""

from __future__ import annotations

from typing import Any

from .._core import Tensor
from .._ops.layers.normalization import batch_norm
from .._ops.layers.running_averages import move_towards
from .._ops.reductions.spread import var_mean
from .._ops.shape.join import stack
from ..autograd.function import Function, once_differentiable
from ._collectives import Group, all_gather_single, all_reduce
from ._groups import get_world_size


def _across(input: Tensor) -> tuple[int, ...]:
    return 0, *range(2, input.ndim)


def _joint_moments(input: Tensor, group: Group) -> tuple[Tensor, Tensor, int]:
    """Each channel's mean and variance over all ranks, and how many values they describe."""
    channels = input.size(1)
    own = input.new_zeros((3, channels)).double()
    if input.numel():
        own[0], own[1] = var_mean(input, _across(input), correction=0)
        own[2] = input.numel() // channels
    gathered = own.new_empty((get_world_size(group), 3, channels))
    all_gather_single(gathered, own, group)
    variances, means, counts = gathered.unbind(1)
    count = int(counts[:, 0].sum())
    if count < 2:
        raise ValueError(f"a variance needs more than 1 value per channel when training, but all ranks have {count}")
    mean = (means * counts).sum(0) / count
    variance = ((variances + (means - mean).square()) * counts).sum(0) / count
    return mean.to(input.dtype), variance.to(input.dtype), count


def _normalized(input: Tensor, mean: Tensor, variance: Tensor, eps: float, *affine: Tensor | None) -> Tensor:
    weight, bias = affine or (None, None)
    return batch_norm(input, weight, bias, mean, variance, False, 0.0, eps, False)


class SyncBatchNorm(Function):
    @staticmethod
    def forward(
        ctx: Any,
        input: Tensor,
        weight: Tensor | None,
        bias: Tensor | None,
        running_mean: Tensor | None,
        running_var: Tensor | None,
        momentum: float,
        eps: float,
        group: Group,
    ) -> Tensor:
        mean, variance, count = _joint_moments(input.to(input.dtype._computed_as), group)
        out = _normalized(input, mean, variance, eps, weight, bias)
        for running, latest in (running_mean, mean), (running_var, variance * (count / (count - 1))):
            if running is not None:
                move_towards(running, latest, momentum)
        ctx.save_for_backward(input, weight, mean, variance)
        ctx.count, ctx.eps, ctx.group = count, eps, group
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        input, weight, mean, variance = ctx.saved_tensors
        grad, values = grad.to(mean.dtype), _normalized(input.to(mean.dtype), mean, variance, ctx.eps)
        # The parameters get this rank's share alone, as those of any other layer do.
        of_weight, of_bias = (grad * values).sum(_across(input)), grad.sum(_across(input))
        of_input = None
        if ctx.needs_input_grad[0]:
            all_reduce(totals := stack((of_weight, of_bias)), group=ctx.group)
            per_channel = -1, *(1,) * (input.ndim - 2)
            slope, shift = ((total / ctx.count).view(per_channel) for total in totals)
            scale = (variance + ctx.eps).rsqrt() * (1 if weight is None else weight)
            of_input = values.mul_(-slope).add_(grad).sub_(shift).mul_(scale.view(per_channel))
        _, needs_weight, needs_bias, *rest = ctx.needs_input_grad
        return of_input, of_weight if needs_weight else None, of_bias if needs_bias else None, *(None for _ in rest)
