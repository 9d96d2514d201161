"""Losses on the distance from a prediction to a number."""

from __future__ import annotations

import math

from ..._base.typing import DType, Operand, Tensor
from ..._dispatch.definitions import composite
from ..._dispatch.rules import FLOAT32
from ..._formula.definition import Value
from ..checks import happens
from ..pointwise.comparison import clamp, clamp_max
from ..pointwise.complex_numbers import abs
from ..pointwise.logic import where
from ..precision import rounded, widened
from ..reductions.similarity import at_least
from .pointwise_loss import check_same_shape, pointwise_loss, warn_of_broadcast
from .reduction import chosen_reduction, reduced

_squared = pointwise_loss(
    "MseLossBackward0",
    lambda input, target, _: (input - target) * (input - target),
    lambda input, target, _: 2 * (input - target),
    lambda input, target, _: 2 * (target - input),
)


def _huber_distance(input: Value, target: Value, delta: Value) -> Value:
    distance = abs(input - target)
    slope = clamp_max(distance, delta)
    return slope * (distance - 0.5 * slope)


_smooth_l1 = pointwise_loss(
    "SmoothL1LossBackward0",
    lambda input, target, beta: _huber_distance(input, target, beta) / beta,
    lambda input, target, beta: clamp((input - target) / beta, -1, 1),
    lambda input, target, beta: clamp((target - input) / beta, -1, 1),
)
_huber = pointwise_loss(
    "HuberLossBackward0",
    _huber_distance,
    lambda input, target, delta: clamp(input - target, -delta, delta),
    lambda input, target, delta: clamp(target - input, -delta, delta),
)


def _weighted(losses: Tensor, weight: Tensor, reduction: str, short: DType | None) -> Tensor:
    if reduction == "mean":
        return rounded((losses * weight).sum() / weight.to(weight.dtype._computed_as).sum(), short)
    return reduced(losses * weight, reduction, short)


@composite(autocast=FLOAT32)
def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The squared difference. With `weight`, the mean is the weighted one."""
    reduction = chosen_reduction(size_average, reduce, reduction)
    warn_of_broadcast(input, target)
    if weight is None:
        return _squared(input, target, 0, None, reduction)
    check_same_shape(input, weight, "weight")
    short, (input, target, weight) = widened(input, target, weight)
    return _weighted(_squared(input, target, 0, None, "none"), weight, reduction, short)


@composite(autocast=FLOAT32)
def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The absolute difference. With `weight`, the mean is the weighted one."""
    reduction = chosen_reduction(size_average, reduce, reduction)
    warn_of_broadcast(input, target)
    if weight is None:
        short, (input, target) = widened(input, target)
        return reduced((input - target).abs(), reduction, short)
    check_same_shape(input, weight, "weight")
    short, (input, target, weight) = widened(input, target, weight)
    return _weighted((input - target).abs(), weight, reduction, short)


@composite(autocast=FLOAT32)
def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    """The absolute difference, with its corner rounded into a parabola within `beta` of zero."""
    reduction = chosen_reduction(size_average, reduce, reduction)
    if beta < 0:
        raise RuntimeError(f"beta must not be negative, got {beta}")
    if beta == 0:
        return l1_loss(input, target, reduction=reduction)
    warn_of_broadcast(input, target)
    return _smooth_l1(input, target, beta, None, reduction)


@composite(autocast=FLOAT32)
def huber_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", delta: float = 1.0, weight: Tensor | None = None
) -> Tensor:
    """Half the squared difference up to `delta`, continued as a straight line. `weight` multiplies each loss."""
    reduction = chosen_reduction(None, None, reduction)
    if not delta > 0:
        raise RuntimeError(f"delta must be positive, got {delta}")
    warn_of_broadcast(input, target)
    target = target.to(input.dtype) if input.dtype.is_floating_point else target
    if weight is None:
        return _huber(input, target, delta, None, reduction)
    check_same_shape(input, weight, "weight")
    short, (input, target, weight) = widened(input, target, weight)
    return reduced(_huber(input, target, delta, None, "none") * weight, reduction, short)


@composite(autocast=FLOAT32)
def poisson_nll_loss(
    input: Tensor,
    target: Tensor,
    log_input: bool = True,
    full: bool = False,
    size_average: bool | None = None,
    eps: float = 1e-08,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Minus the log-likelihood of the count `target` at the rate `input`, or with `log_input` at its exponential.

    `full` adds Stirling's approximation of the term that depends on the target alone.
    """
    reduction = chosen_reduction(size_average, reduce, reduction)
    short, (input, target) = widened(input, target)
    losses = input.exp() - target * input if log_input else input - target * (input + eps).log()
    if full:
        count = target.clamp_min(1)
        losses = losses + where(target <= 1, 0, count * count.log() - count + 0.5 * (math.tau * count).log())
    return reduced(losses, reduction, short)


def _differing_sizes(tensor: Tensor, model: Tensor) -> list[int]:
    return [own for own, full in zip(tensor.shape, model.shape, strict=True) if own != full]


def _variances(input: Tensor, var: Operand) -> Tensor:
    if not isinstance(var, Tensor):
        var = input.new_full((), var, dtype=input.dtype._computed_as if input.ndim else input.dtype)
    elif var.shape == input.shape[:-1] and input.ndim:
        var = var.unsqueeze(-1)
    elif var.ndim != input.ndim or _differing_sizes(var, input) not in ([], [1]):
        raise ValueError(
            f"var must have the input's shape, {list(input.shape)}, without its last size or with one size "
            f"replaced by 1, not {list(var.shape)}"
        )
    if happens(var < 0):
        raise ValueError(f"var must not be negative, but it holds {var.min().item()}")
    return var


@composite
def gaussian_nll_loss(
    input: Tensor, target: Tensor, var: Operand, full: bool = False, eps: float = 1e-06, reduction: str = "mean"
) -> Tensor:
    """Minus the log-likelihood of `target` under a normal distribution of mean `input` and variance `var`.

    A variance below `eps` counts as `eps`. `full` adds the constant term.
    """
    reduction = chosen_reduction(None, None, reduction)
    short, (input, target, variances) = widened(input, target, _variances(input, var))
    variances = at_least(variances, eps)
    losses = 0.5 * (variances.log() + (input - target).square() / variances)
    return reduced(losses + 0.5 * math.log(math.tau) if full else losses, reduction, short)


__all__ = ["gaussian_nll_loss", "huber_loss", "l1_loss", "mse_loss", "poisson_nll_loss", "smooth_l1_loss"]
