"""Convolution in one to three dimensions. Its three kernels are one another's derivatives."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..._base import dtypes as _dtypes
from ..._base.typing import Builder, Call, Ints, Tensor
from ..._core import kernels
from ..._dispatch.definitions import composite, operator
from ..._dispatch.rules import DOT_OF_FILTERS, SHORT
from ..._dispatch.shown import aten_namespace, is_shown
from ..checks import check_ndim, check_same_dtype
from ..shape.padding import constant_pad_nd
from ..steps import Step
from .images import check_images, count_windows, empty_images, has_channels_last, per_dimension

if TYPE_CHECKING:
    from ..._core import Operator

# The stride, the padding before the input, the dilation and the number of groups.
Geometry = tuple[Ints, Ints, Ints, int]
NAMED_PADDINGS = {"same": None, "valid": (0,)}


@operator(linear="input bias, weight bias")
def _convolve(
    input: Tensor, weight: Tensor, bias: Tensor | None, geometry: Geometry, transposed: bool, shape: Ints
) -> Tensor:
    out = empty_images(input, shape, has_channels_last(input) or has_channels_last(weight))
    (kernels(input).convolve_transposed if transposed else kernels(input).convolve)(out, input, weight, bias, *geometry)
    return out


def _aten_settings(size: Ints, kernel: Ints, geometry: Geometry, transposed: bool, made: Ints) -> Any:
    """What follows the tensors in ATen's calls. None if the sides are padded unequally, which those cannot say."""
    stride, padding, dilation, groups = geometry
    wide, narrow = (made, size) if transposed else (size, made)
    left_over = [
        length + 2 * pad - gap * (taps - 1) - 1 - (count - 1) * step
        for length, count, taps, step, pad, gap in zip(wide, narrow, kernel, stride, padding, dilation, strict=True)
    ]
    if min(left_over) < 0:
        return None
    return stride, padding, dilation, transposed, left_over if transposed else [0] * len(size), groups


def convolution_gradients(
    grad: Tensor, needs: Sequence[bool], input: Tensor, weight: Tensor, geometry: Geometry, transposed: bool
) -> tuple[Tensor | None, ...]:
    """Those of the input, the weight and the bias that are needed."""
    sides = (grad, input) if transposed else (input, grad)
    return (
        _convolve(grad, weight, None, geometry, not transposed, input.shape) if needs[0] else None,
        _weight_gradient(*sides, geometry, weight.shape) if needs[1] else None,
        grad.sum((0, *range(2, grad.ndim))) if needs[2] else None,
    )


@_convolve.rule("aten")
def _(
    aten: Any, input: Tensor, weight: Tensor, bias: Tensor | None, geometry: Geometry, transposed: bool, shape: Ints
) -> Tensor:
    settings = _aten_settings(input.shape[2:], weight.shape[2:], geometry, transposed, shape[2:])
    return aten.convolution.default(input, weight, bias, *settings) if settings else NotImplemented


def _convolve_as_step(
    input: Tensor, weight: Tensor, bias: Tensor | None, geometry: Geometry, transposed: bool, shape: Ints
) -> Tensor:
    aten, kernel = aten_namespace(), weight.shape[2:]
    if not (settings := _aten_settings(input.shape[2:], kernel, geometry, transposed, shape[2:])):
        extra = [side for taps, gap in zip(kernel, geometry[2], strict=True) for side in (gap * (taps - 1) % 2, 0)]
        return _convolve_as_step(constant_pad_nd(input, extra[::-1]), weight, bias, geometry, transposed, shape)
    return Step(
        "ConvolutionBackward0",
        lambda *tensors: aten.convolution.default(*tensors, *settings),
        lambda grad, needs, input, weight, bias: aten.convolution_backward.default(
            grad, input, weight, [0] if bias is None else bias.shape, *settings, needs
        ),
        lambda grad, needs, input, weight, _: convolution_gradients(grad, needs, input, weight, geometry, transposed),
    )(input, weight, bias)[0]


_convolve.derivatives(
    input=lambda grad, weight, geometry, transposed, input_shape: _convolve(
        grad, weight, None, geometry, not transposed, input_shape
    ),
    weight=lambda grad, input, geometry, transposed, weight_shape: _weight_gradient(
        *((grad, input) if transposed else (input, grad)), geometry, weight_shape
    ),
    bias=lambda grad: grad.sum((0, *range(2, grad.ndim))),
)


def _side_by_side(call: Call, images: Tensor) -> Tensor:
    """The samples as groups of channels."""
    return call.rows(images).transpose(0, 1).flatten(1, 2)


def _grouped(call: Call, geometry: tuple[Any, ...]) -> tuple[Any, ...]:
    return *geometry[:3], geometry[3] * call.size


def _convolve_shared(
    call: Call, weight: Tensor, bias: Tensor | None, groups: int, transposed: bool, shape: Ints
) -> Any:
    """Where the samples share the input, each group of channels gets the filters of them all."""

    def by_group(tensor: Tensor) -> Tensor:
        return call.rows(tensor).unflatten(1, (groups, len(tensor) // groups)).transpose(0, 1).flatten(0, 2)

    wide = call.run(
        weight=call.rows(weight).transpose(0, 1).flatten(1, 2) if transposed else by_group(weight),
        bias=None if bias is None else by_group(bias),
        shape=(shape[0], call.size * shape[1], *shape[2:]),
    )
    return wide.unflatten(1, (groups, call.size, shape[1] // groups)).movedim(2, 0).flatten(2, 3).contiguous()


@_convolve.rule("batching")
def _(
    call: Call, input: Tensor, weight: Tensor, bias: Tensor | None, geometry: Any, transposed: bool, shape: Ints
) -> Any:
    if not call.varies(weight) and not call.varies(bias):
        return call.folded(("input",), shape=call.times(shape))
    if not call.size:
        return NotImplemented
    if not call.varies(input):
        return _convolve_shared(call, weight, bias, geometry[3], transposed, shape)
    wide = call.run(
        input=_side_by_side(call, input),
        weight=call.rows(weight).flatten(0, 1),
        bias=None if bias is None else call.rows(bias).flatten(),
        geometry=_grouped(call, geometry),
        shape=(shape[0], call.size * shape[1], *shape[2:]),
    )
    return wide.unflatten(1, (call.size, shape[1])).transpose(0, 1).contiguous()


@operator(linear="input, incoming")
def _weight_gradient(input: Tensor, incoming: Tensor, geometry: Geometry, shape: Ints) -> Tensor:
    out = empty_images(input, shape, has_channels_last(input))
    kernels(input).convolve_weight_gradient(out, input, incoming, *geometry)
    return out


@_weight_gradient.rule("aten")
def _(aten: Any, input: Tensor, incoming: Tensor, geometry: Geometry, shape: Ints) -> Tensor:
    if not (settings := _aten_settings(input.shape[2:], shape[2:], geometry, False, incoming.shape[2:])):
        return NotImplemented
    weight = input.new_zeros(()).expand(shape)
    return aten.convolution_backward.default(incoming, input, weight, None, *settings, [False, True, False])[1]


_weight_gradient.derivatives(
    input=lambda grad, incoming, geometry, input_shape: _convolve(incoming, grad, None, geometry, True, input_shape),
    incoming=lambda grad, input, geometry, incoming_shape: _convolve(
        input, grad, None, geometry, False, incoming_shape
    ),
)


@_weight_gradient.rule("batching")
def _(call: Call, input: Tensor, incoming: Tensor, geometry: Any, shape: Ints) -> Any:
    if not call.size:
        return NotImplemented
    wide = call.run(
        input=_side_by_side(call, input),
        incoming=_side_by_side(call, incoming),
        geometry=_grouped(call, geometry),
        shape=call.times(shape),
    )
    return wide.unflatten(0, (call.size, shape[0]))


def _convolve_parts(
    input: Tensor, weight: Tensor, bias: Tensor | None, geometry: Geometry, transposed: bool, shape: Ints
) -> Tensor:
    """A complex convolution, as four real ones."""

    def real(left: Tensor, right: Tensor, start: Tensor | None = None) -> Tensor:
        return _convolve(left, right, start, geometry, transposed, shape)

    real_bias, imaginary_bias = (None, None) if bias is None else (bias.real, bias.imag)
    real_part = real(input.real, weight.real, real_bias) - real(input.imag, weight.imag)
    imaginary_part = real(input.real, weight.imag, imaginary_bias) + real(input.imag, weight.real)
    return real_part + 1j * imaginary_part


def _output_channels(input: Tensor, weight: Tensor, bias: Tensor | None, transposed: bool, groups: int) -> int:
    first, second, *kernel = weight.shape
    if groups < 1 or not first or first % groups or 0 in kernel:
        raise RuntimeError(f"a weight of shape {list(weight.shape)} cannot make {groups} groups of non-empty kernels")
    taken, made = (first, second * groups) if transposed else (second * groups, first)
    if input.shape[1] != taken:
        raise RuntimeError(
            f"a weight of shape {list(weight.shape)} with groups={groups} takes {taken} channels, "
            f"but the input of shape {list(input.shape)} has {input.shape[1]}"
        )
    if bias is not None and bias.shape != (made,):
        raise RuntimeError(f"expected a bias of shape [{made}], got {list(bias.shape)}")
    return made


def _transposed_size(size: Ints, kernel: Ints, geometry: Geometry, output_padding: Ints) -> Ints:
    stride, padding, dilation, _ = geometry
    extra = per_dimension("output_padding", output_padding, len(size), 0)
    if any(more >= max(step, gap) for more, step, gap in zip(extra, stride, dilation, strict=True)):
        raise RuntimeError(
            f"output_padding {list(extra)} must be smaller than the stride {list(stride)} or dilation {list(dilation)}"
        )
    result = [
        (length - 1) * step - 2 * pad + gap * (taps - 1) + more + 1
        for length, taps, step, pad, gap, more in zip(size, kernel, stride, padding, dilation, extra, strict=True)
    ]
    if min(result) < min(1, *size):
        raise RuntimeError(f"padding {list(padding)} leaves an output of size {result} from an input of {list(size)}")
    return tuple(result)


@composite
def _convolution(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Ints,
    padding: Ints | None,
    dilation: Ints,
    output_padding: Ints | None,
    groups: int,
    dims: int,
) -> Tensor:
    """With no `padding` the result keeps the input's size. With an `output_padding` the convolution is transposed."""
    check_images(input, dims)
    if input.ndim == dims + 1:
        batched = _convolution(input[None], weight, bias, stride, padding, dilation, output_padding, groups, dims)
        return batched.squeeze(0)
    check_ndim("weight", weight, dims + 2)
    check_same_dtype(input, weight, weight if bias is None else bias)
    if input.dtype is _dtypes.bool:
        raise NotImplementedError("expected numbers, got a bool tensor")
    transposed = output_padding is not None
    channels = _output_channels(input, weight, bias, transposed, groups)
    size: Ints = input.shape[2:]
    kernel = weight.shape[2:]
    if 0 in size and 0 not in input.shape[:2]:
        raise RuntimeError(f"only the batch or the channels may be empty, but the input's shape is {list(input.shape)}")
    stride, dilation = per_dimension("stride", stride, dims), per_dimension("dilation", dilation, dims)
    if padding is None:
        if max(stride) > 1:
            raise RuntimeError(f"padding='same' needs a stride of 1, got {list(stride)}")
        geometry = (
            stride,
            tuple(gap * (taps - 1) // 2 for gap, taps in zip(dilation, kernel, strict=True)),
            dilation,
            groups,
        )
    else:
        geometry = stride, per_dimension("padding", padding, dims, 0), dilation, groups
        if output_padding is None:
            size = count_windows(size, kernel, *geometry[:3])
        else:
            size = _transposed_size(size, kernel, geometry, output_padding)
    if max(*stride, *geometry[1], *dilation) >= 2**31:
        raise RuntimeError(f"stride, padding and dilation must be below 2**31, got {geometry[:3]}")
    real = _convolve_as_step if is_shown(input, weight, bias) else _convolve
    convolve = _convolve_parts if input.dtype.is_complex else real
    return convolve(input, weight, bias, geometry, transposed, (input.shape[0], channels, *size))


@composite(method=False)
def convolution(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    transposed: bool,
    output_padding: Ints,
    groups: int,
) -> Tensor:
    """Convolve a batch, plainly or transposed, in as many dimensions as the weight has beyond its first two."""
    if not 3 <= weight.ndim <= 5:
        raise RuntimeError(f"the weight must have 3 to 5 dimensions, but its shape is {list(weight.shape)}")
    check_ndim("input", input, weight.ndim)
    extra = output_padding if transposed else None
    return _convolution(input, weight, bias, stride, padding, dilation, extra, groups, weight.ndim - 2)


@convolution.rule("onnx")
def _(
    g: Builder,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Ints,
    padding: Any,
    dilation: Ints,
    transposed: bool,
    output_padding: Ints,
    groups: int,
) -> Any:
    dims = weight.ndim - 2
    stride, dilation = per_dimension("stride", stride, dims), per_dimension("dilation", dilation, dims)
    if padding is None:
        totals = [gap * (taps - 1) for gap, taps in zip(dilation, weight.shape[2:], strict=True)]
        pads = [each // 2 for each in totals] + [each - each // 2 for each in totals]
    else:
        pads = [*padding] * (2 * dims // len(padding))
    settings: Any = {"strides": stride, "pads": pads, "dilations": dilation, "group": groups}
    settings |= {"kernel_shape": weight.shape[2:]} if g.is_static(*weight.shape[2:]) else {}
    settings |= {"output_padding": per_dimension("output_padding", output_padding, dims, 0)} if transposed else {}
    name = "ConvTranspose" if transposed else "Conv"
    return g.with_rank(dims + 2, lambda images: g.op(name, images, weight, bias, **settings), input)


def _define(dims: int) -> tuple[Operator[Tensor], Operator[Tensor]]:
    @composite(name=f"conv{dims}d", method=False, autocast=SHORT, flops=DOT_OF_FILTERS)
    def plain(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Ints = (1,),
        padding: Ints | str = (0,),
        dilation: Ints = (1,),
        groups: int = 1,
    ) -> Tensor:
        """Slide each filter of `weight`, shaped (outputs, inputs / groups, *kernel), over the input and sum products.

        `padding` is the number of zeros on each side, "valid" for none, or "same" to keep the input's size.
        """
        if padding is None:
            raise TypeError("padding must be numbers, 'same' or 'valid', not None")
        if isinstance(padding, str) and padding not in NAMED_PADDINGS:
            raise RuntimeError(f"padding must be numbers, 'same' or 'valid', not {padding!r}")
        zeros = NAMED_PADDINGS[padding] if isinstance(padding, str) else padding
        return _convolution(input, weight, bias, stride, zeros, dilation, None, groups, dims)

    @composite(name=f"conv_transpose{dims}d", method=False, autocast=SHORT)
    def transposed(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Ints = (1,),
        padding: Ints = (0,),
        output_padding: Ints = (0,),
        groups: int = 1,
        dilation: Ints = (1,),
    ) -> Tensor:
        """Spread each element over the result through `weight`, shaped (inputs, outputs / groups, *kernel).

        It is the gradient of the plain convolution. `padding` is cut from each side, and `output_padding` added to the
        far one.
        """
        return _convolution(input, weight, bias, stride, padding, dilation, output_padding, groups, dims)

    @plain.rule("onnx")
    def _(
        g: Builder, input: Tensor, weight: Tensor, bias: Any, stride: Ints, padding: Any, dilation: Ints, groups: int
    ) -> Any:
        zeros = NAMED_PADDINGS[padding] if isinstance(padding, str) else padding
        return g.call(convolution, input, weight, bias, stride, zeros, dilation, False, (0,), groups)

    @transposed.rule("onnx")
    def _(
        g: Builder,
        input: Tensor,
        weight: Tensor,
        bias: Any,
        stride: Ints,
        padding: Ints,
        output_padding: Ints,
        groups: int,
        dilation: Ints,
    ) -> Any:
        return g.call(convolution, input, weight, bias, stride, padding, dilation, True, output_padding, groups)

    return plain, transposed


conv1d, conv_transpose1d = _define(1)
conv2d, conv_transpose2d = _define(2)
conv3d, conv_transpose3d = _define(3)


@composite(method=False, autocast=SHORT)
def conv_tbc(input: Tensor, weight: Tensor, bias: Tensor, pad: int = 0) -> Tensor:
    """`conv1d` for an input shaped (time, batch, channels) and a weight shaped (kernel, inputs, outputs)."""
    check_ndim("input", input, 3)
    check_ndim("weight", weight, 3)
    result = conv1d(input.permute(1, 2, 0), weight.permute(2, 1, 0), bias, padding=pad)
    return result.permute(2, 0, 1).contiguous()
