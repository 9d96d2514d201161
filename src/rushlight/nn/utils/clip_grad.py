"""Limits the size of gradients, in place."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from types import GeneratorType

from ..._ops.create import zeros
from ..._ops.join import stack
from ..._typing import Tensor
from ...autograd.grad_mode import no_grad

Tensors = Tensor | Iterable[Tensor]


def _listed(tensors: Tensors) -> list[Tensor]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def _gradients(parameters: Tensors) -> list[Tensor]:
    return [grad for each in _listed(parameters) if (grad := each.grad) is not None]


@no_grad()
def get_total_norm(
    tensors: Tensors, norm_type: float | str = 2.0, error_if_nonfinite: bool = False, foreach: bool | None = None
) -> Tensor:
    """The norm of all the tensors' elements, as one vector. `foreach` is a hint that changes no result."""
    order = float(norm_type)
    norms = [each.norm(order) for each in _listed(tensors)]
    total = stack([each.to(norms[0].device) for each in norms]).norm(order) if norms else zeros(())
    if error_if_nonfinite and not total.isfinite():
        raise RuntimeError(f"the total norm of order {order} is {total.item()}, which is non-finite")
    return total


@no_grad()
def clip_grads_with_norm_(
    parameters: Tensors, max_norm: float, total_norm: Tensor, foreach: bool | None = None
) -> None:
    """Scale the gradients down by as much as `total_norm` exceeds `max_norm`."""
    factor = (float(max_norm) / (total_norm + 1e-6)).clamp(max=1.0)
    if factor.is_cpu and factor.item() == 1:  # Elsewhere, looking would wait for the device.
        return
    for grad in _gradients(parameters):
        grad.mul_(factor.to(grad.device))


def clip_grad_norm_(
    parameters: Tensors,
    max_norm: float,
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Scale the gradients together so that their norm is at most `max_norm`, and return what it was."""
    listed = _listed(parameters)
    if not listed and isinstance(parameters, GeneratorType):
        warnings.warn("the generator of parameters is empty or used up, so nothing is clipped", stacklevel=2)
    total = get_total_norm(_gradients(listed), norm_type, error_if_nonfinite)
    clip_grads_with_norm_(listed, max_norm, total)
    return total


@no_grad()
def clip_grad_value_(parameters: Tensors, clip_value: float, foreach: bool | None = None) -> None:
    """Keep every element of the gradients within `clip_value` of zero."""
    for grad in _gradients(parameters):
        grad.clamp_(-float(clip_value), float(clip_value))
