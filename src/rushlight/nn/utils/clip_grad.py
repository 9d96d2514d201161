"""Limits the size of gradients, in place."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from functools import reduce
from types import GeneratorType

from ..._base.dtypes import promote_types
from ..._base.typing import Tensor
from ..._ops.memory.create import ones, zeros
from ..._ops.reductions.norms import scaled_norm, vector_norm
from ..._ops.reductions.rescaling import times_scaled, unit_scale
from ..._ops.shape.join import stack
from ..._tensor.wrappers import stored_values
from ...autograd.grad_mode import no_grad

Tensors = Tensor | Iterable[Tensor]


def _listed(tensors: Tensors) -> list[Tensor]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def _gradients(parameters: Tensors) -> list[Tensor]:
    return [grad for each in _listed(parameters) if (grad := each.grad) is not None]


def _elements(tensor: Tensor, order: float) -> Tensor:
    """A dense tensor with the same norm. Of the zeros that a sparse one leaves out, one is enough."""
    if not getattr(tensor, "_is_sparse_layout", False):  # The operators name what is not a tensor of ours.
        return tensor
    values = (tensor.coalesce() if tensor.is_sparse else tensor).values()
    return values.new_zeros(1) if order < 0 and values.numel() < tensor.numel() else values


def _total_norm(tensors: list[Tensor], order: float, error_if_nonfinite: bool) -> tuple[Tensor, Tensor, Tensor]:
    """The norm, then the norm of the tensors times a scale, which is in range, and that scale."""
    if not tensors:
        return zeros(()), zeros(()), ones(())
    device, dtype = tensors[0].device, reduce(promote_types, {each.dtype for each in tensors}).to_real()
    _, *columns = zip(*[scaled_norm(_elements(each, order), order, None) for each in tensors], strict=True)
    lengths, scales = (
        stack([each.view(()) if each.device is device else each.view(()).to(device) for each in column])
        for column in columns
    )
    scale = scales.amin() if order > 0 else scales.amax()
    length = vector_norm(lengths * (scale / scales), order, None, False)
    total = (length / scale).to(dtype)
    if error_if_nonfinite and not total.isfinite():
        raise RuntimeError(f"the total norm of order {order} is {total.item()}, which is non-finite")
    return total, length, scale


def _clip(gradients: list[Tensor], max_norm: float, length: Tensor, scale: Tensor) -> None:
    factor = float(max_norm) / length.add(scale, alpha=1e-6)
    is_short = factor * scale >= 1
    if is_short.is_cpu and is_short.item():  # Elsewhere, looking would wait for the device.
        return
    scale, factor = scale.masked_fill(is_short, 1), factor.masked_fill(is_short, 1)
    multiply_ = times_scaled.operator.inplace
    for grad in gradients:
        multiply_(stored_values(grad), scale.to(grad.device), factor.to(grad.device))


@no_grad()
def get_total_norm(
    tensors: Tensors, norm_type: float | str = 2.0, error_if_nonfinite: bool = False, foreach: bool | None = None
) -> Tensor:
    """The norm of all the tensors' elements, as one vector. `foreach` is a hint that changes no result."""
    return _total_norm(_listed(tensors), float(norm_type), error_if_nonfinite)[0]


@no_grad()
def clip_grads_with_norm_(
    parameters: Tensors, max_norm: float, total_norm: Tensor, foreach: bool | None = None
) -> None:
    """Scale the gradients down by as much as `total_norm` exceeds `max_norm`."""
    total = total_norm if total_norm.is_floating_point() else total_norm.float()
    scale = unit_scale(total, None)
    _clip(_gradients(parameters), max_norm, total * scale, scale)


@no_grad()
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
    gradients = _gradients(listed)
    total, length, scale = _total_norm(gradients, float(norm_type), error_if_nonfinite)
    _clip(gradients, max_norm, length, scale)
    return total


@no_grad()
def clip_grad_value_(parameters: Tensors, clip_value: float, foreach: bool | None = None) -> None:
    """Keep every element of the gradients within `clip_value` of zero."""
    for grad in _gradients(parameters):
        grad.clamp_(-float(clip_value), float(clip_value))
