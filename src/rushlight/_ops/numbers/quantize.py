"""Rounding real numbers to a grid: into a quantized tensor, or back to floats with a gradient for training."""

from __future__ import annotations

from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.dtypes import HELD_AS
from ..._base.limits import iinfo
from ..._base.typing import Builder, DType, Operand, Tensor
from ..._dispatch.definitions import composite, operator
from ..._dispatch.fused import fused
from ..._dispatch.rules import BROADCASTS, FLOAT32_ON_CPU, QUANTIZES
from ..._formula.definition import Coefficient, Value
from ..._kinds.quantized import Quantizer, along_axis
from ..checks import check_floating
from ..pointwise import rounding
from ..pointwise.logic import where

# Below this, a scale is no normal float16.
LEAST_DYNAMIC_SCALE = 6.099999882280827e-05


def _check_zero_points(zero_point: Any, least: int, most: int) -> None:
    if isinstance(zero_point, Tensor):
        points = [] if zero_point.is_meta or zero_point.is_floating_point() else zero_point.reshape(-1).tolist()
    else:
        points = [zero_point]
    if least > most:
        raise RuntimeError(f"the range from {least} to {most} is empty")
    for point in min(points, default=least), max(points, default=most):
        if not least <= point <= most:
            raise RuntimeError(f"the zero point {point} lies outside the range from {least} to {most}")


def _check_channels(input: Tensor, scales: Tensor, zero_points: Tensor, axis: int) -> None:
    if not 0 <= axis < input.ndim or not scales.shape == zero_points.shape == (input.size(axis),):
        raise RuntimeError(
            f"scales of shape {list(scales.shape)} and zero points of shape {list(zero_points.shape)} "
            f"do not suit axis {axis} of the shape {list(input.shape)}"
        )
    check_floating(scales)


def _quantize(input: Tensor, quantizer: Quantizer) -> Tensor:
    if input.dtype is not _dtypes.float32 or quantizer.dtype not in HELD_AS:
        raise RuntimeError(f"expected float32 and a quantized dtype, got {input.dtype} and {quantizer.dtype}")
    _check_zero_points(quantizer.zero_point, iinfo(quantizer.dtype).min, iinfo(quantizer.dtype).max)
    return quantizer.wrap(quantizer.encode(input))


@composite(batching=QUANTIZES)
def _quantize_one(input: Tensor, scale: float, zero_point: int, dtype: DType) -> Tensor:
    return _quantize(input, Quantizer(dtype, scale, zero_point))


@composite(method=False, keywords={"tensors": "input", "scales": "scale", "zero_points": "zero_point"})
def quantize_per_tensor(input: Any, scale: Operand, zero_point: Operand, dtype: DType) -> Any:
    """Round `input / scale + zero_point` to the nearest integer that the quantized `dtype` holds.

    A list of tensors takes a vector of scales and one of zero points.
    """
    if not isinstance(input, tuple | list):
        return _quantize_one(input, scale, zero_point, dtype)
    if not all(isinstance(each, Tensor) and each.shape == (len(input),) for each in (scale, zero_point)):
        raise RuntimeError(f"{len(input)} tensors need vectors of as many scales and zero points")
    return tuple(_quantize_one(*each, dtype) for each in zip(input, scale, zero_point, strict=True))


@composite(method=False, batching=QUANTIZES)
def quantize_per_channel(input: Tensor, scales: Tensor, zero_points: Tensor, axis: int, dtype: DType) -> Tensor:
    """`quantize_per_tensor`, with a scale and a zero point for each slice along `axis`."""
    _check_channels(input, scales, zero_points, axis)
    kinds = [_dtypes.float32] * 2 if zero_points.is_floating_point() else [_dtypes.float64, _dtypes.int64]
    scale, zero_point = scales.detach().to(kinds[0], copy=True), zero_points.detach().to(kinds[1], copy=True)
    return _quantize(input, Quantizer(dtype, scale, zero_point, axis))


@composite(method=False)
def quantize_per_tensor_dynamic(input: Tensor, dtype: DType, reduce_range: bool) -> Tensor:
    """Quantize so that the integers just span the elements and zero. `reduce_range` leaves one bit unused."""
    if dtype is _dtypes.float16:
        return input.half()
    if dtype is not _dtypes.quint8 and dtype is not _dtypes.qint8:
        raise RuntimeError(f"expected quint8, qint8 or float16, got {dtype}")
    least, most = (limit // (1 + reduce_range) for limit in (iinfo(dtype).min, iinfo(dtype).max))
    low, high = min(input.min().item(), 0), max(input.max().item(), 0)
    if not high - low < float("inf"):
        raise RuntimeError(f"the elements must be finite, but run from {low} to {high}")
    scale = (high - low) / (most - least) or 0.1
    zero_point = round(most - high / scale if dtype.is_signed else least - low / scale)
    return _quantize(input, Quantizer(dtype, max(scale, LEAST_DYNAMIC_SCALE), zero_point))


def _unclamped_step(input: Value, scale: Value, zero_point: Value, is_fractional: bool) -> Value:
    """The integer nearest to `input / scale + zero_point`. A whole zero point has no say in ties."""
    if is_fractional:
        return rounding.round(input * (1 / scale) + zero_point)
    return rounding.round(input * (1 / scale)) + zero_point


def _clamped(step: Value, least: Value, most: Value) -> Value:
    """NaN becomes `least`."""
    return where(step > least, where(step < most, step, most), least)


@fused
def _snapped(
    input: Value, scale: Operand, zero_point: Operand, least: Coefficient, most: Coefficient, is_fractional: bool
) -> Value:
    return (_clamped(_unclamped_step(input, scale, zero_point, is_fractional), least, most) - zero_point) * scale


@fused
def _unless_clamped(
    grad: Value,
    input: Value,
    scale: Operand,
    zero_point: Operand,
    least: Coefficient,
    most: Coefficient,
    is_fractional: bool,
) -> Value:
    step = _unclamped_step(input, scale, zero_point, is_fractional)
    return where(_clamped(step, least, most) == step, grad, 0)


@operator(batching=BROADCASTS)
def _fake_quantize(input: Tensor, scale: Tensor, zero_point: Tensor, least: int, most: int, node: str) -> Tensor:
    check_floating(input)
    _check_zero_points(zero_point, least, most)
    return _snapped(input, scale, zero_point, least, most, zero_point.is_floating_point()).to(input.dtype)


_fake_quantize.derivatives(
    input=lambda grad, input, scale, zero_point, least, most: _unless_clamped(
        grad, input.detach(), scale, zero_point, least, most, zero_point.is_floating_point()
    ),
    scale=None,
    zero_point=None,
)


@composite(method=False, autocast=FLOAT32_ON_CPU)
def fake_quantize_per_tensor_affine(
    input: Tensor, scale: Operand, zero_point: Operand, quant_min: int, quant_max: int
) -> Tensor:
    """Quantize to the integers from `quant_min` to `quant_max`, and dequantize. Gradients pass unless it clamps."""
    node = f"FakeQuantizePerTensorAffineCachemask{'TensorQparams' * isinstance(scale, Tensor)}Backward0"
    scale, zero_point = (
        (each.detach().clone().view(()) if isinstance(each, Tensor) else _core.from_data(each, dtype)).to(
            input.device, dtype
        )
        for each, dtype in ((scale, _dtypes.float32), (zero_point, _dtypes.int64))
    )
    return _fake_quantize(input, scale, zero_point, quant_min, quant_max, node)


def _snapped_in_onnx(g: Builder, input: Tensor, scale: Any, zero: Any, axis: int | None, least: int, most: int) -> Any:
    """A range of 8 bits gives the pair of operators from which a runtime makes integer layers."""
    scale, zero = g.constant(scale, _dtypes.float32), g.constant(zero)
    dtype = {(0, 255): _dtypes.uint8, (-128, 127): _dtypes.int8}.get((least, most))
    if axis is None:
        scale, zero = scale.reshape(()), zero.reshape(())
    if not dtype or input.dtype is not _dtypes.float32 or zero.dtype.is_floating_point:
        spread = (g.along(each, axis or 0, input.ndim) for each in (scale, zero))
        return g.call(_snapped, input, *spread, least, most, zero.dtype.is_floating_point)
    integers = g.QuantizeLinear(input, scale, zero.to(dtype), axis=axis)
    return g.DequantizeLinear(integers, scale, zero.to(dtype), axis=axis)


@fake_quantize_per_tensor_affine.rule("onnx")
def _(g: Builder, input: Tensor, scale: Operand, zero_point: Operand, quant_min: int, quant_max: int) -> Any:
    return _snapped_in_onnx(g, input, scale, zero_point, None, quant_min, quant_max)


@composite(method=False)
def fake_quantize_per_channel_affine(
    input: Tensor, scale: Tensor, zero_point: Tensor, axis: int, quant_min: int, quant_max: int
) -> Tensor:
    """`fake_quantize_per_tensor_affine`, with a scale and a zero point for each slice along `axis`."""
    _check_channels(input, scale, zero_point, axis)
    if zero_point.dtype not in (_dtypes.int32, _dtypes.float32, _dtypes.float16):
        raise RuntimeError(f"the zero points must be int32, float32 or float16, not {zero_point.dtype}")
    # Observers update these in place, so the graph keeps copies.
    scale, zero_point = (along_axis(each.detach().clone(), axis, input.ndim) for each in (scale.float(), zero_point))
    node = "FakeQuantizePerChannelAffineCachemaskBackward0"
    return _fake_quantize(input, scale, zero_point, quant_min, quant_max, node)


@fake_quantize_per_channel_affine.rule("onnx")
def _(g: Builder, input: Tensor, scale: Tensor, zero_point: Tensor, axis: int, quant_min: int, quant_max: int) -> Any:
    return _snapped_in_onnx(g, input, scale, zero_point, axis, quant_min, quant_max)
