"""Adding borders. `pad` lists the widths before and after each dimension, from the last one back; negative ones cut."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ... import _core
from ..._base.typing import Builder, Call, Ints, Number, Sequence, Tensor
from ..._core import kernels
from ..._dispatch.definitions import operator
from ..._dispatch.rules import FOLDS_INPUT, STACKED
from ..._dispatch.shown import showing
from ..layers.images import blank_in_format_of

MODES = ("reflect", "replicate", "circular")


def _borders(pad: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    """Each padded dimension, counted from the end, with its two widths."""
    return zip(range(-1, -len(pad) - 1, -1), pad[::2], pad[1::2], strict=False)


def _padded_shape(shape: Sequence[int], pad: Sequence[int]) -> list[int]:
    if len(pad) % 2 or len(pad) > 2 * len(shape):
        raise RuntimeError(f"the widths {list(pad)} must form at most one pair for each dimension of {list(shape)}")
    padded = list(shape)
    for dim, before, after in _borders(pad):
        padded[dim] += before + after
    return padded


def _cut(tensor: Tensor, pad: Sequence[int]) -> Tensor:
    """The view that the negative widths leave."""
    for dim, before, after in _borders(pad):
        if before < 0 or after < 0:
            length = tensor.size(dim) + min(before, 0) + min(after, 0)
            if length < 0:
                raise RuntimeError(
                    f"the widths {before} and {after} cut more than a dimension of size {tensor.size(dim)}"
                )
            tensor = tensor.narrow(dim, max(-before, 0), length)
    return tensor


def _negated(pad: Sequence[int]) -> list[int]:
    return [-width for width in pad]


def _added(pad: Sequence[int]) -> list[int]:
    return [max(width, 0) for width in pad]


def _pad_in_onnx(g: Builder, input: Tensor, pad: Sequence[Any], mode: str, value: Any = None) -> Any:
    widths = [*pad, *[0] * (2 * input.ndim - len(pad))]
    return g.Pad(input, [*widths[-2::-2], *widths[::-2]], value, mode=mode) if pad else input


@operator(method=False, linear="input value")
def constant_pad_nd(input: Tensor, pad: Ints, value: Number = 0) -> Tensor:
    """Surround with `value`. `pad` lists the widths before and after each dimension, from the last one back."""
    shape, kept = _padded_shape(input.shape, pad), _cut(input, pad)
    _core.check_fits(value, input.dtype)
    inner = out = blank_in_format_of(input, shape)
    for dim, before, after in reversed(list(_borders(_added(pad)))):
        for start, width in (0, before), (shape[dim] - after, after):
            if width:
                kernels(out).fill(_core.narrow(inner, dim, start, width), value)
        inner = _core.narrow(inner, dim, before, kept.size(dim))
    kernels(out).copy(inner, kept)
    return out


constant_pad_nd.derivatives(input=lambda grad, pad: constant_pad_nd(grad, _negated(pad)))


@constant_pad_nd.rule("batching")
def _(call: Call, pad: tuple[int, ...]) -> Any:
    return call.apply(STACKED(len(pad) // 2))


constant_pad_nd.rule("onnx")(
    lambda g, input, pad, value: _pad_in_onnx(g, input, pad, "constant", g.constant(value, input.dtype))
)


def _edges(padded: Tensor, dim: int, before: int, after: int, mode: str) -> Iterator[tuple[Tensor, Tensor]]:
    """The borders of one dimension, each with the part of the inside that it repeats."""
    end, trailing = padded.size(dim) - after, [slice(None)] * (-1 - dim)
    sources = {
        "reflect": (slice(2 * before, before, -1), slice(end - 2, end - 2 - after if end - after > 1 else None, -1)),
        "replicate": (slice(before, before + 1), slice(end - 1, end)),
        "circular": (slice(end - before, end), slice(before, before + after)),
    }
    for start, width, source in zip((0, end), (before, after), sources[mode], strict=True):
        if width:
            yield padded.narrow(dim, start, width), padded[(..., source, *trailing)]


def _check_edges(input: Tensor, pad: Ints, mode: str) -> None:
    count = len(pad) // 2
    if not 1 <= count <= 3 or input.ndim - count not in (1, 2):
        raise NotImplementedError(
            f"mode '{mode}' pads 1 to 3 dimensions that follow 1 or 2 others, "
            f"but got {len(pad)} widths for the shape {list(input.shape)}"
        )
    if mode != "circular" and (0 in input.shape[-count - 1 :] or min(_padded_shape(input.shape, pad)[-count:]) < 1):
        raise RuntimeError(f"only the batch may be empty, before or after padding {list(input.shape)} by {list(pad)}")
    for dim, before, after in _borders(pad):
        if mode != "replicate" and max(before, after) > (limit := input.size(dim) - (mode == "reflect")):
            raise RuntimeError(
                f"mode '{mode}' can add at most {limit} to dimension {dim} "
                f"of the shape {list(input.shape)}, not {max(before, after)}"
            )


@operator(public=False, batching=FOLDS_INPUT, linear="input")
def pad_from_inside(input: Tensor, pad: Ints, mode: str) -> Tensor:
    """Pad with the tensor's own elements. A circle closes after the cuts; the other modes cut last."""
    _padded_shape(input.shape, pad)
    if mode == "circular":
        input, pad = _cut(input, pad), tuple(_added(pad))
    _check_edges(input, pad, mode)
    added = _added(pad)
    shape = _padded_shape(input.shape, added)
    out = input.new_empty(shape) if mode == "circular" else blank_in_format_of(input, shape)
    kernels(out).copy(_cut(out, _negated(added)), input)
    for dim, before, after in _borders(added):
        # The dimensions that are not yet padded have nothing in their borders.
        done = -2 * dim
        for border, source in _edges(_cut(out, [0] * done + _negated(added[done:])), dim, before, after, mode):
            kernels(out).copy(border, source)
    return out if min(pad) >= 0 else constant_pad_nd(out, [min(width, 0) for width in pad])


def _aten_name(pad: Ints, mode: str) -> str:
    return f"{'reflection' if mode == 'reflect' else 'replication'}_pad{len(pad) // 2}d"


@pad_from_inside.rule("aten")
def _(aten: Any, input: Tensor, pad: Ints, mode: str) -> Tensor:
    if mode != "circular":
        return getattr(aten, _aten_name(pad, mode)).default(input, pad)
    _padded_shape(input.shape, pad)
    out, pad = _cut(input, pad), tuple(_added(pad))
    _check_edges(out, pad, mode)
    for dim, before, after in _borders(pad):
        out = aten.cat.default([out.narrow(dim, out.size(dim) - before, before), out, out.narrow(dim, 0, after)], dim)
    return out if any(pad) else out.clone()


def _fold_borders(grad: Tensor, pad: Ints, mode: str) -> Tensor:
    if mode != "circular" and (aten := showing(grad)):
        like_input = grad.new_zeros(()).expand(_padded_shape(grad.shape, _negated(pad)))
        return getattr(aten, f"{_aten_name(pad, mode)}_backward").default(grad, like_input, pad)
    restored = _added(_negated(pad))
    wide = grad.dtype._computed_as
    total = grad.to(wide, copy=True) if mode == "circular" else constant_pad_nd(grad.to(wide), restored)
    for dim, before, after in reversed(list(_borders(_added(pad)))):
        for border, source in _edges(total, dim, before, after, mode):
            source.add_(border.sum(dim, keepdim=True) if mode == "replicate" else border)
        total = total.narrow(dim, before, total.size(dim) - before - after)
    return constant_pad_nd(total, restored) if mode == "circular" and any(restored) else total


pad_from_inside.derivatives(input=_fold_borders)


@pad_from_inside.rule("onnx")
def _(g: Builder, input: Tensor, pad: Ints, mode: str) -> Any:
    added, cut = [g.maximum(each, 0) for each in pad], [g.minimum(each, 0) for each in pad]
    cut = [] if g.is_static(*cut) and not any(cut) else cut
    if mode != "circular":
        return _pad_in_onnx(g, _pad_in_onnx(g, input, added, "edge" if mode == "replicate" else mode), cut, "constant")
    input = _pad_in_onnx(g, input, cut, "constant")
    for dim, before, after in _borders(added):
        input = g.cat([g.slice(input, dim, input.size(dim) - before), input, g.slice(input, dim, 0, after)], dim)
    return input
