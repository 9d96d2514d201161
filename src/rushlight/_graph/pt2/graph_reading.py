"""Builds a graph from its JSON."""

from __future__ import annotations

import operator
import re
from functools import lru_cache
from typing import Any

from ..._devices import DeviceUnavailableError
from ..._dispatch.overloads import OpOverload
from ..._dispatch.schema import FunctionSchema
from ...fx.graph import Graph
from ...fx.node import Node
from ..abstract import FakeTensor
from ..control_flow import HigherOrderOperator
from ..interpreting import InterpretedModule
from .formulas import FormulaReader
from .operators import ON_NUMBERS, find_target
from .values import (
    CONSTANT_READERS,
    MOST_DIMENSIONS,
    Damage,
    Json,
    brief,
    checked,
    listed,
    parse,
    read_code,
    read_constant,
    read_device,
    variant,
)

DEEPEST = 32
KEYWORD = 2  # The `kind` of an argument that is given by name.
_NUMBERS = {"as_sym_int": int, "as_sym_float": float, "as_sym_bool": bool}
# By the tag of each list, that of its elements.
_ELEMENTS = {
    **{f"{tag}s": tag for tag in ("as_tensor", "as_optional_tensor", "as_int", "as_float", "as_bool", "as_string")},
    **{f"{tag}s": tag for tag in _NUMBERS},
    "as_nested_tensors": "as_tensors", "as_int_lists": "as_ints", "as_float_lists": "as_floats",
}  # fmt: skip


def name_in(tag: str, saved: Any) -> str | None:
    """The name of the value that an argument refers to. None for a constant or a list."""
    if tag == "as_tensor":
        return checked(saved["name"], str)
    return checked(saved["as_name"], str) if tag in _NUMBERS and "as_name" in saved else None


@lru_cache(1024)
def _module_stack(text: str) -> dict[str, tuple[str, ...]]:
    entries = (each.split(",", 2) for each in text.split(";"))
    return {entry[0]: tuple(entry[1:]) for entry in entries if len(entry) == 3}


_META_READERS: dict[str, Any] = {
    "stack_trace": str,
    "nn_module_stack": lambda text: dict(_module_stack(text)),
    "torch_fn": lambda text: tuple(text.split(";")),
    "custom": parse,
}


class GraphReader:
    """`inputs` names the placeholders that the graph itself gives only as constants."""

    def __init__(self, saved: Json, formulas: FormulaReader, names: dict[int, str], depth: int = 0) -> None:
        if depth > DEEPEST:
            raise Damage(f"its graphs are nested over {DEEPEST} deep")
        self.saved, self.formulas, self.depth = saved, formulas, depth
        self.graph = Graph()
        self.graph._graph_namespace.reserve("self")
        self.nodes: dict[str, Node] = {}
        self.subgraphs: dict[str, InterpretedModule] = {}
        self.inputs = [self._read_input(each, names.get(at)) for at, each in enumerate(listed(saved["inputs"]))]
        for each in listed(saved["nodes"]):
            self._read_node(each)
        self.results = tuple(self._argument(*variant(each)) for each in listed(saved["outputs"]))
        is_single = saved.get("is_single_tensor_return") and depth
        self.graph.output(self.results[0] if is_single else self.results)

    def _description(self, tag: str, name: str) -> Any:
        if tag in _NUMBERS:
            return self.formulas.number(self.saved[f"{tag[3:]}_values"][name], _NUMBERS[tag])
        meta = self.saved["tensor_values"][name]
        sizes = [self.formulas.number(each, int) for each in listed(meta["sizes"])]
        if len(sizes) > MOST_DIMENSIONS:
            raise Damage(f"the tensor {brief(name)} has {len(sizes)} dimensions")
        strides = [self.formulas.number(each, int) for each in listed(meta["strides"])]
        dtype, device = read_code("as_scalar_type", meta["dtype"]), read_device(meta["device"])
        try:
            return FakeTensor(sizes, dtype, device, strides, checked(meta["requires_grad"], bool))
        except DeviceUnavailableError:
            raise
        except RuntimeError as error:
            raise Damage(f"the tensor {brief(name)} cannot exist: {error}") from None

    def _define(self, node: Node, tag: str, name: str) -> Any:
        if self.nodes.setdefault(name, node) is not node:
            raise Damage(f"two of its values are called {brief(name)}")
        node.meta["val"] = self._description(tag, name)
        return node.meta["val"]

    def _read_input(self, union: Any, constants_name: str | None) -> Node:
        tag, saved = variant(union)
        name = name_in(tag, saved)
        node = self.graph.create_node("placeholder", "", name=name or constants_name or "arg")
        node.target = node.name
        if name is None:
            node.meta["val"] = read_constant(saved if tag in _NUMBERS else union)
        else:
            self._define(node, tag, name)
        return node

    def _argument(self, tag: str, saved: Any) -> Any:
        if tag in CONSTANT_READERS:
            return CONSTANT_READERS[tag](saved)
        if tag in _ELEMENTS:
            return [self._argument(_ELEMENTS[tag], each) for each in listed(saved)]
        if (name := name_in(tag, saved)) is not None:
            if name not in self.nodes:
                raise Damage(f"it uses the value {brief(name)} before that is computed")
            return self.nodes[name]
        if tag in _NUMBERS:
            return read_constant(saved)
        if tag == "as_optional_tensor":
            tag, saved = variant(saved)
            return None if tag == "as_none" else self._argument("as_tensor", saved)
        raise NotImplementedError(f"load(): an argument of the kind {brief(tag)} is not supported")

    def _operand_of_higher_order(self, union: Any) -> Any:
        tag, saved = variant(union)
        if tag == "as_operator":
            return _checked_overload(find_target(saved))
        if tag != "as_graph":
            return self._argument(tag, saved)
        inner = GraphReader(saved["graph"], self.formulas, {}, self.depth + 1)
        # No attribute of a module has such a name, so the file cannot replace one.
        is_safe = re.fullmatch(r"[a-z][a-z_]{0,60}_\d{1,6}", checked(saved["name"], str), re.ASCII)
        node = self.graph.get_attr(saved["name"] if is_safe else "graph_0")
        node.target = node.name
        self.subgraphs[node.name] = InterpretedModule(dict(inner.subgraphs), inner.graph)
        return node

    def _call(self, target: Any, inputs: list[Json]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        if isinstance(target, HigherOrderOperator):
            given = [(checked(each["name"], str), self._operand_of_higher_order(each["arg"])) for each in inputs]
            return tuple(value for name, value in given if not name), {name: value for name, value in given if name}
        operands = [self._argument(*variant(each["arg"])) for each in inputs]
        if isinstance(target, OpOverload):
            values = {checked(each["name"], str): value for each, value in zip(inputs, operands, strict=True)}
            return _arranged(target._schema, values, {each["name"] for each in inputs if each.get("kind") == KEYWORD})
        examples = (each.meta["val"] if isinstance(each, Node) else each for each in operands)
        if target in ON_NUMBERS.values() and not all(isinstance(each, int | float) for each in examples):
            raise Damage(f"it applies {target.__name__} to what is not a number")
        return tuple(operands), {}

    def _read_node(self, saved: Json) -> None:
        target, outputs = find_target(saved["target"]), [*map(variant, listed(saved["outputs"]))]
        args, kwargs = self._call(target, listed(saved["inputs"]))
        is_tuple = isinstance(target, HigherOrderOperator) and not saved.get("is_hop_single_tensor_return")
        is_tuple = len(outputs) > 1 or (is_tuple and [tag for tag, _ in outputs] != ["as_tensors"])
        name = name_in(*outputs[0]) if outputs and not is_tuple else None
        node = self.graph.call_function(target, args, kwargs, name=name or checked(saved.get("name") or "", str))
        metadata = checked(saved["metadata"], dict)
        node.meta = {key: read(checked(metadata[key], str)) for key, read in _META_READERS.items() if key in metadata}
        if is_tuple:
            node.meta["val"] = tuple(self._pick(node, at, *each) for at, each in enumerate(outputs))
        else:
            node.meta["val"] = self._bind(node, *outputs[0]) if outputs else None

    def _bind(self, node: Node, tag: str, saved: Any) -> Any:
        """Have `node` give the value or the list that an output names, and describe that."""
        if (name := name_in(tag, saved)) is not None:
            return self._define(node, tag, name)
        if tag in _ELEMENTS:
            return [self._pick(node, at, _ELEMENTS[tag], each) for at, each in enumerate(listed(saved))]
        return self._argument(tag, saved)

    def _pick(self, source: Node, at: int, tag: str, saved: Any) -> Any:
        if tag == "as_optional_tensor":
            tag, saved = variant(saved)
        if tag in CONSTANT_READERS:
            return self._argument(tag, saved)
        node = self.graph.call_function(operator.getitem, (source, at), name=name_in(tag, saved))
        node.meta.update(source.meta)
        node.meta["val"] = self._bind(node, tag, saved)
        return node.meta["val"]


def _checked_overload(target: Any) -> OpOverload:
    if not isinstance(target, OpOverload):
        raise Damage(f"it passes {target.__name__} as an operator")
    return target


def _arranged(schema: FunctionSchema, values: Json, keywords: set[str]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    args = []
    for each in schema.arguments:
        if each.kwarg_only or each.name in keywords or each.name not in values:
            break
        args.append(values.pop(each.name))
    schema.bind(tuple(args), values)
    return tuple(args), values
