"""Reading and writing by index, and finding the distinct elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import rushlight as torch

from ..._base.typing import Builder, Ints, Tensor
from ..._ops.indexing.subscript import _index
from ..kernels import implements, translates
from .gradients import gradient

Indices = Sequence[Tensor | None]


@implements("index.Tensor _unsafe_index.Tensor")
def _read(input: Tensor, indices: Indices) -> Tensor:
    if len(indices) > input.ndim or all(each is None for each in indices):
        raise IndexError(f"index(): expected from 1 to {input.ndim} indices, with a tensor among them")
    # A subscript would take a 0-d index for a number, and give a view.
    return _index(input, tuple(each if each is None or each.is_meta else each.to(input.device) for each in indices))


@implements("_unsafe_index_put _index_put_impl")
def _put(input: Tensor, indices: Indices, values: Tensor, accumulate: bool, unsafe: bool = True) -> Tensor:
    return input.index_put(indices, values, accumulate)


@implements("_index_put_impl_")
def _put_(input: Tensor, indices: Indices, values: Tensor, accumulate: bool, unsafe: bool) -> Tensor:
    return input.index_put_(indices, values, accumulate)


@implements("nonzero_numpy")
def _nonzero_by_dimension(input: Tensor) -> Sequence[Tensor]:
    return input.nonzero(as_tuple=True)


@implements("index_select_backward")
def _index_select_backward(grad: Tensor, shape: Ints, dim: int, index: Tensor) -> Tensor:
    return grad.new_zeros(shape).index_add_(dim, index, grad)


@implements("gather_backward")
def _gather_backward(grad: Tensor, input: Tensor, dim: int, index: Tensor, sparse_grad: bool) -> Tensor:
    if sparse_grad:
        return gradient(lambda source: source.gather(dim, index, sparse_grad=True), grad, input)
    return grad.new_zeros(input.shape).scatter_add_(dim, index, grad)


@implements("value_selecting_reduction_backward")
def _extreme_backward(grad: Tensor, dim: int, indices: Tensor, shape: Ints, keepdim: bool) -> Tensor:
    if shape and not keepdim:
        grad, indices = grad.unsqueeze(dim), indices.unsqueeze(dim)
    return grad.new_zeros(shape).scatter_(dim, indices, grad)


@implements("masked_select_backward")
def _masked_select_backward(grad: Tensor, input: Tensor, mask: Tensor) -> Tensor:
    return grad.new_zeros(torch.broadcast_shapes(input.shape, mask.shape)).masked_scatter_(mask, grad)


@implements("masked_scatter_backward")
def _masked_scatter_backward(grad: Tensor, mask: Tensor, shape: Ints) -> Tensor:
    total, used = grad.new_zeros(shape), grad.masked_select(mask)
    total.view(-1)[: len(used)] = used
    return total


@implements("_segment_reduce_backward")
def _segments_backward(grad: Tensor, output: Tensor, data: Tensor, reduce: str, **options: Any) -> Tensor:
    return gradient(lambda data: torch.segment_reduce(data, reduce, **options), grad, data)


def _asked_for(results: Sequence[Tensor], *wanted: bool) -> list[Tensor]:
    """ATen gives every result, and leaves empty those that nobody asked for."""
    return [each if asked else each.new_empty(0) for each, asked in zip(results, (True, *wanted), strict=False)]


@implements("_unique _unique2")
def _unique(input: Tensor, sorted: bool, *wanted: bool) -> list[Tensor]:
    return _asked_for(torch.unique(input, sorted, True, True), *wanted)


@implements("unique_consecutive")
def _unique_consecutive(input: Tensor, return_inverse: bool, return_counts: bool, dim: int | None) -> Sequence[Tensor]:
    results = torch.unique_consecutive(input, True, True, dim)
    return _asked_for(results, return_inverse, return_counts) if dim is None else results


@implements("unique_dim")
def _unique_slices(
    input: Tensor, dim: int, sorted: bool, return_inverse: bool, return_counts: bool
) -> Sequence[Tensor]:
    return torch.unique(input, sorted, True, True, dim)


def _unique_in_onnx(g: Builder, input: Tensor, dim: int | None) -> Any:
    g.check(~input.isnan().any() if input.dtype.is_floating_point else True, "unique() has no ONNX form for NaN")
    wide = input if input.dtype.is_floating_point else input.to(torch.int64)
    values, _, inverse, counts = g.Unique(wide if dim is not None else wide.flatten(), axis=dim, outputs=4)
    return values, inverse.reshape(input.shape) if dim is None else inverse, counts


@translates("_unique2")
def _(g: Builder, input: Tensor, sorted: bool, *wanted: bool) -> Any:
    results = zip(_unique_in_onnx(g, input, None), (True, *wanted), strict=True)
    return [each if is_wanted else g.ints([]) for each, is_wanted in results]


translates("unique_dim")(lambda g, input, dim, *flags: _unique_in_onnx(g, input, dim))


@implements("unique_dim_consecutive")
def _consecutive_slices(input: Tensor, dim: int, return_inverse: bool, return_counts: bool) -> Sequence[Tensor]:
    return torch.unique_consecutive(input, True, True, dim)
