"""Helpers for writing distributions."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from numbers import Number
from typing import Any

import rushlight as rl
from rushlight import Tensor

euler_constant = 0.5772156649015329


def broadcast_all(*values: Any) -> tuple[Tensor, ...]:
    """Tensors of one shape. Numbers take the dtype and device of the first tensor."""
    for value in values:
        if not isinstance(value, Tensor | Number) and not hasattr(value, "__torch_function__"):
            raise ValueError(f"parameters must be numbers or tensors, not {type(value).__name__}")
    first = next((value for value in values if isinstance(value, Tensor)), None)
    dtype, device = (rl.get_default_dtype(), None) if first is None else (first.dtype, first.device)
    tensors = [rl.tensor(v, dtype=dtype, device=device) if isinstance(v, Number) else v for v in values]
    return tuple(rl.broadcast_tensors(*tensors))


def _can_broadcast(one: Sequence[int], other: Sequence[int]) -> bool:
    return all(a == b or 1 in (a, b) for a, b in zip(reversed(one), reversed(other), strict=False))


def _standard_normal(shape: Sequence[int], dtype: Any, device: Any) -> Tensor:
    return rl.randn(shape, dtype=dtype, device=device)


def _sum_rightmost(value: Tensor, dim: int) -> Tensor:
    return value.sum(tuple(range(-dim, 0))) if dim else value


def _weighted(weight: Tensor, log: Tensor) -> Tensor:
    """The product, in which no weight on an infinite logarithm counts as zero."""
    return weight * rl.where((weight == 0) & log.isinf(), 0, log)


def clamp_probs(probs: Tensor) -> Tensor:
    """Keep probabilities one rounding step away from 0 and 1."""
    margin = rl.finfo(probs.dtype).eps
    return probs.clamp(margin, 1 - margin)


def logits_to_probs(logits: Tensor, is_binary: bool = False) -> Tensor:
    """Probabilities from log-odds, or from log-weights along the last dimension."""
    return logits.sigmoid() if is_binary else logits.softmax(-1)


def probs_to_logits(probs: Tensor, is_binary: bool = False) -> Tensor:
    """Finite log-odds, or finite log-probabilities."""
    inside = clamp_probs(probs)
    return inside.log() - (-inside).log1p() if is_binary else inside.log()


class lazy_property:
    """An attribute computed on first use. It records history even then under `no_grad`, since it is kept."""

    def __init__(self, wrapped: Callable[[Any], Any]) -> None:
        self.wrapped, self.__doc__ = wrapped, wrapped.__doc__

    def __get__(self, instance: Any, obj_type: type | None = None) -> Any:
        if instance is None:
            return self
        with rl.enable_grad():
            found = vars(instance)[self.wrapped.__name__] = self.wrapped(instance)
        return found


def _lower_places(side: int, diag: int, like: Tensor) -> tuple[Any, ...]:
    if not -side <= diag < side:
        raise ValueError(f"diag must be from {-side} to {side - 1}, not {diag}")
    return ..., *rl.tril_indices(side, side, diag, device=like.device)


def tril_matrix_to_vec(mat: Tensor, diag: int = 0) -> Tensor:
    """The elements on and below diagonal `diag`, row by row."""
    return mat[_lower_places(mat.shape[-1], diag, mat)]


def vec_to_tril_matrix(vec: Tensor, diag: int = 0) -> Tensor:
    """The square matrix that has `vec`, row by row, on and below diagonal `diag`."""
    count = vec.shape[-1]
    # Above the main diagonal, each further one adds `side - k` elements.
    extra = diag * (diag + 1) if diag > 0 else -diag * (diag + 1)
    side = (math.isqrt((2 * diag + 1) ** 2 + 4 * (2 * count + extra)) - 2 * diag - 1) // 2
    places = _lower_places(side, diag, vec)
    if len(places[1]) != count:
        raise ValueError(f"{count} elements do not fill a square matrix up to diagonal {diag}")
    matrix = vec.new_zeros((*vec.shape[:-1], side, side))
    matrix[places] = vec
    return matrix
