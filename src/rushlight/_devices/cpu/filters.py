"""Convolutions with filters that are packed once, and an epilogue."""

from __future__ import annotations

from collections.abc import Sequence

from ... import _core
from ..._base.dtypes import dtype as DType
from ..._base.dtypes import float32
from ..._base.records import NamedTuple
from ..._core import Tensor, cpu
from .epilogue import Epilogue, finish
from .packed import PackedMatrix, linear


class Layer(NamedTuple):
    """One convolution for the kernel, which applies a list of them in turn. Its tensors are float32."""

    panels: Tensor  # Of `FilterPanels`, or of a `PackedMatrix` if it has no stride or padding.
    shape: Sequence[int]  # The weight's.
    size: Sequence[int]  # The result's height and width.
    stride: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]
    groups: int
    epilogue: Epilogue


class FilterPanels:
    """Filters as float32, in the order in which this processor's kernels read them."""

    def __init__(self, weight: Tensor, groups: int) -> None:
        self.shape, self.dtype, self.groups = weight.shape, weight.dtype, groups
        self.panels = _core.empty(cpu.filter_panels_shape(weight.shape, groups), float32, "cpu")
        cpu.move_filters(self.panels, weight, groups, True)

    def unpack(self) -> Tensor:
        weight = _core.empty(self.shape, self.dtype, "cpu")
        cpu.move_filters(self.panels, weight, self.groups, False)
        return weight


def fills_lanes(shape: Sequence[int], groups: int) -> bool:
    """Whether panels would be at least a third full. If not, pixels are the better thing to lay along a vector."""
    if 0 in shape:
        return False
    count, depth, width = cpu.filter_panels_shape(shape, groups)
    return count * depth * width <= 3 * shape[0] * shape[1] * shape[2] * shape[3]


class PackedFilters:
    """The weight of a 2-d convolution. Unless it `is_reused`, it is packed for one call alone."""

    def __init__(
        self, weight: Tensor, stride: Sequence[int], dilation: Sequence[int], groups: int, is_reused: bool
    ) -> None:
        self.shape, self.dtype = weight.shape, weight.dtype
        self.stride, self.dilation, self.groups = stride, dilation, groups
        self.is_pointwise = groups == 1 and weight.shape[2:] == (1, 1) and weight.numel() > 0
        self.weight: Tensor | PackedMatrix | FilterPanels = weight
        if self.is_pointwise:
            self.weight = PackedMatrix(weight[:, :, 0, 0]) if is_reused else weight[:, :, 0, 0]
        elif fills_lanes(weight.shape, groups):
            self.weight = FilterPanels(weight, groups)

    def as_layer(self, size: Sequence[int], padding: Sequence[int], epilogue: Epilogue) -> Layer:
        assert not isinstance(self.weight, Tensor)
        bias, residual, *activation = epilogue
        widened = None if bias is None else bias.float(), None if residual is None else as_pixels(residual, float32)
        geometry = self.stride, padding, self.dilation, self.groups
        return Layer(self.weight.panels, self.shape, size, *geometry, Epilogue(*widened, *activation))


def empty_pixels(shape: Sequence[int], dtype: DType) -> Tensor:
    """Images with their channels last."""
    batch, channels, height, width = shape
    return _core.empty((batch, height, width, channels), dtype, "cpu").permute(0, 3, 1, 2)


def as_pixels(images: Tensor, dtype: DType) -> Tensor:
    """The images with their channels last, copied only if they must be."""
    if images.dtype is dtype and images.permute(0, 2, 3, 1)._is_row_major:
        return images
    cpu.copy(made := empty_pixels(images.shape, dtype), images)
    return made


def _rows(images: Tensor) -> Tensor:
    return images.permute(0, 2, 3, 1).flatten(0, 2)


def _sampled(input: Tensor, size: Sequence[int], stride: Sequence[int], padding: Sequence[int]) -> Tensor:
    """The pixels that windows of one pixel meet."""
    (top, left), (down, across) = padding, stride
    inside = input[:, :, -top % down :: down, -left % across :: across]
    if not top and not left and inside.size(2) >= size[0] and inside.size(3) >= size[1]:
        return inside[:, :, : size[0], : size[1]]
    padded = empty_pixels((*input.shape[:2], *size), input.dtype).zero_()
    target = padded[:, :, -(-top // down) :, -(-left // across) :][:, :, : inside.size(2), : inside.size(3)]
    cpu.copy(target, inside[:, :, : target.size(2), : target.size(3)])
    return padded


def convolve_layers(out: Tensor, input: Tensor, layers: Sequence[Layer]) -> None:
    """Apply them in turn, a band of rows at a time. `out` has its channels last."""
    sums = out if out.dtype is float32 else empty_pixels(out.shape, float32)
    # A few channels, as in a network's first layer, are read as they lie.
    is_read_in_place = input.size(1) < 16 and layers[0].panels.ndim == 3
    cpu.convolve_packed(sums, input if is_read_in_place else as_pixels(input, float32), layers)
    if sums is not out:
        cpu.copy(out, sums)


def convolve_packed(
    out: Tensor, input: Tensor, filters: PackedFilters, padding: Sequence[int], epilogue: Epilogue
) -> None:
    """`out` has its channels last. `padding` zeros come before the input, and as many after it as `out` needs."""
    weight, (bias, residual, *activation) = filters.weight, epilogue
    if isinstance(weight, FilterPanels):
        convolve_layers(out, input, [filters.as_layer(out.shape[2:], padding, epilogue)])
    elif filters.is_pointwise:
        rows = _rows(_sampled(input, out.shape[2:], filters.stride, padding))
        linear(_rows(out), rows, weight, Epilogue(bias, None if residual is None else _rows(residual), *activation))
    else:
        cpu.convolve(out, input, weight, bias, filters.stride, padding, filters.dilation, filters.groups)
        finish(out, Epilogue(None, residual, *activation), 1)
