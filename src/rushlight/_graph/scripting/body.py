"""Writes the statements of a method, so that PyTorch chooses the overloads that were meant."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ..._base import dtypes as _dtypes
from ..._core import Tensor
from ..._dispatch.overloads import OpOverload
from ..torchscript.operators import REACHING_FILES
from ..torchscript.types import (
    BOOL,
    FLOAT,
    INT,
    NONE,
    STR,
    TENSOR,
    DictType,
    ListType,
    TupleType,
    Type,
)
from .classes import Classes
from .spelling import NUMBER, Term, UnspellableError, joined, literal, quoted, type_in_schema, without_none

# TorchScript's names for the operators that capture has under others.
RENAMED = {
    "sym_size": "size", "sym_stride": "stride", "sym_numel": "numel", "sym_storage_offset": "storage_offset",
    "lift_fresh_copy": "clone", "_local_scalar_dense": "item",
}  # fmt: skip
_OF_ONE = "neg floor ceil sqrt exp log log10 log1p sin cos tan tanh"
_OF_TWO = "add sub mul floordiv pow eq ne lt le gt ge atan2"
# By the name of a function of numbers, the code for it.
ARITHMETIC = {
    **{name: f"torch.{name}({{}})" for name in _OF_ONE.split()},
    **{name: f"torch.{name}({{}}, {{}})" for name in _OF_TWO.split()},
    **{name: f"torch.__{name.strip('_')}__({{}}, {{}})" for name in ("and_", "or_", "xor", "lshift", "rshift")},
    "truediv": "torch.div({}, {})", "mod": "torch.remainder({}, {})", "abs": "ops.prim.abs({})", "pos": "{}",
    "trunc": "int({})", "round": "torch.round(float({}))", "log2": "torch.log({}, 2)", "sym_float": "float({})",
    "sym_sqrt": "torch.sqrt({})", "sym_not": "torch.__not__({})", "sym_max": "ops.prim.max({}, {})",
    "sym_min": "ops.prim.min({}, {})", "sym_ite": "[{2}, {1}][{0}]",
}  # fmt: skip
# With a bool for an operand these give bools, and with an integer they would not.
_PROMOTES = re.compile(r"(add|mul|multiply|where|copy|bitwise_(and|or|xor)|__i?(and|or|xor)_)_?")
LOGICAL = "and_", "or_", "xor", "sym_not"


def indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines] or ["  pass"]


def raising(message: str, kind: str = "RuntimeError") -> str:
    return f"ops.prim.RaiseException({quoted(message)}, {quoted(kind)})"


def choice(condition: object, then: Iterable[str], otherwise: Iterable[str]) -> list[str]:
    return [f"if {condition}:", *indented(then), "else:", *indented(otherwise)]


def definition(parameters: Sequence[str], result: Term, lines: Sequence[str]) -> list[str]:
    """A method from its parameters on. `Classes` puts its name and `self` before that."""
    header = "".join(f",\n    {each}" for each in parameters)
    return [f"{header}) -> {result.type}:", *indented([*lines, f"return {result}"])]


class Body:
    """`find` gives the term for a value that is not known yet, and None for any other."""

    def __init__(self, classes: Classes, find: Callable[[Any], Term | None]) -> None:
        self.classes, self.find = classes, find
        self.lines: list[str] = []
        self.count = 0  # Of variables.

    def variable(self, kind: Type) -> Term:
        self.count += 1
        return Term(f"_{self.count - 1}", kind)

    def assign(self, text: object, kind: Type) -> Term:
        self.lines.append(f"{(variable := self.variable(kind))} = {text}")
        return variable

    def unpack(self, sequence: Term, count: int) -> list[Term]:
        """For a list this checks the length."""
        parts = sequence.type.parts
        variables = list(map(self.variable, parts if isinstance(sequence.type, TupleType) else parts * count))
        if variables:
            self.lines.append(f"{''.join(f'{each}, ' for each in variables)}= {sequence}")
        return variables

    def leaves(self, term: Term, example: Any) -> list[Term]:
        """The variables for what is inside containers that are made up as those of `example` are."""
        if isinstance(example, Mapping):
            parts = [self.assign(f"{term}[{self.term(key)}]", term.type.parts[1]) for key in example]
            example = example.values()
        elif isinstance(example, tuple | list):
            parts = self.unpack(term, len(example))
        else:
            return [term]
        return [leaf for pair in zip(parts, example, strict=True) for leaf in self.leaves(*pair)]

    def require(self, condition: object, message: str) -> None:
        self.lines += choice(condition, [], [raising(message)])

    def term(self, value: Any, wanted: Type | None = None) -> Term:
        """With the conversions that TorchScript needs to take it for what is `wanted`."""
        kind = wanted and without_none(wanted)
        if found := value if type(value) is Term else self.find(value):
            return Term(f"{kind}({found})", kind) if _needs_conversion(found.type, kind) else found  # type: ignore[arg-type]
        if isinstance(value, Tensor):
            return self.classes.constant(value)
        if isinstance(value, list) or (isinstance(value, tuple) and isinstance(kind, ListType)):
            element, texts = self._elements(value, kind.parts[0] if isinstance(kind, ListType) else None, TENSOR)
            return self._annotated(f"[{', '.join(texts)}]", ListType(element), bool(value))
        if isinstance(value, tuple):
            return self._tuple(value, kind.parts if isinstance(kind, TupleType) else [None] * len(value))
        if isinstance(value, Mapping):
            key, keys = self._elements(value, kind.parts[0] if isinstance(kind, DictType) else None, STR)
            element, texts = self._elements(
                value.values(), kind.parts[1] if isinstance(kind, DictType) else None, TENSOR
            )
            pairs = ", ".join(map("{}: {}".format, keys, texts))
            return self._annotated(f"{{{pairs}}}", DictType(key, element), bool(value))
        if type(value).__module__ == "numpy" and not value.shape:
            value = value.item()
        return literal(float(value) if kind is FLOAT and type(value) is int else value)

    def _elements(self, values: Iterable[Any], wanted: Type | None, default: Type) -> tuple[Type, list[str]]:
        terms = [self.term(each, wanted) for each in values]
        return wanted or joined([each.type for each in terms] or [default]), [each.text for each in terms]

    def _annotated(self, text: str, kind: Type, has_elements: bool) -> Term:
        is_evident = (
            has_elements and "Optional" not in str(kind) and "Union" not in str(kind) and NUMBER not in kind.parts
        )
        return Term(text if is_evident else f"annotate({kind}, {text})", kind)

    def _tuple(self, value: tuple[Any, ...], wanted: Sequence[Type | None]) -> Term:
        terms = [self.term(*pair) for pair in zip(value, wanted, strict=True)]
        kinds = [kind or each.type for each, kind in zip(terms, wanted, strict=True)]
        text = f"({', '.join(map(str, terms))}{',' * (len(terms) == 1)})"
        if named := self.classes.named_tuple(type(value), kinds):
            return Term(f"{named}{text}", named)
        return Term(text, TupleType(*kinds))

    def call(self, overload: OpOverload, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Term:
        """The variable for its result. Several results are a tuple."""
        schema, name = overload._schema, overload._opname
        if schema.name in REACHING_FILES:
            raise UnspellableError(f"a script may not reach files, as {name}() does")
        if name == "full" and isinstance(arguments[1], Term | bool) and self.term(arguments[1]).type is BOOL:
            keywords = {"dtype": _dtypes.bool, **keywords}
        if schema.overload_name == "dtype" and name.startswith("view"):  # PyTorch would take the number for a size.
            arguments, keywords = arguments[:1], {"dtype": arguments[1]}
        declared = {each.name: type_in_schema(each.real_type) for each in schema.arguments}
        texts = [self._argument(name, *pair) for pair in zip(arguments, declared.values(), strict=False)]
        texts += [f"{key}={self._argument(key, each, declared[key])}" for key, each in keywords.items()]
        callee = (
            f"torch.{RENAMED.get(name, name)}" if overload.namespace == "aten" else f"ops.{overload.namespace}.{name}"
        )
        kinds = [type_in_schema(each.real_type) for each in schema.returns] or [NONE]
        return self.assign(f"{callee}({', '.join(texts)})", kinds[0] if len(kinds) == 1 else TupleType(*kinds))

    def _argument(self, name: str, value: Any, wanted: Type) -> str:
        term = self.term(value, wanted)
        if term.type is not BOOL or without_none(wanted) not in (NUMBER, TENSOR):
            return term.text
        # To TorchScript a bool is no number.
        return f"torch.tensor({term})" if _PROMOTES.fullmatch(name) else f"int({term})"

    def arithmetic(self, name: str, operands: Sequence[Any], kind: Type) -> Term:
        """`kind` is the type that Python gives the result."""
        if name not in ARITHMETIC or (name == "round" and len(operands) > 1):
            raise UnspellableError(f"TorchScript has no such {name}() of numbers")
        terms = [self.term(each) for each in operands]
        if name not in LOGICAL or any(each.type is not BOOL for each in terms):
            is_choice = name == "sym_ite"
            terms = [
                self.term(each, kind if is_choice and at else INT if each.type is BOOL else None)
                for at, each in enumerate(terms)
            ]
        text = ARITHMETIC[name].format(*terms)
        if name in ("pow", "round") and kind is INT:
            text = f"int({text})"
        is_open = kind is FLOAT and any(each.type is NUMBER for each in terms) and name in ("add", "sub", "mul", "neg")
        return self.assign(text, NUMBER if is_open else kind)


def _needs_conversion(found: Type, wanted: Type | None) -> bool:
    return wanted in (INT, FLOAT, BOOL) and found in (INT, FLOAT, BOOL, NUMBER) and found is not wanted
