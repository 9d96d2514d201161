"""Spells a graph as JSON."""

from __future__ import annotations

import json
import operator
import re
from keyword import iskeyword
from typing import Any

from ..._core import Tensor
from ..._dispatch.overloads import OpOverload
from ...fx._naming import Namespace
from ...fx.graph_module import GraphModule, _get_attr
from ...fx.node import Node
from ..control_flow import HigherOrderOperator
from ..symbols import hint_of
from .formulas import FormulaWriter
from .graph_reading import KEYWORD
from .lowering import lowered
from .operators import ON_NUMBERS, name_of_target
from .values import Json, brief, variant, write_constant, write_float, write_tensor_meta

POSITIONAL = 1
# The names of the operands of a function of numbers.
_OPERANDS = {"torch.sym_ite": ("b", "t", "f"), "math.trunc": ("x",)}
# For the tags that a list's elements may have, the list's own tag. The first that fits is taken.
_LISTS = {
    "as_ints": {"as_int"}, "as_bools": {"as_bool"}, "as_floats": {"as_float", "as_int"}, "as_strings": {"as_string"},
    "as_tensors": {"as_tensor"}, "as_optional_tensors": {"as_tensor", "as_none"},
    "as_sym_ints": {"as_sym_int", "as_int"}, "as_sym_bools": {"as_sym_bool", "as_bool"},
    "as_sym_floats": {"as_sym_float", "as_float"}, "as_nested_tensors": {"as_tensors"}, "as_int_lists": {"as_ints"},
    "as_float_lists": {"as_floats"},
}  # fmt: skip
# Stack traces are left out, since they would ship the author's paths and lines of source.
_META_WRITERS: dict[str, Any] = {
    "nn_module_stack": lambda stack: ";".join(
        ",".join(re.sub(r"[,;()]", "_", str(each)) for each in (key, *entry)) for key, entry in stack.items()
    ),
    "torch_fn": ";".join,
    "custom": json.dumps,
}


def _list(elements: list[Json], kind: str = "") -> Json:
    """`kind` is the type that the schema gives it."""
    parts = list(map(variant, elements))
    tags = {tag for tag, _ in parts} or {"as_tensor" if kind.startswith("Tensor") else "as_int"}
    tag = next((tag for tag, allowed in _LISTS.items() if tags <= allowed), None)
    if tag is None:
        raise NotImplementedError(f"save(): the .pt2 format has no list for {brief(elements)}")
    if tag == "as_optional_tensors":
        return {tag: elements}
    if tag.startswith("as_sym_"):
        return {tag: [saved if own.startswith("as_sym_") else {own: saved} for own, saved in parts]}
    return {tag: [write_float(saved) if (tag, own) == ("as_floats", "as_int") else saved for own, saved in parts]}


def _spelled(reference: Any, kind: str = "") -> Json:
    return _list(list(map(_spelled, reference)), kind) if isinstance(reference, tuple | list) else reference


class GraphWriter:
    """`references` has for each node the argument that refers to it, or a tuple or a list of those for its parts."""

    def __init__(self, module: GraphModule, formulas: FormulaWriter, user: Node | None = None, place: int = 0) -> None:
        self.module, self.formulas, self.graph = module, formulas, lowered(module.graph, user, place)
        self.references: dict[Node, Any] = {}
        self.names = Namespace()
        tables = "tensor_values", "sym_int_values", "sym_bool_values", "sym_float_values", "custom_obj_values"
        self.saved: Json = {"inputs": [], "nodes": [], **{name: {} for name in tables}}
        for node in self.graph.nodes:
            self.names.reserve(node.name)
        for node in self.graph.nodes:
            self._write(node)

    def refer(self, name: str) -> Json:
        return next(_spelled(each) for node, each in self.references.items() if node.name == name)

    def _write(self, node: Node) -> None:
        if node.op == "placeholder":
            value = node.meta.get("val")
            is_fixed = not isinstance(value, Tensor) and hint_of(value) is value
            self.references[node] = write_constant(value) if is_fixed else self._define(node.name, value)
            self.saved["inputs"].append(self.references[node])
            return
        self.formulas.is_at_inputs = False
        if node.op == "output":
            is_single = not isinstance(results := node.args[0], tuple | list)
            outputs = list(map(self._argument, [results] if is_single else results))
            self.saved.update(outputs=outputs, is_single_tensor_return=is_single)
        elif node.target is operator.getitem and isinstance(self.references.get(node.args[0]), tuple | list):
            self.references[node] = self.references[node.args[0]][node.args[1]]
        elif node.op == "call_function":
            self._write_call(node)
        elif node.op != "get_attr" or not isinstance(_get_attr(self.module, node.target), GraphModule):
            raise NotImplementedError(f"save(): the .pt2 format cannot hold the {node.op} node {node.name}")

    def _write_call(self, node: Node) -> None:
        target, is_higher_order = name_of_target(node.target), isinstance(node.target, HigherOrderOperator)
        if "val" not in node.meta:
            raise ValueError(f'save(): the node {node.name} has no meta["val"], which describes its result')
        parameters = node.target._schema.arguments if isinstance(node.target, OpOverload) else []
        kinds = {each.name: each.type for each in parameters}
        unnamed = _OPERANDS.get(target, ("a", "b")) if target in ON_NUMBERS else [""] * len(node.args)
        names = list(kinds) or unnamed
        given = [(*each, POSITIONAL) for each in zip(names, node.args, strict=False)]
        # PyTorch's loader needs a value for a parameter such as `from`, even if that has a default.
        omitted = [each for each in parameters[len(given) :] if each.name not in node.kwargs]
        given += [(each.name, each.default_value, POSITIONAL) for each in omitted if iskeyword(each.name)]
        given += [(*each, KEYWORD) for each in node.kwargs.items()]
        inputs = [
            {"name": name, "arg": self._operand(node, at, value, kinds.get(name, "Tensor[]")), "kind": kind}
            for at, (name, value, kind) in enumerate(given)
        ]
        value = node.meta["val"]
        reference = self.references[node] = self._define_parts(node, node.name, value)
        is_tuple = isinstance(value, tuple | list) and (is_higher_order or len(node.target._schema.returns) > 1)
        outputs = [_spelled(each, "Tensor[]") for each in (reference if is_tuple else [reference])]
        if value is None and isinstance(node.target, OpOverload) and not node.target._schema.returns:
            outputs = []
        metadata = {key: write(node.meta[key]) for key, write in _META_WRITERS.items() if node.meta.get(key)}
        saved = {"target": target, "inputs": inputs, "outputs": outputs, "metadata": metadata, "name": node.name}
        self.saved["nodes"].append(saved | {"is_hop_single_tensor_return": not is_tuple if is_higher_order else None})

    def _operand(self, user: Node, place: int, value: Any, kind: str) -> Json:
        if isinstance(value, OpOverload):
            return {"as_operator": name_of_target(value)}
        if not isinstance(value, Node) or value.op != "get_attr":
            return self._argument(value, kind)
        inner = GraphWriter(_get_attr(self.module, value.target), self.formulas, user, place)
        return {"as_graph": {"name": value.target, "graph": inner.saved}}

    def _argument(self, value: Any, kind: str = "") -> Json:
        if isinstance(value, tuple | list):
            return _list([self._argument(each) for each in value], kind)
        return _spelled(self.references[value], kind) if isinstance(value, Node) else write_constant(value)

    def _define_parts(self, node: Node | None, name: str, value: Any) -> Any:
        """A part is named after the first node that picks it."""
        if not isinstance(value, tuple | list):
            return write_constant(None) if value is None else self._define(name, value)
        pickers = {
            user.args[1]: user for user in reversed(node.users if node else {}) if user.target is operator.getitem
        }
        parts = []
        for at, each in enumerate(value):
            picker = pickers.get(at)
            each = picker.meta["val"] if picker else each
            parts.append(
                self._define_parts(picker, picker.name if picker else self.names.create_name(f"{name}_unused"), each)
            )
        return parts

    def _define(self, name: str, value: Any) -> Json:
        if isinstance(value, Tensor):
            sizes = list(map(self.formulas.number, value.shape))
            self.saved["tensor_values"][name] = write_tensor_meta(value, sizes, self.formulas.strides(value, sizes))
            return {"as_tensor": {"name": name}}
        kind = type(hint_of(value))
        if kind not in (int, float, bool):
            raise NotImplementedError(f"save(): the .pt2 format cannot hold {name}, which is a {kind.__name__}")
        self.saved[f"sym_{kind.__name__}_values"][name] = self.formulas.number(value)
        return {f"as_sym_{kind.__name__}": {"as_name": name}}
