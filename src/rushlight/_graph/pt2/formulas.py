"""Reads and writes the formulas of symbolic sizes, which the format spells as sympy's `srepr`. None is evaluated."""

from __future__ import annotations

import ast
import math
import operator
import re
from collections.abc import Callable
from functools import reduce
from itertools import count
from typing import Any

from ..._core import Tensor
from ...export.exported_program import ValueRanges
from ..expressions import Applied, Expression, Symbol
from ..interpreting import BOUNDED
from ..symbols import hint_of, is_symbolic, sym_float, sym_max, sym_min, sym_not, sym_sqrt, symbolic
from .values import Damage, Json, brief, checked, read_constant, read_int, variant, write_constant

LONGEST_READ, DEEPEST = 1 << 16, 200
# A longer formula is saved as a symbol of its own. sympy would take long over it, or fail to parse it.
LONGEST_WRITTEN = 1000
UNDECLARED = 1_000_000  # From this number on, symbols have no range.

# Those that take any number of operands, and then the others with their counts.
_FOLDS = {
    "Add": operator.add, "Mul": operator.mul, "Max": sym_max, "Min": sym_min, "And": operator.and_, "Or": operator.or_,
}  # fmt: skip
_BINARY = {
    "Equality": operator.eq, "Unequality": operator.ne, "StrictLessThan": operator.lt, "LessThan": operator.le,
    "StrictGreaterThan": operator.gt, "GreaterThan": operator.ge, "CleanDiv": operator.floordiv,
    "FloorDiv": operator.floordiv, "Mod": operator.mod, "PythonMod": operator.mod, "Rational": operator.truediv,
    "IntTrueDiv": operator.truediv, "FloatTrueDiv": operator.truediv, "Pow": operator.pow, "FloatPow": operator.pow,
    "PowByNatural": operator.pow, "LShift": operator.lshift, "RShift": operator.rshift,
}  # fmt: skip
_UNARY: dict[str, Callable[..., Any]] = {
    "Not": sym_not, "Abs": operator.abs, "Identity": operator.pos, "ToFloat": sym_float, "floor": math.floor,
    "FloorToInt": math.floor, "ceiling": math.ceil, "CeilToInt": math.ceil, "TruncToInt": math.trunc,
    "RoundToInt": round, "OpaqueUnaryFn_sqrt": sym_sqrt,
}  # fmt: skip
# What these give is read as a symbol of its own.
_OPAQUE = re.compile(
    r"Piecewise|ExprCondPair|Where|ModularIndexing|CeilDiv|RoundDecimal|TruncToFloat|Xor|ITE"
    r"|IsNonOverlappingAndDenseIndicator|(OpaqueUnaryFn|BitwiseFn)_\w+"
)
_NAMED = {"true": True, "false": False, "oo": math.inf, "int_oo": math.inf, "nan": math.nan, "zoo": math.nan}
_SPELLINGS = {function: name for name, function in (_FOLDS | _BINARY | _UNARY).items() if function is not sym_sqrt}
_INTEGER, _POSITIVE = ", integer=True", ", positive=True, integer=True"
_OF_INTEGERS = ("FloorDiv", "PythonMod", "PowByNatural")
_SYMBOL_NAME = re.compile(r"[A-Za-z_]\w{0,63}", re.ASCII)
# The value that stands for a number of which the file has no example.
_HINTS = {int: 2, float: 1.0, bool: True}


def parse_expression(text: Any) -> ast.expr:
    """Its syntax tree, if that is not so large or deep that a walk over it could fail."""
    if len(checked(text, str)) > LONGEST_READ:
        raise Damage(f"it has a formula of {len(text)} characters")
    try:
        tree = ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        raise Damage(f"{brief(text)} is not a formula") from None
    level: list[ast.AST] = [tree]
    for _ in range(DEEPEST):
        if not (level := [child for node in level for child in ast.iter_child_nodes(node)]):
            return tree
    raise Damage(f"it has a formula that is nested over {DEEPEST} deep")


def applied(function: Callable[..., Any], *operands: Expression) -> Expression:
    if any(isinstance(each, Applied | Symbol) for each in operands):
        return Applied(function, operands)
    return BOUNDED.get(function, function)(*operands)


def folded(function: Callable[..., Any], operands: list[Expression]) -> Expression:
    """As a balanced tree, so that a long sum is not a deep one."""
    if len(operands) <= 3:
        return reduce(lambda a, b: applied(function, a, b), operands)
    half = len(operands) // 2
    return applied(function, folded(function, operands[:half]), folded(function, operands[half:]))


class FormulaReader:
    """`is_strict` is False for PyTorch's files, in which a least size of 2 does not rule out 0 and 1."""

    def __init__(self, ranges: Json, is_strict: bool) -> None:
        self.ranges = {name: _read_range(each) for name, each in ranges.items()}
        self.is_strict = is_strict
        self.symbols: dict[str, Symbol] = {}
        self.expressions: dict[str, Expression] = {}
        self.numbers = count()

    def range_constraints(self) -> dict[Expression, ValueRanges]:
        """Those of derived sizes follow from the rest, and are left out."""
        return {self._symbol(name): bounds for name, bounds in self.ranges.items() if _SYMBOL_NAME.fullmatch(name)}

    def number(self, union: Any, kind: type) -> Any:
        tag, saved = variant(union)
        if tag != "as_expr":
            return checked(read_constant(union), kind)
        if (text := checked(saved["expr_str"], str)) not in self.expressions:
            self.expressions[text] = self._expression(parse_expression(text))
        expression, hint = self.expressions[text], saved.get("hint")
        if not isinstance(expression, Applied | Symbol):
            return kind(expression)
        return symbolic(expression, _HINTS[kind] if hint is None else kind(read_constant(hint)))

    def _symbol(self, name: str) -> Symbol:
        if name not in self.symbols:
            low, high = self.ranges.get(name, ValueRanges())
            is_relaxed = name[0] == "s" and 0 < low <= 2 and not self.is_strict
            self.symbols[name] = Symbol(name, 0 if is_relaxed else low, high)
        return self.symbols[name]

    def _expression(self, node: ast.expr) -> Expression:
        match node:
            case ast.Constant(bool(value) | float(value)):
                return value
            case ast.Constant(int(value)):
                return read_int(value)
            case ast.UnaryOp(ast.USub(), operand):
                return applied(operator.neg, self._expression(operand))
            case ast.Name(name) if name in _NAMED:
                return _NAMED[name]
            case ast.Call(ast.Name("Symbol"), [ast.Constant(str(name))], flags) if _SYMBOL_NAME.fullmatch(name):
                if all(isinstance(flag.value, ast.Constant) for flag in flags):
                    return self._symbol(name)
            case ast.Call(ast.Name("Float"), [ast.Constant(str(digits))], [] | [ast.keyword(_, ast.Constant())]):
                return float(digits)
            case ast.Call(ast.Name(name), arguments, []):
                operands = list(map(self._expression, arguments))
                if name == "Integer" and len(operands) == 1:
                    return checked(operands[0], int)
                if name in _FOLDS and operands:
                    return folded(_FOLDS[name], operands)
                if function := {1: _UNARY, 2: _BINARY}.get(len(operands), {}).get(name):
                    return applied(function, *operands)
                if _OPAQUE.fullmatch(name):
                    return Symbol(f"opaque{next(self.numbers)}", -math.inf)
        raise Damage(f"{brief(ast.unparse(node))} is not a formula of sizes")


def _read_range(saved: Json) -> ValueRanges:
    low, high = saved["min_val"], saved["max_val"]
    return ValueRanges(-math.inf if low is None else read_int(low), math.inf if high is None else read_int(high))


class FormulaWriter:
    """Spells formulas of the inputs' sizes. Any other number, such as one that data decides, is a symbol of its own."""

    def __init__(self) -> None:
        self.ranges: Json = {}
        self.is_at_inputs = True
        # By its id, each expression that has been met, with its text. Holding it keeps its id from being reused.
        self.texts: dict[int, tuple[Expression, str | None]] = {}
        self.opaque: dict[int, str] = {}

    def number(self, value: Any) -> Json:
        if not is_symbolic(value):
            return write_constant(value)
        text = self._text(value.expression) or self.opaque.get(id(value.expression))
        if text is None:
            text = self.opaque[id(value.expression)] = self._declare_opaque(value.kind)
        return {"as_expr": {"expr_str": text, "hint": None if value.kind is bool else write_constant(value.hint)}}

    def strides(self, tensor: Tensor, sizes: list[Json]) -> list[Json]:
        """Its own if they are all numbers. Otherwise those of a contiguous tensor with these saved sizes."""
        if all("as_int" in each for each in sizes):
            return [write_constant(hint_of(each)) for each in tensor.stride()]
        strides = []
        for at in range(1, len(sizes) + 1):
            factor = math.prod(each.get("as_int", 1) for each in sizes[at:])
            texts = [each["as_expr"]["expr_str"] for each in sizes[at:] if "as_expr" in each]
            product = {"expr_str": f"Mul(Integer({factor}), {', '.join(texts)})", "hint": None}
            strides.append({"as_expr": product} if texts else {"as_int": factor})
        return strides

    def _declare(self, prefix: str, flags: str, low: float = -math.inf, high: float = math.inf) -> str:
        name, ends = f"{prefix}{len(self.ranges)}", [int(end) if math.isfinite(end) else None for end in (low, high)]
        self.ranges[name] = dict(zip(("min_val", "max_val"), ends, strict=True))
        return f"Symbol('{name}'{flags})"

    def _declare_opaque(self, kind: type) -> str:
        """PyTorch tries to prove each condition that is asserted, so an unknown one is spelled as one that holds."""
        if kind is bool:
            return f"StrictGreaterThan(Symbol('s{UNDECLARED + len(self.opaque)}'{_POSITIVE}), Integer(0))"
        return self._declare("zf", "") if kind is float else self._declare("s", _INTEGER)

    def _text(self, expression: Expression) -> str | None:
        """None if it has no spelling, or has a symbol that is no input's."""
        if type(expression) is int:
            return f"Integer({expression})"
        if not isinstance(expression, Applied | Symbol):
            is_float = type(expression) is float and math.isfinite(expression)
            return f"Float('{expression!r}', precision=53)" if is_float else None
        if id(expression) not in self.texts:
            if isinstance(expression, Symbol):
                text = self._declare("s", _POSITIVE, expression.low, expression.high) if self.is_at_inputs else None
            else:
                text = _spelled(expression.function, list(map(self._text, expression.operands)))
            self.texts[id(expression)] = expression, text
        return self.texts[id(expression)][1]


def _spelled(function: Callable[..., Any], operands: list[Any]) -> str | None:
    if None in operands or sum(map(len, operands)) > LONGEST_WRITTEN:
        return None
    if function is operator.sub or function is operator.neg:
        negated = f"Mul(Integer(-1), {operands[-1]})"
        return f"Add({operands[0]}, {negated})" if function is operator.sub else negated
    # sympy is strict about types, so any mixture of truth values with numbers, or of floats with integers, is left out.
    is_real = any("Float" in each or "TrueDiv" in each for each in operands)
    truths = [bool(re.match(r"\w*(quality|Than|And|Or|Not)\(", each)) for each in operands]
    name = ("FloatTrueDiv" if is_real else "IntTrueDiv") if function is operator.truediv else _SPELLINGS.get(function)
    if name is None or not (all(truths) if name in ("And", "Or", "Not") else not any(truths)):
        return None
    if (is_real and name in _OF_INTEGERS) or (name in _UNARY and len(operands) > 1):
        return None
    return f"{name}({', '.join(operands)})"
