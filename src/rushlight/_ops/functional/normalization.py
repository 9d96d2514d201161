"""Normalisation layers."""

from __future__ import annotations

import math
from typing import Any

from ..._base.typing import Tensor
from ..._dispatch.definitions import composite
from ..._dispatch.rules import FLOAT32_ON_GPU
from ..layers import normalization
from ..layers.normalization import layer_norm, rms_norm
from ..reductions.rescaling import room_for_powers


def _check_channels(input: Tensor) -> None:
    if input.ndim < 2:
        raise RuntimeError(f"expected dimensions of samples and channels, got the shape {list(input.shape)}")


def _check_several(count: int, what: str, input: Tensor) -> None:
    if count == 1:
        raise ValueError(f"a variance needs more than 1 value per {what}, but the shape is {list(input.shape)}")


@composite(autocast=FLOAT32_ON_GPU)
def group_norm(
    input: Tensor, num_groups: int, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-5
) -> Tensor:
    """Bring each group of channels in each sample to mean 0 and variance 1, then scale and shift each channel."""
    _check_channels(input)
    if input.numel() == num_groups == input.size(1):
        _check_several(1, "group", input)
    return normalization.group_norm(input, num_groups, weight, bias, eps)


@composite
def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Standardise each channel across the batch, then scale and shift it.

    In training the batch's own mean and variance are used, and the running ones move `momentum` of the way to them.
    """
    if input.shape == (0,):
        return input.clone()
    _check_channels(input)
    if training:
        _check_several(input.size(0) * math.prod(input.shape[2:]), "channel when training", input)
    if eps < 0 or (training and not eps):
        raise ValueError(f"eps must be {'positive in training' if training else 'at least 0'}, got {eps}")
    return normalization.batch_norm(input, weight, bias, running_mean, running_var, training, momentum, eps, False)


@batch_norm.rule("graph")
def _(aten: Any, input: Tensor, mean: Any, variance: Any, weight: Any, bias: Any, *settings: Any) -> Tensor:
    return aten.batch_norm.default(input, weight, bias, mean, variance, *settings, False)


@composite
def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """`batch_norm` on each sample alone. The running statistics move towards the samples' average."""
    if use_input_stats:
        _check_several(math.prod(input.shape[2:]), "channel of a sample", input)
    return normalization.instance_norm(
        input, weight, bias, running_mean, running_var, use_input_stats, momentum, eps, False
    )


@instance_norm.rule("graph")
def _(aten: Any, input: Tensor, mean: Any, variance: Any, weight: Any, bias: Any, *settings: Any) -> Tensor:
    return aten.instance_norm.default(input, weight, bias, mean, variance, *settings, False)


@composite
def local_response_norm(input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> Tensor:
    """Divide by `(k + alpha * m) ** beta`, where `m` is the mean square over `size` neighbouring channels."""
    if input.ndim < 3:
        raise ValueError(f"expected at least 3 dimensions, got the shape {list(input.shape)}")
    if not input.numel():
        return input
    if size < 1:
        raise RuntimeError(f"size must be positive, got {size}")
    values = room_for_powers(input.to(input.dtype._computed_as), 2 * max(beta, 1))
    squares, channels = values.square(), input.size(1)
    total = squares.clone()
    for distance in range(1, 1 if input.is_meta else min(size // 2 + 1, channels)):
        total[:, distance:].add_(squares[:, :-distance])
        if distance <= (size - 1) // 2:
            total[:, :-distance].add_(squares[:, distance:])
    if input.dtype.is_floating_point:
        return (input / (total * (alpha / size) + k) ** beta).to(input.dtype)
    return input / (total // size * alpha + k) ** beta


@local_response_norm.rule("graph")
def _(aten: Any, input: Tensor, size: int, alpha: float, beta: float, k: float) -> Tensor:
    squares = aten.constant_pad_nd.default(input.square(), [0, 0] * (input.ndim - 2) + [size // 2, (size - 1) // 2])
    total = sum(squares[:, at : at + 1 - size or None] for at in range(size))
    return input / (total * (alpha / size) + k) ** beta


__all__ = ["batch_norm", "group_norm", "instance_norm", "layer_norm", "local_response_norm", "rms_norm"]
