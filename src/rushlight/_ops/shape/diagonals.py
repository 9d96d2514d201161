"""Matrices that are built along their diagonals, and the trace."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from typing import Any

from ... import _core
from ..._base.typing import Builder, Call, Number, Sequence, Size, Tensor
from ..._core import wrap_dim
from ..._dispatch.definitions import composite, operator
from ..._dispatch.rules import FLOAT32_ON_CPU
from ..checks import check_ndim, check_tensors
from ..memory.create import zeros
from .view_copies import copy_of_view


@operator
def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Matrices across `dim1` and `dim2` that have the last dimension of `input` on a diagonal, and zeros elsewhere."""
    side, shape = input.size(-1) + abs(offset), list(input.shape[:-1])
    for dim in sorted(_core.wrap_dim(dim, input.ndim + 1) for dim in (dim1, dim2)):
        shape.insert(dim, side)
    out = input.new_zeros(shape)
    out.diagonal(offset, dim1, dim2).copy_(input)
    return out


diag_embed.derivatives(input=lambda grad, offset, dim1, dim2: grad.diagonal(offset, dim1, dim2))


@diag_embed.rule("batching")
def _(call: Call, input: Tensor, dim1: int, dim2: int) -> Any:
    first, second = (wrap_dim(dim, input.ndim + 1) + 1 for dim in (dim1, dim2))
    return call.run(input=call.rows(input), dim1=first, dim2=second) if input.ndim else NotImplemented


@diag_embed.rule("onnx")
def _(g: Builder, input: Tensor, offset: int, dim1: int, dim2: int) -> Any:
    side = input.size(-1) + abs(offset)
    blank = g.full((*input.shape[:-1], side, side), 0, input.dtype)
    return g.overwritten(blank, lambda each: each.diagonal(offset, -2, -1), input).movedim((-2, -1), (dim1, dim2))


@composite
def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    """The matrix that has a vector on a diagonal, or a copy of that diagonal of a matrix."""
    if input.ndim not in (1, 2):
        raise RuntimeError(f"expected a vector or a matrix, got the shape {list(input.shape)}")
    return diag_embed(input, diagonal) if input.ndim == 1 else copy_of_view(input.diagonal(diagonal))


@composite
def diagflat(input: Tensor, offset: int = 0) -> Tensor:
    """The matrix that has all the elements of `input` on a diagonal."""
    return diag_embed(input.reshape(-1), offset)


@composite
def fill_diagonal_(input: Tensor, fill_value: Number, wrap: bool = False) -> Tensor:
    """Set the elements whose coordinates are all equal. With `wrap`, a tall matrix skips a row and starts again."""
    shape, strides = input.shape, input.stride()
    if input.ndim < 2 or (input.ndim > 2 and len(set(shape)) > 1):
        raise RuntimeError(f"expected a matrix, or dimensions of one size, got the shape {list(shape)}")
    step, side, period = sum(strides), min(shape), shape[1] + 1
    rounds = shape[0] // period if wrap else 0
    if rounds:
        input.as_strided((rounds, side), (period * strides[0], step)).fill_(fill_value)
    rest = input[rounds * period :]
    rest.as_strided((min(rest.shape),), (step,)).fill_(fill_value)
    return input


@fill_diagonal_.rule("onnx")
def _(g: Builder, input: Tensor, fill_value: Number, wrap: bool) -> Any:
    first, *others = (g.along(g.arange(size), dim, input.ndim) for dim, size in enumerate(input.shape))
    first = first % (input.size(1) + 1) if wrap and input.ndim == 2 else first
    return input.masked_fill(reduce(g.And, [first == each for each in others]), fill_value)


def _blocks(matrix: Tensor, shapes: Sequence[Size]) -> Iterator[Tensor]:
    top = left = 0
    for shape in shapes:
        rows, columns = (1, 1, *shape)[-2:]
        yield matrix[top : top + rows, left : left + columns].view(shape)
        top, left = top + rows, left + columns


@operator
def _block_diag(tensors: Sequence[Tensor]) -> Tensor:
    shapes = [each.shape for each in tensors]
    size = [sum((1, 1, *shape)[dim] for shape in shapes) for dim in (-2, -1)]
    out = tensors[0].new_zeros(size, dtype=reduce(_core.promote_types, [each.dtype for each in tensors]))
    for block, tensor in zip(_blocks(out, shapes), tensors, strict=True):
        block.copy_(tensor)
    return out


_block_diag.derivatives(tensors=lambda grad, tensors_shape: list(_blocks(grad, tensors_shape)))


@_block_diag.rule("onnx")
def _(g: Builder, tensors: Sequence[Tensor]) -> Any:
    blocks = [each.reshape((1, 1, *each.shape)[-2:]) for each in g.promoted(*tensors)]
    widths = [each.size(1) for each in blocks]
    return g.cat([g.Pad(each, [0, sum(widths[:at]), 0, sum(widths[at + 1 :])]) for at, each in enumerate(blocks)])


@composite
def block_diag(*tensors: Tensor) -> Tensor:
    """The matrix that has these matrices along its diagonal, and zeros elsewhere. A vector counts as a row."""
    check_tensors(tensors)
    for position, tensor in enumerate(tensors):
        if tensor.ndim > 2:
            raise RuntimeError(f"tensor {position} has more than 2 dimensions: its shape is {list(tensor.shape)}")
    return _block_diag(tensors) if tensors else zeros(1, 0)


@operator(autocast=FLOAT32_ON_CPU, onnx=lambda g, input: input.diagonal().sum())
def trace(input: Tensor) -> Tensor:
    """The sum of a matrix's diagonal."""
    check_ndim("the matrix", input, 2)
    return input.diagonal().sum()


def _trace_gradient(grad: Tensor, input_shape: Size) -> Any:
    total = grad.new_zeros(input_shape)
    total.diagonal().copy_(grad)
    return total


trace.derivatives(input=_trace_gradient)


@trace.rule("batching")
def _(call: Call, input: Tensor) -> Any:
    return input.diagonal().sum() if input.ndim == 2 else NotImplemented
