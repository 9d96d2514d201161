"""Captures the tensors that a program makes from data: as constants, or from the sizes and tensors in that data."""

from __future__ import annotations

from typing import Any

from ..._base.scopes import Setting
from ..._core import Tensor, thread_state
from ..._ops.memory.data import as_tensor, asarray, frombuffer, new_tensor, tensor
from ..._ops.shape.join import stack
from ..._tensor.nested import tensors_in
from .translation import has_symbols, hints_of


def _assembled(aten: Any, data: Any, like: Tensor) -> Tensor:
    if isinstance(data, Tensor):
        return data.detach().to(like.device, like.dtype, copy=True).reshape(())
    if not tensors_in(data) and not has_symbols(data):
        return _literal(aten, data, like.dtype, like.device)
    if isinstance(data, tuple | list):
        return stack([_assembled(aten, each, like) for each in data])
    return aten.scalar_tensor.default(data, dtype=like.dtype, device=like.device)


def _literal(aten: Any, data: Any, dtype: Any, device: Any) -> Tensor:
    if isinstance(data, Tensor):
        return data.detach().to(device=device, dtype=dtype, copy=True)
    with Setting(thread_state, modes=None):
        made = tensor(hints_of(data), dtype=dtype, device=device)
    if tensors_in(data, only_sequences=True) or has_symbols(data):
        return _assembled(aten, data, made)
    # Each call gets a copy, which it may write to.
    return aten.lift_fresh_copy.default(thread_state.capture.add_constant(made))


@tensor.rule("graph")
def _(aten: Any, data: Any, dtype: Any, device: Any, **options: Any) -> Tensor:
    return _literal(aten, data, dtype, device)


@new_tensor.rule("graph")
def _(aten: Any, input: Tensor, data: Any, dtype: Any, device: Any, **options: Any) -> Tensor:
    return _literal(aten, data, dtype or input.dtype, input.device if device is None else device)


@as_tensor.rule("graph")
def _(aten: Any, data: Any, dtype: Any, device: Any) -> Tensor:
    return NotImplemented if isinstance(data, Tensor) else _literal(aten, data, dtype, device)


@frombuffer.rule("graph")
def _(aten: Any, buffer: Any, dtype: Any, count: int, offset: int, requires_grad: bool) -> Tensor:
    with Setting(thread_state, modes=None):
        made = frombuffer(buffer, dtype=dtype, count=count, offset=offset, requires_grad=requires_grad)
    return thread_state.capture.add_constant(made)


@asarray.rule("graph")
def _(aten: Any, obj: Any, dtype: Any, device: Any, copy: Any, requires_grad: Any) -> Tensor:
    is_bytes = isinstance(obj, bytes | bytearray | memoryview)
    return NotImplemented if is_bytes or isinstance(obj, Tensor) else _literal(aten, obj, dtype, device)
