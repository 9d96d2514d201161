"""Turns the arithmetic that a trace does on sizes back into arithmetic on integers.

PyTorch's tracer boxes each size in a tensor, computes with those, and unboxes the result with `int`. Integers are far
quicker, and a capture can follow them, where it could not follow a tensor's contents.
"""

from __future__ import annotations

import ast
from collections import Counter
from typing import TYPE_CHECKING, Any

from ..._base.dtypes import int64
from ..._core import Tensor
from .parsing import dotted

if TYPE_CHECKING:
    from .unit import Unit

BOX = "ops.prim.NumToTensor"
SIZES = "torch.size", "torch.stride", "torch.numel", "torch.dim"
# The operator on integers for each on tensors, by its name and its count of operands, or its rounding mode.
ARITHMETIC: dict[tuple[str, Any], str] = {
    **{(f"torch.{name}", 2): name for name in ("add", "sub", "mul", "remainder")},
    ("torch.neg", 1): "neg", ("torch.floor_divide", 2): "floordiv",
    ("torch.div", "floor"): "floordiv", ("torch.div", "trunc"): "__round_to_zero_floordiv",
}  # fmt: skip


def _call(name: str, *arguments: ast.expr) -> ast.Call:
    root, *rest = name.split(".")
    function: ast.expr = ast.Name(root)
    for part in rest:
        function = ast.Attribute(function, part)
    return ast.Call(function, list(arguments), [])


class _Unboxing:
    """Makes a new tree, in which an unboxed variable holds the integer, and is boxed where a tensor is wanted."""

    def __init__(self, body: list[ast.stmt], unit: Unit) -> None:
        self.unit = unit
        self.unboxed: set[str] = set()
        self.writes: Counter[str] = Counter()
        for node in (each for part in body for each in ast.walk(part)):
            match node:
                case ast.Name(name, ast.Store()):
                    self.writes[name] += 1
                case ast.Call(ast.Attribute(_, operator), [ast.Name(name), *_]) if operator.endswith("_"):
                    self.writes[name] += 1

    def number(self, node: ast.expr) -> ast.expr | None:
        """The integer in a boxed size, yet to be rewritten, or None if the expression is not known to be one."""
        match node:
            case ast.Name(name) if name in self.unboxed:
                return _call("int", node)
            case ast.Call(function, [ast.Call(query) as size], []) if dotted(function) == BOX:
                return size if dotted(query) in SIZES else None
            case ast.Call(function, operands, []):
                return self.arithmetic((dotted(function), len(operands)), operands)
            case ast.Call(function, operands, [ast.keyword("rounding_mode", ast.Constant(mode))]):
                return self.arithmetic((dotted(function), mode), operands)
        return None

    def arithmetic(self, key: tuple[str, Any], operands: list[ast.expr]) -> ast.expr | None:
        if key not in ARITHMETIC:
            return None
        literals = list(map(self.literal, operands))
        numbers = [literal or self.number(each) for literal, each in zip(literals, operands, strict=True)]
        if all(literals) or not all(numbers):
            return None
        return _call(f"torch.{ARITHMETIC[key]}", *filter(None, numbers))

    def literal(self, node: ast.expr) -> ast.expr | None:
        match node:
            case ast.Constant(value) if type(value) is int:
                return node
            case ast.Attribute(ast.Name("CONSTANTS"), name):
                found = self.unit.constant(name)
                if type(found) is Tensor and found.dtype is int64 and not found.ndim and not found.is_meta:
                    return ast.Constant(found.item())
        return None

    def rewritten(self, node: Any) -> Any:
        match node:
            case list():
                return list(map(self.rewritten, node))
            case ast.Name(name):
                return _call(BOX, node) if name in self.unboxed else node
            case ast.Assign([ast.Name(name)], value) if self.writes[name] == 1 and (number := self.number(value)):
                assignment = ast.copy_location(ast.Assign(node.targets, self.rewritten(number)), node)
                self.unboxed.add(name)
                return assignment
            case ast.Call(ast.Name("int"), [ast.Name(name) as variable], []) if name in self.unboxed:
                return variable
            case ast.Call(ast.Name("int"), [value], []) | ast.Call(
                ast.Name("annotate"), [ast.Name("int" | "number"), value], []
            ) if number := self.number(value):
                return self.rewritten(number)
            case ast.AST() if node._fields:
                return ast.copy_location(type(node)(*(self.rewritten(at) for _, at in ast.iter_fields(node))), node)
        return node


def without_boxed_sizes(node: ast.FunctionDef, lines: list[str], unit: Unit) -> list[ast.stmt]:
    """The function's body."""
    if not any(BOX in line for line in lines[node.lineno : node.end_lineno]):
        return node.body
    unboxing = _Unboxing(node.body, unit)
    unboxing.writes.update(each.arg for each in (*node.args.args, *node.args.kwonlyargs))
    return unboxing.rewritten(node.body)
