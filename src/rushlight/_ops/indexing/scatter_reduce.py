"""Reducing values into the elements or the slices that an index names."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ..._base import dtypes as _dtypes
from ..._base.layouts import contiguous_format
from ..._base.typing import Builder, Size, Tensor
from ..._dispatch.definitions import IndexedGrad, mutating
from ..._dispatch.rules import BY_SLICES, SCATTERS
from ..checks import check_same_dtype
from .gather import scatter_elements, scatter_in_onnx, scatter_slices

KERNEL_NAMES = {"sum": "sum", "mean": "sum", "prod": "prod", "amax": "max", "amin": "min", "max": "max", "min": "min"}


def _constant(like: Tensor, value: int, dtype: Any = None) -> Tensor:
    return like.new_full((), value, dtype=dtype).expand(like.shape)


class Elements:
    """The pairing of `scatter_reduce_`, between the source's elements and their targets."""

    write: Callable[..., None] = staticmethod(scatter_elements)

    def __init__(self, dim: int, index: Tensor) -> None:
        self.dim, self.index = dim, index

    def read(self, target: Tensor) -> Tensor:
        return target.gather(self.dim, self.index)

    def combined(self, target: Tensor, values: Tensor, how: str, include_self: bool = True) -> Tensor:
        if how == "sum":
            return target.scatter_add(self.dim, self.index, values)
        return scatter_reduce_.outplace(target, self.dim, self.index, values, how, include_self=include_self)

    def counts(self, target: Tensor) -> Tensor:
        """How many values each target gets, in a shape that broadcasts to it."""
        counts = target.new_zeros(target.shape, dtype=_dtypes.int32)
        return counts.scatter_(self.dim, self.index, 1, reduce="add")

    def used(self, source: Tensor) -> Tensor:
        """The part of the source that takes part, shaped as `read` gives it."""
        shape = self.index.shape
        if not shape.numel():
            return source.new_zeros(shape)
        return source.view(shape) if source.numel() == 1 else source[tuple(map(slice, shape or (1,)))].view(shape)

    def spread(self, grad: Tensor, source_shape: Size) -> Any:
        """The gradient of the source, from that of its used part."""
        return grad if grad.shape == source_shape else IndexedGrad(lambda total: self.used(total).add_(grad))


class Slices(Elements):
    """The pairing of `index_reduce_`."""

    write = staticmethod(scatter_slices)

    def read(self, target: Tensor) -> Tensor:
        return (target if target.ndim else target[None]).index_select(self.dim, self.index)

    def combined(self, target: Tensor, values: Tensor, how: str, include_self: bool = True) -> Tensor:
        if how == "sum":
            return target.index_add(self.dim, self.index, values)
        return index_reduce_.outplace(target, self.dim, self.index, values, how, include_self=include_self)

    def counts(self, target: Tensor) -> Tensor:
        counts = target.new_zeros(target.size(self.dim) if target.ndim else 1, dtype=_dtypes.int32)
        counts.index_add_(0, self.index, _constant(self.index, 1, _dtypes.int32))
        return counts.view([-1 if dim == self.dim % target.ndim else 1 for dim in range(target.ndim)])

    def used(self, source: Tensor) -> Tensor:
        return source if source.ndim else source[None]


def _reduce_into(input: Tensor, pairing: Elements, source: Tensor, reduce: str, include_self: bool) -> None:
    how = KERNEL_NAMES[reduce]
    if (input.dtype.is_complex and how in ("max", "min")) or (input.dtype is _dtypes.bool and reduce == "mean"):
        raise NotImplementedError(f"'{reduce}' is not implemented for {input.dtype}")
    if reduce == "mean" and (wide := input.dtype._computed_as) is not input.dtype:
        # The sum may leave the range of a short float that holds the mean.
        check_same_dtype(input, source)
        means = input.to(wide)
        _reduce_into(means, pairing, source.to(wide), reduce, include_self)
        input.copy_(means)
        return
    if not include_self:
        # Any one of its values may start an extreme.
        start = source if how in ("max", "min") else _constant(source, int(how == "prod"))
        pairing.write(input, pairing.dim, pairing.index, start, "assign")
    pairing.write(input, pairing.dim, pairing.index, source, how)
    if reduce == "mean" and input.numel():
        counts = _terms(pairing.counts(input), include_self)
        if input.dtype._is_inexact:
            input.div_(counts)
        else:
            input.copy_(input.long() // counts)


def _terms(counts: Tensor, include_self: bool) -> Tensor:
    return counts + 1 if include_self else counts.clamp(min=1)


def _product_of_others(pairing: Elements, input: Tensor, values: Tensor, result: Tensor, include_self: bool) -> Tensor:
    """For each value, the product of the other factors of its target. Its own derivative is right at zeros too."""
    are_zero = values == 0
    divisors = values.masked_fill(are_zero, 1)
    quotients = pairing.read(result) / divisors
    if values.is_meta or not are_zero.any():
        return quotients
    blank, zeros = input.new_zeros(input.shape), values.masked_fill(~are_zero, 0)
    zero_count = pairing.read(pairing.combined(blank, are_zero.to(input.dtype), "sum"))
    other_zero = pairing.read(pairing.combined(blank, zeros, "sum")) - zeros
    rest = pairing.read(pairing.combined(input, divisors, "prod", include_self))
    return (rest * ((zero_count == 1) + (zero_count == 2) * other_zero)).where(are_zero, quotients)


def _gradients(kind: type[Elements]) -> Callable[..., Any]:
    def rule(
        grad: Tensor,
        needs: tuple[bool, bool],
        input: Tensor,
        dim: int,
        index: Tensor,
        source: Tensor,
        reduce: str,
        include_self: bool,
        result: Tensor,
    ) -> tuple[Any, Any]:
        pairing = kind(dim, index)
        if not index.numel() or not grad.numel():
            return grad, grad.new_zeros(source.shape)
        if reduce == "sum" and include_self:
            return grad, pairing.spread(pairing.read(grad), source.shape)
        values, counts = pairing.used(source), pairing.counts(grad)
        takes_part = (counts == 0) | include_self
        if reduce in ("sum", "mean"):
            share = grad / _terms(counts, include_self) if reduce == "mean" else grad
            of_input, of_values = share, pairing.read(share)
        elif reduce == "prod":
            of_input = grad * pairing.combined(_constant(grad, 1), values, "prod").conj()
            of_values = pairing.read(grad) * _product_of_others(pairing, input, values, result, include_self).conj()
        else:
            input_wins, values_win = (input == result) & takes_part, values == pairing.read(result)
            share = grad / pairing.combined(input_wins.int(), values_win.int(), "sum")
            of_input, of_values = share * input_wins, pairing.read(share) * values_win
        return of_input.where(takes_part, 0) if needs[0] else None, pairing.spread(of_values, source.shape)

    return rule


@mutating(outplace=contiguous_format, keywords={"src": "source"}, batching=SCATTERS)
def scatter_reduce_(
    input: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True
) -> None:
    """Combine each element of `source` into the position along `dim` that `index` names.

    `reduce` is "sum", "prod", "mean", "amax" or "amin". Without `include_self`, the targets themselves do not count.
    """
    if reduce not in KERNEL_NAMES:
        raise RuntimeError(f"reduce must be 'sum', 'prod', 'mean', 'amax' or 'amin', not {reduce!r}")
    _reduce_into(input, Elements(dim, index), source, reduce, include_self)


@mutating(outplace=contiguous_format, batching=BY_SLICES)
def index_reduce_(
    input: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True
) -> None:
    """Combine each slice of `source` into the slice along `dim` that `index` names.

    `reduce` is "prod", "mean", "amax" or "amin". Without `include_self`, the targets themselves do not count.
    """
    if reduce not in KERNEL_NAMES or reduce == "sum":
        raise RuntimeError(f"reduce must be 'prod', 'mean', 'amax' or 'amin', not {reduce!r}")
    _reduce_into(input, Slices(dim, index), source, reduce, include_self)


for _op, _rule in (scatter_reduce_, _gradients(Elements)), (index_reduce_, _gradients(Slices)):
    _op.derivatives(input=_rule, source=_rule, index=None)


def _reduce_in_onnx(g: Builder, write: Any, input: Tensor, source: Tensor, reduce: str, include_self: bool) -> Any:
    """`write` takes a target, values and ONNX's name of a reduction."""
    how = {"sum": "add", "prod": "mul"}.get(KERNEL_NAMES[reduce], KERNEL_NAMES[reduce])
    input, source = g.widened(input, source)
    start = input if include_self else write(input, {"add": 0, "mul": 1}.get(how, source), None)
    total = write(start, source, how)
    if how in ("max", "min") and input.dtype.is_floating_point:
        return total.masked_fill(write(start.isnan(), source.isnan(), "add"), math.nan)
    if reduce != "mean":
        return total
    counts = write(g.full(input.shape, int(include_self), _dtypes.int64), 1, "add").clamp(min=1)
    return total / counts if input.dtype.is_floating_point else total // counts


@scatter_reduce_.rule("onnx")
def _(g: Builder, input: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, include_self: bool) -> Any:
    def write(target: Tensor, values: Any, how: str | None) -> Any:
        return scatter_in_onnx(g, target, dim, index, values, how)

    return _reduce_in_onnx(g, write, input, source, reduce, include_self)


@index_reduce_.rule("onnx")
def _(g: Builder, input: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, include_self: bool) -> Any:
    def write(target: Tensor, values: Any, how: str | None) -> Any:
        return g.scatter_slices(target, dim, index, values, how)

    return _reduce_in_onnx(g, write, input, source, reduce, include_self)
