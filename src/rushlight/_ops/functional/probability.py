"""Losses on predicted probabilities, or on their logarithms or logits."""

from __future__ import annotations

import warnings

from ..._base.typing import Tensor
from ..._dispatch.definitions import composite
from ..._dispatch.rules import FLOAT32
from ..._formula.definition import Value
from ..checks import check_floating, check_same_dtype
from ..pointwise.activation import logsigmoid, sigmoid
from ..pointwise.arithmetic import log
from ..pointwise.comparison import clamp_min
from ..pointwise.complex_numbers import abs
from ..pointwise.elementary import log1p
from ..precision import rounded, widened
from .pointwise_loss import check_broadcasts_to, check_same_shape, pointwise_loss
from .reduction import chosen_reduction, reduced

# These keep the loss and its gradient finite for a prediction that is certain and wrong.
_LOWEST_LOG, _LOWEST_VARIANCE = -100, 1e-12


def _surprise(input: Value, target: Value, _: Value) -> Value:
    return (target - 1) * clamp_min(log1p(-input), _LOWEST_LOG) - target * clamp_min(log(input), _LOWEST_LOG)


_of_probabilities = pointwise_loss(
    "BinaryCrossEntropyBackward0",
    _surprise,
    lambda input, target, _: (input - target) / clamp_min(input * (1 - input), _LOWEST_VARIANCE),
    lambda input, target, _: log1p(-input) - log(input),
)


def _logit_surprise(input: Value, target: Value, boost: Value) -> Value:
    """Both logarithms come from that of the likelier outcome, and neither loses digits."""
    likelier = logsigmoid(abs(input))
    return (1 - target) * (clamp_min(input, 0) - likelier) + boost * target * (clamp_min(-input, 0) - likelier)


_of_logits = pointwise_loss(
    "BinaryCrossEntropyWithLogitsBackward0",
    _logit_surprise,
    lambda input, target, boost: (1 + (boost - 1) * target) * sigmoid(input) - boost * target,
    lambda input, target, boost: logsigmoid(-input) - boost * logsigmoid(input),
)
_of_signs = pointwise_loss(
    "SoftMarginLossBackward0",
    lambda input, target, _: -logsigmoid(input * target),
    lambda input, target, _: -target * sigmoid(-input * target),
    lambda input, target, _: -input * sigmoid(-input * target),
)


def _check_probabilities(tensor: Tensor, name: str) -> None:
    if tensor.numel() and not tensor.is_meta:
        low, high = (each.item() for each in tensor._all_samples.detach().aminmax())
        if not 0 <= low <= high <= 1:
            raise RuntimeError(f"all elements of {name} should be between 0 and 1, but they run from {low} to {high}")


@composite(autocast=FLOAT32)
def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The cross-entropy of predicted probabilities of yes against the true ones. Logarithms stop at -100."""
    reduction = chosen_reduction(size_average, reduce, reduction)
    check_same_shape(input, target, "target")
    check_same_dtype(input, target)
    check_floating(input)
    check_broadcasts_to(input.shape, weight, "weight")
    _check_probabilities(input, "input")
    _check_probabilities(target, "target")
    return _of_probabilities(input, target, 0, weight, reduction)


@composite(autocast=FLOAT32)
def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """`binary_cross_entropy` of the `sigmoid` of `input`, without its rounding. `pos_weight` scales the yes term."""
    reduction = chosen_reduction(size_average, reduce, reduction)
    check_same_shape(input, target, "target")
    check_floating(input)
    if not target.dtype.is_floating_point:
        raise RuntimeError(f"the target must hold probabilities as floats, not {target.dtype}")
    check_broadcasts_to(input.shape, weight, "weight")
    check_broadcasts_to(input.shape, pos_weight, "pos_weight")
    boost = 1 if pos_weight is None else pos_weight.to(target.dtype)
    losses: Tensor = _of_logits(input.to(target.dtype), target, boost, weight, reduction)
    is_in_order = target.is_contiguous() or list(target.stride()) == sorted(target.stride(), reverse=True)
    return losses.contiguous() if is_in_order else losses


@composite(autocast=FLOAT32)
def soft_margin_loss(
    input: Tensor, target: Tensor, size_average: bool | None = None, reduce: bool | None = None, reduction: str = "mean"
) -> Tensor:
    """`log(1 + exp(-target * input))`: the logistic loss for targets of 1 and -1."""
    reduction = chosen_reduction(size_average, reduce, reduction)
    check_floating(input)
    check_broadcasts_to(input.shape, target, "target")
    return _of_signs(input, target.to(input.dtype), 0, None, reduction)


@composite
def multilabel_soft_margin_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`binary_cross_entropy_with_logits`, averaged over the classes in the last dimension."""
    reduction = chosen_reduction(size_average, reduce, reduction)
    check_floating(input)
    short, (input, target, *weights) = widened(input, target, *(() if weight is None else (weight,)))
    losses = _of_logits(input, target, 1, None, "none")
    return reduced((losses * weights[0] if weights else losses).sum(-1) / input.size(-1), reduction, short)


@composite(autocast=FLOAT32)
def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """The terms of the Kullback-Leibler divergence of `target` from the distribution whose logarithm is `input`.

    `"batchmean"` sums them and divides by the first size. With `log_target`, the target is a logarithm too.
    """
    if not (input.dtype.is_floating_point and target.dtype.is_floating_point):
        raise RuntimeError(f"expected floating-point tensors, got {input.dtype} and {target.dtype}")
    short, (input, target) = widened(input, target)
    losses = target.exp() * (target - input) if log_target else target.xlogy(target) - target * input
    if size_average is None and reduce is None:
        if reduction == "batchmean":
            return rounded(losses.sum() / input.size(0) if input.ndim else losses.sum(), short)
        if reduction == "mean":
            warnings.warn(
                "reduction='mean' also divides by the number of classes; 'batchmean' gives the divergence", stacklevel=2
            )
    return reduced(losses, chosen_reduction(size_average, reduce, reduction), short)


__all__ = [
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "kl_div", "multilabel_soft_margin_loss",
    "soft_margin_loss",
]  # fmt: skip
