"""Ordering elements, and searching ordered ones. NaN counts as the largest."""

from __future__ import annotations

import math
from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.limits import finfo
from ..._base.typing import Builder, Call, Operand, Tensor
from ..._core import kernels, wrap_dim
from ..._dispatch.definitions import composite, operator
from ..._dispatch.rules import ALONG_DIM, BY_ORDER, DEQUANTIZES, LOOKS_UP
from ..checks import check_ndim
from .extremes import gradient_at_indices


def comparable(input: Tensor) -> Tensor:
    """`input` as the kernels that compare elements take it: contiguous, and at least 32 bits wide."""
    dtype = input.dtype
    if dtype.is_complex:
        raise NotImplementedError(f"complex numbers have no order, and the tensor is of {dtype}")
    if dtype.itemsize < 4 or dtype is _dtypes.uint32:
        dtype = (
            dtype._computed_as if dtype.is_floating_point else _dtypes.int64 if dtype.itemsize == 4 else _dtypes.int32
        )
    return input.to(dtype).contiguous()


def comparable_pair(first: Operand, second: Operand) -> list[Tensor]:
    """Two operands as `comparable` tensors of one dtype, which is wide enough for a plain integer among them."""
    tensors = [each for each in (first, second) if isinstance(each, Tensor)]
    if not tensors:
        raise TypeError("at least one argument must be a tensor")
    dtype = _core.result_type((first, second))
    if len(tensors) == 1 and not dtype._is_inexact and dtype.itemsize < 8:
        dtype = _dtypes.int64
    return [
        comparable(each.to(dtype) if isinstance(each, Tensor) else tensors[0].new_full((), each, dtype=dtype))
        for each in (first, second)
    ]


def first_in_order(input: Tensor, count: int | None, dim: int, descending: bool) -> tuple[Tensor, Tensor]:
    """The first `count` elements of each sorted line, or all of them, and their positions. Ties keep their order."""
    dim = wrap_dim(dim, input.ndim)
    lines = comparable(input.transpose(dim, -1) if input.ndim else input[None])
    shape = (*lines.shape[:-1], lines.size(-1) if count is None else count)
    if not 0 <= shape[-1] <= lines.size(-1):
        raise RuntimeError(f"cannot take {count} elements from dimension {dim} of the shape {list(input.shape)}")
    values, indices = _core.empty(shape, lines.dtype, input.device), _core.empty(shape, _dtypes.int64, input.device)
    kernels(input).sort(values, indices, lines, descending)
    if not input.ndim and shape[-1]:
        return input.clone(), indices.view(())
    return values.to(input.dtype).transpose(dim, -1).contiguous(), indices.transpose(dim, -1).contiguous()


@operator(returns=("values", "indices"), batching=ALONG_DIM, quantized=BY_ORDER)
def sort(
    input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool | None = None
) -> tuple[Tensor, Tensor]:
    """The elements in order along `dim`, and where each came from. The sort is always stable."""
    return first_in_order(input, None, dim, descending)


sort.derivatives(input=gradient_at_indices)


@operator(
    differentiable=False,
    batching=ALONG_DIM,
    quantized=DEQUANTIZES,
    aten=lambda aten, input, dim, descending, stable: input.sort(dim=dim, descending=descending, stable=stable)[1],
)
def argsort(input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False) -> Tensor:
    """The positions that put the elements in order along `dim`. The sort is always stable."""
    return first_in_order(input, None, dim, descending)[1]


@composite
def msort(input: Tensor) -> Tensor:
    """The elements in order along the first dimension."""
    return sort(input, 0)[0]


@operator(returns=("values", "indices"), batching=ALONG_DIM, quantized=BY_ORDER)
def topk(input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> tuple[Tensor, Tensor]:
    """The `k` largest or smallest elements along `dim`, and their positions. They always come sorted."""
    return first_in_order(input, k, dim, largest)


topk.derivatives(input=gradient_at_indices)


@topk.rule("onnx")
def _(g: Builder, input: Tensor, k: int, dim: int, largest: bool) -> Any:
    if not input.ndim:
        return input, 0
    if g.is_static(k) and not k:
        return (g.slice(input, dim, 0, 0),) * 2
    # ONNX does not say where NaN goes.
    keys = g.widened(input)[0]
    keys = keys.clamp(max=finfo(keys.dtype).max).masked_fill(keys.isnan(), math.inf) if keys.dtype._is_inexact else keys
    indices = g.TopK(keys, [k], axis=dim, largest=largest, outputs=2)[1]
    return input.gather(dim, indices), indices


sort.rule("onnx")(lambda g, input, dim, descending: input.topk(input.size(dim) if input.ndim else 1, dim, descending))
argsort.rule("onnx")(lambda g, input, dim, descending: input.sort(dim, descending)[1])


@operator(differentiable=False)
def searchsorted(
    sorted_sequence: Tensor,
    input: Operand,
    *,
    out_int32: bool = False,
    right: bool | None = None,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Where each element of `input` would go in its sorted row: before its equals, or on the right side, after them."""
    if side not in (None, "left", "right") or (side == "left" and right):
        raise RuntimeError(f"side must be 'left' or 'right' and agree with right, got side={side!r} and right={right}")
    rows, values = comparable_pair(sorted_sequence, input)
    shape = sorted_sequence.shape
    if not shape or (len(shape) > 1 and (values.ndim != len(shape) or values.shape[:-1] != shape[:-1])):
        raise RuntimeError(f"sorted rows of shape {list(shape)} do not suit values of shape {list(values.shape)}")
    if sorter is not None:
        if sorter.shape != shape or sorter.dtype is not _dtypes.int64:
            raise RuntimeError(
                f"the sorter must be int64 of shape {list(shape)}, not {sorter.dtype} of shape {list(sorter.shape)}"
            )
        rows = rows.gather(-1, sorter)
    out = _core.empty(values.shape, _dtypes.int64, values.device)
    kernels(out).search_sorted(out, rows, values, bool(right) or side == "right")
    return out.int() if out_int32 else out


@searchsorted.rule("batching")
def _(call: Call, sorted_sequence: Tensor, input: Any, sorter: Tensor | None) -> Any:
    if not isinstance(input, Tensor) or not sorted_sequence.ndim:
        return NotImplemented
    if sorted_sequence.ndim == 1 and not call.varies(sorted_sequence) and not call.varies(sorter):
        return call.run(input=call.rows(input))
    rows = {name: call.rows(each) for name, each in call.tensors().items()}
    shape = rows["input"].shape
    if sorted_sequence.ndim == 1:
        rows["input"] = rows["input"].reshape(call.size, input.numel())
    return call.run(**rows).view(shape)


@searchsorted.rule("onnx")
def _(g: Builder, sorted_sequence: Tensor, input: Any, right: bool | None, side: str | None) -> Any:
    """Counting needs no order, and so no sorter."""
    rows, values = g.promoted(sorted_sequence, input)
    rows, values = rows if rows.ndim == 1 else rows.unsqueeze(-2), values.unsqueeze(-1)
    is_right = right or side == "right"
    return (
        ((rows <= values) | values.isnan()) if is_right else (rows < values) | (values.isnan() & ~rows.isnan())
    ).sum(-1)


@operator(differentiable=False, method=False, batching=LOOKS_UP("input"))
def bucketize(input: Operand, boundaries: Tensor, *, out_int32: bool = False, right: bool = False) -> Tensor:
    """How many of the rising `boundaries` are below each element, or with `right`, not above it."""
    check_ndim("boundaries", boundaries, 1)
    return searchsorted(boundaries, input, out_int32=out_int32, right=right)


bucketize.rule("onnx")(lambda g, input, boundaries, right: g.call(searchsorted, boundaries, input, right=right))
