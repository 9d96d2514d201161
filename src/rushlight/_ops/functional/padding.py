"""Padding, and moving elements between channels and pixels."""

from __future__ import annotations

from typing import Any

from ..._base import dtypes as _dtypes
from ..._base.typing import Builder, DType, Ints, Tensor
from ..._dispatch.definitions import composite
from ..shape.padding import MODES, constant_pad_nd, pad_from_inside
from ..shape.rearrange import channel_shuffle, pixel_shuffle, pixel_unshuffle

native_channel_shuffle = channel_shuffle


@composite
def pad(input: Tensor, pad: Ints, mode: str = "constant", value: float | None = None) -> Tensor:
    """Add borders. `pad` lists the widths before and after each dimension, from the last one back; negative ones cut.

    `mode` is "constant", which fills with `value` or zero, "reflect", "replicate" or "circular".
    """
    if mode == "constant":
        return constant_pad_nd(input, pad, 0 if value is None else value)
    if value:
        raise RuntimeError(f"mode {mode!r} takes no value, but got {value}")
    if mode not in MODES:
        raise NotImplementedError(f"mode must be 'constant', 'reflect', 'replicate' or 'circular', not {mode!r}")
    return pad_from_inside(input, pad, mode)


@pad.rule("autocast")
def _(kind: str, short: DType, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> DType | None:
    given = dict(zip(("input", "pad", "mode"), arguments, strict=False), **keywords)
    is_single = given.get("mode") == "replicate" or (given.get("mode") == "reflect" and len(given.get("pad", ())) < 6)
    return _dtypes.float32 if is_single and kind == "cpu" else None


@pad.rule("onnx")
def _(g: Builder, input: Tensor, pad: Ints, mode: str, value: float | None) -> Any:
    if mode == "constant":
        return g.call(constant_pad_nd, input, pad, 0 if value is None else value)
    return g.call(pad_from_inside, input, pad, mode)


__all__ = ["channel_shuffle", "native_channel_shuffle", "pad", "pixel_shuffle", "pixel_unshuffle"]
