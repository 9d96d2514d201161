"""A layer that mixes groups of channels."""

from __future__ import annotations

from ..._base.typing import Tensor
from .. import functional as F
from ._layer import Layer

__all__ = ["ChannelShuffle"]


class ChannelShuffle(Layer):
    """Interleaves the channels of `groups` equal groups."""

    _shown = "groups"

    def __init__(self, groups: int) -> None:
        super().__init__()
        self.groups = groups

    def forward(self, input: Tensor) -> Tensor:
        return F.channel_shuffle(input, self.groups)
