"""Turns the conditions on inputs that PyTorch saves as Python text into nodes that assert them."""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable
from typing import Any

from ..._aten.namespace import aten
from ..._core import Tensor
from ...export._calling import keys_of
from ...export._unlifting import IS_GUARD
from ...fx.graph import Graph
from ...fx.node import Node
from ...utils._pytree import TreeSpec
from ..expressions import Applied, Symbol
from ..interpreting import BOUNDED
from ..symbols import (
    expression_of,
    hint_of,
    is_symbolic,
    sym_float,
    sym_ite,
    sym_max,
    sym_min,
    sym_not,
    sym_sqrt,
    symbolic,
)
from .formulas import parse_expression
from .values import Damage, brief, read_int

_SIGNS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.Pow: operator.pow, ast.LShift: operator.lshift,
    ast.RShift: operator.rshift, ast.BitAnd: operator.and_, ast.BitOr: operator.or_, ast.BitXor: operator.xor,
    ast.And: operator.and_, ast.Or: operator.or_, ast.Not: sym_not, ast.USub: operator.neg, ast.UAdd: operator.pos,
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}  # fmt: skip
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "max": sym_max, "min": sym_min, "abs": operator.abs, "round": round, "float": sym_float, "int": math.trunc,
    "math.floor": math.floor, "math.ceil": math.ceil, "math.trunc": math.trunc, "math.sqrt": sym_sqrt,
    "torch.sym_float": sym_float, "torch.sym_int": math.trunc, "torch.sym_max": sym_max, "torch.sym_min": sym_min,
    "torch.sym_not": sym_not, "torch.sym_ite": sym_ite, "torch._sym_sqrt": sym_sqrt,
}  # fmt: skip
# The inputs by their keys, down to the placeholders.
Tree = Node | dict[Any, "Tree"]


def _tree(spec: TreeSpec, leaves: Any) -> Tree:
    if spec.is_leaf():
        return next(leaves)
    children = [_tree(child, leaves) for child in spec.children_specs]
    return {**dict(enumerate(children)), **dict(zip(keys_of(spec), children, strict=False))}


def _value(operand: Any) -> Any:
    return operand.meta["val"] if isinstance(operand, Node) else operand


class _Guards:
    def __init__(self, graph: Graph, inputs: list[Node], in_spec: TreeSpec, names: list[str]) -> None:
        self.graph = graph
        self.added: list[Node] = []
        leaves, (positional, named) = iter(inputs), in_spec.children_specs
        args = [_tree(child, leaves) for child in positional.children_specs]
        self.kwargs: dict[Any, Tree] = {
            key: _tree(child, leaves) for key, child in zip(named.context, named.children_specs, strict=True)
        }
        self.scope: dict[str, Tree] = {**dict(zip(names, args, strict=False)), **self.kwargs}
        self.flat: Tree = dict(enumerate(inputs))

    def add(self, text: str) -> None:
        self.added = []
        condition = self._compute(parse_expression(text))
        if condition is not True:
            self._call(aten._assert_scalar.default, None, condition, f"Guard failed: {text}")
        else:  # The sizes of the placeholders say as much.
            for node in reversed(self.added):
                self.graph.erase_node(node)

    def _call(self, target: Callable[..., Any], value: Any, *operands: Any) -> Node:
        self.added.append(node := self.graph.call_function(target, operands, name="guard"))
        node.meta.update({"val": value, IS_GUARD: True})
        return node

    def _apply(self, function: Callable[..., Any], *operands: Any) -> Any:
        values = list(map(_value, operands))
        expressions = tuple(map(expression_of, values))
        hint = BOUNDED.get(function, function)(*map(hint_of, values))
        if not any(map(is_symbolic, values)):
            return hint
        if function is operator.eq and expressions[0] == expressions[1]:
            return True
        return self._call(function, symbolic(Applied(function, expressions), hint), *operands)

    def _compute(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(bool(value) | float(value)):
                return value
            case ast.Constant(int(value)):
                return read_int(value)
            case ast.UnaryOp(sign, operand) if type(sign) in _SIGNS:
                return self._apply(_SIGNS[type(sign)], self._compute(operand))
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]) if type(sign) in _SIGNS:
                return self._apply(_SIGNS[type(sign)], self._compute(left), self._compute(right))
            case ast.Compare(left, [sign, second], [ast.Subscript() as middle, right]):
                pair = ast.Compare(left, [sign], [middle]), ast.Compare(middle, [second], [right])
                return self._apply(operator.and_, *map(self._compute, pair))
            case ast.BoolOp(sign, operands):
                return self._fold(_SIGNS[type(sign)], operands)
            case ast.IfExp(test, body, orelse):
                return self._apply(sym_ite, *map(self._compute, (test, body, orelse)))
            case ast.Subscript(
                ast.Call(ast.Attribute(source, "size" | "stride" as what), [], []), ast.Constant(int(at))
            ):
                return self._measure(source, what, at)
            case ast.Call(ast.Attribute(source, "storage_offset"), [], []):
                return self._measure(source, "storage_offset")
            case ast.Call(callee, operands, []) if function := _FUNCTIONS.get(ast.unparse(callee)):
                if function is sym_max or function is sym_min:
                    return self._fold(function, operands)
                return self._apply(function, *map(self._compute, operands))
        found = self._find(node)
        if not isinstance(found, Node) or not isinstance(_value(found), int | float):
            raise _unreadable(node)
        return found

    def _fold(self, function: Callable[..., Any], operands: list[ast.expr]) -> Any:
        if len(operands) <= 1:
            return self._compute(operands[0])
        half = len(operands) // 2
        return self._apply(function, self._fold(function, operands[:half]), self._fold(function, operands[half:]))

    def _measure(self, source: ast.expr, what: str, *dim: int) -> Any:
        if not isinstance(tensor := _value(found := self._find(source)), Tensor):
            raise _unreadable(source)
        if what == "size":
            size = tensor.shape[dim[0]]
            return self._call(aten.sym_size.int, size, found, *dim) if is_symbolic(size) else size
        unknown = symbolic(Symbol(what), hint_of(tensor.stride(*dim)) if dim else 0)
        return self._call(aten.sym_stride.int if dim else aten.sym_storage_offset.default, unknown, found, *dim)

    def _find(self, node: ast.expr) -> Tree:
        match node:
            case ast.Subscript(ast.Name("L"), ast.Constant(str(name))):
                # What is gathered by `*name` is saved under numbered names, and by `**name` under its own.
                starred: Tree = {
                    at: self.scope[key] for at in range(len(self.scope)) if (key := f"{name}_{at}") in self.scope
                }
                return self.scope.get(name, self.flat if name == "flat_args" else starred or self.kwargs)
            case ast.Subscript(owner, ast.Constant(key)) | ast.Attribute(owner, key):
                if isinstance(found := self._find(owner), dict) and key in found:
                    return found[key]
        raise _unreadable(node)


def _unreadable(node: ast.expr) -> Damage:
    return Damage(f"a condition on its inputs has {brief(ast.unparse(node))}, which is no arithmetic on their sizes")


def add_guards(graph: Graph, texts: list[str], inputs: list[Node], in_spec: TreeSpec, names: list[str]) -> None:
    guards = _Guards(graph, inputs, in_spec, names)
    with graph.inserting_before(next(node for node in graph.nodes if node.op != "placeholder")):
        for text in texts:
            guards.add(text)
