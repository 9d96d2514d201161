"""Layers that summarise each window of their input by one number, in one to three dimensions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from ..._base.typing import Tensor
from .. import functional as F
from ._layer import Layer, Sizes, repeated

__all__ = [
    "AdaptiveAvgPool1d", "AdaptiveAvgPool2d", "AdaptiveAvgPool3d", "AdaptiveMaxPool1d", "AdaptiveMaxPool2d",
    "AdaptiveMaxPool3d", "AvgPool1d", "AvgPool2d", "AvgPool3d", "FractionalMaxPool2d", "FractionalMaxPool3d",
    "LPPool1d", "LPPool2d", "LPPool3d", "MaxPool1d", "MaxPool2d", "MaxPool3d", "MaxUnpool1d", "MaxUnpool2d",
    "MaxUnpool3d",
]  # fmt: skip


class _Pool(Layer):
    """Passes its attributes to the function of `nn.functional` that its class stands for."""

    _function: ClassVar[str]
    _arguments: ClassVar[tuple[str, ...]]

    def forward(self, input: Tensor) -> Any:
        return getattr(F, self._function)(input, **{name: getattr(self, name) for name in self._arguments})


class _MaxPoolNd(_Pool):
    _shown = "kernel_size stride padding dilation ceil_mode"
    _arguments = (*_shown.split(), "return_indices")

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__()
        self.kernel_size, self.stride, self.padding = kernel_size, kernel_size if stride is None else stride, padding
        self.dilation, self.return_indices, self.ceil_mode = dilation, return_indices, ceil_mode


class MaxPool1d(_MaxPoolNd):
    """The largest element of each window of a sequence."""

    _function = "max_pool1d"


class MaxPool2d(_MaxPoolNd):
    """The largest element of each window of an image."""

    _function = "max_pool2d"


class MaxPool3d(_MaxPoolNd):
    """The largest element of each window of a volume."""

    _function = "max_pool3d"


class _MaxUnpoolNd(Layer):
    _shown = "kernel_size stride padding"
    _dims: ClassVar[int]

    def __init__(self, kernel_size: Sizes, stride: Sizes | None = None, padding: Sizes = 0) -> None:
        super().__init__()
        sizes = kernel_size, kernel_size if stride is None else stride, padding
        self.kernel_size, self.stride, self.padding = (repeated(each, self._dims) for each in sizes)

    def forward(self, input: Tensor, indices: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        """`indices` come from pooling with `return_indices`, and `output_size` is the size before that."""
        function = getattr(F, f"max_unpool{self._dims}d")
        return function(input, indices, self.kernel_size, self.stride, self.padding, output_size)


class MaxUnpool1d(_MaxUnpoolNd):
    """Puts the results of `MaxPool1d` back in their places, among zeros."""

    _dims = 1


class MaxUnpool2d(_MaxUnpoolNd):
    """Puts the results of `MaxPool2d` back in their places, among zeros."""

    _dims = 2


class MaxUnpool3d(_MaxUnpoolNd):
    """Puts the results of `MaxPool3d` back in their places, among zeros."""

    _dims = 3


class _AvgPoolNd(_Pool):
    _shown = "kernel_size stride padding"
    _arguments: ClassVar[tuple[str, ...]] = (*_shown.split(), "ceil_mode", "count_include_pad", "divisor_override")

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__()
        self.kernel_size, self.stride, self.padding = kernel_size, kernel_size if stride is None else stride, padding
        self.ceil_mode, self.count_include_pad, self.divisor_override = ceil_mode, count_include_pad, divisor_override


class AvgPool1d(_AvgPoolNd):
    """The mean of each window of a sequence."""

    _function, _arguments = "avg_pool1d", _AvgPoolNd._arguments[:-1]

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        window, steps = repeated(kernel_size, 1), None if stride is None else repeated(stride, 1)
        super().__init__(window, steps, repeated(padding, 1), ceil_mode, count_include_pad)


class AvgPool2d(_AvgPoolNd):
    """The mean of each window of an image."""

    _function = "avg_pool2d"
    _added_later: ClassVar = {"divisor_override": None}


class AvgPool3d(_AvgPoolNd):
    """The mean of each window of a volume."""

    _function = "avg_pool3d"
    _added_later: ClassVar = {"divisor_override": None, "padding": 0, "ceil_mode": False, "count_include_pad": True}


class _LPPoolNd(_Pool):
    _shown = "norm_type kernel_size stride ceil_mode"
    _arguments = tuple(_shown.split())

    def __init__(
        self, norm_type: float, kernel_size: Sizes, stride: Sizes | None = None, ceil_mode: bool = False
    ) -> None:
        super().__init__()
        self.norm_type, self.kernel_size, self.stride, self.ceil_mode = norm_type, kernel_size, stride, ceil_mode


class LPPool1d(_LPPoolNd):
    """The p-norm of each window of a sequence."""

    _function = "lp_pool1d"


class LPPool2d(_LPPoolNd):
    """The p-norm of each window of an image."""

    _function = "lp_pool2d"


class LPPool3d(_LPPoolNd):
    """The p-norm of each window of a volume."""

    _function = "lp_pool3d"


class _AdaptiveMaxPoolNd(_Pool):
    _shown, _arguments = "output_size", ("output_size", "return_indices")

    def __init__(self, output_size: int | Sequence[int | None], return_indices: bool = False) -> None:
        super().__init__()
        self.output_size, self.return_indices = output_size, return_indices


class AdaptiveMaxPool1d(_AdaptiveMaxPoolNd):
    """`MaxPool1d`, with windows chosen to give `output_size`."""

    _function = "adaptive_max_pool1d"


class AdaptiveMaxPool2d(_AdaptiveMaxPoolNd):
    """`MaxPool2d`, with windows chosen to give `output_size`."""

    _function = "adaptive_max_pool2d"


class AdaptiveMaxPool3d(_AdaptiveMaxPoolNd):
    """`MaxPool3d`, with windows chosen to give `output_size`."""

    _function = "adaptive_max_pool3d"


class _AdaptiveAvgPoolNd(_Pool):
    _shown, _arguments = "output_size", ("output_size",)

    def __init__(self, output_size: int | Sequence[int | None]) -> None:
        super().__init__()
        self.output_size = output_size


class AdaptiveAvgPool1d(_AdaptiveAvgPoolNd):
    """`AvgPool1d`, with windows chosen to give `output_size`."""

    _function = "adaptive_avg_pool1d"


class AdaptiveAvgPool2d(_AdaptiveAvgPoolNd):
    """`AvgPool2d`, with windows chosen to give `output_size`."""

    _function = "adaptive_avg_pool2d"


class AdaptiveAvgPool3d(_AdaptiveAvgPoolNd):
    """`AvgPool3d`, with windows chosen to give `output_size`."""

    _function = "adaptive_avg_pool3d"


class _FractionalMaxPoolNd(_Pool):
    _arguments = "kernel_size", "output_size", "output_ratio", "return_indices", "_random_samples"
    _dims: ClassVar[int]

    def __init__(
        self,
        kernel_size: Sizes,
        output_size: Sizes | None = None,
        output_ratio: float | Sequence[float] | None = None,
        return_indices: bool = False,
        _random_samples: Tensor | None = None,
    ) -> None:
        super().__init__()
        self.kernel_size, self.output_size, self.output_ratio = (
            None if each is None else repeated(each, self._dims) for each in (kernel_size, output_size, output_ratio)
        )
        if (output_size is None) == (output_ratio is None):
            raise ValueError("expected exactly one of output_size and output_ratio")
        if not all(0 < ratio < 1 for ratio in self.output_ratio or ()):
            raise ValueError(f"output_ratio must be between 0 and 1, got {output_ratio}")
        self.return_indices = return_indices
        self.register_buffer("_random_samples", _random_samples)


class FractionalMaxPool2d(_FractionalMaxPoolNd):
    """`MaxPool2d`, with random steps that give a chosen size."""

    _function, _dims = "fractional_max_pool2d", 2


class FractionalMaxPool3d(_FractionalMaxPoolNd):
    """`MaxPool3d`, with random steps that give a chosen size."""

    _function, _dims = "fractional_max_pool3d", 3
