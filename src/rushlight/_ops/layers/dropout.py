"""Zeroing elements, or whole channels, at random."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.typing import Builder, Tensor
from ..._dispatch.definitions import composite, operator
from ..._dispatch.fused import fused
from ..._dispatch.rules import BROADCASTS, DRAWS_LIKE_INPUT
from ..._formula.definition import Coefficient, Condition, Value
from ..checks import check_inexact, check_probability
from ..pointwise.logic import where
from ..random.draws import draw

# The value that SELU approaches from above, which alpha dropout uses in place of zero.
SELU_FLOOR = -1.7580993408473766


@fused
def _scale_or_zero(input: Value, keeps: Condition, scale: Coefficient) -> Value:
    return input * where(keeps, scale, 0)


@operator(
    inplace=True,
    public=False,
    batching=BROADCASTS,
    aten=lambda aten, input, keeps, scale: aten.mul.Tensor(aten.mul.Tensor(input, keeps), scale),
    linear="input",
)
def thin(input: Tensor, keeps: Tensor, scale: float) -> Tensor:
    return _scale_or_zero(input, keeps, scale)


thin.derivatives(input=lambda grad, keeps, scale: thin(grad, keeps, scale), keeps=None)


@composite(
    batching=DRAWS_LIKE_INPUT,
    aten=lambda aten, input, p: aten.empty_like.default(input.detach(), dtype=_dtypes.bool).bernoulli_(1 - p),
)
def _keeps_like(input: Tensor, p: float) -> Tensor:
    keeps = _core.empty_like(input, _dtypes.bool, input.device)
    draw(keeps, _dtypes.bool, "random_below", None, 1 - p)
    return keeps


def survivors(input: Tensor, p: float, by_channel: bool) -> Tensor:
    check_inexact(input)
    if by_channel and input.ndim < 2:
        raise RuntimeError(f"expected a batch and a channel dimension, got the shape {list(input.shape)}")
    return _keeps_like(input.new_empty((*input.shape[:2], *[1] * (input.ndim - 2))) if by_channel else input, p)


def drop(
    input: Tensor, p: float, train: bool, inplace: bool, by_channel: bool = False, is_alpha: bool = False
) -> Tensor:
    """Every form of dropout."""
    check_probability(p)
    if not train or not p or not input.numel():
        return input
    if p == 1:
        return input.mul_(0) if inplace else input * 0
    keeps = survivors(input, p, by_channel)
    apply = thin.inplace if inplace else thin
    if not is_alpha:
        return apply(input, keeps, 1 / (1 - p))
    # An affine map restores the mean and the variance.
    scale = ((SELU_FLOOR**2 * p + 1) * (1 - p)) ** -0.5
    shifts = where(keeps, input.new_full((), -SELU_FLOOR * scale * p), SELU_FLOOR * scale * (1 - p))
    return apply(input, keeps, scale).add_(shifts)


def _define(name: str, doc: str, by_channel: bool, is_alpha: bool) -> None:
    def form(inplace: bool) -> Callable[..., Tensor]:
        def body(input: Tensor, p: float, train: bool) -> Tensor:
            return drop(input, p, train, inplace, by_channel, is_alpha)

        body.__name__, body.__doc__ = f"{name}_" if inplace else name, doc
        return body

    def in_onnx(g: Builder, input: Tensor, p: float, train: bool) -> Any:
        if not train or not p or p == 1:
            return input * 0 if train and p else input
        if not by_channel and not is_alpha:
            return g.Dropout(input, g.constant(p), g.constant(True))
        sizes = (*input.shape[:2], *[1] * (input.ndim - 2)) if by_channel else input.shape
        keeps = g.draw("Uniform", sizes, _dtypes.float32) >= p
        if not is_alpha:
            return input * keeps / (1 - p)
        return (g.where(keeps, input, SELU_FLOOR) - SELU_FLOOR * p) * ((SELU_FLOOR**2 * p + 1) * (1 - p)) ** -0.5

    composite(method=False, onnx=in_onnx)(form(False))
    composite(method=False, function=True, onnx=in_onnx)(form(True))


_define("dropout", "In training, zero each element with probability `p`, and scale up the rest.", False, False)
_define("feature_dropout", "`dropout` of whole channels.", True, False)
_define("alpha_dropout", "Dropout that keeps a mean of 0 and a variance of 1, for use after SELU.", False, True)
_define("feature_alpha_dropout", "`alpha_dropout` of whole channels.", True, True)


@composite(method=False)
def native_dropout(input: Tensor, p: float, train: bool | None) -> tuple[Tensor, Tensor]:
    """`dropout`, and the mask of the elements that it kept. A `train` of None counts as True."""
    check_probability(p)
    if train is False:
        output, keeps = input.clone(), input.new_ones(input.shape, dtype=_dtypes.bool)
    else:
        keeps = survivors(input, p, False)
        output = thin(input, keeps, 1 / (1 - p) if p < 1 else 0.0)
    return output, keeps


@native_dropout.rule("onnx")
def _(g: Builder, input: Tensor, p: float, train: bool | None) -> Any:
    keeps = g.draw("Uniform", input.shape, _dtypes.float32) >= (0 if train is False else p)
    return input if train is False else input * keeps * (1 / (1 - p) if p < 1 else 0), keeps
