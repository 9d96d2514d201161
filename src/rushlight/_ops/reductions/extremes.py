"""The largest and smallest elements, and where they are."""

from __future__ import annotations

import math
from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.typing import Builder, Call, Ints, Size, Tensor
from ..._core import kernels, wrap_dim
from ..._dispatch.definitions import IndexedGrad, composite, operator
from ..._dispatch.rules import ALONG_DIM, BY_ORDER, DEQUANTIZES, REDUCES, REDUCES_DEFERRED
from ..pointwise.logic import where
from .reduce import reduce, restore_dims


def shared_among_ties(grad: Tensor, input: Tensor, result: Tensor, dim: Ints | None = None) -> Tensor:
    extreme = restore_dims(result, input.shape, dim)
    ties = (input == extreme) | (input.isnan() & extreme.isnan())
    return where(ties, restore_dims(grad, input.shape, dim) / ties.sum(dim, keepdim=True), 0)


# The dtypes that the kernel compares in place of others.
COMPARED_AS = {
    **dict.fromkeys((_dtypes.int8, _dtypes.int16, _dtypes.uint16), _dtypes.int32),
    **dict.fromkeys((_dtypes.float16, _dtypes.bfloat16), _dtypes.float32),
    _dtypes.bool: _dtypes.uint8,
    _dtypes.uint32: _dtypes.int64,
}


def find_extremes(input: Tensor, dim: int, keepdim: bool, largest: bool) -> tuple[Tensor, Tensor]:
    if input.dtype in COMPARED_AS:
        values, indices = find_extremes(input.to(COMPARED_AS[input.dtype]), dim, keepdim, largest)
        return values.to(input.dtype), indices
    values = _core.empty_reduced(input, (dim,), keepdim, input.dtype)
    indices = _core.empty_like(values, _dtypes.int64, input.device)
    if not input.numel() and not input.size(dim):
        raise IndexError(
            f"there is no extreme of no elements: dimension {dim} of the shape {list(input.shape)} is empty"
        )
    if not input._is_row_major:
        input, dim = (input.t(), 1 - wrap_dim(dim, 2)) if input.ndim == 2 else (input, dim)
        input = input.contiguous()
    kernels(input).find_extremes(values, indices, input, dim, largest)
    return values, indices


def gradient_at_indices(grad: Tensor, indices: Tensor, input_shape: Size, dim: int) -> IndexedGrad:
    """The gradient of values that were picked along `dim`, whether or not they kept that dimension."""
    if grad.ndim < len(input_shape):
        grad, indices = grad.unsqueeze(dim), indices.unsqueeze(dim)
    return IndexedGrad.scattering(grad, lambda total, values: total.scatter_add_(dim, indices, values))


def _positions_in_batch(call: Call, input: Tensor, dim: int | None, keepdim: bool) -> Any:
    if dim is not None:
        return call.apply(ALONG_DIM)
    found = call.run(input=call.rows(input).reshape(call.size, input.numel()), dim=1)
    return found.view(call.size, *[1] * (input.ndim * keepdim))


def _define_extremes(name: str, adjective: str) -> None:
    largest = name == "max"

    def extreme_in_onnx(g: Builder, input: Tensor, dim: Ints | None, keepdim: bool) -> Any:
        found = g.reduce(name.title(), input, dim, keepdim)
        return (
            found.masked_fill(input.isnan().any(dim or None, keepdim), math.nan) if input.dtype._is_inexact else found
        )

    def position_in_onnx(g: Builder, input: Tensor, dim: int | None, keepdim: bool) -> Any:
        if dim is None or not input.ndim:
            return position_in_onnx(g, input.flatten(), 0, False).reshape([1] * (input.ndim * keepdim))
        found = g.op(f"Arg{name.title()}", input, axis=dim, keepdims=keepdim)
        if not input.dtype._is_inexact:
            return found
        return g.where(input.isnan().any(dim, keepdim), g.ArgMax(input.isnan(), axis=dim, keepdims=keepdim), found)

    def of_dims(input: Tensor, dim: Ints | None = (), keepdim: bool = False) -> Tensor:
        return reduce(name, input, dim, keepdim, input.dtype)

    of_dims.__doc__ = f"The {adjective} element, over `dim` or over everything. Ties share the gradient."
    operator(
        name=f"a{name}", batching=REDUCES, quantized=BY_ORDER, fusion=REDUCES_DEFERRED(name), onnx=extreme_in_onnx
    )(of_dims).derivatives(input=lambda grad, input, result, dim: shared_among_ties(grad, input, result, dim))

    @operator(
        name=f"_{name}_of_all",
        shortcut=getattr(_core.cpu, f"plain_{name}"),
        fusion=REDUCES_DEFERRED(name),
        aten=name,
    )
    def of_all(input: Tensor) -> Tensor:
        return reduce(name, input, None, False, input.dtype)

    of_all.derivatives(input=shared_among_ties)

    @of_all.rule("batching")
    def _(call: Call, input: Tensor) -> Any:
        return input.amax() if largest else input.amin()

    @operator(name=f"_{name}", returns=("values", "indices"), batching=ALONG_DIM)
    def along(input: Tensor, dim: int, keepdim: bool) -> tuple[Tensor, Tensor]:
        return find_extremes(input, dim, keepdim, largest)

    along.derivatives(input=gradient_at_indices)

    of_all.rule("onnx")(lambda g, input: extreme_in_onnx(g, input, None, False))

    @along.rule("onnx")
    def _(g: Builder, input: Tensor, dim: int, keepdim: bool) -> Any:
        return extreme_in_onnx(g, input, (dim,), keepdim), position_in_onnx(g, input, dim, keepdim)

    def any_form(input: Tensor, dim: Any = None, keepdim: bool = False, *, other: Tensor | None = None) -> Any:
        if dim is None and other is None and not keepdim:
            return of_all(input)
        if isinstance(dim, Tensor) or other is not None:
            return getattr(input, f"{name}imum")(dim if other is None else other)
        return along(input, dim, keepdim)

    any_form.__doc__ = (
        f"The {adjective} element; along `dim`, the values and the indices where they first occur; "
        f"or with a second tensor, the {adjective} of each pair."
    )
    composite(name=name, returns=("values", "indices"), quantized=BY_ORDER)(any_form)

    def position(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
        if dim is not None:
            return find_extremes(input, dim, keepdim, largest)[1]
        return find_extremes(input.reshape(-1), 0, False, largest)[1].view((1,) * input.ndim if keepdim else ())

    position.__doc__ = f"Where the {adjective} element first occurs, along `dim` or in the flattened tensor."
    operator(
        name=f"arg{name}",
        differentiable=False,
        batching=_positions_in_batch,
        quantized=DEQUANTIZES,
        onnx=position_in_onnx,
    )(position)


_define_extremes("max", "largest")
_define_extremes("min", "smallest")


@composite(returns=("min", "max"))
def aminmax(input: Tensor, *, dim: int | None = None, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    """The smallest and the largest element, along `dim` or over everything."""
    return input.amin(dim, keepdim), input.amax(dim, keepdim)
