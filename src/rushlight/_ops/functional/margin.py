"""Losses that ask one score or distance to beat another by a margin."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial

from ..._base import dtypes as _dtypes
from ..._base.typing import Tensor
from ..._dispatch.definitions import composite
from ..._dispatch.rules import FLOAT32, STEPWISE
from ..checks import check_floating, check_same_dtype
from ..pointwise.logic import where
from ..precision import widened
from ..reductions.norms import scaled_norm
from ..reductions.rescaling import times_scaled
from ..reductions.similarity import pairwise_distance
from ..reductions.sorting import searchsorted
from .reduction import chosen_reduction, reduced


def _check_same_ndim(*tensors: Tensor) -> None:
    if len({each.ndim for each in tensors}) > 1:
        shapes = ", ".join(str(list(each.shape)) for each in tensors)
        raise RuntimeError(f"expected tensors with the same number of dimensions, got the shapes {shapes}")


@composite(autocast=FLOAT32)
def margin_ranking_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0.0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """By how much `input1` fails to lead `input2` by `margin` where the target is 1, or to trail it where it is -1."""
    reduction = chosen_reduction(size_average, reduce, reduction)
    _check_same_ndim(input1, input2, target)
    short, (input1, input2, target) = widened(input1, input2, target)
    return reduced((margin - target * (input1 - input2)).clamp_min(0), reduction, short)


@composite(autocast=FLOAT32)
def hinge_embedding_loss(
    input: Tensor,
    target: Tensor,
    margin: float = 1.0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The distance `input` where the target is 1, and what it lacks of `margin` where the target is -1."""
    reduction = chosen_reduction(size_average, reduce, reduction)
    apart = (input.new_full((), margin, dtype=_dtypes.floating(input.dtype)) - input).clamp_min(0)
    return reduced(where(target != 1, apart, 0) + where(target != -1, input, 0), reduction)


def _soft_cosine(input1: Tensor, input2: Tensor) -> Tensor:
    """The cosine, with 1e-12 added to each squared length."""
    a, b = (each.to(_dtypes.floating(each.dtype)) for each in (input1, input2))
    (_, a_length, a_scale), (_, b_length, b_scale) = scaled_norm(a, 2, (-1,)), scaled_norm(b, 2, (-1,))
    unit = times_scaled(a, a_scale, a_length.hypot(a_scale * 1e-6).reciprocal())
    return times_scaled(b, b_scale, unit).sum(-1) / b_length.hypot(b_scale * 1e-6).squeeze(-1)


@composite(autocast=FLOAT32)
def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0.0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """One minus the cosine between two vectors where the target is 1, and its excess over `margin` where that is -1."""
    reduction = chosen_reduction(size_average, reduce, reduction)
    if target.ndim > 1 or not input1.ndim == input2.ndim == target.ndim + 1:
        raise RuntimeError(
            "expected two vectors and a 0-d target, or two matrices and a target for each row; got the shapes "
            f"{list(input1.shape)}, {list(input2.shape)} and {list(target.shape)}"
        )
    short, (input1, input2) = widened(input1, input2)
    cosine = _soft_cosine(input1, input2)
    return reduced(
        where(target == 1, 1 - cosine, 0) + where(target == -1, (cosine - margin).clamp_min(0), 0), reduction, short
    )


def _triplet_losses(triplet: Sequence[Tensor], distance: Callable[..., Tensor], margin: float, swap: bool) -> Tensor:
    if not margin > 0:
        raise ValueError(f"the margin must be positive, got {margin}")
    _check_same_ndim(*triplet)
    anchor, positive, negative = triplet
    near, far = distance(anchor, positive), distance(anchor, negative)
    if swap:
        far = far.minimum(distance(positive, negative))
    return (margin + near - far).clamp_min(0)


@composite(autocast=STEPWISE)
def triplet_margin_with_distance_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    *,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor:
    """By how much `negative` fails to be `margin` further from `anchor` than `positive` is.

    With `swap`, the distance of `negative` is that to the nearer of the other two.
    """
    reduction = chosen_reduction(None, None, reduction)
    if distance_function is None:
        short, triplet = widened(anchor, positive, negative)
        return reduced(_triplet_losses(triplet, pairwise_distance, margin, swap), reduction, short)
    # The caller's function may need the dtypes that the caller gave.
    return reduced(_triplet_losses((anchor, positive, negative), distance_function, margin, swap), reduction)


@composite(autocast=FLOAT32)
def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2.0,
    eps: float = 1e-06,
    swap: bool = False,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`triplet_margin_with_distance_loss`, by `pairwise_distance` with `p` and `eps`."""
    reduction = chosen_reduction(size_average, reduce, reduction)
    short, triplet = widened(anchor, positive, negative)
    return reduced(_triplet_losses(triplet, partial(pairwise_distance, p=p, eps=eps), margin, swap), reduction, short)


def _as_rows(input: Tensor, target: Tensor, lowest: int) -> Tensor:
    """The scores as a matrix with one row for each sample, once the target is known to name their classes."""
    check_floating(input)
    if input.ndim > 2 or 0 in input.shape[-1:]:
        raise RuntimeError(f"expected a vector or a matrix with at least one class, got the shape {list(input.shape)}")
    if target.dtype is not _dtypes.int64:
        raise RuntimeError(f"the target must hold class numbers as int64, not {target.dtype}")
    rows = input if input.ndim == 2 else input.reshape(1, -1)
    classes = target._all_samples
    if not target.is_meta and (stray := classes[(classes < lowest) | (classes >= rows.size(1))]).numel():
        raise RuntimeError(f"the target {stray[0].item()} is out of range for {rows.size(1)} classes")
    return rows


@composite(autocast=FLOAT32)
def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """By how much the target's score fails to lead each other one by `margin`, to the power `p`, per class."""
    reduction = chosen_reduction(size_average, reduce, reduction)
    if p not in (1, 2):
        raise ValueError(f"p must be 1 or 2, not {p}")
    if weight is not None and weight.ndim != 1:
        raise ValueError(f"the weight must be a vector, but its shape is {list(weight.shape)}")
    short, (scores,) = widened(_as_rows(input, target, 0))
    samples, count = scores.shape
    if target.ndim > 1 or target.numel() != samples:
        raise RuntimeError(f"expected a target for each of {samples} samples, got the shape {list(target.shape)}")
    classes = target.reshape(samples, 1)
    shortfalls = (scores + (margin - scores.gather(1, classes))).scatter_(1, classes, 0).relu()
    losses = (shortfalls if p == 1 else shortfalls.square()).mean(1)
    if weight is not None:
        if weight.shape != (count,):
            raise RuntimeError(f"expected a weight for each of {count} classes, got the shape {list(weight.shape)}")
        check_same_dtype(input, weight)
        losses = losses * weight[classes[:, 0]]
    return reduced(losses.view(target.shape), reduction, short)


def _mean_excess(scores: Tensor, is_rival: Tensor, bars: Tensor) -> Tensor:
    """By how much the rivals' scores exceed each bar of their row, per class."""
    if bars.size(1) <= 8:
        return where(is_rival.unsqueeze(1), (scores.unsqueeze(1) - bars.unsqueeze(2)).relu(), 0).mean(2)
    # In falling order the rivals above a bar come first, so a running sum spares a table of all the pairs.
    falling, bars = where(is_rival, scores, -math.inf).sort(1, descending=True)[0].double(), bars.double()
    counts = searchsorted(-falling.detach(), -bars.detach())
    excess = falling.cumsum(1).gather(1, (counts - 1).clamp_min(0)) - counts * bars
    is_nan = bars.isnan() | falling[:, :1].isnan()
    return (where(is_nan, math.nan, where(counts > 0, excess, 0)) / scores.size(1)).to(scores.dtype)


@composite(autocast=FLOAT32)
def multilabel_margin_loss(
    input: Tensor, target: Tensor, size_average: bool | None = None, reduce: bool | None = None, reduction: str = "mean"
) -> Tensor:
    """By how much each listed class's score fails to lead each unlisted one by 1, per class.

    A row of the target lists classes up to its first -1.
    """
    reduction = chosen_reduction(size_average, reduce, reduction)
    short, (scores,) = widened(_as_rows(input, target, -1))
    if target.shape != input.shape and not (target.numel() == input.numel() == 1 and max(target.ndim, input.ndim) == 1):
        raise RuntimeError(f"the target must have the input's shape, {list(input.shape)}, not {list(target.shape)}")
    classes = target.reshape(scores.shape)
    is_listed = (classes < 0).cumsum(1) == 0
    longest = scores.size(1) if target.is_meta else int(is_listed.any(0).sum()._all_samples.max())
    classes, is_listed = classes[:, :longest].clamp_min(0), is_listed[:, :longest]
    is_rival = classes.new_zeros(scores.shape).scatter_add_(1, classes, is_listed.long()) == 0
    losses = where(is_listed, _mean_excess(scores, is_rival, scores.gather(1, classes) - 1), 0).sum(1)
    return reduced(losses.view(input.shape[:-1]), reduction, short)


__all__ = [
    "cosine_embedding_loss", "hinge_embedding_loss", "margin_ranking_loss", "multi_margin_loss",
    "multilabel_margin_loss", "triplet_margin_loss",
    "triplet_margin_with_distance_loss",
]  # fmt: skip
