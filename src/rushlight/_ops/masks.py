"""Reading and writing by boolean masks."""

from __future__ import annotations

from typing import Any

from .. import _core, _dtypes
from .._core import kernels
from .._operator import composite, mutating, operator
from .._pointwise.logic import where
from .._typing import Operand, Tensor
from .checks import check_mask
from .views import broadcast_tensors


@operator(differentiable=False)
def argwhere(input: Tensor) -> Tensor:
    """The coordinates of the elements that are not zero, one row each."""
    return kernels(input).nonzero((input if input.dtype is _dtypes.bool else input != 0).contiguous())


@composite
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Any:
    """Where the elements are not zero: one row each, or with `as_tuple` one vector for each dimension."""
    return argwhere(input if input.ndim else input[None]).unbind(1) if as_tuple else argwhere(input)


@operator
def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    """The elements that `mask` marks, as a vector. The two broadcast."""
    check_mask(mask)
    input, mask = broadcast_tensors(input, mask)
    return kernels(input).compress(input.contiguous(), mask.contiguous())


def _masked_select_gradient(grad: Tensor, input_shape: Any, mask: Tensor) -> Tensor:
    shape = _core.broadcast_shapes((input_shape, mask.shape))
    total = grad.new_zeros(shape or (1,))
    return total.index_put_((mask.expand(total.shape),), grad).view(shape)


masked_select.derivatives(input=_masked_select_gradient, mask=None)


def _fill_value(input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    check_mask(mask)
    return input.new_empty(()).fill_(
        value.item() if isinstance(value, Tensor) and value.is_cpu and not value.ndim else value
    )


def _fill_node(input: Tensor, mask: Tensor, value: Operand) -> str:
    return f"MaskedFillBackward{int(isinstance(value, Tensor))}"


@operator(node=_fill_node)
def masked_fill(input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    """A copy with `value` where `mask` is true. The two broadcast."""
    out = input.new_empty(_core.broadcast_shapes((input.shape, mask.shape)))
    where.operator(mask, _fill_value(input, mask, value), input, out=out)
    return out


@mutating(node=_fill_node)
def masked_fill_(input: Tensor, mask: Tensor, value: Operand) -> None:
    """Write `value` where `mask` is true."""
    where.operator(_core.expand(mask, input.shape), _fill_value(input, mask, value), input, out=input)


for _fill in masked_fill, masked_fill_:
    _fill.derivatives(
        input=lambda grad, mask: where(mask, 0, grad), value=lambda grad, mask: where(mask, grad, 0), mask=None
    )
