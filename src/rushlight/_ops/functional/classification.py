"""Losses over classes."""

from __future__ import annotations

import math
from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.typing import Builder, Call, Tensor
from ..._core import kernels
from ..._dispatch.definitions import IndexedGrad, composite, operator, with_node_name
from ..._dispatch.rules import FLOAT32
from ..._dispatch.shown import aten_namespace, is_shown
from ..checks import check_floating, check_same_dtype
from ..indexing.gather import elements_grad, select_elements
from ..pointwise.logic import where
from ..precision import rounded
from ..steps import Step
from .reduction import ATEN_REDUCTIONS, chosen_reduction, reduced


def _class_dim(input: Tensor) -> int:
    return 0 if input.ndim == 1 else 1


def _check_weight(input: Tensor, weight: Tensor | None) -> None:
    if weight is not None:
        check_same_dtype(input, weight)
        if weight.shape != (input.size(_class_dim(input)),):
            raise RuntimeError(
                f"the weight must have one element for each class of the shape {list(input.shape)}, not "
                f"the shape {list(weight.shape)}"
            )


def _classes_and_weights(target: Tensor, weight: Tensor | None, ignore_index: int) -> tuple[Tensor, Tensor]:
    """The class of each sample and how much it counts, in at least float32. Ignored ones get class 0 and no weight."""
    counts = target != ignore_index
    classes = target * counts
    if weight is None:
        return classes, counts
    return classes, weight.to(weight.dtype._computed_as).index_select(0, classes.flatten()).view(classes.shape) * counts


@operator
def _nll_loss(input: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int, reduction: str) -> Tensor:
    dim = _class_dim(input)
    classes, weights = _classes_and_weights(target, weight, ignore_index)
    picked = _core.empty(target.shape, input.dtype, input.device)
    selection = select_elements(input, dim, _core.unsqueeze(classes, dim))._replace(error=IndexError)
    kernels(input).gather(_core.unsqueeze(picked, dim), input, selection)
    picked = picked.to(input.dtype._computed_as)
    losses: Tensor = where(target == ignore_index, 0, -picked if weight is None else -picked * weights)
    loss = losses.sum() / weights.sum(dtype=losses.dtype) if reduction == "mean" else reduced(losses, reduction)
    return loss.to(input.dtype)


def _nll_gradient(
    grad: Tensor, input_ndim: int, target: Tensor, weight: Tensor | None, ignore_index: int, reduction: str
) -> IndexedGrad:
    dim = 0 if input_ndim == 1 else 1
    classes, weights = _classes_and_weights(target, weight, ignore_index)
    scale = grad / weights.sum() if reduction == "mean" else grad
    slopes = where(target == ignore_index, 0, -scale * weights)
    return elements_grad(slopes.unsqueeze(dim), dim, classes.unsqueeze(dim))


def _nll_as_step(input: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int, reduction: str) -> Tensor:
    if input.ndim not in (1, 2, 4):
        flat = target.reshape(len(target), 1, math.prod(target.shape[1:]))
        losses = _nll_as_step(input.reshape(*input.shape[:2], *flat.shape[1:]), flat, weight, ignore_index, reduction)
        return losses.view(target.shape) if reduction == "none" else losses
    aten, name = aten_namespace(), "nll_loss2d" if input.ndim == 4 else "nll_loss"
    settings = ATEN_REDUCTIONS.index(reduction), ignore_index
    return Step(
        "NllLoss2DBackward0" if input.ndim == 4 else "NllLossBackward0",
        lambda input, _b, _c, *others: getattr(aten, f"{name}_forward").default(input, *others, *settings),
        lambda grad, _, input, _b, _c, target, weight, total: getattr(aten, f"{name}_backward").default(
            grad, input, target, weight, *settings, total.detach()
        ),
    )(input, None, None, target, weight)[0]


_nll_loss.derivatives(input=_nll_gradient, target=None)


@_nll_loss.rule("batching")
def _(call: Call, input: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int, reduction: str) -> Any:
    if call.varies(weight) or not call.size:
        return NotImplemented
    if input.ndim == 1:
        losses = call.run(input=call.rows(input), target=call.rows(target), weight=None, reduction="none")
    else:
        losses = call.folded(("input", "target"), weight=None, reduction="none")
    # The weights come in here, where their products with short floats can be wide.
    counts, wide = target != ignore_index, input.dtype._computed_as
    shares = counts if weight is None else weight.to(wide)[target * counts].where(counts, 0)
    losses = call.batched(losses).to(wide)
    losses = losses if weight is None else losses * shares
    loss = losses.sum() / shares.sum(dtype=wide) if reduction == "mean" else reduced(losses, reduction)
    return loss.to(input.dtype)


@_nll_loss.rule("onnx")
def _(g: Builder, input: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int, reduction: str) -> Any:
    dim, counts = _class_dim(input), target != ignore_index
    classes = target.to(_dtypes.int64) * counts
    weights = counts if weight is None else g.widened(g.Gather(weight, classes))[0] * counts
    picked = g.Squeeze(g.widened(input)[0].gather(dim, classes.unsqueeze(dim)), axes=[dim])
    losses = g.where(counts, -picked * weights, 0)
    return losses if reduction == "none" else losses.sum() / (weights.sum() if reduction == "mean" else 1)


@composite(autocast=FLOAT32, graph="nll_loss_nd")
def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Minus the log-probability of each sample's class. Classes run along dimension 1, and the mean is weighted."""
    check_floating(input)
    if not input.ndim:
        raise ValueError("the input needs a dimension of classes, but it is 0-d")
    if input.ndim == 1 and target.shape == (1,):
        target = target[0]
    expected = (*input.shape[: _class_dim(input)], *input.shape[2:])
    if target.shape != expected:
        error = ValueError if target.shape[:1] != expected[:1] else RuntimeError
        raise error(
            f"an input of shape {list(input.shape)} needs a target of shape {list(expected)}, not {list(target.shape)}"
        )
    if target.dtype is not _dtypes.int64 and target.dtype is not _dtypes.uint8:
        raise RuntimeError(f"the target must hold class numbers as int64, not {target.dtype}")
    _check_weight(input, weight)
    loss = _nll_as_step if is_shown(input, target, weight) else _nll_loss
    return loss(input, target.long(), weight, ignore_index, chosen_reduction(size_average, reduce, reduction))


@composite(autocast=FLOAT32, graph="cross_entropy_loss")
def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """`nll_loss` of the `log_softmax` of scores. The target holds class numbers, or probabilities shaped as the input.

    `label_smoothing` moves that much of the target's probability to all classes alike.
    """
    reduction, dim = chosen_reduction(size_average, reduce, reduction), _class_dim(input)
    if not 0 <= label_smoothing <= 1:
        raise RuntimeError(f"label_smoothing must be from 0 to 1, got {label_smoothing}")
    has_probabilities = target.shape == input.shape
    if not has_probabilities and not label_smoothing:
        return nll_loss(input.log_softmax(dim), target, weight, None, ignore_index, None, reduction)

    # Each class has a share of the gradient that a short float may be too coarse for, and those shares are summed.
    logs = input.to(input.dtype._computed_as).log_softmax(dim)
    _check_weight(input, weight)
    weight = None if weight is None else weight.to(logs.dtype)
    weighted = logs if weight is None else logs * weight.view(-1, *(1,) * (input.ndim - 2))
    if has_probabilities:
        if not target.dtype.is_floating_point or ignore_index >= 0:
            raise RuntimeError(
                f"a target of the input's shape holds probabilities: it must be floating, not "
                f"{target.dtype}, and takes no ignore_index"
            )
        dtype, target = _core.result_type((input, target)), target.to(target.dtype._computed_as)
        smoothed = target * (1 - label_smoothing) + label_smoothing / input.size(dim) if label_smoothing else target
        loss = reduced(-(weighted * smoothed).sum(dim), reduction, dtype)
        node = {"mean": "DivBackward1", "sum": "NegBackward0"}.get(reduction)
        return with_node_name(loss, node) if node else loss
    sharp = nll_loss(logs, target, weight, None, ignore_index, None, reduction)
    spread = -weighted.mean(dim).masked_fill(target == ignore_index, 0)
    if reduction == "mean":
        spread = spread.sum() / _classes_and_weights(target.long(), weight, ignore_index)[1].sum()
    loss = (1 - label_smoothing) * sharp + label_smoothing * (spread.sum() if reduction == "sum" else spread)
    return rounded(loss, input.dtype)


@composite(keywords={"tensor": "input"})
def one_hot(input: Tensor, num_classes: int = -1) -> Tensor:
    """A new last dimension that holds a one at each element's class. By default it is just long enough."""
    if input.dtype is not _dtypes.int64 or (num_classes < 0 and not input.numel()):
        raise RuntimeError(
            f"expected int64 classes, and num_classes if there are none; got {input.dtype} of shape {list(input.shape)}"
        )
    count = int(input.max()) + 1 if num_classes == -1 else num_classes
    return input.new_zeros(*input.shape, count).scatter_(-1, input.unsqueeze(-1), 1)


@one_hot.rule("onnx")
def _(g: Builder, input: Tensor, num_classes: int) -> Any:
    return input.unsqueeze(-1) == g.arange(g.where(num_classes == -1, input.amax() + 1, num_classes))


__all__ = ["cross_entropy", "nll_loss", "one_hot"]
