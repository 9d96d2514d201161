"""Views, copies and casts."""

from __future__ import annotations

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import rushlight as torch

from ... import _core
from ..._base.errors import LayoutError
from ..._base.typing import Ints, Tensor
from ..kernels import implements, translates
from .gradients import transposed

implements("mT")(attrgetter("mT"))
implements("mH")(attrgetter("mH"))
implements("numpy_T")(attrgetter("T"))
implements("matrix_H")(attrgetter("H"))
implements("data")(attrgetter("data"))
implements("_conj_physical")(torch.conj_physical)
implements("_lazy_clone")(torch.clone)


def _casting(method: str) -> Callable[..., Tensor]:
    return lambda input, non_blocking: getattr(input, method)()


for _name in "Byte", "Char", "Double", "Float", "Half", "Int", "Long", "Short":
    implements(f"_cast_{_name}")(_casting(_name.lower()))


@implements("lift lift_fresh")
def _lift(input: Tensor) -> Tensor:
    return input


@implements("alias")
def _alias(input: Tensor) -> Tensor:
    return input[...]


@implements("slice.Tensor")
def _slice(input: Tensor, dim: int, start: int | None, end: int | None, step: int) -> Tensor:
    if step < 1:
        raise RuntimeError(f"slice(): the step must be positive, got {step}")
    return input[(*[slice(None)] * _core.wrap_dim(dim, input.ndim), slice(start, end, step))]


translates("slice.Tensor")(lambda g, input, dim, start, end, step: g.slice(input, dim, start, end, step))


@implements("expand")
def _expand(input: Tensor, size: Ints, *, implicit: bool) -> Tensor:
    """`implicit` only tells a tracer that a broadcast asked for it."""
    return input.expand(size)


@implements("expand_copy")
def _expand_copy(input: Tensor, size: Ints, *, implicit: bool) -> Tensor:
    return torch.expand_copy(input, size)


@implements("_unsafe_view")
def _unsafe_view(input: Tensor, size: Ints) -> Tensor:
    return input.view(size)


@implements("_reshape_alias")
def _reshape_alias(input: Tensor, size: Ints, stride: Ints) -> Tensor:
    return input.as_strided(size, stride)


@implements("_reshape_copy")
def _reshape_copy(input: Tensor, size: Ints) -> Tensor:
    return input.clone(memory_format=torch.contiguous_format).view(size)


@implements("to.dtype_layout")
def _to(input: Tensor, *, layout: Any, pin_memory: bool | None, **options: Any) -> Tensor:
    if layout not in (None, input.layout):
        raise LayoutError(f"to(): cannot change the layout {input.layout} to {layout}")
    result = input.to(**options)
    return result.pin_memory() if pin_memory else result


@implements("to.device to.dtype to.other")
def _to_by_position(input: Tensor, *rest: Any) -> Tensor:
    return input.to(*rest[:-1], memory_format=rest[-1])


@implements("_to_copy")
def _to_copy(input: Tensor, **options: Any) -> Tensor:
    return _to(input, copy=True, **options)


# A result is cast to the dtype that the capture found for it.
translates("alias lift_fresh_copy to _to_copy")(lambda g, input, *options: input)
translates("_unsafe_view")(lambda g, input, size: g.reshape(input, size))


@implements("resize")
def _resized(input: Tensor, size: Ints, *, memory_format: Any) -> Tensor:
    return input.clone().resize_(size, memory_format=memory_format)


@implements("resize_as")
def _resized_as(input: Tensor, template: Tensor, *, memory_format: Any) -> Tensor:
    return input.clone().resize_as_(template, memory_format=memory_format)


@implements("_efficientzerotensor")
def _zeros(size: Ints, **options: Any) -> Tensor:
    return torch.zeros(size, **options)


@implements("_new_zeros_with_same_feature_meta")
def _zeros_for_tangent(input: Tensor, other: Tensor, *, self_num_batch_dims: int) -> Tensor:
    return other.new_zeros((*input.shape[:self_num_batch_dims], *other.shape))


def _among_zeros(grad: Tensor, shape: Ints, view: Callable[[Tensor], Tensor]) -> Tensor:
    total = grad.new_zeros(shape)
    view(total).copy_(grad)
    return total


@implements("select_backward")
def _select_backward(grad: Tensor, shape: Ints, dim: int, index: int) -> Tensor:
    return _among_zeros(grad, shape, lambda total: total.select(dim, index))


@implements("slice_backward")
def _slice_backward(grad: Tensor, shape: Ints, *bounds: Any) -> Tensor:
    return _among_zeros(grad, shape, lambda total: _slice(total, *bounds))


@implements("diagonal_backward")
def _diagonal_backward(grad: Tensor, shape: Ints, offset: int, dim1: int, dim2: int) -> Tensor:
    return _among_zeros(grad, shape, lambda total: total.diagonal(offset, dim1, dim2))


@implements("trace_backward")
def _trace_backward(grad: Tensor, shape: Ints) -> Tensor:
    return _among_zeros(grad, shape, torch.diagonal)


@implements("unfold_backward")
def _unfold_backward(grad: Tensor, shape: Ints, dim: int, size: int, step: int) -> Tensor:
    return transposed(lambda input: input.unfold(dim, size, step), grad, shape)
