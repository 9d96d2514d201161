"""Reductions, running totals and differences."""

from __future__ import annotations

from typing import Any

import rushlight as torch

from .._base.typing import DType, Tensor
from ._array import Axes, Function, standard
from ._manipulation import axes_of, only_axis
from ._promotion import inexact, promoted


def reduced(op: Function, x: Tensor, axis: Axes, keepdims: bool, **options: Any) -> Tensor:
    """Apply a reduction that takes several dimensions. To a tensor, no dimensions would mean all of them."""
    if axes := axes_of(axis, x.ndim):
        return op(x, dim=axes, keepdim=keepdims, **options)
    return op(x.unsqueeze(0), dim=(0,), keepdim=False, **options)


def _over_several(op: Function) -> Function:
    """Extend a reduction that takes one dimension."""

    def apply(x: Tensor, dim: tuple[int, ...], keepdim: bool, **options: Any) -> Tensor:
        result = op(x.movedim(dim, tuple(range(-len(dim), 0))).flatten(-len(dim)), -1, **options)
        return result.reshape([1 if at in dim else size for at, size in enumerate(x.shape)]) if keepdim else result

    return apply


def total_dtype(x: Tensor, dtype: DType | None) -> DType:
    """The dtype of a sum or product: integers widen, and keep their lack of a sign."""
    if dtype or x.dtype._is_inexact:
        return dtype or x.dtype
    return torch.int64 if x.dtype.is_signed or x.dtype is torch.bool else torch.uint64


def _reduction(op: Function, doc: str) -> Function:
    def apply(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
        return reduced(op, x, axis, keepdims)

    return standard(apply, doc)


def _total(op: Function, doc: str) -> Function:
    def apply(x: Tensor, /, *, axis: Axes = None, dtype: DType | None = None, keepdims: bool = False) -> Tensor:
        return reduced(op, x, axis, keepdims, dtype=total_dtype(x, dtype))

    return standard(apply, doc)


def _spread(op: Function, doc: str) -> Function:
    def apply(x: Tensor, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False) -> Tensor:
        return reduced(op, inexact(x), axis, keepdims, correction=correction)

    return standard(apply, doc)


def _running(op: Function, initial: int, doc: str) -> Function:
    def apply(
        x: Tensor, /, *, axis: int | None = None, dtype: DType | None = None, include_initial: bool = False
    ) -> Tensor:
        axis = only_axis(axis, x)
        totals = op(x, axis, dtype=total_dtype(x, dtype))
        if not include_initial:
            return totals
        return torch.cat((totals.new_full((*x.shape[:axis], 1, *x.shape[axis + 1 :]), initial), totals), axis)

    return standard(apply, doc)


def _extreme(op: Function) -> Function:
    """Refuse to look for an extreme among no elements."""

    def apply(x: Tensor, dim: tuple[int, ...], keepdim: bool) -> Tensor:
        if 0 in (x.size(each) for each in dim):
            raise ValueError(f"an array of shape {tuple(x.shape)} has no elements along the axes {dim}")
        return op(x, dim, keepdim)

    return apply


def _mean(x: Tensor, dim: tuple[int, ...], keepdim: bool) -> Tensor:
    result = inexact(x).mean(dim, keepdim)
    # Both parts of a complex mean of nothing are NaN.
    return result if x.numel() else result * torch.nan


all = _reduction(lambda x, **where: x.bool().all(**where), "Whether every element is true.")
any = _reduction(lambda x, **where: x.bool().any(**where), "Whether some element is true.")
count_nonzero = _reduction(lambda x, **where: x.bool().sum(**where), "How many elements are not zero.")
mean = _reduction(_mean, "The arithmetic mean.")
max = _reduction(_extreme(torch.amax), "The largest element.")
min = _reduction(_extreme(torch.amin), "The smallest element.")
argmax = _reduction(_extreme(_over_several(torch.argmax)), "Where the first of the largest elements stands.")
argmin = _reduction(_extreme(_over_several(torch.argmin)), "Where the first of the smallest elements stands.")
sum = _total(torch.sum, "The sum of the elements.")
prod = _total(_over_several(torch.prod), "The product of the elements.")
std = _spread(torch.std, "The standard deviation. `correction` is taken from the count of elements.")
var = _spread(torch.var, "The variance. `correction` is taken from the count of elements.")
cumulative_sum = _running(torch.cumsum, 0, "The sum of each element and those before it.")
cumulative_prod = _running(torch.cumprod, 1, "The product of each element and those before it.")


@standard
def diff(
    x: Tensor, /, *, axis: int = -1, n: int = 1, prepend: Tensor | None = None, append: Tensor | None = None
) -> Tensor:
    """The differences of neighbours along `axis`, taken `n` times."""
    parts = [each for each in (prepend, x, append) if each is not None]
    return (torch.cat(promoted(*parts), axis) if len(parts) > 1 else x).diff(n, axis)
