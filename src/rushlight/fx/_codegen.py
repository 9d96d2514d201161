"""Writes a graph as Python. Only checked names and the `repr` of plain values enter the text; the rest are globals."""

from __future__ import annotations

import builtins
import math
import operator
import re
import sys
import typing
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import EllipsisType, NoneType, UnionType
from typing import Any, NamedTuple, Union, get_args, get_origin

from .._base.dtypes import dtype
from .._base.layouts import layout, memory_format
from .._devices.device import device
from ..utils import _pytree as pytree
from . import _pytree as fx_pytree
from ._naming import Namespace, is_name, path_in_package
from ._notes import Notes
from .node import Node

_INFIX = {
    "add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**", "matmul": "@",
    "lshift": "<<", "rshift": ">>", "and_": "&", "or_": "|", "xor": "^",
    "eq": "==", "ne": "!=", "lt": "<", "gt": ">", "le": "<=", "ge": ">=",
}  # fmt: skip
# By function, how Python spells a call of it.
SPELLINGS: dict[Any, str] = {
    **{getattr(operator, name): f"{{}} {symbol} {{}}" for name, symbol in _INFIX.items()},
    operator.pos: "+{}", operator.neg: "-{}", operator.invert: "~{}", operator.getitem: "{}[{}]",
}  # fmt: skip


@dataclass
class PythonCode:
    """The source of `forward`, and the globals that it needs."""

    src: str
    globals: dict[str, Any]


class Writer:
    """Spells the values and calls of one function, and gathers its globals."""

    def __init__(self, nodes: Sequence[Node], root: str) -> None:
        self.root, self.namespace = root, Namespace()
        self.namespace.reserve(root)
        self.names = {node: self.namespace.create_name(node.name) for node in nodes}
        self._hidden: set[str] = set()
        self.parameters = {node: self._parameter_name(node) for node in nodes if node.op == "placeholder"}
        self.globals: dict[str, Any] = {
            "inf": math.inf, "nan": math.nan, "NoneType": type(None), "torch": sys.modules["rushlight"],
            "device": device,
        }  # fmt: skip
        self._references: dict[int, str] = {}
        # The functions that were traced as one call, and should be again when this code is traced.
        self.wrapped: dict[str, None] = {}

    def _parameter_name(self, node: Node) -> str:
        given = node.target.lstrip("*")
        is_free = given not in self._hidden and (given != self.root or not self._hidden)
        name = given if is_name(given) and is_free else self.namespace.create_name(given)
        self.namespace.reserve(name)
        self._hidden.add(name)
        return name

    def _global(self, value: Any, name: str) -> str:
        if id(value) not in self._references:
            self._references[id(value)] = self.namespace.create_name(name)
            self.globals[self._references[id(value)]] = value
        return self._references[id(value)]

    def _unless_hidden(self, text: str, value: Any) -> str:
        """`text`, unless a parameter such as `device` hides the name with which it begins."""
        first = re.match(r"-?(\w*)", text)[1]  # type: ignore[index]
        return self._global(value, first) if first in self._hidden else text

    def reference(self, value: Any) -> str:
        """An expression for this very object."""
        name = str(getattr(value, "__name__", type(value).__name__))
        if known := name if getattr(builtins, name, None) is value or value is NoneType else path_in_package(value):
            return self._unless_hidden(known, value)
        return self._global(value, f"{getattr(value, '__module__', None) or 'value'}.{name}")

    def attribute(self, owner: str, path: Sequence[str]) -> str:
        for name in path:
            quoted = f'"{name}"' if re.fullmatch(r"[\w -]*", name, re.ASCII) else repr(str(name))
            owner = f"{owner}.{name}" if is_name(name) else f"{self.reference(getattr)}({owner}, {quoted})"
        return owner

    def value(self, value: Any) -> str:
        if isinstance(value, Node):
            return self.names[value]
        if value is None or type(value) in (bool, int, str, bytes):
            return repr(value)
        if value is ... or type(value) in (float, range) or isinstance(value, dtype | layout | memory_format | device):
            return self._unless_hidden(repr(value), value)
        if type(value) is complex and re.fullmatch(r"[\d.]+j", repr(value)):
            return repr(value)
        if isinstance(value, slice):
            return f"{self.reference(slice)}({self.listed((value.start, value.stop, value.step))})"
        if isinstance(value, dict):
            return "{" + ", ".join(f"{self.value(key)}: {self.value(each)}" for key, each in value.items()) + "}"
        if isinstance(value, list):
            return f"[{self.listed(value)}]"
        if isinstance(value, tuple):
            parts = self.listed(value)
            return (
                f"{self.reference(type(value))}({parts})"
                if hasattr(value, "_make")
                else f"({parts}{',' * (len(value) == 1)})"
            )
        return self.reference(value)

    def listed(self, values: Sequence[Any]) -> str:
        return ", ".join(map(self.value, values))

    def operand(self, value: Any) -> str:
        """In brackets if it would otherwise bind wrongly, as in `(-2) ** x`."""
        text = self.value(value)
        return f"({text})" if text.startswith("-") else text

    def arguments(self, args: Sequence[Any], kwargs: dict[str, Any]) -> str:
        named = (
            f"{key} = {self.value(each)}" if is_name(key) else f"**{self.value({key: each})}"
            for key, each in kwargs.items()
        )
        return ", ".join((*map(self.value, args), *named))

    def annotation(self, kind: Any) -> str:
        if isinstance(kind, str):
            return self._global(kind, repr(kind))
        if kind is ...:
            return self._global(kind, "_")
        origin, parts = get_origin(kind), get_args(kind)
        if not parts or not all(isinstance(each, type | EllipsisType) or get_origin(each) for each in parts):
            return self.reference(kind)
        is_union = origin in (Union, UnionType)
        generic = Union if is_union else getattr(typing, getattr(kind, "_name", None) or "", origin)
        return f"{self.reference(generic)}[{','.join(map(self.annotation, parts))}]"

    def expression(self, node: Node) -> str:
        args, kwargs, target = node.args, node.kwargs, node.target
        if node.op == "call_method":
            owner = self.value(args[0]) if isinstance(args[0], Node) else f"({self.value(args[0])})"
            return f"{self.attribute(owner, [target])}({self.arguments(args[1:], kwargs)})"
        if node.op != "call_function":
            member = self.attribute(self.root, target.split("."))
            return member if node.op == "get_attr" else f"{member}({self.arguments(args, kwargs)})"
        spelling = SPELLINGS.get(target) if type(target) is type(len) else None
        if spelling and not kwargs and len(args) == spelling.count("{}"):
            first = self.operand(args[0]) if target is operator.pow else self.value(args[0])
            return spelling.format(first, *map(self.value, args[1:]))
        if target is getattr and len(args) == 2 and isinstance(args[0], Node) and isinstance(args[1], str):
            return self.attribute(self.value(args[0]), [args[1]])
        function = self.reference(target)
        if node.meta.get("is_wrapped") and is_name(function):
            self.wrapped[function] = None
        return f"{function}({self.arguments(args, kwargs)})"


def last_uses(nodes: Sequence[Node]) -> dict[Node, list[Node]]:
    """For each node, the values that can be freed once it has run."""
    seen: set[Node] = set()
    found = {}
    for node in reversed(nodes):
        found[node] = [each for each in node._input_nodes if each not in seen] + [node] * (not node.users)
        seen.update(node._input_nodes)
    return found


class CodeGen:
    """Writes `forward`. A subclass may change how it takes its inputs and gives its result."""

    def __init__(self) -> None:
        self._body_transformer: Callable[[list[str]], list[str]] | None = None
        self._func_name = "forward"

    def gen_fn_def(self, free_vars: list[str], maybe_return_annotation: str) -> str:
        """The `def` line, and any statements that make the placeholders' variables."""
        names = free_vars if free_vars[:1] == ["self"] else ["self", *free_vars]
        return f"def {self._func_name}({', '.join(names)}){maybe_return_annotation}:"

    def generate_output(self, output_args: Any) -> str:
        """The `return` line. The `repr` of `output_args` is the code of the result."""
        return f"return {output_args!r}"

    def process_inputs(self, *args: Any) -> Any:
        """Do what the code of `gen_fn_def` does to the arguments."""
        return args

    def process_outputs(self, outputs: Any) -> Any:
        """Do what the code of `generate_output` does to the result."""
        return outputs

    def additional_globals(self) -> list[tuple[str, Any]]:
        """The names that those lines use, with their values."""
        return []

    def _gen_python_code(self, nodes: Sequence[Node], root: str, notes: Notes | None) -> PythonCode:
        writer, freed = Writer(nodes, root), last_uses(nodes)
        writer.globals.update(self.additional_globals())
        parameters: list[str] = []
        body, returns = _renamings(writer), ""
        for node in nodes:
            kind = "" if node.type is None else writer.annotation(node.type)
            shown = notes and notes.annotation(node)
            declared = f': "{shown}"' if shown else kind and f" : {kind}"
            if node.op == "output":
                returns = kind and f" -> {kind}"
                body.append(self.generate_output(_Spelled(writer.value(node.args[0]))) + "\n")
            elif node.op == "placeholder":
                stars = "*" * (node.target.startswith("*") + node.target.startswith("**"))
                default = "".join(f" = {writer.value(each)}" for each in node.args[:1])
                parameters += ["*"] * _needs_keyword(node, parameters)
                parameters.append(stars + writer.parameters[node] + declared + default)
            else:
                dead = " = ".join(writer.names[each] for each in freed[node])
                body += notes.origin(node) if notes else []
                body.append(
                    f"{writer.names[node]}{declared} = {writer.expression(node)}{dead and f';  {dead} = None'}\n"
                )
        body = self._body_transformer(body) if self._body_transformer else body
        lines = "".join(f"    {line}\n" if line else "\n" for line in ("".join(body).strip() or "pass").split("\n"))
        wraps = "\n".join(f'torch.fx._symbolic_trace.wrap("{name}")' for name in writer.wrapped)
        return PythonCode(f"\n{wraps}\n\n{self.gen_fn_def(parameters, returns)}\n{lines}    ", writer.globals)


def _renamings(writer: Writer) -> list[str]:
    """The statements that give parameters the names of their nodes, all at once if one would overwrite another."""
    pairs = {writer.names[node]: given for node, given in writer.parameters.items() if writer.names[node] != given}
    if pairs.keys().isdisjoint(pairs.values()):
        return [f"{name} = {given}\n" for name, given in pairs.items()]
    return [f"{', '.join(pairs)} = {', '.join(pairs.values())}\n"]


def _needs_keyword(node: Node, earlier: list[str]) -> bool:
    """Whether Python wants a `*` first, since the parameter has no default, and follows one that has."""
    is_plain = not node.args and not any(each.startswith("*") for each in (*earlier, node.target))
    return is_plain and any(" = " in each for each in earlier)


class _PyTreeInfo(NamedTuple):
    """The traced function's parameters, and the forms of their values and of its result."""

    orig_args: list[str]
    in_spec: pytree.TreeSpec
    out_spec: pytree.TreeSpec | None


class _PyTreeCodeGen(CodeGen):
    """For a graph on the leaves of nested arguments, whose `forward` takes and returns the containers."""

    def __init__(self, pytree_info: _PyTreeInfo) -> None:
        super().__init__()
        self.pytree_info = pytree_info

    def gen_fn_def(self, free_vars: list[str], maybe_return_annotation: str) -> str:
        given = self.pytree_info.orig_args
        leaves = [re.sub(r"^\*+|\s*[:=].*", "", each, flags=re.DOTALL) for each in free_vars if each != "*"]
        leaves = ["self", *leaves] if given[:1] == ["self"] != leaves[:1] else leaves
        trees = ", ".join(each.lstrip("*") for each in given)
        unpacking = f"\n    {', '.join(leaves)}, = fx_pytree.tree_flatten_spec([{trees}], self._in_spec)"
        return super().gen_fn_def(given, maybe_return_annotation) + unpacking * bool(leaves)

    def generate_output(self, output_args: Any) -> str:
        if self.pytree_info.out_spec is None:
            return super().generate_output(output_args)
        return f"return pytree.tree_unflatten({output_args!r}, self._out_spec)"

    def process_inputs(self, *args: Any) -> Any:
        owner = [None] * (self.pytree_info.orig_args[:1] == ["self"])  # The module has no placeholder.
        return fx_pytree.tree_flatten_spec([*owner, *args], self.pytree_info.in_spec)[len(owner) :]

    def process_outputs(self, outputs: Any) -> Any:
        return outputs if self.pytree_info.out_spec is None else self.pytree_info.out_spec.unflatten(outputs)

    def additional_globals(self) -> list[tuple[str, Any]]:
        return [("fx_pytree", fx_pytree), ("pytree", pytree)]


class _Spelled(str):
    def __repr__(self) -> str:
        return str(self)
