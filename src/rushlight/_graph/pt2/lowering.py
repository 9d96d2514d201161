"""Rewrites what a graph may hold and the format may not: some functions of numbers, and numbers among operands."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from ..._aten.namespace import aten
from ..._base import dtypes as _dtypes
from ..._devices.device import device
from ...fx.graph import Graph
from ...fx.node import Node, map_arg
from ..abstract import FakeTensor
from ..control_flow import HIGHER_ORDER
from ..symbols import apply, hint_of, is_symbolic, sym_ite, sym_max

_DTYPES = {bool: _dtypes.bool, int: _dtypes.int64, float: _dtypes.float64}
_COND, _WHILE_LOOP = HIGHER_ORDER["cond"], HIGHER_ORDER["while_loop"]
Call = Callable[..., Any]


def _value(operand: Any) -> Any:
    return operand.meta.get("val") if isinstance(operand, Node) else operand


def _is_number(operand: Any) -> bool:
    return isinstance(_value(operand), int | float)


def _floor(call: Call, x: Any) -> Any:
    whole = call(math.trunc, x)
    return call(sym_ite, call(operator.gt, whole, x), call(operator.sub, whole, 1), whole)


def _round(call: Call, x: Any, *digits: Any) -> Any:
    """Halves go to the even neighbour."""
    if digits:
        raise NotImplementedError("save(): the .pt2 format cannot round a dynamic number to a count of digits")
    below = _floor(call, x)
    rest, is_odd = call(operator.sub, x, below), call(operator.eq, call(operator.mod, below, 2), 1)
    goes_up = call(
        operator.or_, call(operator.gt, rest, 0.5), call(operator.and_, call(operator.eq, rest, 0.5), is_odd)
    )
    return call(sym_ite, goes_up, call(operator.add, below, 1), below)


def _xor(call: Call, a: Any, b: Any) -> Any:
    if type(hint_of(_value(a))) is type(hint_of(_value(b))) is bool:
        return call(operator.ne, a, b)
    return call(operator.sub, call(operator.or_, a, b), call(operator.and_, a, b))


_RULES: dict[Any, Call] = {
    math.floor: _floor,
    math.ceil: lambda call, x: call(operator.neg, _floor(call, call(operator.neg, x))),
    round: _round,
    operator.abs: lambda call, x: call(sym_max, x, call(operator.neg, x)),
    operator.xor: _xor,
}


def _operands(node: Node) -> list[Any]:
    return [*node.args[3], *(node.args[2] if node.target is _WHILE_LOOP else ())]


def _takes_numbers(node: Node) -> bool:
    return node.target in (_COND, _WHILE_LOOP) and any(map(_is_number, _operands(node)))


def _boxed_value(number: Any) -> FakeTensor:
    return FakeTensor((), _DTYPES[type(hint_of(number))], device("cpu"))


class _Lowering:
    """A list of operands holds tensors alone, so a number enters a subgraph as a tensor, and a loop carries it so."""

    def __init__(self, source: Graph, boxes_inputs: bool, boxes_results: bool) -> None:
        self.graph, self.copies = Graph(), {}
        for name in (node.name for node in source.nodes):
            self.graph._graph_namespace.reserve(name)
        for self.node in source.nodes:
            self.copies[self.node] = self._lower(self.node, boxes_inputs, boxes_results)

    def _add(self, target: Any, value: Any, *args: Any, **kwargs: Any) -> Node:
        made = self.graph.call_function(target, args, kwargs)
        made.meta = {**self.node.meta, "val": value}
        return made

    def _compute(self, function: Call, *operands: Any) -> Node:
        values = list(map(_value, operands))
        value = apply(function, *values) if any(map(is_symbolic, values)) else function(*values)
        return self._add(function, value, *operands)

    def _box(self, operand: Any) -> Any:
        if not _is_number(operand):
            return operand
        box = _boxed_value(_value(operand))
        return self._add(aten.scalar_tensor.default, box, operand, dtype=box.dtype, device=box.device)

    def _unbox(self, made: Node) -> Node:
        number, made.meta["val"] = made.meta["val"], _boxed_value(made.meta["val"])
        return self._add(aten.item.default, number, made)

    def _lower(self, node: Node, boxes_inputs: bool, boxes_results: bool) -> Any:
        args, kwargs = map_arg((node.args, node.kwargs), self.copies.__getitem__)
        if node.op == "call_function" and node.target in _RULES:
            result = _RULES[node.target](self._compute, *args)
            result.meta["val"] = node.meta["val"]
            return result
        if _takes_numbers(node):
            args = tuple(tuple(map(self._box, each)) if isinstance(each, tuple | list) else each for each in args)
        elif node.op == "output" and boxes_results:
            args = (tuple(map(self._box, args[0])),)
        made = self.graph.create_node(node.op, node.target, args, kwargs)
        made.name, made.meta = node.name, dict(node.meta)
        if node.target is _WHILE_LOOP:
            made.meta["val"] = tuple(_boxed_value(each) if _is_number(each) else each for each in node.meta["val"])
        is_carried = node.target is operator.getitem and node.args[0].target is _WHILE_LOOP
        is_boxed = is_carried or (boxes_inputs and node.op == "placeholder")
        return self._unbox(made) if is_boxed and _is_number(node) else made


def lowered(graph: Graph, user: Node | None = None, place: int = 0) -> Graph:
    """The graph itself if the format can hold it. A subgraph is the argument of `user` at `place`."""
    boxes = user is not None and user.target in (_COND, _WHILE_LOOP)
    has_boxes = boxes and any(map(_is_number, graph.find_nodes(op="placeholder")))
    calls = graph.find_nodes(op="call_function")
    if not has_boxes and not any(node.target in _RULES or _takes_numbers(node) for node in calls):
        return graph
    return _Lowering(graph, boxes, boxes and user.target is _WHILE_LOOP and place == 1).graph  # type: ignore[union-attr]
