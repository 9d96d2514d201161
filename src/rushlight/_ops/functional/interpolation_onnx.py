"""Resizing in ONNX."""

from __future__ import annotations

from typing import Any

from ..._base import dtypes as _dtypes
from ..._base.typing import Builder, Tensor


def _nearest(g: Builder, input: Tensor, sizes: list[Any], factors: list[Any], is_exact: bool) -> Any:
    """Resize divides where the kernel multiplies, so for most ratios it would pick other neighbours at times."""
    is_small = sum(sizes) <= 128 if len(sizes) == 2 and not is_exact else False
    for dim, (after, factor) in enumerate(zip(sizes, factors, strict=True), 2):
        step = (before := input.size(dim)) / after
        if factor is not None:
            step = g.where(is_small & ((after == before) | (after == 2 * before)), step, 1 / factor)
        places = (g.arange(after) + (0.5 if is_exact else 0.0)).to(_dtypes.float64) * g.constant(step, _dtypes.float32)
        input = g.Gather(input, places.to(_dtypes.float32).to(_dtypes.int64).clamp(max=before - 1), axis=dim)
    return input


def resize_in_onnx(
    g: Builder, input: Tensor, size: Any, factors: Any, filter: str, aligns: bool, antialias: bool
) -> Any:
    """`size` is None if it follows from the factors."""
    space, factors = input.shape[2:], factors or [None] * (input.ndim - 2)
    sizes = size or [g.whole(before * factor) for before, factor in zip(space, factors, strict=True)]
    nothing = None if g.opset >= 13 else g.constant([], _dtypes.float32)

    def scaled(factors: list[Any], **settings: Any) -> Any:
        scales = [g.constant(each, _dtypes.float32) for each in (1, 1, *factors)]
        fixed = g.constant([1, 1, *factors], _dtypes.float32) if g.is_static(*factors) else None
        return g.Resize(input, nothing, g.stack(scales) if fixed is None else fixed, **settings)

    if filter.startswith("nearest"):
        is_known = factors[0] is None and g.is_static(*space, *sizes)
        ratios = [after / before for after, before in zip(sizes, space, strict=True)] if is_known else factors
        if all(type(each) in (int, float) and not each % 1 for each in ratios) and input.dtype is not _dtypes.float64:
            return scaled(ratios, coordinate_transformation_mode="asymmetric", nearest_mode="floor")
        return _nearest(g, input, sizes, factors, filter != "nearest")
    if filter == "lanczos" or not input.dtype.is_floating_point or (antialias and aligns):
        g.refuse("with these settings" if input.dtype.is_floating_point else f"for {input.dtype}")
    settings: Any = {"mode": filter, "coordinate_transformation_mode": "align_corners" if aligns else "half_pixel"}
    settings |= {"antialias": 1, "cubic_coeff_a": -0.5, "exclude_outside": 1} if antialias else {}
    if aligns or factors[0] is None:
        shape = [*input.shape[:2], *sizes]
        return g.sized(g.Resize(input, nothing, nothing, shape, **settings), shape)
    result = scaled(factors, **settings)
    for dim, (before, after, factor) in enumerate(zip(space, sizes, factors, strict=True), 2):
        # Resize rounds a factor to float32, and applies it even where the size stays.
        if not g.is_static(factor) or (factor % 1 and factor not in (0.5, 0.25)):
            is_same = (result.size(dim) == after) & ((after != before) | (filter == "cubic" and not antialias))
            g.check(is_same, "interpolate() has no ONNX form for this factor at this size; give the size")
    return result
