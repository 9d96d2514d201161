"""The dropout family."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

from ..._base.typing import Tensor
from ..._dispatch.definitions import composite, with_node_name
from ..layers.dropout import drop


def _checked(p: float) -> float:
    if not 0 <= p <= 1:
        raise ValueError(f"the probability must be from 0 to 1, got {p}")
    return p


@composite
def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """In training, zero each element with probability `p`, and scale up the rest to keep the mean."""
    return drop(input, _checked(p), training, inplace)


def _drop_channels(input: Tensor, p: float, training: bool, inplace: bool, is_batched: bool) -> Tensor:
    if is_batched:
        return drop(input, _checked(p), training, inplace, by_channel=True)
    dropped = drop(input.unsqueeze(0), _checked(p), training, inplace, by_channel=True)
    if not inplace:
        return dropped.squeeze(0)
    return with_node_name(input, "SqueezeBackward4") if training and p else input


@composite
def dropout1d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """`dropout` of whole channels of the shape (batch, channel, length). The batch may be left out."""
    if input.ndim not in (2, 3):
        raise RuntimeError(f"expected 2 or 3 dimensions, got the shape {list(input.shape)}")
    return _drop_channels(input, p, training, inplace, input.ndim == 3)


@composite
def dropout2d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """`dropout` of whole channels of the shape (batch, channel, height, width)."""
    if input.ndim != 4:
        warnings.warn(f"dropout2d() takes dimension 1 of the shape {list(input.shape)} as the channels", stacklevel=2)
    return _drop_channels(input, p, training, inplace, True)


@composite
def dropout3d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """`dropout` of whole channels of the shape (batch, channel, depth, height, width). The batch may be left out."""
    if input.ndim not in (4, 5):
        warnings.warn(f"dropout3d() takes dimension 0 of the shape {list(input.shape)} as the channels", stacklevel=2)
    return _drop_channels(input, p, training, inplace, input.ndim == 5)


@composite
def alpha_dropout(input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False) -> Tensor:
    """Dropout that keeps a mean of 0 and a variance of 1, for use after SELU."""
    return drop(input, _checked(p), training, inplace, is_alpha=True)


@composite
def feature_alpha_dropout(input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False) -> Tensor:
    """`alpha_dropout` of whole channels."""
    return drop(input, _checked(p), training, inplace, by_channel=True, is_alpha=True)


def _captured_as(name: str, batched_ndim: int = 0) -> Callable[..., Tensor]:
    def rule(aten: Any, input: Tensor, p: float, training: bool, inplace: bool) -> Tensor:
        apply = getattr(aten, name + "_" * inplace).default
        if not batched_ndim or input.ndim == batched_ndim:
            return apply(input, _checked(p), training)
        return apply(input.unsqueeze(0), _checked(p), training).squeeze(0)

    return rule


for _op, _rule in {
    dropout: _captured_as("dropout"),
    dropout1d: _captured_as("feature_dropout", 3),
    dropout2d: _captured_as("feature_dropout"),
    dropout3d: _captured_as("feature_dropout", 5),
    alpha_dropout: _captured_as("alpha_dropout"),
    feature_alpha_dropout: _captured_as("feature_alpha_dropout"),
}.items():
    _op.rule("graph")(_rule)

__all__ = ["alpha_dropout", "dropout", "dropout1d", "dropout2d", "dropout3d", "feature_alpha_dropout"]
