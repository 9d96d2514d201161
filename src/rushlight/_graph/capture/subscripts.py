"""Captures square brackets as ATen's views and indexing, with bounds that may be symbolic."""

from __future__ import annotations

import sys
from typing import Any

from ..._base import dtypes as _dtypes
from ..._core import Tensor, thread_state
from ..._ops.indexing import subscript
from ..._ops.indexing.subscript import MASK_DTYPES, _assignable, _plain_part, _spread_key, dims_taken
from ..._ops.memory.data import tensor
from ..symbols import is_symbolic


def number_in(value: Any) -> Any:
    return thread_state.capture.number_in(value) if isinstance(value, Tensor) else value


def _part(part: Any) -> Any:
    if isinstance(part, slice):
        return slice(*(each if each is None else _part(each) for each in (part.start, part.stop, part.step)))
    if isinstance(part, Tensor) and not part.dtype._is_inexact:
        return part if part.ndim or part.dtype in MASK_DTYPES else number_in(part)
    return part if is_symbolic(part) else _plain_part(part)


def _sliced(aten: Any, input: Tensor, dim: int, part: slice) -> Tensor:
    start, stop, step = (number_in(each) for each in (part.start, part.stop, part.step))
    if step is not None and step < 0:  # ATen has no such view.
        start, stop = (None if each is None else -each - 1 for each in (start, stop))
        input, step = input.flip(dim), -step
    return aten.slice.Tensor(
        input, dim, 0 if start is None else start, sys.maxsize if stop is None else stop, 1 if step is None else step
    )


def _split_key(aten: Any, input: Tensor, key: Any) -> tuple[Tensor, list[Any]]:
    """The view that the basic parts of `key` select, and the tensors that index that view."""
    parts = [_part(each) for each in _spread_key(key)]
    unnamed, dim = input.ndim - sum(map(dims_taken, parts)), 0
    if unnamed < 0:
        raise IndexError(f"too many indices ({input.ndim - unnamed}) for a tensor of shape {list(input.shape)}")
    indices: list[Any] = []
    from_end = False  # After an ellipsis, so that the graph serves other ranks too.
    for part in parts:
        at = dim - input.ndim if from_end else dim
        if part is Ellipsis:
            indices, dim, unnamed, from_end = indices + [None] * unnamed, dim + unnamed, 0, True
        elif part is None or isinstance(part, bool) or (isinstance(part, Tensor) and not part.ndim):
            input, dim = input.unsqueeze(at - from_end), dim + 1
            indices.append(None if part is None else tensor([part], dtype=_dtypes.bool, device=input.device))
        elif isinstance(part, slice):
            is_whole = part.start is part.stop is part.step is None
            input, dim = input if is_whole else _sliced(aten, input, at, part), dim + 1
            indices.append(None)
        elif isinstance(part, Tensor):
            indices.append(part)
            dim += dims_taken(part)
        else:
            input = aten.select.int(input, at, part)
    while indices and indices[-1] is None:
        indices.pop()
    return input, indices


@subscript.__getitem__.rule("graph")
def _(aten: Any, input: Tensor, key: Any) -> Tensor:
    view, indices = _split_key(aten, input, key)
    return aten.index.Tensor(view, indices) if indices else aten.alias.default(view) if view is input else view


@subscript.__setitem__.rule("graph")
def _(aten: Any, input: Tensor, key: Any, value: Any) -> None:
    if any(isinstance(each, slice) and each.step is not None and each.step < 0 for each in _spread_key(key)):
        raise NotImplementedError("a write through a slice with a negative step cannot be captured")
    (target, indices), value = _split_key(aten, input, key), _assignable(value, input)
    if indices:
        values = value if isinstance(value, Tensor) else input.new_full((), value)
        aten.index_put_.default(target, indices, values if values.dtype is input.dtype else values.to(input.dtype))
    elif isinstance(value, Tensor):
        target.copy_(value.squeeze(tuple(range(extra))) if (extra := value.ndim - target.ndim) > 0 else value)
    else:
        target.fill_(value)
