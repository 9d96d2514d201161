"""The losses that PyTorch also offers outside `nn`. Here `reduction` is a number: 0 for none, 1 for mean, 2 for sum."""

from __future__ import annotations

from .._base.typing import Tensor
from .._dispatch.definitions import composite
from .._dispatch.rules import FLOAT32
from ..nn import functional


def _named(reduction: int) -> str:
    if reduction not in (0, 1, 2):
        raise RuntimeError(f"reduction must be 0, 1 or 2, not {reduction}")
    return ("none", "mean", "sum")[reduction]


@composite(method=False, autocast=FLOAT32)
def binary_cross_entropy_with_logits(
    input: Tensor, target: Tensor, weight: Tensor | None = None, pos_weight: Tensor | None = None, reduction: int = 0
) -> Tensor:
    """As in `nn.functional`, with a numbered reduction."""
    return functional.binary_cross_entropy_with_logits(
        input, target, weight, pos_weight=pos_weight, reduction=_named(reduction)
    )


@composite(method=False, autocast=FLOAT32)
def kl_div(input: Tensor, target: Tensor, reduction: int = 0, *, log_target: bool = False) -> Tensor:
    """As in `nn.functional`, with a numbered reduction."""
    return functional.kl_div(input, target, log_target=log_target, reduction=_named(reduction))


@composite(method=False, autocast=FLOAT32)
def poisson_nll_loss(input: Tensor, target: Tensor, log_input: bool, full: bool, eps: float, reduction: int) -> Tensor:
    """As in `nn.functional`, with a numbered reduction."""
    return functional.poisson_nll_loss(input, target, log_input, full, eps=eps, reduction=_named(reduction))


@composite(method=False, autocast=FLOAT32)
def hinge_embedding_loss(input: Tensor, target: Tensor, margin: float = 1.0, reduction: int = 0) -> Tensor:
    """As in `nn.functional`, with a numbered reduction."""
    return functional.hinge_embedding_loss(input, target, margin, reduction=_named(reduction))


@composite(autocast=FLOAT32)
def margin_ranking_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, reduction: int = 0
) -> Tensor:
    """As in `nn.functional`, with a numbered reduction."""
    return functional.margin_ranking_loss(input1, input2, target, margin, reduction=_named(reduction))


@composite(autocast=FLOAT32)
def cosine_embedding_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, reduction: int = 0
) -> Tensor:
    """As in `nn.functional`, with a numbered reduction."""
    return functional.cosine_embedding_loss(input1, input2, target, margin, reduction=_named(reduction))


@composite(autocast=FLOAT32)
def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2.0,
    eps: float = 1e-06,
    swap: bool = False,
    reduction: int = 0,
) -> Tensor:
    """As in `nn.functional`, with a numbered reduction."""
    return functional.triplet_margin_loss(anchor, positive, negative, margin, p, eps, swap, reduction=_named(reduction))
