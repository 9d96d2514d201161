"""Layers that add margins to the last one to three dimensions. The sizes come in pairs, the last dimension's first."""

from __future__ import annotations

from typing import ClassVar

from ..._base.typing import Tensor
from .. import functional as F
from ._layer import Layer, Sizes, repeated

__all__ = [
    "CircularPad1d", "CircularPad2d", "CircularPad3d", "ConstantPad1d", "ConstantPad2d", "ConstantPad3d",
    "ReflectionPad1d", "ReflectionPad2d", "ReflectionPad3d", "ReplicationPad1d", "ReplicationPad2d", "ReplicationPad3d",
    "ZeroPad1d", "ZeroPad2d", "ZeroPad3d",
]  # fmt: skip


class _PadNd(Layer):
    _shown = "=padding"
    _mode: ClassVar[str]
    _dims: ClassVar[int]

    def __init__(self, padding: Sizes) -> None:
        super().__init__()
        self.padding = repeated(padding, 2 * self._dims)

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, self._mode)


class _ConstantPadNd(_PadNd):
    _shown = "padding value"

    def __init__(self, padding: Sizes, value: float) -> None:
        super().__init__(padding)
        self.value = value

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, "constant", self.value)


class _ZeroPadNd(_ConstantPadNd):
    _shown = "=padding"

    def __init__(self, padding: Sizes) -> None:
        super().__init__(padding, 0.0)


class ConstantPad1d(_ConstantPadNd):
    """Pads a sequence with `value`."""

    _dims = 1


class ConstantPad2d(_ConstantPadNd):
    """Pads an image with `value`."""

    _dims = 2


class ConstantPad3d(_ConstantPadNd):
    """Pads a volume with `value`."""

    _dims = 3


class ZeroPad1d(_ZeroPadNd, ConstantPad1d):
    """Pads a sequence with zeros."""


class ZeroPad2d(_ZeroPadNd, ConstantPad2d):
    """Pads an image with zeros."""


class ZeroPad3d(_ZeroPadNd, ConstantPad3d):
    """Pads a volume with zeros."""


class ReflectionPad1d(_PadNd):
    """Pads a sequence with its mirror image."""

    _mode, _dims = "reflect", 1


class ReflectionPad2d(_PadNd):
    """Pads an image with its mirror image."""

    _mode, _dims = "reflect", 2


class ReflectionPad3d(_PadNd):
    """Pads a volume with its mirror image."""

    _mode, _dims = "reflect", 3


class ReplicationPad1d(_PadNd):
    """Pads a sequence by repeating its ends."""

    _mode, _dims = "replicate", 1


class ReplicationPad2d(_PadNd):
    """Pads an image by repeating its edges."""

    _mode, _dims = "replicate", 2


class ReplicationPad3d(_PadNd):
    """Pads a volume by repeating its faces."""

    _mode, _dims = "replicate", 3


class CircularPad1d(_PadNd):
    """Pads a sequence by wrapping around."""

    _mode, _dims = "circular", 1


class CircularPad2d(_PadNd):
    """Pads an image by wrapping around."""

    _mode, _dims = "circular", 2


class CircularPad3d(_PadNd):
    """Pads a volume by wrapping around."""

    _mode, _dims = "circular", 3
