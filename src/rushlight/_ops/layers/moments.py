"""The forms of normalisation that also return the moments that they measured."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..._base.typing import Ints, Tensor
from ..._dispatch.definitions import composite
from ..reductions.spread import std_mean
from .normalization import batch_norm, group_norm, layer_norm

Triple = tuple[Tensor, Tensor, Tensor]


def _moments(input: Tensor, dims: Ints, eps: float, parameters: Sequence[Tensor | None]) -> tuple[Tensor, Tensor]:
    """The mean and one over the deviation, in the dtype of the parameters if there are any."""
    dtype = next(each for each in (*parameters, input) if each is not None).dtype
    deviation, mean = std_mean(input.to(input.dtype._computed_as), dims, False, True)
    # The variance may be out of range where its root is not.
    root = deviation.hypot(deviation.new_full((), math.sqrt(eps))) if eps >= 0 else (deviation.square() + eps).sqrt()
    return mean.to(dtype), root.reciprocal().to(dtype)


@composite(method=False)
def native_layer_norm(
    input: Tensor, normalized_shape: Ints, weight: Tensor | None, bias: Tensor | None, eps: float
) -> Triple:
    """`layer_norm`, the means, and one over the deviations."""
    output = layer_norm(input, normalized_shape, weight, bias, eps)
    return output, *_moments(input.detach(), tuple(range(-len(normalized_shape), 0)), eps, (weight, bias))


@composite(method=False)
def native_group_norm(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, N: int, C: int, HxW: int, group: int, eps: float
) -> Triple:
    """`group_norm` of `N` samples of `C` channels of `HxW` elements, the means, and one over the deviations."""
    if input.numel() != N * C * HxW:
        raise RuntimeError(f"the shape {list(input.shape)} does not hold {N} by {C} by {HxW} elements")
    output = group_norm(input.reshape(N, C, HxW), group, weight, bias, eps).view(input.shape)
    mean, scale = _moments(input.reshape(N, group, C // group * HxW), (2,), eps, (weight, bias))
    return output, mean[..., 0], scale[..., 0]


@composite(method=False)
def native_batch_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
) -> Triple:
    """`batch_norm`, the means, and one over the deviations. Outside training those two are empty."""
    output = batch_norm(input, weight, bias, running_mean, running_var, training, momentum, eps, False)
    source = input.detach() if training else input.new_empty((1, 0))
    mean, scale = _moments(source, (0, *range(2, source.ndim)), eps, (weight, bias, running_mean))
    return output, mean.flatten(), scale.flatten()
