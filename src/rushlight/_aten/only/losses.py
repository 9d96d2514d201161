"""Losses, whose reduction ATen gives by number."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import rushlight as torch

from ..._base.typing import Builder, Tensor
from ..._ops.functional import probability, regression
from ...nn import functional as F
from ..kernels import implements, translates
from .gradients import gradient

NONE, MEAN, SUM = range(3)


def _named(reduction: int) -> str:
    if reduction not in (NONE, MEAN, SUM):
        raise RuntimeError(f"the reduction must be 0 for none, 1 for the mean or 2 for the sum, not {reduction}")
    return ("none", "mean", "sum")[reduction]


def _define(names: str, loss: Callable[..., Tensor], parameters: str) -> Callable[..., Tensor]:
    """`parameters` names those that follow the input and the target, in ATen's order."""

    @implements(names)
    def forward(input: Tensor, target: Tensor, *settings: Any) -> Tensor:
        named = dict(zip(parameters.split(), settings, strict=True))
        # The public functions warn of broadcasting, which ATen's do in silence.
        if loss in (F.mse_loss, F.l1_loss, F.smooth_l1_loss, F.huber_loss) and input.shape != target.shape:
            input, target = torch.broadcast_tensors(input, target)
        return loss(input, target, **named | {"reduction": _named(named["reduction"])})

    return forward


def _define_with_backward(name: str, parameters: str) -> None:
    forward = _define(name, getattr(F, name), parameters)

    @implements(f"{name}_backward")
    def backward(grad: Tensor, input: Tensor, target: Tensor, *settings: Any) -> Tensor:
        input = input.expand(torch.broadcast_shapes(input.shape, target.shape)) if target.is_floating_point() else input
        return gradient(lambda input: forward(input, target, *settings), grad, input)


_define_with_backward("binary_cross_entropy", "weight reduction")
_define_with_backward("huber_loss", "reduction delta")
_define_with_backward("mse_loss", "reduction")
_define_with_backward("multi_margin_loss", "p margin weight reduction")
_define_with_backward("smooth_l1_loss", "reduction beta")
_define_with_backward("soft_margin_loss", "reduction")
_define("l1_loss", F.l1_loss, "reduction")
_define("cross_entropy_loss", F.cross_entropy, "weight reduction ignore_index label_smoothing")
_nll_loss = _define("nll_loss nll_loss2d nll_loss_nd", F.nll_loss, "weight reduction ignore_index")
_multilabel_loss = _define("multilabel_margin_loss", F.multilabel_margin_loss, "reduction")


def _weights(input: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int) -> tuple[Tensor, Tensor]:
    """Each sample's class, and how much it counts. An ignored one has class 0 and no weight."""
    counts, wide = target != ignore_index, input.dtype._computed_as
    classes = target.long() * counts
    return classes, counts.to(wide) if weight is None else weight.to(wide)[classes] * counts


@implements("nll_loss_forward nll_loss2d_forward")
def _nll_loss_and_total(
    input: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignore_index: int
) -> tuple[Tensor, Tensor]:
    loss = _nll_loss(input, target, weight, reduction, ignore_index)
    if reduction == NONE and input.ndim > 1:
        return loss, input.new_zeros(())
    return loss, _weights(input, target, weight, ignore_index)[1].detach().sum().to(input.dtype)


@implements("nll_loss_backward nll_loss2d_backward")
def _nll_loss_backward(
    grad: Tensor, input: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignore_index: int, total: Tensor
) -> Tensor:
    dim, target = (0, target.reshape(())) if input.ndim == 1 else (1, target)
    classes, weights = _weights(input, target, weight, ignore_index)
    scale = grad.to(weights.dtype) / total if _named(reduction) == "mean" else grad
    slopes = torch.where(target == ignore_index, 0, -scale * weights).to(input.dtype)
    return slopes.new_zeros(input.shape).scatter_(dim, classes.unsqueeze(dim), slopes.unsqueeze(dim))


@implements("multilabel_margin_loss_forward")
def _multilabel_loss_and_marks(input: Tensor, target: Tensor, reduction: int) -> tuple[Tensor, Tensor]:
    loss, classes = _multilabel_loss(input, target, reduction), torch.atleast_1d(target)
    counts = (classes >= 0).cumprod(-1)
    marks = torch.zeros_like(classes).scatter_add_(-1, classes * counts, counts) > 0
    return loss, marks.to(input.dtype).view(target.shape)


@implements("multilabel_margin_loss_backward")
def _multilabel_backward(grad: Tensor, input: Tensor, target: Tensor, reduction: int, is_target: Tensor) -> Tensor:
    return gradient(lambda input: _multilabel_loss(input, target, reduction), grad, input)


def _translate(name: str, loss: Any, parameters: str) -> Any:
    @translates(name)
    def _(g: Builder, input: Tensor, target: Tensor, *settings: Any) -> Any:
        named = dict(zip(parameters.split(), settings, strict=True))
        if name == "smooth_l1_loss" and not named["setting"]:
            return g.call(loss, input, target, 1e-30, None, _named(named["reduction"]))
        setting = 1 if named.get("setting") is None else named["setting"]
        return g.call(loss, input, target, setting, named.get("weight"), _named(named["reduction"]))


_translate("mse_loss", regression._squared, "reduction")
_translate("smooth_l1_loss", regression._smooth_l1, "reduction setting")
_translate("huber_loss", regression._huber, "reduction setting")
_translate("soft_margin_loss", probability._of_signs, "reduction")
_translate("binary_cross_entropy", probability._of_probabilities, "weight reduction")
_translate("binary_cross_entropy_with_logits", probability._of_logits, "weight setting reduction")
