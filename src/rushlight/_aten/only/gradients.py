"""Gives a backward operator its result from the forward operator's own derivative."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import rushlight as torch

from ..._base.typing import Ints, Tensor
from ...amp import autocast


def gradients(
    forward: Callable[..., Tensor], grad: Tensor, inputs: Sequence[Tensor | None], needs: Sequence[bool]
) -> list[Tensor | None]:
    """For each of the inputs of `forward`, its gradient if that is needed, and otherwise None."""
    places = [at for at, each in enumerate(inputs) if needs[at] and each is not None]
    if not places:
        return [None] * len(inputs)

    def of_needed(*given: Tensor) -> Tensor:
        return forward(*(given[places.index(at)] if at in places else each for at, each in enumerate(inputs)))

    with autocast("cuda" if grad.is_cuda else "cpu", enabled=False):
        result, pull_back = torch.func.vjp(of_needed, *(inputs[at] for at in places))
        found = pull_back(grad.to(result.dtype).expand(result.shape))
    return [found[places.index(at)] if at in places else None for at in range(len(inputs))]


def gradient(forward: Callable[[Tensor], Tensor], grad: Tensor, input: Tensor) -> Tensor:
    return gradients(forward, grad, [input], [True])[0]  # type: ignore[return-value]


def transposed(linear: Callable[[Tensor], Tensor], grad: Tensor, shape: Ints) -> Tensor:
    """The gradient of a linear map, which needs only the shape of its input."""
    return gradient(linear, grad, grad.new_zeros(()).expand(shape))
