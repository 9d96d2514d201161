"""Copies, new tensors modelled on a batched one, and operators that re-point a tensor."""

from __future__ import annotations

from typing import Any, NoReturn

from ... import _core
from ..._core import Tensor
from ..._layouts import contiguous_format, memory_order, preserve_format
from ..._typing import Ints
from .._batched import Batched
from .._call import Call, rule


@rule("clone _to_copy create.empty_like create.zeros_like create.ones_like create.full_like")
def like(call: Call, input: Tensor, memory_format: Any) -> Any:
    if memory_format in (None, preserve_format, contiguous_format):
        return call.run(input=call.rows(input))
    order = (0, *(dim + 1 for dim in memory_order(memory_format, input.ndim)))
    ordered = call.run(input=call.rows(input).permute(order), memory_format=contiguous_format)
    return ordered.movedim(tuple(range(len(order))), order)


@rule("create.new_empty create.new_zeros create.new_ones create.new_full")
def _beside(call: Call, input: Tensor, size: Ints) -> Any:
    return call.run(input=call.rows(input), size=(call.size, *size))


@rule("history.detach")
def _detach(call: Call, input: Tensor) -> Any:
    return call.rows(input).detach()


@rule("history.detach_")
def _detach_(call: Call, input: Batched) -> Any:
    input._rows = input._rows.detach()
    return input


@rule("views.squeeze_ views.unsqueeze_ views.transpose_ views.t_ strided.as_strided_")
def _become_view(call: Call, input: Batched) -> Any:
    shown = getattr(Tensor, call.op.__name__.removesuffix("_"))(**call.arguments)
    _core.assign(input, shown)
    input._rows = shown._rows
    return input


@rule("resizing.resize_ resizing.set_")
def _repoint(call: Call) -> NoReturn:
    raise RuntimeError(f"vmap: {call.op.__name__}() cannot give a batched tensor other memory, or share its memory")
