"""Vectors divided by their norms, also where a norm is out of range."""

from __future__ import annotations

from ... import _core
from ..._base.typing import DType, Ints, Tensor
from ..._dispatch.definitions import operator
from ..._dispatch.fused import fused
from ..._dispatch.rules import REDUCES
from ..._dispatch.shown import is_shown
from ..pointwise.complex_numbers import conj
from ..pointwise.logic import where
from .lengths import along_slopes, measure
from .norms import scaled_norm, vector_norm
from .reduce import sum_of
from .rescaling import evaluate_as

_floored = fused(lambda length, scale, eps: where(length < eps * scale, eps, length))
_floored_scale = fused(lambda length, scale, eps: where(length < eps * scale, 1, scale))
_divided = fused(lambda input, divisor, scale: input / divisor * scale)
_overlap = fused(lambda input, grad, divisor, scale: input / divisor * scale * conj(grad))
_unless_floored = fused(lambda overlap, length, scale, eps: where(length < eps * scale, 0, overlap))
_over_length = fused(lambda overlap, length: where(length == 0, 0, overlap) / where(length == 0, 1, length))
_euclidean_gradient = fused(
    lambda input, grad, scale, tilt, divisor, gain: (grad - input * scale * tilt) / divisor * gain
)


@operator(public=False, returns=("output", "length", "scale"), batching=REDUCES)
def _direction(
    input: Tensor, ord: float, dim: Ints | None, eps: float, dtype: DType, is_floor_flat: bool
) -> tuple[Tensor, Tensor, Tensor]:
    _, length, scale = measure(input, ord, dim, True)
    divisor, gain = _floored(length, scale, eps), _floored_scale(length, scale, eps)
    return evaluate_as(dtype, _divided, input, divisor, gain), length, scale


def _direction_gradient(
    grad: Tensor,
    input: Tensor,
    length: Tensor,
    scale: Tensor,
    ord: float,
    dim: Ints | None,
    eps: float,
    is_floor_flat: bool,
) -> Tensor:
    is_recorded = not _core.may_call_kernels()
    if is_recorded:
        _, length, scale = scaled_norm(input, ord, dim)
    divisor, gain = _floored(length, scale, eps), _floored_scale(length, scale, eps)
    if is_recorded:
        divisor = divisor if is_floor_flat else divisor.detach() + (length - length.detach()) * (gain / scale)
        overlap = _overlap(input, grad, divisor, gain).sum(dim, True).real
    else:
        overlap = sum_of(_overlap, (input, grad, divisor, gain), dim, True, length.dtype)
    if is_floor_flat:
        overlap = _unless_floored(overlap, length, scale, eps)
    if ord != 2:
        return (grad - along_slopes(overlap, input, length, scale, ord, dim)) / divisor * gain
    return evaluate_as(
        input.dtype, _euclidean_gradient, input, grad, scale, _over_length(overlap, length), divisor, gain
    )


_direction.derivatives(input=_direction_gradient)


def direction(
    input: Tensor, ord: float, dim: Ints | None, eps: float, dtype: DType, is_floor_flat: bool = True
) -> Tensor:
    """Divide by the norm, or by `eps` if that is more. `dtype` is the input's, or the one that it is computed in.

    Without `is_floor_flat`, a gradient passes to a norm below `eps` as if nothing had replaced it.
    """
    if is_shown(input):
        values = input.to(input.dtype._computed_as)
        norm = vector_norm(values, ord, dim, True)
        floored = norm.clamp_min(eps)
        return (values / (floored if is_floor_flat else floored.detach() + (norm - norm.detach()))).to(dtype)
    return _direction(input, ord, dim, eps, dtype, is_floor_flat)[0]
