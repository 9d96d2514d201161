"""The one graph: a list of nodes in the order in which they run."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import count
from typing import Any

from ._codegen import CodeGen as CodeGen
from ._codegen import PythonCode as PythonCode
from ._codegen import _PyTreeCodeGen as _PyTreeCodeGen
from ._codegen import _PyTreeInfo as _PyTreeInfo
from ._naming import Namespace, suggested_name
from ._notes import Notes
from .node import OPCODES, Argument, Node, Target, map_aggregate, map_arg


class _Nodes:
    """A graph's nodes. A loop over them may erase and insert as it goes."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def _walk(self, link: str) -> Iterator[Node]:
        node = root = self.graph._root
        while (node := getattr(node, link)) is not root:
            if not node._erased:
                yield node

    def __iter__(self) -> Iterator[Node]:
        return self._walk("_next")

    def __reversed__(self) -> Iterator[Node]:
        return self._walk("_prev")

    def __len__(self) -> int:
        return self.graph._len


def _changed(owner: object, name: str, value: Any) -> ExitStack:
    """Set an attribute at once, so that the change lasts if there is no `with` to undo it."""
    undoing = ExitStack()
    undoing.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, value)
    return undoing


def _record(node: Node, places: dict[Node, int]) -> tuple[Any, ...]:
    """A node as plain data. Its inputs are listed apart, by their position among the arguments' leaves."""
    inputs: dict[int, int] = {}
    positions = count()

    def cut(leaf: Any) -> Any:
        at = next(positions)
        if not isinstance(leaf, Node):
            return leaf
        inputs[at] = places[leaf]
        return None

    return node.op, node.target, map_aggregate((node.args, node.kwargs), cut), inputs, node.name, node.type


def _with_inputs(arguments: Any, inputs: dict[int, int], nodes: list[Node]) -> Any:
    positions = count()
    return map_aggregate(arguments, lambda leaf: nodes[inputs[at]] if (at := next(positions)) in inputs else leaf)


class Graph:
    """A function as nodes, to read and rewrite. A `GraphModule` runs it."""

    def __init__(self, owning_module: Any = None, tracer_cls: type | None = None, tracer_extras: Any = None) -> None:
        self.owning_module, self._tracer_cls, self._tracer_extras = owning_module, tracer_cls, tracer_extras
        self._root = Node(self, "", "root", "", (), {})
        self._insert: Callable[[Node], None] = self._root.prepend
        self._len = 0
        self._graph_namespace = Namespace()
        self._codegen = CodeGen()

    @property
    def nodes(self) -> _Nodes:
        """All of them, in order."""
        return _Nodes(self)

    def find_nodes(self, *, op: str, target: Target | None = None, sort: bool = True) -> list[Node]:
        """The nodes of one kind, in order."""
        return [node for node in self.nodes if node.op == op and (target is None or node.target == target)]

    def output_node(self) -> Node:
        """The node that gives the result."""
        if found := next((node for node in reversed(self.nodes) if node.op == "output"), None):
            return found
        raise RuntimeError("the graph has no output node")

    def create_node(
        self,
        op: str,
        target: Target,
        args: tuple[Argument, ...] | None = None,
        kwargs: dict[str, Argument] | None = None,
        name: str | None = None,
        type_expr: Any = None,
    ) -> Node:
        """Add a node at the insertion point, which at first is the end."""
        if not isinstance(args, tuple | None) or not isinstance(kwargs, dict | None):
            raise TypeError("a node's args must be a tuple, and its kwargs a dict")
        unique = self._graph_namespace.create_name(name or suggested_name(target))
        node = Node(self, unique, op, target, args or (), kwargs or {}, type_expr)
        self._insert(node)
        self._len += 1
        return node

    _target_to_str = staticmethod(suggested_name)  # Subclasses of `Proxy` name their nodes with it.

    def placeholder(self, name: str, type_expr: Any = None, default_value: Any = inspect.Signature.empty) -> Node:
        """Add an input."""
        defaults = () if default_value is inspect.Signature.empty else (default_value,)
        return self.create_node("placeholder", name, defaults, type_expr=type_expr)

    def get_attr(self, qualified_name: str, type_expr: Any = None) -> Node:
        """Add a read of the module's attribute at a dotted path."""
        return self.create_node("get_attr", qualified_name, type_expr=type_expr)

    def call_module(self, module_name: str, args: Any = None, kwargs: Any = None, type_expr: Any = None) -> Node:
        """Add a call of the submodule at a dotted path."""
        return self.create_node("call_module", module_name, args, kwargs, type_expr=type_expr)

    def call_method(self, method_name: str, args: Any = None, kwargs: Any = None, type_expr: Any = None) -> Node:
        """Add a call of a method of `args[0]`."""
        return self.create_node("call_method", method_name, args, kwargs, type_expr=type_expr)

    def call_function(
        self,
        the_function: Callable[..., Any],
        args: Any = None,
        kwargs: Any = None,
        type_expr: Any = None,
        name: str | None = None,
    ) -> Node:
        """Add a call of a function."""
        return self.create_node("call_function", the_function, args, kwargs, name, type_expr)

    def output(self, result: Argument, type_expr: Any = None) -> Node:
        """Add the return statement."""
        return self.create_node("output", "output", (result,), type_expr=type_expr)

    def node_copy(self, node: Node, arg_transform: Callable[[Node], Argument] = lambda node: node) -> Node:
        """Add a node like one of any graph, with `arg_transform` of each of its inputs."""
        args, kwargs = map_arg((node.args, node.kwargs), arg_transform)
        made = self.create_node(node.op, node.target, args, kwargs, node.name, node.type)
        made.meta = copy.copy(node.meta)
        return made

    def graph_copy(self, g: Graph, val_map: dict[Node, Node], return_output_node: bool = False) -> Any:
        """Add the nodes of `g` that `val_map` lacks, entering them there. Return what stands for its result."""
        for node in g.nodes:
            if node.op == "output":
                result = map_arg(node.args[0], val_map.__getitem__)
                return (result, node) if return_output_node else result
            if node not in val_map:
                val_map[node] = self.node_copy(node, val_map.__getitem__)
        return None

    def erase_node(self, to_erase: Node) -> None:
        """Remove a node that has no users."""
        if to_erase.users:
            raise RuntimeError(f"{to_erase} cannot be erased while it has users: {list(to_erase.users)}")
        if to_erase.graph is not self:
            raise RuntimeError(f"{to_erase} belongs to another graph")
        if not to_erase._erased:
            to_erase._unlink()
            to_erase._erased = True
            to_erase._update_args_kwargs(*map_arg((to_erase.args, to_erase.kwargs), lambda node: None))
            self._len -= 1

    def _inserting(self, beside: Node, insert: Callable[[Node], None]) -> ExitStack:
        if beside.graph is not self:
            raise RuntimeError(f"{beside} belongs to another graph")
        return _changed(self, "_insert", insert)

    def inserting_before(self, n: Node | None = None) -> ExitStack:
        """Have new nodes come just before `n`, or first of all."""
        return self.inserting_after(self._root) if n is None else self._inserting(n, n.prepend)

    def inserting_after(self, n: Node | None = None) -> ExitStack:
        """Have each new node come just after `n`, or last of all."""
        return self.inserting_before(self._root) if n is None else self._inserting(n, n.append)

    def eliminate_dead_code(self, is_impure_node: Callable[[Node], bool] | None = None) -> bool:
        """Erase the nodes on which neither the result nor an effect depends. Return whether there were any."""
        before = self._len
        for node in reversed(self.nodes):
            if not node.users and not (is_impure_node or Node.is_impure)(node):
                self.erase_node(node)
        return self._len < before

    def lint(self) -> None:
        """Raise unless names are unique, values are made before their use, and the module has every target."""
        seen: dict[str, Node] = {}
        for node in self.nodes:
            if node.op not in OPCODES or node.graph is not self:
                raise RuntimeError(f"{node} has an unknown op, or belongs to another graph")
            for each in node._input_nodes:
                if seen.get(each.name) is not each:
                    raise RuntimeError(f"{node} uses {each}, which is not defined before it in this graph")
            if seen.setdefault(node.name, node) is not node:
                raise RuntimeError(f"two nodes are called {node}")
            if not (callable(node.target) if node.op == "call_function" else isinstance(node.target, str)):
                raise ValueError(f"{node.target!r} cannot be the target of the {node.op} node {node}")
            if self.owning_module is not None and node.op in ("get_attr", "call_module"):
                owner = self.owning_module
                for part in node.target.split("."):
                    if not hasattr(owner, part):
                        raise RuntimeError(f"{node} refers to {node.target}, which the module lacks")
                    owner = getattr(owner, part)

    def set_codegen(self, codegen: CodeGen) -> None:
        """Choose what writes the code."""
        self._codegen = codegen

    def on_generate_code(self, make_transformer: Callable[[Any], Any]) -> ExitStack:
        """Have the body's lines pass through the function that `make_transformer` makes from the present one."""
        return _changed(self._codegen, "_body_transformer", make_transformer(self._codegen._body_transformer))

    def process_inputs(self, *args: Any) -> Any:
        """The values of the placeholders, for a call with these arguments."""
        return self._codegen.process_inputs(*args)

    def process_outputs(self, out: Any) -> Any:
        """What a call returns, for this value of the output node."""
        return self._codegen.process_outputs(out)

    def python_code(
        self, root_module: str, *, verbose: bool = False, include_stride: bool = False, include_device: bool = False
    ) -> PythonCode:
        """The source of a `forward` whose module is called `root_module`. `verbose` adds types and source lines."""
        notes = Notes(include_stride, include_device) if verbose else None
        return self._codegen._gen_python_code(list(self.nodes), root_module, notes)

    def print_tabular(self) -> None:
        """Print a table with a row for each node."""
        cells = ((node.op, node.name, node.target, node.args, node.kwargs) for node in self.nodes)
        rows = [["opcode", "name", "target", "args", "kwargs"], *([*map(str, each)] for each in cells)]
        widths = [max(len(title) + 2, *map(len, column), 0) for title, *column in zip(*rows, strict=True)]
        for row in rows[0], ["-" * width for width in widths], *rows[1:]:
            print("  ".join(map(str.ljust, row, widths)).rstrip())

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Graph:
        made = Graph(tracer_cls=self._tracer_cls, tracer_extras=self._tracer_extras)
        copies: dict[Node, Node] = {}
        for node in self.nodes:
            copies[node] = made.node_copy(node, copies.__getitem__)
        made._codegen = copy.deepcopy(self._codegen)
        if memo is not None:
            memo.update({id(node): each for node, each in copies.items()})
        return made

    def __getstate__(self) -> dict[str, Any]:
        """A flat list, since pickle would recurse along the nodes' links."""
        places = {node: at for at, node in enumerate(self.nodes)}
        return {
            "records": [_record(node, places) for node in places],
            "metas": [node.meta for node in places],
            "_codegen": self._codegen,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        Graph.__init__(self)
        self._codegen = state.get("_codegen", self._codegen)
        nodes: list[Node] = []
        for (op, target, arguments, inputs, name, kind), meta in zip(state["records"], state["metas"], strict=True):
            args, kwargs = _with_inputs(arguments, inputs, nodes)
            nodes.append(self.create_node(op, target, args, kwargs, name, kind))
            nodes[-1].meta = meta

    def __str__(self) -> str:
        return "\n    ".join(("graph():", *(node.format_node() for node in self.nodes)))
