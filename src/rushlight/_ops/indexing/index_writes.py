"""Overwriting the slices or the elements that an index names."""

from __future__ import annotations

from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.layouts import contiguous_format, preserve_format
from ..._base.typing import Builder, Operand, Tensor
from ..._core import kernels
from ..._dispatch.definitions import mutating
from ..._dispatch.rules import BY_SLICES, WIDEST_ON_CPU
from ..checks import check_same_dtype
from ..shape.stacking import with_ndim
from .gather import scatter_slices, select_slices
from .scattering import scatter_into


@mutating(outplace=contiguous_format, batching=BY_SLICES, autocast=WIDEST_ON_CPU, linear="input source")
def index_copy_(input: Tensor, dim: int, index: Tensor, source: Tensor) -> None:
    """Copy each slice of `source` to the slice along `dim` that `index` names."""
    slices = with_ndim(source, 1)
    if (input.ndim and source.ndim and input.ndim != source.ndim) or slices.size(dim) != index.numel():
        raise IndexError(
            f"a source of shape {list(source.shape)} does not hold {index.numel()} slices "
            f"of {list(input.shape)} along dimension {dim}"
        )
    scatter_slices(input, dim, index, source, "assign")


index_copy_.derivatives(
    input=lambda grad, dim, index: grad.index_fill(dim, index, 0),
    source=lambda grad, dim, index, source_shape: grad.index_select(dim, index).reshape(source_shape),
    index=None,
)


index_copy_.rule("onnx")(lambda g, input, dim, index, source: g.scatter_slices(input, dim, index, source))


@mutating(outplace=preserve_format, batching=BY_SLICES, linear="input value")
def index_fill_(input: Tensor, dim: int, index: Tensor, value: Operand) -> None:
    """Set the slices along `dim` that `index` names to `value`."""
    if index.ndim > 1:
        raise RuntimeError(f"the index must be a vector, but its shape is {list(index.shape)}")
    if index.dtype is not _dtypes.int64:
        raise IndexError(f"the index must be int64, not {index.dtype}")
    if _core.result_type((value,)).is_complex and not input.dtype.is_complex:
        raise RuntimeError(f"a complex value cannot be stored in a tensor of {input.dtype}")
    target = with_ndim(input, 1)
    shape, selection = select_slices(target, dim, index, wraps=True)
    kernels(input).scatter(target, _core.expand(input.new_empty(()).fill_(value), shape), selection, "assign")


index_fill_.derivatives(
    input=lambda grad, dim, index: grad.index_fill(dim, index, 0),
    value=lambda grad, dim, index: (grad - grad.index_fill(dim, index, 0)).sum(),
    index=None,
)


index_fill_.rule("onnx")(lambda g, input, dim, index, value: g.scatter_slices(input, dim, index, value))


def write_flat(input: Tensor, positions: Tensor, values: Tensor, how: str) -> None:
    """Write a vector of values to positions of the flattened tensor."""
    dense = input.contiguous()
    flat = dense.view(-1)
    scatter_into(flat, values, select_slices(flat, 0, positions, wraps=True)[1], how)
    if dense is not input:
        kernels(input).copy(input, dense)


@mutating(outplace=preserve_format)
def put_(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> None:
    """Write the elements of `source` to these positions of the flattened tensor, or with `accumulate` add them."""
    check_same_dtype(input, source)
    if index.numel() != source.numel():
        raise IndexError(f"the index has {index.numel()} elements, but the source has {source.numel()}")
    write_flat(input, index.reshape(-1), source.reshape(-1), "sum" if accumulate else "assign")


put_.derivatives(
    input=lambda grad, index, accumulate: grad if accumulate else grad.put(index, grad.new_zeros(index.shape)),
    source=lambda grad, index, source_shape: grad.take(index).view(source_shape),
    index=None,
)


@put_.rule("onnx")
def _(g: Builder, input: Tensor, index: Tensor, source: Tensor, accumulate: bool) -> Any:
    return g.scatter(input.flatten(), 0, index.flatten(), source.flatten(), "add" if accumulate else None).reshape(
        input.shape
    )
