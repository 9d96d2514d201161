"""Connectionist temporal classification."""

from __future__ import annotations

import math
from operator import index
from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.typing import Ints, Tensor
from ..._core import kernels
from ..._dispatch.definitions import composite, operator
from ..._dispatch.rules import FLOAT32, SAMPLE_BY_SAMPLE
from ..checks import check_floating
from ..memory.data import tensor
from ..memory.ranges import arange
from ..pointwise.logic import where
from ..precision import rounded


def _align(log_probs: Tensor, *problem: Any, slopes: Tensor | None = None) -> Tensor:
    dtype = log_probs.dtype._computed_as
    losses = _core.empty((log_probs.size(1),), dtype, log_probs.device)
    kernels(log_probs).ctc_loss(losses, slopes, log_probs.to(dtype).contiguous(), *problem)
    return losses


@operator
def _ctc_loss(
    log_probs: Tensor, targets: Tensor, input_lengths: Ints, target_lengths: Ints, blank: int, zero_infinity: bool
) -> Tensor:
    return _align(log_probs, targets, input_lengths, target_lengths, blank)


# As an operator with no derivatives, it makes a second derivative raise.
@operator(name="ctc_loss_backward", public=False)
def _gradient(
    incoming: Tensor,
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Ints,
    target_lengths: Ints,
    blank: int,
    zero_infinity: bool,
) -> Tensor:
    slopes = _core.empty(log_probs.shape, log_probs.dtype._computed_as, log_probs.device)
    losses = _align(log_probs, targets, input_lengths, target_lengths, blank, slopes=slopes)
    slopes *= incoming[:, None]
    return slopes.masked_fill_(losses[:, None] == math.inf, 0) if zero_infinity else slopes


_ctc_loss.derivatives(
    log_probs=lambda grad, log_probs, targets, input_lengths, target_lengths, blank, zero_infinity: _gradient(
        grad, log_probs, targets, input_lengths, target_lengths, blank, zero_infinity
    )
)


def _lengths(name: str, given: Any, samples: int) -> Ints:
    if isinstance(given, Tensor):
        if given.dtype._is_inexact:
            raise RuntimeError(f"{name} must hold integers, not {given.dtype}")
        given = given.flatten().tolist()
    lengths = tuple(map(index, given))
    if len(lengths) != samples or min(lengths, default=0) < 0:
        raise RuntimeError(f"{name} needs a length of at least 0 for each of {samples} samples, got {list(lengths)}")
    return lengths


def _padded(targets: Tensor, lengths: Ints) -> Tensor:
    """The targets as a row for each sample."""
    longest = max(lengths, default=0)
    if targets.ndim == 2 and len(targets) == len(lengths) and targets.size(1) >= longest:
        return targets.contiguous()
    if targets.shape != (sum(lengths),):
        raise RuntimeError(f"targets of shape {list(targets.shape)} do not fit the lengths {list(lengths)}")
    counts = tensor(lengths, dtype=_dtypes.int64, device=targets.device)
    places = (counts.cumsum(0) - counts)[:, None] + arange(longest, device=targets.device)
    return targets[places.clamp(max=len(targets) - 1)]


@composite(batching=SAMPLE_BY_SAMPLE, autocast=FLOAT32)
def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Any,
    target_lengths: Any,
    blank: int = 0,
    reduction: int = 0,
    zero_infinity: bool = False,
) -> Tensor:
    """`nn.functional.ctc_loss`, with `reduction` counting through none, mean and sum."""
    check_floating(log_probs)
    if log_probs.ndim not in (2, 3) or not log_probs.numel():
        raise RuntimeError(
            f"log_probs must be [T, N, C] or [T, C] and not empty, got the shape {list(log_probs.shape)}"
        )
    batched = log_probs if log_probs.ndim == 3 else log_probs.unsqueeze(1)
    times, samples, classes = batched.shape
    if not 0 <= blank < classes:
        raise RuntimeError(f"blank={blank} is not among the {classes} classes")
    if reduction not in range(3):
        raise RuntimeError(f"reduction must be 0, 1 or 2, got {reduction}")
    steps = _lengths("input_lengths", input_lengths, samples)
    lengths = _lengths("target_lengths", target_lengths, samples)
    if max(steps) > times:
        raise RuntimeError(f"an input length of {max(steps)} exceeds the {times} steps of log_probs")
    rows = _padded(targets.to(log_probs.device, _dtypes.int64), lengths)
    losses = _ctc_loss(batched, rows, steps, lengths, blank, zero_infinity)
    losses = where(losses == math.inf, 0, losses) if zero_infinity else losses
    if reduction == 1:
        loss = (losses / tensor([max(each, 1) for each in lengths], device=losses.device)).mean()
    else:
        loss = losses.sum() if reduction else losses if batched is log_probs else losses.squeeze(0)
    return rounded(loss, log_probs.dtype)
