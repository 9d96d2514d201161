"""Convolutions and their transposes, in one to three dimensions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from ..._base.typing import DeviceLike, DType, Tensor
from .. import functional as F
from ..parameter import Parameter
from ._layer import Layer, Sizes, check_ndim, repeated
from .lazy import LazyModuleMixin
from .linear import reset_affine

__all__ = [
    "Conv1d", "Conv2d", "Conv3d", "ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d", "LazyConv1d", "LazyConv2d",
    "LazyConv3d", "LazyConvTranspose1d", "LazyConvTranspose2d", "LazyConvTranspose3d",
]  # fmt: skip


class _ConvNd(Layer):
    weight: Parameter
    bias: Parameter | None
    _added_later: ClassVar = {
        "padding_mode": "zeros",
        "padding": lambda conv: tuple(conv._reversed_padding_repeated_twice[::-2]),
        "_reversed_padding_repeated_twice": lambda conv: conv._margins(),
    }

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: tuple[int, ...],
        stride: tuple[int, ...],
        padding: Any,
        dilation: tuple[int, ...],
        transposed: bool,
        output_padding: tuple[int, ...],
        groups: int,
        bias: bool,
        padding_mode: str,
        device: DeviceLike | None = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        modes = ("zeros",) if transposed else ("zeros", "reflect", "replicate", "circular")
        if padding_mode not in modes:
            raise ValueError(f"padding_mode must be one of {modes}, got {padding_mode!r}")
        if isinstance(padding, str) and padding != "valid" and (padding != "same" or set(stride) != {1}):
            raise ValueError(
                f"padding must be sizes, 'valid', or 'same' with a stride of 1, got {padding!r} and {stride}"
            )
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size, self.stride, self.dilation, self.transposed = kernel_size, stride, dilation, transposed
        self.padding, self.output_padding, self.padding_mode = padding, output_padding, padding_mode
        self._reversed_padding_repeated_twice = self._margins()
        self._add_parameter("weight", self._weight_shape(), device, dtype)
        self._add_parameter("bias", (out_channels,), device, dtype, bias)
        self.reset_parameters()

    def _margins(self) -> list[int]:
        """The padding as `F.pad` takes it."""
        if isinstance(self.padding, str):
            spans = zip(self.kernel_size, self.dilation, strict=True)
            totals = [(size - 1) * gap * (self.padding == "same") for size, gap in spans]
        else:
            totals = [2 * margin for margin in repeated(self.padding, len(self.kernel_size))]
        return [side for total in reversed(totals) for side in (total // 2, total - total // 2)]

    def _weight_shape(self) -> tuple[int, ...]:
        inputs, outputs, groups = self.in_channels, self.out_channels, self.groups
        if groups <= 0 or inputs % groups or outputs % groups:
            raise ValueError(f"{inputs} input and {outputs} output channels must be divisible by groups={groups}")
        whole, shared = (inputs, outputs) if self.transposed else (outputs, inputs)
        return whole, shared // groups, *self.kernel_size

    def reset_parameters(self) -> None:
        """Draw the parameters afresh."""
        reset_affine(self.weight, self.bias)

    def extra_repr(self) -> str:
        zeros, ones = (0,) * len(self.kernel_size), (1,) * len(self.kernel_size)
        words = self._changed(padding=zeros, dilation=ones, output_padding=zeros, groups=1)
        words += " bias" * (self.bias is None) + self._changed(padding_mode="zeros")
        return self._describe(f"=in_channels =out_channels kernel_size stride {words}")


class _Conv(_ConvNd):
    _dims: ClassVar[int]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: DeviceLike | None = None,
        dtype: DType | None = None,
    ) -> None:
        window, steps, gaps, zeros = (repeated(each, self._dims) for each in (kernel_size, stride, dilation, 0))
        margins = padding if isinstance(padding, str) else repeated(padding, self._dims)
        geometry = window, steps, margins, gaps, False, zeros
        super().__init__(in_channels, out_channels, *geometry, groups, bias, padding_mode, device, dtype)

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        padding = self.padding
        if self.padding_mode != "zeros":
            input, padding = F.pad(input, self._reversed_padding_repeated_twice, self.padding_mode), 0
        return getattr(F, f"conv{self._dims}d")(input, weight, bias, self.stride, padding, self.dilation, self.groups)

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)


class _ConvTransposeNd(_ConvNd):
    def _output_padding(
        self,
        input: Tensor,
        output_size: Sequence[int] | None,
        stride: Sequence[int],
        padding: Sequence[int],
        kernel_size: Sequence[int],
        num_spatial_dims: int,
        dilation: Sequence[int] | None = None,
    ) -> Sequence[int]:
        """What must be added to the far edges for the result to have `output_size`."""
        if output_size is None:
            return self.output_padding
        if len(output_size) not in (num_spatial_dims, input.ndim):
            raise ValueError(f"output_size needs {num_spatial_dims} or {input.ndim} sizes, got {list(output_size)}")
        wanted, sizes = list(output_size)[-num_spatial_dims:], input.shape[-num_spatial_dims:]
        geometry = zip(sizes, stride, padding, kernel_size, dilation or [1] * num_spatial_dims, strict=True)
        least = [
            (size - 1) * step + (window - 1) * gap + 1 - 2 * margin for size, step, margin, window, gap in geometry
        ]
        extra = [size - bound for size, bound in zip(wanted, least, strict=True)]
        if not all(0 <= each < step for each, step in zip(extra, stride, strict=True)):
            raise ValueError(f"output_size must exceed {least} by less than the stride {stride}, got {wanted}")
        return extra


class _ConvTranspose(_ConvTransposeNd):
    _dims: ClassVar[int]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Sizes = 1,
        padding_mode: str = "zeros",
        device: DeviceLike | None = None,
        dtype: DType | None = None,
    ) -> None:
        sizes = kernel_size, stride, padding, dilation, output_padding
        window, steps, margins, gaps, extra = (repeated(each, self._dims) for each in sizes)
        geometry = window, steps, margins, gaps, True, extra
        super().__init__(in_channels, out_channels, *geometry, groups, bias, padding_mode, device, dtype)

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        """With a stride, several sizes of result are possible, and `output_size` picks one."""
        stride, padding, dilation = self.stride, self.padding, self.dilation
        extra = self._output_padding(input, output_size, stride, padding, self.kernel_size, self._dims, dilation)
        function = getattr(F, f"conv_transpose{self._dims}d")
        return function(input, self.weight, self.bias, stride, padding, extra, self.groups, dilation)


class Conv1d(_Conv):
    """Slides trained filters along sequences of shape (batch, channels, length)."""

    _dims = 1


class Conv2d(_Conv):
    """Slides trained filters over images of shape (batch, channels, height, width)."""

    _dims = 2


class Conv3d(_Conv):
    """Slides trained filters through volumes of shape (batch, channels, depth, height, width)."""

    _dims = 3


class ConvTranspose1d(_ConvTranspose):
    """The transpose of `Conv1d`, in which a stride enlarges the result."""

    _dims = 1


class ConvTranspose2d(_ConvTranspose):
    """The transpose of `Conv2d`, in which a stride enlarges the result."""

    _dims = 2


class ConvTranspose3d(_ConvTranspose):
    """The transpose of `Conv3d`, in which a stride enlarges the result."""

    _dims = 3


class _LazyConvXdMixin(LazyModuleMixin):
    def initialize_parameters(self, input: Tensor, *args: Any, **kwargs: Any) -> None:
        check_ndim(self, input, (self._dims + 1, self._dims + 2), RuntimeError)
        self.in_channels = input.size(-1 - self._dims)
        self._materialize(weight=self._weight_shape(), bias=(self.out_channels,))


class _LazyConv(_LazyConvXdMixin):
    def __init__(
        self,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: DeviceLike | None = None,
        dtype: DType | None = None,
    ) -> None:
        geometry = kernel_size, stride, padding, dilation
        super().__init__(0, out_channels, *geometry, groups, bias, padding_mode, device, dtype)


class _LazyConvTranspose(_LazyConvXdMixin):
    def __init__(
        self,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Sizes = 1,
        padding_mode: str = "zeros",
        device: DeviceLike | None = None,
        dtype: DType | None = None,
    ) -> None:
        geometry = kernel_size, stride, padding, output_padding
        super().__init__(0, out_channels, *geometry, groups, bias, dilation, padding_mode, device, dtype)


class LazyConv1d(_LazyConv, Conv1d):
    """A `Conv1d` that takes `in_channels` from its first input."""

    cls_to_become = Conv1d


class LazyConv2d(_LazyConv, Conv2d):
    """A `Conv2d` that takes `in_channels` from its first input."""

    cls_to_become = Conv2d


class LazyConv3d(_LazyConv, Conv3d):
    """A `Conv3d` that takes `in_channels` from its first input."""

    cls_to_become = Conv3d


class LazyConvTranspose1d(_LazyConvTranspose, ConvTranspose1d):
    """A `ConvTranspose1d` that takes `in_channels` from its first input."""

    cls_to_become = ConvTranspose1d


class LazyConvTranspose2d(_LazyConvTranspose, ConvTranspose2d):
    """A `ConvTranspose2d` that takes `in_channels` from its first input."""

    cls_to_become = ConvTranspose2d


class LazyConvTranspose3d(_LazyConvTranspose, ConvTranspose3d):
    """A `ConvTranspose3d` that takes `in_channels` from its first input."""

    cls_to_become = ConvTranspose3d
