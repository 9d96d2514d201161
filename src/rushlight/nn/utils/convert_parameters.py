"""All of a model's parameters as one vector."""

from __future__ import annotations

from collections.abc import Iterable

from ..._base.typing import Tensor
from ..._ops.shape.join import cat


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """Join the parameters' elements."""
    return cat([each.reshape(-1) for each in parameters])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Make the parameters show consecutive parts of the memory of `vec`."""
    if not isinstance(vec, Tensor):
        raise TypeError(f"vector_to_parameters(): expected a tensor, got {type(vec).__name__}")
    listed = list(parameters)
    sizes = [each.numel() for each in listed]
    for parameter, part in zip(listed, vec.detach()[: sum(sizes)].split(sizes), strict=True):
        parameter.data = part.view(parameter.shape)
