"""Square brackets. The parts after an ellipsis count from the end, so the rank need not be known."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from ...._aten.namespace import aten
from ...._base import dtypes as _dtypes
from ...._core import Tensor
from ...._ops.indexing import subscript
from ...._ops.memory.data import tensor
from ...symbols import sym_int
from ..paths import LimitError, Refusal
from ..unknowns import UnknownList

WHOLE = slice(None)


def _integer(value: Any) -> Any:
    return sym_int(value.item() if isinstance(value, Tensor) else value)


def _part(part: Any) -> Any:
    if type(part) is slice:
        bounds = [None if each is None else _integer(each) for each in (part.start, part.stop, part.step)]
        if type(bounds[2]) is int and bounds[2] < 0:
            raise Refusal("a slice with a negative step cannot be captured")
        return slice(*bounds)
    if isinstance(part, bool):
        raise Refusal("a subscript of True or False cannot be captured")
    if isinstance(part, list | tuple | range) or getattr(type(part), "__name__", "") == "ndarray":
        return tensor(part, dtype=_dtypes.int64 if type(part) is not UnknownList and not len(part) else None)
    return part if part is None or part is Ellipsis or isinstance(part, Tensor) else _integer(part)


def _view(input: Tensor, dim: int, part: Any) -> Tensor:
    if part is None:
        return aten.unsqueeze.default(input, dim)
    if type(part) is not slice:
        return aten.select.int(input, dim, part)
    if part.start is part.stop is part.step is None:
        return input
    start, stop = 0 if part.start is None else part.start, sys.maxsize if part.stop is None else part.stop
    return aten.slice.Tensor(input, dim, start, stop, 1 if part.step is None else part.step)


def _split_key(input: Tensor, key: Any) -> tuple[Tensor, list[Any]]:
    """The view that the basic parts of `key` select, and the tensors that index that view."""
    parts = [_part(each) for each in (key if type(key) is tuple else (key,))]
    gap = next((at for at, each in enumerate(parts) if each is Ellipsis), len(parts))
    for at, each in enumerate(parts):
        is_followed = at > gap or any(type(later) is not slice or later != WHOLE for later in parts[at + 1 :])
        if isinstance(each, Tensor) and is_followed and each.ndim > 1 and each.dtype in (_dtypes.bool, _dtypes.uint8):
            raise LimitError("a script takes a mask of several dimensions only as the last part of a subscript")
    if any(isinstance(each, Tensor) for each in parts[gap:]):
        parts[gap : gap + 1] = [WHOLE] * (input.ndim + 1 - sum(each is not None for each in parts))
        gap = len(parts)
    indices: list[Any] = []
    for part in parts[:gap]:
        input = input if isinstance(part, Tensor) else _view(input, len(indices), part)
        if isinstance(part, Tensor | slice | None):
            indices.append(part if isinstance(part, Tensor) else None)
    dim = -1
    for part in reversed(parts[gap + 1 :]):
        input, dim = _view(input, dim, part), dim - isinstance(part, slice | None)
    while indices and indices[-1] is None:
        indices.pop()
    return input, indices


def _get(input: Tensor, key: Any) -> Tensor:
    view, indices = _split_key(input, key)
    return aten.index.Tensor(view, indices) if indices else aten.alias.default(view) if view is input else view


def _set(input: Tensor, key: Any, value: Any) -> None:
    target, indices = _split_key(input, key)
    if not isinstance(value, Tensor):
        value = input.new_tensor(value) if isinstance(value, list | tuple) else input.new_full((), value)
    if indices:
        aten.index_put_.default(target, indices, value.type_as(input))
    else:
        target.copy_(value)


RULES: dict[Any, Callable[..., Any]] = {subscript.__getitem__: _get, subscript.__setitem__: _set}
