"""The rules for copying, converting and making tensors."""

from __future__ import annotations

from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.dtypes import can_cast
from ..._base.errors import LayoutError
from ..._base.layouts import layout as Layout
from ..._base.layouts import preserve_format, sparse_coo, strided
from ..._base.typing import Tensor
from ..._devices import resolve_device
from ..._dispatch.rules import COPIES, COPIES_INTO, DETACHES, FILLS_LIKE, MAKES_ZEROS, RESIZES, ZEROES, ZEROS_LIKE
from .calls import Rule, call_with, keeps_derivatives, refuse
from .conversions import empty_pattern, zeros_in
from .pattern import BLOCKED, LAYOUTS
from .tensor import SparseTensor, hold, hollow, wrap


def _check_format(memory_format: Any) -> None:
    if memory_format not in (None, preserve_format):
        raise RuntimeError(f"a sparse tensor cannot have the memory format {memory_format}")


@keeps_derivatives
def _copying(op: Any, input: Any, *options: Any) -> Tensor:
    dtype, device, memory_format = options if len(options) == 3 else (input.dtype, input.device, *options)
    _check_format(memory_format)
    if device.type == "meta" and not input.is_meta:  # With no indices, their number is not known either.
        return cleared(input, dtype, device)
    return wrap(input._pattern.copy(device), input._stored.to(device, dtype, copy=True))


def to_hold(target: Tensor, result: Any) -> SparseTensor:
    """The result in the dtype of the tensor that it is to replace."""
    if not can_cast(result.dtype, target.dtype) or result.device != target.device:
        raise RuntimeError(
            f"a result of {result.dtype} on {result.device} cannot be stored in a tensor of "
            f"{target.dtype} on {target.device}"
        )
    return result.to(target.dtype)


@keeps_derivatives
def _copying_into(op: Any, input: Any, src: Any, non_blocking: bool) -> Tensor:
    if not isinstance(src, SparseTensor) or src.layout is not input.layout:
        refuse(op, input, src)
    if src.shape != input.shape and (input.layout is not sparse_coo or input.requires_grad):
        raise RuntimeError(f"a tensor of shape {list(src.shape)} cannot be copied to one of {list(input.shape)}")
    values = src._stored.to(input.device, input.dtype, copy=True)
    # As in PyTorch, a compressed tensor keeps its memory. It must not show others new values at its old indices.
    if not input.is_sparse and values.shape == input._stored.shape and input._pattern.equals(src._pattern):
        input._stored.copy_(values)
        return input
    return hold(input, src._pattern.copy(input.device), values)


def cleared(input: Any, dtype: Any = None, device: Any = None, layout: Any = None) -> SparseTensor:
    """A tensor like `input` that stores nothing."""
    own, device, layout = input._pattern, input.device if device is None else device, layout or input.layout
    if layout not in LAYOUTS:
        raise LayoutError(f"not implemented for the layout {layout!r}")
    index_dtype = _dtypes.int64 if layout is sparse_coo else own.indices.dtype
    pattern = empty_pattern(layout, own.shape, device, own.blocksize if layout in BLOCKED else (), index_dtype)
    return zeros_in(pattern, input.shape[len(own.shape) :], dtype or input.dtype)


@keeps_derivatives
def _zeroing(op: Any, input: Any) -> Tensor:
    empty = cleared(input)
    return hold(input, empty._pattern, empty._stored)


def make_in_layout(rule: Any, layout: Layout, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Tensor:
    """Serves a factory that has been asked for a layout other than `strided`."""
    if rule not in (MAKES_ZEROS, ZEROS_LIKE) or layout not in LAYOUTS:
        raise LayoutError(f"not implemented for the layout {layout!r}")
    _check_format(keywords.get("memory_format"))
    like, dtype, device = arguments[0], keywords["dtype"], keywords["device"]
    if isinstance(like, Tensor):
        dtype, device = dtype or like.dtype, like.device if device is None else device
    shape = tuple(like.shape if rule is ZEROS_LIKE else arguments[-1])
    if min(shape, default=0) < 0:
        raise RuntimeError(f"the shape {list(shape)} has a negative size")
    return zeros_in(empty_pattern(layout, shape, resolve_device(device)), (), dtype or _core.get_default_dtype())


def _as_leaf(made: Tensor, requires_grad: bool, pin_memory: bool) -> Tensor:
    return (made.pin_memory() if pin_memory else made).requires_grad_(requires_grad)


def _zeros_like(op: Any, input: Any, dtype: Any, device: Any, memory_format: Any, layout: Any, *leaf: Any) -> Tensor:
    if layout is strided:
        made = input._stored.new_zeros(input.shape, dtype=dtype, device=device)
        return _as_leaf(made.to(memory_format=memory_format), *leaf)
    _check_format(memory_format)
    if op.__name__ == "empty_like" and not input.is_sparse:
        return _filling_like(op, input, dtype, device, memory_format, layout, *leaf)
    return _as_leaf(cleared(input, dtype, device, layout), *leaf)


def _filling_like(op: Any, input: Any, *options: Any) -> Tensor:
    """In the compressed layouts, such as `ones_like` fill the stored places."""
    *rest, memory_format, layout, requires_grad, pin_memory = options
    if layout is strided:
        model = input._stored.new_empty(()).expand(input.shape)
        return call_with(op, op, (model, *options))
    if input.is_sparse or layout not in (None, input.layout):
        refuse(op, input)
    _check_format(memory_format)
    values = call_with(op, op, (input._stored, *rest, None, None, False, False))
    return _as_leaf(wrap(input._pattern.copy(values.device), values), requires_grad, pin_memory)


def _making_beside(op: Any, input: Any, *options: Any) -> Tensor:
    *rest, layout, requires_grad, pin_memory = options
    if input._pattern.blocksize and layout is None and tuple(rest[0]) == input.shape:
        return _as_leaf(cleared(input, *rest[1:]), requires_grad, pin_memory)
    return call_with(op, op, (input._stored, *rest, layout or input.layout, requires_grad, pin_memory))


def resize(input: Any, shape: tuple[int, ...], sparse_dim: int, writer: str, clears: bool = False) -> Tensor:
    """A COO tensor that stores anything can only grow, and keeps its numbers of sparse and of dense dimensions."""
    pattern, values = input._pattern, input._stored
    if input.requires_grad:
        raise RuntimeError("a tensor that requires gradients cannot be resized")
    if clears or not pattern.nnz:
        pattern = empty_pattern(
            pattern.layout, shape[:sparse_dim], input.device, pattern.blocksize, pattern.indices.dtype
        )
        values = zeros_in(pattern, shape[sparse_dim:], input.dtype)._stored
    elif (sparse_dim, len(shape)) != (len(pattern.shape), input.ndim) or any(map(int.__lt__, shape, input.shape)):
        raise RuntimeError(
            f"a sparse tensor of shape {list(input.shape)} that stores elements can only grow, not to {list(shape)} "
            f"with {sparse_dim} sparse dimensions"
        )
    elif not input.is_sparse:
        if shape[:-2] != pattern.batch or pattern.blocksize or shape[sparse_dim:] != input.shape[sparse_dim:]:
            refuse(None, input, why=", except to add rows and columns")
        count = shape[-2 if input.is_sparse_csr else -1] + 1
        pointers = pattern.pointers.new_full((*pattern.batch, count), pattern.nnz)
        pointers[..., : pattern.pointers.size(-1)] = pattern.pointers
        pattern = pattern._replace(shape=shape, pointers=pointers)
    else:
        pattern = pattern._replace(shape=shape[:sparse_dim])
        if shape[sparse_dim:] != values.shape[1:]:
            values = values.new_zeros((pattern.nnz, *shape[sparse_dim:]))
            values[tuple(map(slice, input._stored.shape))] = input._stored
    hollow(shape, values)  # A size that overflows raises here, before anything has changed.
    _core.count_write(input, writer)
    return hold(input, pattern, values)


def _resizing(op: Any, input: Any, size: Any, memory_format: Any) -> Tensor:
    if not input._is_sparse_layout or input.is_sparse != (isinstance(size, Tensor) and size.is_sparse):
        refuse(op, input, size)
    _check_format(memory_format)
    if isinstance(size, Tensor):
        return input.resize_as_sparse_(size)
    return resize(input, tuple(size), len(size), op.__name__)


RULES: dict[Any, Rule] = {
    COPIES: _copying,
    COPIES_INTO: _copying_into,
    DETACHES: lambda op, input: input._detached(),
    ZEROES: _zeroing,
    ZEROS_LIKE: _zeros_like,
    FILLS_LIKE: _filling_like,
    MAKES_ZEROS: _making_beside,
    RESIZES: _resizing,
}
