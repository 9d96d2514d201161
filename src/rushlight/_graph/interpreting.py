"""Runs a graph as a list of closures over numbered slots, so that no code is generated from it."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

from .._aten.kernels import Kernel
from .._base.generators import vmapped
from .._base.scopes import Setting
from .._core import Tensor, thread_state, would_dispatch
from .._dispatch.schema import Argument, FunctionSchema
from ..fx.graph import Graph, PythonCode
from ..fx.graph_module import GraphModule
from ..fx.node import Node

MOST_BITS = 256


def _bounded(function: Callable[[Any, Any], Any], bits: Callable[[int, int], int]) -> Callable[[Any, Any], Any]:
    def compute(a: Any, b: Any) -> Any:
        if type(a) is int and type(b) is int and bits(a, b) > MOST_BITS:
            raise OverflowError(f"{function.__name__}({a}, {b}) is far too large to be a size")
        return function(a, b)

    return compute


# Python's integers grow without limit, and a few of these calls could take all the time and memory that there is.
BOUNDED = {
    operator.mul: _bounded(operator.mul, lambda a, b: a.bit_length() + b.bit_length()),
    operator.pow: _bounded(operator.pow, lambda a, b: (a.bit_length() - 1) * b),
    operator.lshift: _bounded(operator.lshift, lambda a, b: a.bit_length() + b),
}


class _Step(NamedTuple):
    call: Callable[[list[Any]], Any]
    fetch: Callable[[list[Any]], Sequence[Any]]
    slot: int
    freed: list[int]


def _has_nodes(value: Any) -> bool:
    return isinstance(value, Node) or (isinstance(value, tuple | list) and any(map(_has_nodes, value)))


def _converting(schema: FunctionSchema, argument: Argument, ready: frozenset[type]) -> Callable[[list[Any]], Any]:
    return lambda given: given[0] if type(given[0]) in ready else schema._converted(argument, given[0])


class _Tape:
    """The steps of a graph. Slot 0 holds its module, and the next ones its inputs.

    If it `is_direct`, calls of ATen's operators are bound and checked once, and then go straight to their kernels.
    """

    def __init__(self, graph: Graph, is_direct: bool) -> None:
        placeholders = graph.find_nodes(op="placeholder")
        self.is_direct, self.input_count = is_direct, len(placeholders)
        self.slots = {node: at for at, node in enumerate(placeholders, 1)}
        self.start: list[Any] = [None] * (1 + len(placeholders))
        self.steps: list[_Step] = []
        self.last_users: dict[int, _Step] = {}
        for node in graph.nodes:
            if node.op != "placeholder":
                self.result = self.slots[node] = self._slot_of_node(node)
        for slot, step in self.last_users.items():
            if slot != self.result:
                step.freed.append(slot)

    def run(self, module: GraphModule, inputs: Sequence[Any]) -> Any:
        if len(inputs) != self.input_count:
            raise TypeError(f"the graph takes {self.input_count} inputs, but {len(inputs)} were given")
        values = self.start.copy()
        values[: 1 + len(inputs)] = module, *inputs
        for call, fetch, slot, freed in self.steps:
            values[slot] = call([*fetch(values)])
            for each in freed:
                values[each] = None
        return values[self.result]

    def _constant(self, value: Any) -> int:
        self.start.append(value)
        return len(self.start) - 1

    def _step(self, call: Callable[[list[Any]], Any], operands: list[int]) -> int:
        first = operands[0] if operands else 0
        fetch = itemgetter(*operands) if len(operands) > 1 else itemgetter(slice(first, first + len(operands)))
        self.steps.append(step := _Step(call, fetch, self._constant(None), []))
        self.last_users.update({each: step for each in operands if each in self.last_users})
        self.last_users[step.slot] = step
        return step.slot

    def _slot_of(self, value: Any) -> int:
        if isinstance(value, Node):
            return self.slots[value]
        if isinstance(value, tuple | list):
            make = getattr(value, "_make", list if isinstance(value, list) else tuple)
            return self._step(make, list(map(self._slot_of, value)))
        if isinstance(value, dict):
            return self._step(dict, list(map(self._slot_of, value.items())))
        if isinstance(value, slice):
            return self._call(slice, (value.start, value.stop, value.step), {})
        return self._constant(value)

    def _slot_of_node(self, node: Node) -> int:
        target, args, kwargs = node.target, node.args, node.kwargs
        if node.op == "output":
            return self._slot_of(args[0])
        if node.op == "call_function":
            if self.is_direct and type(kernel := getattr(target, "_kernel", None)) is Kernel:
                return self._call_kernel(kernel, args, kwargs)
            return self._call(BOUNDED.get(target, target), args, kwargs)
        owner, args = (self._slot_of(args[0]), args[1:]) if node.op == "call_method" else (0, args)
        member = self._step(partial(_member, attrgetter(target)), [owner])
        if node.op == "get_attr":
            return member
        return self._step(lambda given: given[0](*given[1], **given[2]), [member, *map(self._slot_of, (args, kwargs))])

    def _call(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> int:
        count, names = len(args), list(kwargs)

        def call_with_names(given: list[Any]) -> Any:
            return function(*given[:count], **dict(zip(names, given[count:], strict=True)))

        operands = list(map(self._slot_of, (*args, *kwargs.values())))
        return self._step(call_with_names if names else lambda given: function(*given), operands)

    def _call_kernel(self, kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any]) -> int:
        schema, operands = kernel.schema, []
        for argument, ready, value in zip(schema.arguments, schema._ready, schema._in_order(args, kwargs), strict=True):
            convert = _converting(schema, argument, ready)
            if not _has_nodes(value):
                operands.append(self._constant(convert([value])))
            elif isinstance(value, Node) and Tensor in ready:
                operands.append(self.slots[value])
            else:
                operands.append(self._step(convert, [self._slot_of(value)]))
        return self._step(kernel.run, operands)


def _member(read: Callable[[Any], Any], given: list[Any]) -> Any:
    return read(given[0])


class InterpretedModule(GraphModule):
    """A graph module whose `code` is only for reading."""

    _tapes: dict[bool, _Tape]

    @property
    def graph(self) -> Graph:
        """After changing it in place, call `recompile`."""
        return self._graph

    @graph.setter
    def graph(self, graph: Graph) -> None:
        self._graph, graph.owning_module, self._tapes = graph, self, {}

    @property
    def _code(self) -> str:  # type: ignore[override]
        return self._graph.python_code("self").src

    def recompile(self) -> PythonCode:
        """Follow the changes to the graph."""
        if self._graph._codegen._body_transformer:
            raise NotImplementedError("this module runs no generated code; make a GraphModule of it and its graph")
        self._tapes = {}
        return self._graph.python_code("self")

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_tapes": {}}

    def _run(self, inputs: Sequence[Any]) -> Any:
        is_direct = not (thread_state.modes or would_dispatch(inputs))
        if is_direct not in self._tapes:
            self._tapes[is_direct] = _Tape(self._graph, is_direct)
        with Setting(vmapped, levels=vmapped.levels):  # A loaded graph may open a level of `vmap`, and then fail.
            return self._tapes[is_direct].run(self, inputs)

    def forward(self, *inputs: Any) -> Any:
        """Run the graph on a value for each placeholder."""
        return self._graph.process_outputs(self._run(self._graph.process_inputs(*inputs)))
