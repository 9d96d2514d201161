"""Copies, new tensors modelled on a batched one, and operators that re-point a tensor."""

from __future__ import annotations

from typing import Any, NoReturn

from .... import _core
from ...._base.layouts import contiguous_format, memory_order, preserve_format
from ...._base.typing import Ints
from ...._core import Tensor
from ...._dispatch.rules import LIKE_INPUT, QUANTIZES, REPOINTS, SIZED_BESIDE_INPUT, VIEWS_PARTS
from ...batched import Batched
from ..call import Call, rule


@rule(LIKE_INPUT)
def _like(call: Call, input: Tensor, memory_format: Any) -> Any:
    if memory_format in (None, preserve_format, contiguous_format):
        return call.run(input=call.rows(input))
    order = (0, *(dim + 1 for dim in memory_order(memory_format, input.ndim)))
    ordered = call.run(input=call.rows(input).permute(order), memory_format=contiguous_format)
    return ordered.movedim(tuple(range(len(order))), order)


@rule(SIZED_BESIDE_INPUT)
def _beside(call: Call, input: Tensor, size: Ints) -> Any:
    return call.run(input=call.rows(input), size=(call.size, *size))


@rule(VIEWS_PARTS)
def _view_parts(call: Call, input: Tensor) -> Any:
    return call.run(input=call.rows(input)) if input.ndim or input.is_complex() else NotImplemented


def become_view(call: Call, input: Batched) -> Any:
    shown = call.op._definition.forms[0](**call.arguments)
    _core.assign(input, shown)
    input._rows = shown._rows
    return input


@rule(REPOINTS)
def _repoint(call: Call) -> NoReturn:
    raise RuntimeError(f"vmap: {call.op.__name__}() cannot give a batched tensor other memory, or share its memory")


@rule(QUANTIZES)
def _quantize(call: Call) -> NoReturn:
    raise RuntimeError(
        "vmap: a quantized tensor cannot be batched; quantize the result of vmap, or use fake_quantize_*()"
    )
