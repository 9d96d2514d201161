"""The graph that is being written, and those around it, as a branch of `cond` has."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..._core import Size, Tensor
from ...fx.graph import Graph
from ...fx.node import Node, map_aggregate
from ..symbols import is_symbolic, symbolic
from .probes import Form


@dataclass(eq=False, slots=True)
class Value:
    """What the capture knows of a tensor."""

    reference: Callable[[], Any]
    node: Node
    form: Form
    sizes: Size
    cells: Any  # Its dtype and its place in memory.
    is_constant: bool = False  # No input, state or random draw had a part in it.
    is_detached: bool = False

    @property
    def tensor(self) -> Tensor:
        """It is there for as long as the program holds it."""
        return self.reference()


def description_of(number: Any) -> Any:
    """A number's `meta["val"]`, which keeps no capture alive."""
    return symbolic(number.expression, number.hint) if is_symbolic(number) else number


def leaves_of(value: Any) -> list[Any]:
    if isinstance(value, tuple | list | dict):
        return [leaf for each in (value.values() if isinstance(value, dict) else value) for leaf in leaves_of(each)]
    return [value]


class Scope:
    """A graph. What it uses of the graphs around it becomes a further input."""

    def __init__(self, outer: Scope | None = None) -> None:
        self.graph, self.outer = Graph(), outer
        self.attributes: dict[str, Any] = {}  # What its `get_attr` nodes read, by path.
        self.lifted: dict[Node, Node] = {}  # For a node of the outer graph, the placeholder.
        self.facts: set[Any] = set(outer.facts if outer else ())  # The conditions that have been asserted.
        self._last_placeholder = self.graph._root
        self._computed: dict[Any, Node] = {}

    def placeholder(self, name: str, description: Any = None) -> Node:
        with self.graph.inserting_after(self._last_placeholder):
            node = self._last_placeholder = self.graph.placeholder(name)
        node.target, node.meta["val"] = node.name, description
        return node

    def move_last(self, placeholder: Node) -> None:
        self._last_placeholder.append(placeholder)
        self._last_placeholder = placeholder

    def attribute(self, path: str, value: Any) -> Node:
        self.attributes[path] = value
        return self.graph.get_attr(path)

    def lift_tensors(self) -> list[Tensor]:
        """Make further inputs of the tensors that the graph reads as attributes, and return them."""
        reads = [node for node in self.graph.find_nodes(op="get_attr") if isinstance(node.meta.get("val"), Tensor)]
        for node in reads:
            node.replace_all_uses_with(self.placeholder(f"self_{node.name}", node.meta["val"]))
            self.graph.erase_node(node)
        return [self.attributes.pop(node.target) for node in reads]

    def unused_path(self, stem: str, taken: Callable[[str], bool] = lambda path: False) -> str:
        paths = (f"{stem}_{number}" for number in range(2**62))
        return next(path for path in paths if path not in self.attributes and not taken(path))

    def reach(self, node: Node) -> Node:
        """The node of this graph that has the value of one here or further out."""
        if node.graph is self.graph:
            return node
        if not self.outer:
            raise RuntimeError("a value that was made inside cond() or while_loop() is used outside; return it")
        if (node := self.outer.reach(node)) not in self.lifted:
            self.lifted[node] = self.placeholder(node.name, node.meta["val"])
        return self.lifted[node]

    def _owner_of(self, node: Node) -> Scope:
        return self if node.graph is self.graph or not self.outer else self.outer._owner_of(node)

    def argument(self, value: Any) -> Any:
        """`value` with nodes in place of its `Value`s and symbolic numbers."""

        def node_of(leaf: Any) -> Any:
            if type(leaf) is Value:
                return self.reach(leaf.node)
            return self._number(leaf) if is_symbolic(leaf) else leaf

        return map_aggregate(value, node_of)

    def _number(self, number: Any) -> Node:
        """Most sizes that a program reads never reach an operator, so their nodes are made on first use."""
        if isinstance(number.source, Node):
            return self.reach(number.source)
        target, operands = number.source
        if not isinstance(operands[0], Node):
            return self._once(number, target, self.argument(operands), self.graph._root.prev)
        # A size is read right where its tensor is made, before anything can reshape that in place.
        owner, tensor = self._owner_of(operands[0]), operands[0]
        return self.reach(
            owner._once(number, target, operands, owner._last_placeholder if tensor.op == "placeholder" else tensor)
        )

    def _once(self, number: Any, target: Any, operands: tuple[Any, ...], after: Node) -> Node:
        if (key := (target, operands, tuple(map(type, operands)))) not in self._computed:
            with self.graph.inserting_after(after):
                self._computed[key] = self.graph.call_function(target, operands)
            self._computed[key].meta["val"] = description_of(number)
        return self._computed[key]
