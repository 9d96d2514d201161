"""The CTC loss, for sequences whose alignment with their targets is unknown."""

from __future__ import annotations

from typing import Any

from ..._base.typing import Tensor
from ..._dispatch.definitions import composite
from ..._dispatch.rules import FLOAT32, SAMPLE_BY_SAMPLE
from ..layers import ctc
from .reduction import chosen_reduction


@composite(batching=SAMPLE_BY_SAMPLE, autocast=FLOAT32)
def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Any,
    target_lengths: Any,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    """Minus the log-probability of all the paths that spell the target once repeats and then blanks are removed.

    `log_probs` is [time, sample, class], from `log_softmax`. Targets are padded rows, or joined end to end. The mean
    first divides each loss by its target's length. `zero_infinity` makes impossible targets count for nothing.
    """
    number = ("none", "mean", "sum").index(chosen_reduction(None, None, reduction))
    return ctc.ctc_loss(log_probs, targets, input_lengths, target_lengths, blank, number, zero_infinity)


__all__ = ["ctc_loss"]
