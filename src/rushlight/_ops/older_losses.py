"""The losses that PyTorch also offers outside `nn`. Here `reduction` is a number: 0 for none, 1 for mean, 2 for sum."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from .._operator import composite
from .._typing import Tensor


def _loss(name: str, reduction: int, *arguments: Any, **keywords: Any) -> Tensor:
    if reduction not in (0, 1, 2):
        raise RuntimeError(f"reduction must be 0, 1 or 2, not {reduction}")
    function = getattr(import_module("rushlight.nn.functional"), name)
    loss: Tensor = function(*arguments, **keywords, reduction=("none", "mean", "sum")[reduction])
    return loss


@composite(method=False)
def binary_cross_entropy_with_logits(
    input: Tensor, target: Tensor, weight: Tensor | None = None, pos_weight: Tensor | None = None, reduction: int = 0
) -> Tensor:
    """As in `nn.functional`, with a numbered reduction."""
    return _loss("binary_cross_entropy_with_logits", reduction, input, target, weight, pos_weight=pos_weight)


@composite(method=False)
def kl_div(input: Tensor, target: Tensor, reduction: int = 0, *, log_target: bool = False) -> Tensor:
    """As in `nn.functional`, with a numbered reduction."""
    return _loss("kl_div", reduction, input, target, log_target=log_target)


@composite(method=False)
def poisson_nll_loss(input: Tensor, target: Tensor, log_input: bool, full: bool, eps: float, reduction: int) -> Tensor:
    """As in `nn.functional`, with a numbered reduction."""
    return _loss("poisson_nll_loss", reduction, input, target, log_input, full, eps=eps)


@composite(method=False)
def hinge_embedding_loss(input: Tensor, target: Tensor, margin: float = 1.0, reduction: int = 0) -> Tensor:
    """As in `nn.functional`, with a numbered reduction."""
    return _loss("hinge_embedding_loss", reduction, input, target, margin)


@composite
def margin_ranking_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, reduction: int = 0
) -> Tensor:
    """As in `nn.functional`, with a numbered reduction."""
    return _loss("margin_ranking_loss", reduction, input1, input2, target, margin)


@composite
def cosine_embedding_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, reduction: int = 0
) -> Tensor:
    """As in `nn.functional`, with a numbered reduction."""
    return _loss("cosine_embedding_loss", reduction, input1, input2, target, margin)


@composite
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
    return _loss("triplet_margin_loss", reduction, anchor, positive, negative, margin, p, eps, swap)
