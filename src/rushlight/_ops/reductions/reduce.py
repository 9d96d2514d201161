"""Sums, means, products and tests of all the elements."""

from __future__ import annotations

import builtins
import math
from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.typing import Builder, DType, Ints, Size, Tensor
from ..._core import kernels, reduced_shape, wrap_dims
from ..._dispatch.definitions import composite, operator
from ..._dispatch.fused import Fused, fused
from ..._dispatch.rules import (
    FLOAT32,
    FLOAT32_ON_GPU,
    REDUCES,
    REDUCES_DEFERRED,
    REDUCES_STORED,
    REQUANTIZES,
    SUMS,
    SUMS_TO_SIZE,
    TESTS,
)

IDENTITIES = {"sum": 0, "prod": 1}


def reduce(name: str, input: Tensor, dim: Ints | None, keepdim: bool, dtype: DType, averages: bool = False) -> Tensor:
    """Run the reduction kernel `name` into a new tensor of `dtype`."""
    out = _core.empty_reduced(input, dim, keepdim, dtype)
    if input.numel():
        kernels(input).reduce(name, out, (input,), dim, None, averages)
    elif name in IDENTITIES:
        kernels(input).fill(out, math.nan if averages else IDENTITIES[name])
    elif builtins.any(input.shape[each] == 0 for each in wrap_dims(dim, input.ndim)):
        error = IndexError if dim else RuntimeError
        raise error(f"there is no extreme of no elements: the shape is {list(input.shape)}, and dim={dim or None}")
    return out


product = fused(lambda input, other: input * other)


def sum_of(formula: Fused, inputs: tuple[Tensor, ...], dims: Ints | None, keepdim: bool, dtype: DType) -> Tensor:
    """Sum a formula's values without storing them. The first input has the full shape."""
    first = inputs[0]
    out = _core.empty_reduced(first, dims, keepdim, dtype)
    if not first.numel():
        return out.zero_()
    kernels(first).reduce("sum", out, inputs, dims, formula.compiled(first.device, first.dtype._computed_as), False)
    return out


def restore_dims(reduced: Tensor, shape: Size, dim: Ints | None) -> Tensor:
    """`reduced` with the dimensions of `shape` that it lost, at size 1."""
    return (
        reduced
        if reduced.ndim in (0, len(shape))
        else reduced.reshape(reduced_shape(shape, wrap_dims(dim, len(shape)), True))
    )


def reduced_count(shape: Size, dim: Ints | None) -> int:
    return math.prod([shape[each] for each in wrap_dims(dim, len(shape))])


def accumulated(input: Tensor, dtype: DType | None) -> tuple[Tensor, DType]:
    """The input and the result's dtype for a sum or a product. Integers widen to int64."""
    if dtype is None:
        return input, input.dtype if input.dtype._is_inexact else _dtypes.int64
    return input if dtype._category >= input.dtype._category else input.to(dtype), dtype


def accumulated_in_onnx(g: Builder, input: Tensor, dtype: DType | None) -> Any:
    """The input in the dtype that its elements are combined in."""
    dtype = dtype or (input.dtype if input.dtype._is_inexact else _dtypes.int64)
    return input.to(dtype).to(dtype._computed_as if dtype._is_inexact else _dtypes.int64)


@operator(
    shortcut=_core.cpu.plain_sum,
    batching=REDUCES,
    autocast=FLOAT32_ON_GPU,
    fusion=REDUCES_DEFERRED("sum"),
    linear="input",
    sparse=SUMS,
)
def sum(input: Tensor, dim: Ints | None = None, keepdim: bool = False, *, dtype: DType | None = None) -> Tensor:
    """Add up the elements, over `dim` or over everything."""
    if dtype is None and input.dtype._is_inexact:
        return reduce("sum", input, dim, keepdim, input.dtype)
    input, dtype = accumulated(input, dtype)
    return reduce("sum", input, dim, keepdim, dtype)


sum.derivatives(input=lambda grad, input_shape, dim: restore_dims(grad, input_shape, dim).expand(input_shape))


@sum.rule("onnx")
def _(g: Builder, input: Tensor, dim: Ints | None, keepdim: bool, dtype: DType | None) -> Any:
    return g.reduce("Sum", accumulated_in_onnx(g, input, dtype), dim, keepdim)


@composite(function=False, sparse=SUMS_TO_SIZE)
def sum_to_size(input: Tensor, size: Ints) -> Tensor:
    """Sum over the dimensions that broadcasting from `size` would add or stretch."""
    shape, added = input.shape, input.ndim - len(size)
    if added < 0 or builtins.any(goal not in (1, own) for goal, own in zip(size, shape[added:], strict=True)):
        raise RuntimeError(f"the shape {list(size)} does not broadcast to {list(shape)}")
    dims = [dim for dim, own in enumerate(shape) if dim < added or size[dim - added] == 1]
    return input if size == shape != () else sum(input, dims).view(size)


@operator(
    shortcut=_core.cpu.plain_mean,
    batching=REDUCES,
    quantized=REQUANTIZES,
    fusion=REDUCES_DEFERRED("sum", True),
    linear="input",
)
def mean(input: Tensor, dim: Ints | None = None, keepdim: bool = False, *, dtype: DType | None = None) -> Tensor:
    """The average of the elements, over `dim` or over everything."""
    if not (dtype or input.dtype)._is_inexact:
        raise RuntimeError(
            f"expected a floating-point or complex dtype, got {dtype or input.dtype}; pass dtype= or convert first"
        )
    input, dtype = accumulated(input, dtype)
    return reduce("sum", input, dim, keepdim, dtype, averages=True)


mean.derivatives(
    input=lambda grad, input_shape, dim: (
        restore_dims(grad, input_shape, dim) / reduced_count(input_shape, dim)
    ).expand(input_shape)
)


@mean.rule("onnx")
def _(g: Builder, input: Tensor, dim: Ints | None, keepdim: bool, dtype: DType | None) -> Any:
    values, count = accumulated_in_onnx(g, input, dtype), g.count(input, dim)
    # The mean of nothing is NaN, which ReduceMean does not promise.
    return g.reduce("Mean", values, dim, keepdim) if g.is_static(count) and count else values.sum(dim, keepdim) / count


@operator(batching=REDUCES, autocast=FLOAT32, fusion=REDUCES_DEFERRED("prod"))
def prod(input: Tensor, dim: Ints | None = None, keepdim: bool = False, *, dtype: DType | None = None) -> Tensor:
    """Multiply the elements together, over `dim` or over everything."""
    input, dtype = accumulated(input, dtype)
    return reduce("prod", input, dim, keepdim, dtype)


def products_of_the_others(input: Tensor, dims: Ints) -> Tensor:
    """Multiplies what comes before each element by what comes after it, which is right at zeros too."""
    moved = input.movedim(dims, tuple(range(len(dims))))
    line = moved.flatten(0, len(dims) - 1)
    before, after = (each.new_ones(each.shape) for each in (line, line))
    before[1:], after[:-1] = line[:-1].cumprod(0), line[1:].flip(0).cumprod(0).flip(0)
    return (before * after).reshape(moved.shape).movedim(tuple(range(len(dims))), dims)


def _prod_gradient(grad: Tensor, input: Tensor, dim: Ints | None) -> Tensor:
    if input.numel() <= 1:
        return restore_dims(grad, input.shape, dim).expand(input.shape)
    return (
        restore_dims(grad, input.shape, dim)
        * products_of_the_others(input.to(grad.dtype._computed_as), wrap_dims(dim, input.ndim)).conj()
    )


prod.derivatives(input=_prod_gradient)


@prod.rule("onnx")
def _(g: Builder, input: Tensor, dim: Ints | None, keepdim: bool, dtype: DType | None) -> Any:
    return g.reduce("Prod", accumulated_in_onnx(g, input, dtype), dim, keepdim)


def _test(name: str, input: Tensor, dim: Ints | None, keepdim: bool) -> Tensor:
    dtype = _dtypes.uint8 if input.dtype is _dtypes.uint8 else _dtypes.bool
    mask = input if input.dtype is _dtypes.bool else input != 0
    if dim == ():
        return mask.to(dtype, copy=True)
    if not input.numel():
        return input.new_full(
            reduced_shape(input.shape, wrap_dims(dim, input.ndim), keepdim), name == "min", dtype=dtype
        )
    return reduce(name, mask, dim, keepdim, dtype)


@operator(differentiable=False, batching=TESTS)
def all(input: Tensor, dim: Ints | None = None, keepdim: bool = False) -> Tensor:
    """Whether no element is zero."""
    return _test("min", input, dim, keepdim)


@operator(differentiable=False, batching=TESTS, sparse=REDUCES_STORED)
def any(input: Tensor, dim: Ints | None = None, keepdim: bool = False) -> Tensor:
    """Whether some element is not zero."""
    return _test("max", input, dim, keepdim)


all.rule("onnx")(lambda g, input, dim, keepdim: ~(input == 0).any(dim, keepdim))
any.rule("onnx")(lambda g, input, dim, keepdim: input != 0 if dim == () else (input != 0).sum(dim, keepdim) > 0)


@operator(
    differentiable=False, batching=REDUCES, sparse=REDUCES_STORED, onnx=lambda g, input, dim: (input != 0).sum(dim)
)
def count_nonzero(input: Tensor, dim: Ints | None = None) -> Tensor:
    """How many elements are not zero."""
    return sum(input if input.dtype is _dtypes.bool else input != 0, dim)
