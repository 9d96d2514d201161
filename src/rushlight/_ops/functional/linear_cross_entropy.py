"""A classifier's last layer and its loss as one step, which need not hold all the scores at once."""

from __future__ import annotations

import math
from types import SimpleNamespace
from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.typing import DType, Tensor
from ..._dispatch.definitions import composite, operator
from ..._dispatch.rules import STEPWISE
from ...autograd import enable_grad
from ...autograd import grad as gradients_of
from ..checks import check_same_dtype
from ..shape.join import cat
from .classification import _classes_and_weights, cross_entropy
from .linear import linear
from .reduction import chosen_reduction, reduced


class LinearCrossEntropyOptions(SimpleNamespace):
    """How `linear_cross_entropy` cuts the batch into chunks, whose scores it computes again in the backward pass.

    A chunk has `batch_chunk_size` samples. Without that, `"auto"` and `"aspect_ratio"` make its scores about as large
    as the input, `"aspect_ratio:N"` N times smaller, and None leaves the batch whole. Chunks are computed at least as
    precisely as `acc_dtype` and float32, which meets every `acc_policy`. The graph can always be retained.
    """

    def __init__(
        self,
        allow_retain_graph: bool = False,
        batch_chunk_size: int | None = None,
        chunking_method: str | None = "auto",
        acc_policy: str = "auto",
        acc_dtype: DType | None = None,
    ) -> None:
        if batch_chunk_size is not None and batch_chunk_size < 1:
            raise ValueError(f"batch_chunk_size must be positive, got {batch_chunk_size}")
        if acc_policy not in ("accurate", "balanced", "compact", "auto"):
            raise ValueError(f"acc_policy must be 'accurate', 'balanced', 'compact' or 'auto', not {acc_policy!r}")
        if chunking_method is not None:
            _shrinkage(chunking_method)
        self.allow_retain_graph = allow_retain_graph
        self.batch_chunk_size = batch_chunk_size
        self.chunking_method = chunking_method
        self.acc_policy = acc_policy
        self.acc_dtype = acc_dtype


def _shrinkage(method: str) -> int:
    factor = "1" if method in ("auto", "aspect_ratio") else method.removeprefix("aspect_ratio:")
    if factor == method or not factor.isdecimal() or not int(factor):
        raise ValueError(f"chunking_method must be 'auto', 'aspect_ratio', 'aspect_ratio:N' or None, not {method!r}")
    return int(factor)


def _chunk_size(options: LinearCrossEntropyOptions, input: Tensor, linear_weight: Tensor) -> int:
    if options.batch_chunk_size or options.chunking_method is None:
        return options.batch_chunk_size or len(input)
    return input.numel() // (math.prod(linear_weight.shape[:-1]) * _shrinkage(options.chunking_method) or 1) + 1


def _scores(input: Tensor, linear_weight: Tensor, bias: Tensor | None) -> Tensor:
    if linear_weight.ndim == 2:
        return linear(input, linear_weight, bias)
    flat = linear(input, linear_weight.flatten(0, -2), None if bias is None else bias.flatten())
    return flat.unflatten(-1, linear_weight.shape[:-1])


@operator
def _chunked(input: Tensor, linear_weight: Tensor, bias: Tensor | None, target: Tensor, size: int, loss: Any) -> Tensor:
    chunks = zip(input.split(size), target.split(size), strict=True)
    return cat([loss(_scores(rows, linear_weight, bias), classes) for rows, classes in chunks])


def _chunked_gradients(
    grad: Tensor,
    needs: tuple[bool, ...],
    input: Tensor,
    linear_weight: Tensor,
    bias: Tensor | None,
    target: Tensor,
    size: int,
    loss: Any,
) -> tuple[Tensor | None, ...]:
    create_graph = _core.is_grad_enabled()
    parts: list[list[Tensor]] = [[], [], []]
    for start in range(0, len(input), size):
        rows = slice(start, start + size)
        with enable_grad():
            # Fresh views keep one tensor's gradients apart if it was passed twice, and its hooks from running.
            own: list[Any] = [
                each if each is None else each.view_as(each) for each in (input[rows], linear_weight, bias)
            ]
            losses = loss(_scores(*own), target[rows])
        wanted = [at for at, is_needed in enumerate(needs) if is_needed]
        found = gradients_of(losses, [own[at] for at in wanted], grad[rows], create_graph=create_graph)
        for at, part in zip(wanted, found, strict=True):
            parts[at] = [parts[at][0] + part] if at and parts[at] else [*parts[at], part]
    return tuple(cat(each) if each else None for each in parts)


_chunked.derivatives(input=_chunked_gradients, linear_weight=_chunked_gradients, bias=_chunked_gradients)


def _check_layer(input: Tensor, linear_weight: Tensor, bias: Tensor | None) -> None:
    if (
        input.ndim not in (1, 2)
        or linear_weight.ndim < 2
        or linear_weight.size(-1) != input.size(-1)
        or (input.ndim == 1 and linear_weight.ndim > 2)
    ):
        raise RuntimeError(
            "expected an input of shape (samples, features) and a linear_weight of shape (classes, ..., features), or "
            f"one sample and a matrix; got {list(input.shape)} and {list(linear_weight.shape)}"
        )
    if bias is not None and bias.shape != linear_weight.shape[:-1]:
        raise RuntimeError(f"linear_bias must have the shape {list(linear_weight.shape[:-1])}, not {list(bias.shape)}")


@composite(autocast=STEPWISE)
def linear_cross_entropy(
    input: Tensor,
    linear_weight: Tensor,
    target: Tensor,
    *,
    linear_bias: Tensor | None = None,
    weight: Tensor | None = None,
    reduction: str = "mean",
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    options: LinearCrossEntropyOptions | None = None,
) -> Tensor:
    """`cross_entropy` of the scores that `linear` gives. With `options`, only a chunk of them is held at a time."""
    reduction = chosen_reduction(None, None, reduction)
    _check_layer(input, linear_weight, linear_bias)
    has_probabilities = target.shape == (*input.shape[:-1], *linear_weight.shape[:-1])
    if has_probabilities and ignore_index is not None:
        raise RuntimeError(f"a target of probabilities takes no ignore_index, got {ignore_index}")
    ignored = -100 if ignore_index is None else ignore_index

    def loss(scores: Tensor, classes: Tensor, reduction: str = "none") -> Tensor:
        weights = weight if weight is None or options is None else weight.to(scores.dtype)
        return cross_entropy(scores, classes, weights, None, ignored, None, reduction, label_smoothing)

    is_one_batch = input.ndim == 2 and len(input) > 0 and target.shape[:1] == input.shape[:1]
    if options is None or not is_one_batch or target.requires_grad or target._is_differentiated:
        return loss(_scores(input, linear_weight, linear_bias), target, reduction)
    check_same_dtype(input, linear_weight)
    wide = _dtypes.float64 if options.acc_dtype and options.acc_dtype.itemsize > 4 else input.dtype._computed_as
    layer = [each if each is None else each.to(wide) for each in (input, linear_weight, linear_bias)]
    losses = _chunked(*layer, target, _chunk_size(options, input, linear_weight), loss)
    if reduction == "mean" and not has_probabilities:
        return (losses.sum() / _classes_and_weights(target.long(), weight, ignored)[1].sum(dtype=wide)).to(input.dtype)
    return reduced(losses, reduction).to(input.dtype)


__all__ = ["linear_cross_entropy"]
