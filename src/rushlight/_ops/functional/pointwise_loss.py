"""Makes a loss of a formula: one kernel forward, one backward, and one node for the formula and its reduction."""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ... import _core
from ..._base.typing import Builder, Call, Operand, Size, Tensor
from ..._dispatch.definitions import operator
from ..._dispatch.fused import fused
from ..._dispatch.rules import OPEN_BODY
from ..._dispatch.shown import showing
from ..precision import widened
from ..shape.views import broadcast_tensors
from .reduction import ATEN_REDUCTIONS, reduced

if TYPE_CHECKING:
    from ..._core import Operator

Slope = Callable[[Any, Any, Any], Any]


def _aten_arguments(name: str, setting: Operand, weight: Tensor | None, reduction: str) -> tuple[Any, ...]:
    """What follows the input and the target in ATen's call of this loss."""
    number = ATEN_REDUCTIONS.index(reduction)
    if name == "binary_cross_entropy_with_logits":
        return weight, setting if isinstance(setting, Tensor) else None, number
    if name == "binary_cross_entropy":
        return weight, number
    return (number, setting) if name in ("huber_loss", "smooth_l1_loss") else (number,)


def _rule(slope: Slope, name: str = "") -> Callable[..., Tensor]:
    kernel = fused(lambda grad, input, target, setting: grad * slope(input, target, setting))

    def gradient(
        grad: Tensor, input: Tensor, target: Tensor, setting: Operand, weight: Tensor | None, reduction: str
    ) -> Tensor:
        aten = showing(grad, input, target) if name and input.shape == target.shape else None
        if backward := getattr(aten, f"{name}_backward", None):
            return backward.default(grad, input, target, *_aten_arguments(name, setting, weight, reduction))
        wide = grad.dtype._computed_as
        if reduction == "mean":
            grad = grad.to(wide) / math.prod(_core.broadcast_shapes((input.shape, target.shape)))
        if weight is not None:
            grad = grad * weight.to(_core.promote_types(weight.dtype, wide))
        if input.shape != target.shape:
            # The slopes of what was broadcast have yet to be summed.
            input, target = widened(input, target)[1]
        return kernel(grad, input, target, setting)

    return gradient


def _losses_in_batch(call: Call, input: Tensor, target: Tensor, reduction: str) -> Any:
    short, (input, target) = widened(input, target)
    tensors = call.tensors() | {"input": input, "target": target}
    ndim = max(each.ndim for each in tensors.values())
    losses = call.run(**{name: call.rows(each, ndim) for name, each in tensors.items()}, reduction="none")
    return reduced(call.batched(losses), reduction).to(short)


def pointwise_loss(node: str, value: Slope, input_slope: Slope, target_slope: Slope) -> Operator[Tensor]:
    """The three formulas take the input, the target, and one setting, such as the width of a loss's quadratic part."""
    kernel, name = fused(value), re.sub("(?<=.)([A-Z])", r"_\1", node.removesuffix("Backward0")).lower()

    @operator(node=node, batching=_losses_in_batch, fusion=OPEN_BODY)
    def _loss(input: Tensor, target: Tensor, setting: Operand, weight: Tensor | None, reduction: str) -> Tensor:
        if not (dtype := _core.result_type((input, target))).is_floating_point:
            raise NotImplementedError(f"expected floating-point tensors, got {dtype}")
        short = None
        if dtype._computed_as is not dtype and (reduction != "none" or weight is not None):
            short, (input, target) = widened(input, target)
        losses = kernel(input, target, setting)
        return reduced(losses if weight is None else losses.mul_(weight), reduction, short)

    @_loss.rule("aten")
    def _(aten: Any, input: Tensor, target: Tensor, *others: Any) -> Tensor:
        target = target if target.is_floating_point() else target.to(input.dtype)
        return getattr(aten, name).default(*broadcast_tensors(input, target), *_aten_arguments(name, *others))

    @_loss.rule("onnx")
    def _(g: Builder, input: Tensor, target: Tensor, setting: Operand, weight: Tensor | None, reduction: str) -> Any:
        losses = g.call(kernel, *g.widened(input, target), setting) * (1 if weight is None else weight)
        return losses if reduction == "none" else getattr(losses, reduction)()

    _loss.derivatives(input=_rule(input_slope, name), target=_rule(target_slope))
    return _loss


def check_same_shape(input: Tensor, other: Tensor, name: str) -> None:
    if other.shape != input.shape:
        raise ValueError(f"the {name} must have the input's shape, {list(input.shape)}, not {list(other.shape)}")


def warn_of_broadcast(input: Tensor, target: Tensor) -> None:
    if target.shape != input.shape:
        warnings.warn(
            f"Using a target size ({target.shape}) that differs from the input size ({input.shape}): "
            "the two are broadcast, which is rarely what is meant",
            stacklevel=3,
        )


def check_broadcasts_to(shape: Size, other: Tensor | None, name: str) -> None:
    if other is not None and _core.broadcast_shapes((shape, other.shape)) != shape:
        raise RuntimeError(f"the {name} of shape {list(other.shape)} does not broadcast to the input's, {list(shape)}")
