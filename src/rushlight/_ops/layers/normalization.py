"""Normalisation by mean and variance. Layers, groups, instances and batches differ only in how the elements are cut."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.limits import finfo
from ..._base.typing import Builder, Call, DType, Ints, Tensor
from ..._core import kernels
from ..._devices.interface import element_dtype
from ..._dispatch.definitions import composite, operator
from ..._dispatch.rules import FLOAT32_ON_GPU
from ..checks import check_floating
from ..reductions.rescaling import unit_scale
from ..shape.join import cat
from ..steps import Step
from .running_averages import move_towards

# The rows of the moments, which the `normalize` kernel describes.
MOMENTS = MEAN, VARIANCE, SCALE, CENTRE, INVERSE = range(5)


class Cut:
    """Which elements share their moments, as the `form` of the `normalize` kernel."""

    __slots__ = ("centres", "eps", "form", "moves_channels", "node")

    def __init__(self, node: str, form: Ints, eps: float, centres: bool = True, moves_channels: bool = False) -> None:
        self.node, self.form, self.eps, self.centres = node, form, eps, centres
        self.moves_channels = moves_channels  # Whether the form has dimension 1 innermost.

    def arranged(self, tensor: Tensor, dtype: DType) -> Tensor:
        if self.moves_channels:
            tensor = tensor.permute(0, *range(2, tensor.ndim), 1)
        return tensor if tensor._is_row_major and tensor.dtype is dtype else tensor.to(dtype).contiguous()

    def restored(self, tensor: Tensor) -> Tensor:
        return tensor.permute(0, -1, *range(1, tensor.ndim - 1)) if self.moves_channels else tensor


def _dense(tensor: Tensor | None, dtype: DType, also: DType | None = None) -> Tensor | None:
    if tensor is None or (tensor._is_row_major and (tensor.dtype is dtype or tensor.dtype is also)):
        return tensor
    return tensor.to(dtype).contiguous()


@operator(returns=("output", "moments"))
def _normalize(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, known: Tensor | None, cut: Cut
) -> tuple[Tensor, Tensor]:
    """The moments, if they are not `known`, are measured."""
    dtype, device, form = input.dtype._computed_as, input.device, cut.form
    is_direct = input.is_cpu and form[1] == form[3] == 1
    source = cut.arranged(input, input.dtype if is_direct else element_dtype(input))
    out = _core.empty(source.shape, source.dtype, device)
    moments = _core.empty((len(MOMENTS), form[0], form[4]), dtype, device)
    if known is not None:
        kernels(input).copy(_core.narrow(moments, 0, MEAN, 2), known.view(2, 1, form[4]))
    if 0 not in form:
        own = input.dtype if is_direct else dtype
        weight, bias = _dense(weight, dtype, own), _dense(bias, dtype, own)
        kernels(input).normalize(out, moments, source, weight, bias, form, cut.eps, cut.centres, known is None)
    return cut.restored(out if out.dtype is input.dtype else out.to(input.dtype)), moments


def _composite_gradients(
    grad: Tensor, source: Tensor, weight: Tensor | None, known: Tensor | None, moments: Tensor, cut: Cut
) -> tuple[Tensor, Tensor, Tensor]:
    samples, rows, channels, inner, groups = cut.form
    width, within, across = channels // max(groups, 1), (1, 3, 4), (0, 1, 4)
    values, grad = (each.reshape(samples, rows, groups, width, inner) for each in (source, grad))
    scale, centre, inverse = moments.detach()[SCALE:].reshape(3, samples, 1, groups, 1, 1)
    values = values * scale - centre
    if known is None:
        values = values - values.mean(within, True) if cut.centres else values
        inverse = ((values * values).mean(within, True) + cut.eps * scale * scale).rsqrt()
    values = values * inverse
    slope = weighted = grad if weight is None else grad * weight.reshape(groups, width, 1)
    if known is None:
        slope = weighted - values * (weighted * values).mean(within, True)
        slope = slope - weighted.mean(within, True) if cut.centres else slope
    return (slope * (inverse * scale)).reshape(source.shape), (grad * values).sum(across), grad.sum(across)


def _gradients(
    grad: Tensor,
    needs: tuple[bool, ...],
    input: Tensor,
    weight: Tensor | None,
    bias_shape: Any,
    known: Tensor | None,
    moments: Tensor,
    cut: Cut,
) -> tuple[Tensor | None, ...]:
    dtype, form = moments.dtype, cut.form
    is_composed = not _core.may_call_kernels() or 0 in form
    stored = dtype if is_composed else element_dtype(input)
    source, grad = cut.arranged(input, stored), cut.arranged(grad, stored)
    out: Tensor | None
    if is_composed:
        out, of_weight, of_bias = _composite_gradients(grad, source, weight, known, moments, cut)
    else:
        out = _core.empty(source.shape, stored, input.device) if needs[0] else None
        affine = _core.empty((2, form[2]), dtype, input.device)
        kernels(input).normalize_backward(
            out, affine, grad, moments, source, _dense(weight, dtype), form, cut.eps, cut.centres, known is None
        )
        of_weight, of_bias = _core.select(affine, 0, 0), _core.select(affine, 0, 1)
    # The copies give each parameter's gradient memory of its own.
    return (
        None if out is None else cut.restored(out),
        of_weight.view(weight.shape).clone() if needs[1] and weight is not None else None,
        of_bias.view(bias_shape).clone() if needs[2] else None,
    )


_normalize.derivatives(input=_gradients, weight=_gradients, bias=_gradients, known=None)


@_normalize.rule("batching")
def _(call: Call, input: Tensor, weight: Tensor | None, bias: Tensor | None, known: Tensor | None, cut: Any) -> Any:
    samples, rows, channels, inner, groups = cut.form
    source = input.permute(0, *range(2, input.ndim), 1) if cut.moves_channels else input
    is_affine_apart = any(map(call.varies, (weight, bias, known)))
    if known is not None and call.varies(known):
        moments = known.to(input.dtype._computed_as).view(2, 1, groups).expand(2, samples, groups)
        mean, variance = moments[:, 0, :, None]
        out = (source.reshape(samples * rows, channels, inner) - mean) * (variance + cut.eps).rsqrt()
    else:
        from copy import copy

        whole = copy(cut)
        whole.form, whole.moves_channels = call.times(cut.form), False
        affine = {"weight": None, "bias": None} if is_affine_apart else {}
        out, moments = call.run(input=call.rows(source), cut=whole, **affine)
        out, moments = call.batched((out, moments.unflatten(1, (call.size, samples)).transpose(0, 1)))
    if is_affine_apart:
        out = out.reshape(samples * rows, channels, inner)
        out = out if weight is None else out * weight.reshape(channels, 1)
        out = out if bias is None else out + bias.reshape(channels, 1)
        out = out.reshape(source.shape).to(input.dtype)
    return cut.restored(out), moments


def _check_parameters(input: Tensor, shape: Ints, **parameters: Tensor | None) -> None:
    dtype = input.dtype
    if not dtype.is_floating_point:
        check_floating(input)
    for name, each in parameters.items():
        if each is None:
            continue
        if each.shape != shape:
            raise RuntimeError(f"{name} must have the shape {list(shape)}, not {list(each.shape)}")
        if each.dtype is not dtype and each.dtype is not dtype._computed_as:
            raise RuntimeError(f"an input of {dtype} cannot take a {name} of {each.dtype}")


def _trailing_form(input: Tensor, normalized_shape: Ints) -> Ints:
    shape, count = tuple(input.shape), len(normalized_shape)
    if not count or shape[-count:] != normalized_shape:
        raise RuntimeError(
            f"normalized_shape must be one or more last sizes of the shape {list(shape)}, not {list(normalized_shape)}"
        )
    return math.prod(shape[:-count]), 1, math.prod(normalized_shape), 1, 1


def _composed(cut: Cut) -> Callable[..., Any]:
    """For a `Step`: the gradients of `_normalize`, whose moments are measured again unless they are given."""

    def gradients(grad: Tensor, needs: Any, input: Tensor, weight: Any, bias: Any, *given: Tensor) -> Any:
        known = cat(given) if given else None
        moments = _normalize(input.detach(), None, None, known, cut)[1]
        return _gradients(grad, needs, input, weight, None if bias is None else bias.shape, known, moments, cut)

    return gradients


@composite(method=False, autocast=FLOAT32_ON_GPU)
def layer_norm(
    input: Tensor,
    normalized_shape: Ints,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    cudnn_enable: bool = True,
) -> Tensor:
    """Bring the last dimensions to mean 0 and variance 1, then multiply by `weight` and add `bias`."""
    cut = Cut("NativeLayerNormBackward0", _trailing_form(input, normalized_shape), eps)
    _check_parameters(input, normalized_shape, weight=weight, bias=bias)
    return _normalize(input, weight, bias, None, cut)[0]


@layer_norm.rule("aten")
def _(aten: Any, input: Tensor, shape: Ints, weight: Any, bias: Any, eps: float, _cudnn: bool) -> Tensor:
    cut = Cut("NativeLayerNormBackward0", _trailing_form(input, shape), eps)
    return Step(
        cut.node,
        lambda input, weight, bias: aten.native_layer_norm.default(input, shape, weight, bias, eps),
        lambda grad, needs, input, weight, bias, *moments: aten.native_layer_norm_backward.default(
            grad, input, shape, *moments, weight, bias, needs
        ),
        _composed(cut),
    )(input, weight, bias)[0]


@layer_norm.rule("onnx")
def _(g: Builder, input: Tensor, normalized_shape: Ints, weight: Tensor | None, bias: Tensor | None, eps: float) -> Any:
    if g.opset < 17:
        values = _standardized_in_onnx(g, input, tuple(range(-len(normalized_shape), 0)), eps)
        values = values if weight is None else values * weight
        return values if bias is None else values + bias
    given = [each for each in (input, weight, bias) if each is not None]
    dtype = g.promoted(*given)[0].dtype
    scale = g.full(normalized_shape, 1, dtype) if weight is None else weight.to(dtype)
    shift, stash = bias if bias is None else bias.to(dtype), dtype._computed_as
    return g.LayerNormalization(
        input.to(dtype), scale, shift, axis=-len(normalized_shape), epsilon=eps, stash_type=stash
    )


@composite(method=False, autocast=FLOAT32_ON_GPU)
def rms_norm(input: Tensor, normalized_shape: Ints, weight: Tensor | None = None, eps: float | None = None) -> Tensor:
    """Divide the last dimensions by their root mean square, then multiply by `weight`.

    By default `eps` is the resolution of the dtype that the computation is done in.
    """
    if input.ndim < len(normalized_shape):
        raise ValueError(f"the shape {list(input.shape)} is too short for normalized_shape={list(normalized_shape)}")
    form, dtype = _trailing_form(input, normalized_shape), input.dtype._computed_as
    if weight is not None and weight.shape != normalized_shape:
        raise RuntimeError(f"weight must have the shape {list(normalized_shape)}, not {list(weight.shape)}")
    if not dtype.is_complex:
        check_floating(input)
    eps = finfo(dtype).eps if eps is None else eps
    if dtype.is_complex:
        dims = tuple(range(-len(normalized_shape), 0))
        # Beside an `eps`, small elements need no scale, and a large one could make that overflow.
        scale = unit_scale(input, dims).clamp(max=eps**-0.5 if eps > 0 else math.inf)
        values = input * scale
        scaled = (values * ((values * values).mean(dims, True) + eps * scale * scale).rsqrt()).to(input.dtype)
        return scaled if weight is None else scaled * weight.to(input.dtype)
    if _core.would_dispatch((input, weight)):
        values = input.to(dtype)
        values = values * (values.pow(2).mean(tuple(range(-len(normalized_shape), 0)), True) + eps).rsqrt()
        return (values if weight is None else values * weight).to(input.dtype)
    node = "MulBackward0" if dtype is input.dtype else "ToCopyBackward0"
    return _normalize(input, weight, None, None, Cut(node, form, eps, False))[0]


@rms_norm.rule("onnx")
def _(g: Builder, input: Tensor, normalized_shape: Ints, weight: Tensor | None, eps: float | None) -> Any:
    (values,), dims = g.widened(input), tuple(range(-len(normalized_shape), 0))
    eps = finfo(values.dtype).eps if eps is None else eps
    if g.opset >= 23 and weight is not None and weight.dtype is input.dtype is _dtypes.float32:
        return g.RMSNormalization(input, weight, axis=dims[0], epsilon=eps)
    values = values / ((values**2).mean(dims, True) + eps).sqrt()
    return values if weight is None else values * weight


def _channel_cut(node: str, input: Tensor, groups: int | None, eps: float, keeps_layout: bool = True) -> Cut:
    """Without `groups`, each channel has one pair of moments for the whole batch."""
    samples, channels, space = input.size(0), input.size(1), input.shape[2:]
    moves = (
        keeps_layout
        and not input._is_row_major
        and input.ndim in (4, 5)
        and input.permute(0, *range(2, input.ndim), 1)._is_row_major
    )
    rows, inner = (math.prod(space), 1) if moves else (1, math.prod(space))
    form = (
        (1, samples * rows, channels, inner, channels) if groups is None else (samples, rows, channels, inner, groups)
    )
    return Cut(node, form, eps, True, moves)


def _standardized_in_onnx(g: Builder, input: Tensor, dims: Ints, eps: float) -> Any:
    (values,) = g.widened(input)
    if dims == tuple(range(2, input.ndim)) != () and values.dtype is _dtypes.float32:
        ones, zeros = (g.full(input.shape[1:2], each, values.dtype) for each in (1, 0))
        return g.InstanceNormalization(values, ones, zeros, epsilon=eps)
    gaps = values - values.mean(dims, True)
    return gaps / ((gaps**2).mean(dims, True) + eps).sqrt()


def _affine_in_onnx(g: Builder, values: Tensor, weight: Tensor | None, bias: Tensor | None) -> Any:
    values = values if weight is None else values * g.along(weight, 1, values.ndim)
    return values if bias is None else values + g.along(bias, 1, values.ndim)


@composite(method=False, autocast=FLOAT32_ON_GPU)
def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    cudnn_enabled: bool = True,
) -> Tensor:
    """Bring each group of channels in each sample to mean 0 and variance 1, then scale and shift each channel."""
    cut = _channel_cut("NativeGroupNormBackward0", input, num_groups, eps)
    if num_groups < 1 or input.size(1) % num_groups:
        raise RuntimeError(f"the channels of the shape {list(input.shape)} do not divide into {num_groups} groups")
    _check_parameters(input, (input.size(1),), weight=weight, bias=bias)
    return _normalize(input, weight, bias, None, cut)[0]


@group_norm.rule("aten")
def _show_group_norm(aten: Any, input: Tensor, groups: int, weight: Any, bias: Any, eps: float, _cudnn: bool) -> Tensor:
    cut = _channel_cut("NativeGroupNormBackward0", input, groups, eps)
    sizes = input.size(0), input.size(1), math.prod(input.shape[2:]), groups
    return Step(
        cut.node,
        lambda *tensors: aten.native_group_norm.default(*tensors, *sizes, eps),
        lambda grad, needs, input, weight, _, *moments: aten.native_group_norm_backward.default(
            grad, input, *moments, weight, *sizes, needs
        ),
        _composed(cut),
    )(input, weight, bias)[0]


@group_norm.rule("onnx")
def _(g: Builder, input: Tensor, num_groups: int, weight: Tensor | None, bias: Tensor | None, eps: float) -> Any:
    groups = input.reshape((input.size(0), num_groups, input.size(1) // num_groups * math.prod(input.shape[2:])))
    return _affine_in_onnx(g, _standardized_in_onnx(g, groups, (2,), eps).reshape(input.shape), weight, bias)


def _with_running_moments(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor | None,
    variance: Tensor | None,
    measures: bool,
    momentum: float,
    cut: Cut,
) -> Tensor:
    samples, rows, channels, inner, _ = cut.form
    _check_parameters(input, (channels,), weight=weight, bias=bias, running_mean=mean, running_var=variance)
    if mean is None or variance is None:
        if not measures:
            raise RuntimeError("running_mean and running_var are needed when the input's own statistics are not used")
        if mean is not variance:
            raise ValueError("give both running_mean and running_var, or neither")
        return _normalize(input, weight, bias, None, cut)[0]
    if mean._is_differentiated or variance._is_differentiated:
        raise RuntimeError("no gradient flows to running_mean or running_var, so they must not require one")
    if not measures:
        return _normalize(input, weight, bias, cat((mean, variance)), cut)[0]
    # The mean is written first, and must not be left ahead of a variance that is refused.
    if variance.device != mean.device or _core.may_overlap_itself(variance.shape, variance.stride()):
        raise RuntimeError(f"running_var must be on {mean.device}, as running_mean is, and must not be expanded")
    out, moments = _normalize(input, weight, bias, None, cut)
    if input.numel():
        count, moments = rows * inner, moments.detach()
        moments = moments if samples == 1 else moments.mean(1, True)
        unbiased = moments[1, 0] * (count / (count - 1) if count > 1 else math.nan)
        for running, latest in (mean, moments[0, 0]), (variance, unbiased):
            move_towards(running, latest, momentum)
    return out


@composite(method=False)
def batch_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool,
) -> Tensor:
    """`nn.functional.batch_norm`, with the parameters before the running statistics."""
    cut = _channel_cut("NativeBatchNormBackward0", input, None, eps)
    return _with_running_moments(input, weight, bias, running_mean, running_var, training, momentum, cut)


@batch_norm.rule("aten")
def _show_batch_norm(aten: Any, input: Tensor, weight: Any, bias: Any, *others: Any) -> Tensor:
    *running, training, momentum, eps, _ = others
    if any(not training if each is None else each.requires_grad for each in running):
        return NotImplemented
    cut = _channel_cut("NativeBatchNormBackward0", input, None, eps)
    step = Step(
        cut.node,
        lambda *tensors: aten.native_batch_norm.default(*tensors[:3], *running, training, momentum, eps),
        lambda grad, needs, input, weight, *saved: aten.native_batch_norm_backward.default(
            grad, input, weight, *running, *saved[-2:], training, eps, needs
        ),
        _composed(cut),
    )
    # In training the gradient does not depend on the running moments, so later steps may write to them.
    return step(input, weight, bias, *(() if training else running))[0]


@batch_norm.rule("onnx")
def _(
    g: Builder,
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    training: bool,
    eps: float,
) -> Any:
    if training:
        return _affine_in_onnx(g, _standardized_in_onnx(g, input, (0, *range(2, input.ndim)), eps), weight, bias)
    affine = (
        g.full(input.shape[1:2], plain, input.dtype) if each is None else each
        for each, plain in ((weight, 1), (bias, 0))
    )
    return g.BatchNormalization(*g.promoted(input, *affine, running_mean, running_var), epsilon=eps)


@composite(method=False)
def instance_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    use_input_stats: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool,
) -> Tensor:
    """`nn.functional.instance_norm`, with the parameters before the running statistics."""
    cut = _channel_cut("ViewBackward0", input, input.size(1), eps, keeps_layout=False)
    return _with_running_moments(input, weight, bias, running_mean, running_var, use_input_stats, momentum, cut)


@instance_norm.rule("aten")
def _(aten: Any, input: Tensor, weight: Any, bias: Any, *others: Any) -> Tensor:
    mean, variance, measures, _, eps, _ = others
    if not measures:
        return _show_batch_norm(aten, input.contiguous(), weight, bias, *others)
    if mean is None and variance is None and input.numel():
        return _show_group_norm(aten, input.contiguous(), input.size(1), weight, bias, eps, False)
    return NotImplemented


@instance_norm.rule("onnx")
def _(
    g: Builder,
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    use_input_stats: bool,
    eps: float,
) -> Any:
    if not use_input_stats:
        return g.call(batch_norm, input, weight, bias, running_mean, running_var, False, 0, eps, False)
    return _affine_in_onnx(g, _standardized_in_onnx(g, input, tuple(range(2, input.ndim)), eps), weight, bias)
