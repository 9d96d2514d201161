"""Casts, and tensors that are made from data."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from ...._aten.namespace import aten
from ...._base.dtypes import dtype as DType
from ...._base.dtypes import float64
from ...._base.scopes import Setting
from ...._core import Tensor, thread_state
from ...._ops.memory.casts import to
from ...._ops.memory.data import as_tensor, asarray, new_tensor, tensor
from ...torchscript.types import TENSOR
from ..paths import Refusal
from ..values import is_unknown


def _to(input: Tensor, arguments: Any, other: Any, **options: Any) -> Tensor:
    flags = iter(("non_blocking", "copy"))
    for each in (other, *arguments):
        if isinstance(each, Tensor):
            options.update(device=each.device, dtype=each.dtype)
        elif each is not None:
            options[next(flags) if isinstance(each, bool) else "dtype" if isinstance(each, DType) else "device"] = each
    if options["device"] is None and options["dtype"] is not None:
        return aten.to.dtype(input, options["dtype"], False, options["copy"], options["memory_format"])
    return aten.to.dtype_layout(input, **options)


def _leaves(data: Any) -> Iterator[Any]:
    if is_unknown(data) or not isinstance(data, tuple | list):
        yield data
    else:
        for each in data:
            yield from _leaves(each)


def _as_lists(data: Any) -> Any:
    return data if is_unknown(data) or not isinstance(data, tuple | list) else [*map(_as_lists, data)]


def _tensor(data: Any, dtype: Any = None, device: Any = None, **options: Any) -> Tensor:
    if isinstance(data, Tensor):
        return data.detach().to(device=device, dtype=dtype, copy=True)
    if any(isinstance(each, Tensor) for each in _leaves(data)):
        return aten.stack.default([_tensor(each, dtype, device).squeeze() for each in data])
    values = thread_state.modes.first.capture.values
    if any(map(is_unknown, _leaves(data))):
        if "number" in (kind := str(values.body.term(data := _as_lists(data)).type)) or "Union" in kind:
            raise Refusal("tensor() needs numbers that are known to be all of one type; pass each to int() or float()")
        return values.compute("torch.tensor({}, dtype={}, device={})", TENSOR, data, dtype, device)
    with Setting(thread_state, modes=None):
        # Its digits must last until the cast.
        made = tensor(data, dtype=None if is_unknown(dtype) else dtype, device="cpu")
        made = (
            tensor(data, dtype=made.dtype if not made.is_floating_point() else float64) if is_unknown(dtype) else made
        )
    return values.capture.literal(made).to(device=device, dtype=dtype, copy=True)


def _as_tensor(data: Any, dtype: Any, device: Any) -> Tensor:
    return data.to(device=device, dtype=dtype) if isinstance(data, Tensor) else _tensor(data, dtype, device)


def _asarray(obj: Any, dtype: Any, device: Any, copy: bool | None, requires_grad: Any) -> Tensor:
    if isinstance(obj, bytes | bytearray | memoryview):
        raise Refusal("a tensor over a buffer cannot be captured")
    return _tensor(obj, dtype, device) if copy else _as_tensor(obj, dtype, device)


def _new_tensor(input: Tensor, data: Any, dtype: Any, device: Any, **options: Any) -> Tensor:
    return _tensor(data, input.dtype if dtype is None else dtype, input.device if device is None else device)


RULES: dict[Any, Callable[..., Any]] = {
    to: _to,
    tensor: _tensor,
    as_tensor: _as_tensor,
    asarray: _asarray,
    new_tensor: _new_tensor,
}
