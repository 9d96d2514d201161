"""Evenly spaced values."""

from __future__ import annotations

import math
from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.typing import Builder, DeviceLike, DType, Number, Operand, Tensor
from ..._core import get_default_dtype, kernels
from ..._dispatch.definitions import factory
from ..._dispatch.out import fills_any_shape
from ..._dispatch.rules import SAMPLE_BY_SAMPLE


def _check_steps(start: Number, end: Number, step: Number) -> None:
    if not step or not math.isfinite(end - start) or not (end - start) * step >= 0:
        raise RuntimeError(f"steps of {step} do not lead from {start} to {end}")


@fills_any_shape
@factory
def arange(
    start: Number = 0,
    end: Number | None = None,
    step: Number = 1,
    *,
    dtype: DType | None = None,
    device: DeviceLike | None = None,
) -> Tensor:
    """The values from `start` up to but not including `end`, `step` apart. One argument is the end."""
    if end is None:
        start, end = 0, start
    are_integers = isinstance(start, int) and isinstance(end, int) and isinstance(step, int)
    dtype = dtype or (_dtypes.int64 if are_integers else get_default_dtype())
    if dtype is _dtypes.bool or dtype.is_complex:
        raise NotImplementedError(f"not implemented for {dtype}")
    _check_steps(start, end, step)
    if dtype is _dtypes.int64 and abs(step) >= 1:
        start, end, step, are_integers = int(start), int(end), int(step), True
    count = -((start - end) // step) if are_integers else math.ceil(min((end - start) / step, 2.0**63))
    if not dtype.is_floating_point:
        start, step = int(start), int(step)
    out = _core.empty((min(count, 2**63 - 1),), dtype, device)
    kernels(out).fill_range(out, start, step)
    return out


@arange.rule("aten")
def _(aten: Any, start: Number, end: Number | None, step: Number, **options: Any) -> Tensor:
    if type(step) is not int or step != 1:
        return aten.arange.start_step(*((0, start) if end is None else (start, end)), step, **options)
    return aten.arange.default(start, **options) if end is None else aten.arange.start(start, end, **options)


@arange.rule("onnx")
def _(g: Builder, start: Number, end: Number | None, step: Number, dtype: DType) -> Any:
    given = (0, start, step) if end is None else (start, end, step)
    are_integers = not any(g.constant(each).dtype.is_floating_point for each in given)
    if are_integers or (dtype is _dtypes.int64 and abs(step) >= 1):
        start, end, step = map(g.whole, given)
        is_plain = g.is_static(start, step) and (start, step) == (0, 1) and g.is_size(end)
        return g.arange(end) if is_plain else g.Range(g.constant(start), end, step)
    start, end, step = (g.constant(each, _dtypes.float64) for each in given)
    places = g.arange(g.whole(((end - start) / step).ceil()))
    return start + places * step if dtype.is_floating_point else start.trunc() + places * step.trunc()


def _span(start: Operand, end: Operand, dtype: DType | None) -> tuple[Number, Number, DType]:
    """The two ends as numbers of the dtype's kind, and that dtype."""
    if any(isinstance(each, Tensor) and each.ndim for each in (start, end)):
        raise RuntimeError(f"the ends must be numbers or 0-d tensors, not {start} and {end}")
    start, end = (each.item() if isinstance(each, Tensor) else each for each in (start, end))
    is_complex = isinstance(start, complex) or isinstance(end, complex)
    dtype = dtype or (get_default_dtype().to_complex() if is_complex else get_default_dtype())
    if is_complex and not dtype.is_complex:
        raise RuntimeError(f"the complex range from {start} to {end} cannot be stored as {dtype}")
    return (int(start), int(end), dtype) if dtype._category == 1 else (start, end, dtype)


@fills_any_shape
@factory(batching=SAMPLE_BY_SAMPLE)
def linspace(
    start: Operand, end: Operand, steps: int, *, dtype: DType | None = None, device: DeviceLike | None = None
) -> Tensor:
    """`steps` evenly spaced values from `start` to `end`, both included."""
    start, end, dtype = _span(start, end, dtype)
    out = _core.empty((steps,), dtype, device)
    step = (end - start) / max(steps - 1, 1)
    for part, target in (("real", out.real), ("imag", out.imag)) if dtype.is_complex else (("real", out),):
        line = target.contiguous()
        # The two halves count from their own ends, so that both ends are exact and zero falls on zero.
        half, stride = max(steps // 2, 1), getattr(step, part)
        kernels(out).fill_range(line[:half], getattr(start, part), stride)
        kernels(out).fill_range(line[half:], getattr(end, part), -stride)
        line[half:] = line[half:].flip(0)
        target.copy_(line)
    return out


@linspace.rule("onnx")
def _(g: Builder, start: Operand, end: Operand, steps: int, dtype: DType) -> Any:
    start, end = (
        g.constant(each, _dtypes.complex128 if dtype.is_complex else _dtypes.float64) for each in (start, end)
    )
    start, end = (start, end) if dtype._is_inexact else (start.trunc(), end.trunc())
    places, step = g.arange(steps), (end - start) / g.maximum(steps - 1, 1)
    return g.where(places < g.maximum(steps // 2, 1), start + places * step, end - (steps - 1 - places) * step)


@fills_any_shape
@factory(batching=SAMPLE_BY_SAMPLE)
def logspace(
    start: Operand,
    end: Operand,
    steps: int,
    base: float = 10.0,
    *,
    dtype: DType | None = None,
    device: DeviceLike | None = None,
) -> Tensor:
    """`base` to the powers that `linspace` gives."""
    start, end, dtype = _span(start, end, dtype)
    wide = _dtypes.complex128 if dtype.is_complex else _dtypes.float64
    return (base ** linspace(start, end, steps, dtype=wide, device=device)).to(dtype)


@fills_any_shape
@factory
def range(
    start: Number, end: Number, step: Number = 1, *, dtype: DType | None = None, device: DeviceLike | None = None
) -> Tensor:
    """The values from `start` up to and including `end`, `step` apart. Prefer `arange`."""
    import warnings

    warnings.warn("range() includes its end, unlike Python's, and is deprecated; use arange()", stacklevel=3)
    dtype = dtype or get_default_dtype()
    if dtype._category not in (1, 2):
        raise NotImplementedError(f"not implemented for {dtype}")
    if not dtype.is_floating_point and math.isfinite(start + end + step):
        start, end, step = int(start), int(end), int(step)
    _check_steps(start, end, step)
    out = _core.empty((int(min((end - start) / step + 1, 2**63 - 1)),), dtype, device)
    kernels(out).fill_range(out, start, step)
    return out
