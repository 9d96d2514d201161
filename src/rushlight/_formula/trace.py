"""Symbolic values. A formula that is called on them leaves a trace of primitives.

All values in a trace have one type, and a truth value is 0 or 1 of that type.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import Any

from .._base.records import NamedTuple
from .once import made_once
from .primitives import BOOL, COMPLEX, FLOAT, INT, PRIMITIVES

FOLDED = {name: getattr(operator, name) for name in ("neg", "add", "sub", "mul", "eq", "ne", "lt", "le")}


class Symbol:
    def __init__(self, kind: str, operation: str, *arguments: Any) -> None:
        self.kind = kind
        self.operation = operation
        self.arguments = arguments

    @property
    def is_truth(self) -> bool:
        if self.operation == "constant":
            return isinstance(self.arguments[0], bool)
        return self.operation != "input" and PRIMITIVES[self.operation].is_truth

    def __bool__(self) -> bool:
        raise TypeError("a formula cannot branch on an element; use where()")

    def __neg__(self) -> Symbol:
        return primitive("neg", self)

    def __invert__(self) -> Symbol:
        return primitive("eq", self, 0) if self.is_truth or self.kind == BOOL else primitive("bit_xor", self, -1)

    __hash__ = object.__hash__


def _define_operator(method: str, name: str, for_truths: str = "", swapped: str = "") -> None:
    def apply(left: Any, right: Any) -> Symbol:
        are_truths = all(isinstance(side, Symbol) and side.is_truth for side in (left, right))
        return primitive(for_truths if for_truths and are_truths else name, left, right)

    setattr(Symbol, f"__{method}__", apply)
    if swapped:
        setattr(Symbol, f"__{swapped}__", lambda right, left: apply(left, right))


for _method, _name in ("add", "add"), ("sub", "sub"), ("mul", "mul"), ("truediv", "div"):
    _define_operator(_method, _name, swapped=f"r{_method}")
for _method, _for_truths in ("and", "both"), ("or", "either"), ("xor", "ne"):
    _define_operator(_method, f"bit_{_method}", _for_truths, swapped=f"r{_method}")
for _method, _swapped in ("eq", ""), ("ne", ""), ("lt", "gt"), ("le", "ge"):
    _define_operator(_method, _method, swapped=_swapped)


def lift(value: Any, kind: str) -> Any:
    return Symbol(kind, "constant", value) if isinstance(value, int | float | complex) else value


def literal(value: Any) -> Any:
    """The number that `value` is known to be when the formula is traced, or None."""
    if isinstance(value, Symbol):
        return value.arguments[0] if value.operation == "constant" else None
    return value if isinstance(value, int | float | complex) else None


def kind_of(value: Any) -> str:
    """The kind of numbers in a symbol or a tensor."""
    if isinstance(value, Symbol):
        return value.kind
    dtype = value.dtype
    return COMPLEX if dtype.is_complex else FLOAT if dtype.is_floating_point else BOOL if dtype._name == "bool" else INT


def primitive(name: str, *arguments: Any) -> Any:
    kind = next(argument.kind for argument in arguments if isinstance(argument, Symbol))
    if kind not in PRIMITIVES[name].kinds:
        raise NotImplementedError(f"not implemented for {kind} tensors")
    symbols = [lift(argument, kind) for argument in arguments]
    known = [literal(symbol) for symbol in symbols]
    if name in FOLDED and None not in known:
        return lift(FOLDED[name](*known), kind)
    if name == "where" and known[0] is not None:
        return symbols[1 if known[0] else 2]
    if name in ("mul", "div") and known[1] == 1:
        return symbols[0]
    if name == "mul" and known[0] == 1:
        return symbols[1]
    return Symbol(kind, name, *symbols)


class Step(NamedTuple):
    operation: str  # A primitive, "input" or "constant".
    arguments: tuple[Any, ...]  # The positions of earlier steps, the input's position, or the number.

    @property
    def is_leaf(self) -> bool:
        return self.operation in ("input", "constant")


class Trace:
    """The distinct steps that lead to some symbols, inputs first. `parts` are traces that it was joined from."""

    def __init__(self, inputs: Sequence[Symbol], outputs: Sequence[Symbol], parts: Iterable[Trace] = ()) -> None:
        self.parts = list(parts)
        self.input_count = len(inputs)
        self.steps: list[Step] = []
        self._by_text: dict[str, int] = {}
        self._by_symbol: dict[int, int] = {}
        for symbol in inputs:
            self._place(symbol)
        self.outputs = [self._place(symbol) for symbol in outputs]

    def _place(self, symbol: Symbol) -> int:
        # A work list, since a fused chain can be deeper than Python lets calls go.
        places, waiting = self._by_symbol, [symbol]
        while waiting:
            last = waiting[-1]
            if unplaced := [each for each in last.arguments if isinstance(each, Symbol) and id(each) not in places]:
                waiting.append(unplaced[0])
                continue
            arguments = tuple(places[id(each)] if isinstance(each, Symbol) else each for each in last.arguments)
            text = f"{last.operation}({','.join(map(repr, arguments))})"
            places[id(waiting.pop())] = self._by_text.setdefault(text, len(self.steps))
            if len(self._by_text) > len(self.steps):
                self.steps.append(Step(last.operation, arguments))
        return places[id(symbol)]

    @property
    def operations(self) -> list[str]:
        return [step.operation for step in self.steps if not step.is_leaf]

    @made_once
    def expression(self) -> str:
        """Text that two traces share only if they compute the same. Compiled loops are found by it."""
        return f"{self.input_count} {' '.join(list(self._by_text)[self.input_count :])} {self.outputs}"
