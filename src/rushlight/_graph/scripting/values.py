"""The values inside one method that is being captured: their variables, and what the branches so far say of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from ..._base.scopes import Setting
from ..._core import Tensor
from ...nn.modules.module import Module
from ..expressions import Expression, Symbol, evaluate, symbols_in
from ..symbols import Symbolic, SymBool, SymFloat, SymInt, is_symbolic
from ..torchscript.types import BOOL, FLOAT, INT, NONE, TENSOR, DictType, ListType, OptionalType, TupleType, Type
from .body import Body
from .paths import LimitError, Paths, Refusal, printed, returning
from .spelling import NUMBER, Term, UnspellableError, joined, member
from .unknowns import BY_TYPE, Unknown, UnknownDict, UnknownList, UnknownTensor

if TYPE_CHECKING:
    from .capture import Scripting

MOST_DIMENSIONS = 64
LONGEST_SHAPE = 6  # Where Python wants a number of dimensions, each up to this one gets a branch.


class Inseparable(BaseException):
    """A module's call uses more than its arguments and members, so it must be captured as part of its caller."""


class Choice(Symbol):
    """It has one of a few `values`. The `common` ones each get a branch if Python wants to know which."""

    __slots__ = ("common", "values")

    def __init__(self, values: Iterable[Any], common: Iterable[Any] = ()) -> None:
        super().__init__("c")
        self.values, self.common = frozenset(values), frozenset(common)


def _hint(kind: type) -> Any:
    """What a symbolic number computes with. It must not show in the message of an error."""
    return type("Hint", (kind,), {"__class__": kind, "__repr__": lambda self: "?", "__format__": lambda *_: "?"})(1)


HINTS = {SymInt: _hint(int), SymFloat: _hint(float), SymBool: True}
_NUMBERS = {INT: SymInt, FLOAT: SymFloat, NUMBER: SymFloat, BOOL: SymBool}
_TYPES = {int: INT, float: FLOAT, bool: BOOL}


def new_number(kind: Type, owner: Any, source: Any, symbol: Symbol | None = None) -> Any:
    cls = _NUMBERS[kind]
    number = cls(symbol or (Choice((False, True)) if kind is BOOL else Symbol("u")), HINTS[cls], owner)
    number.source = source
    return number


def is_unknown(value: Any) -> bool:
    return isinstance(value, Unknown) or is_symbolic(value)


def members_of(module: Module) -> dict[str, Tensor]:
    found = {**vars(module), **module._parameters, **module._buffers}
    return {name: each for name, each in found.items() if isinstance(each, Tensor)}


class Values:
    """Of a method of `module`."""

    def __init__(self, capture: Scripting, module: Module) -> None:
        self.capture, self.module, self.call = capture, module, capture.mode.call
        self.body = Body(capture.classes, self._find)
        self.paths = Paths(self.body, {}, id)
        self.reachable: dict[int, str] = {}  # By id, the code for the modules and tensors below `self`.
        self._reach(module, "self")

    def _reach(self, module: Module, code: str) -> None:
        if self.reachable.setdefault(id(module), code) is code:
            for name, tensor in members_of(module).items():
                self.reachable.setdefault(id(tensor), member(code, name))
            for name, child in module._modules.items():
                if child is not None:
                    self._reach(child, member(code, name))

    @property
    def current(self) -> Values:
        return self.capture.values

    @property
    def known(self) -> dict[Any, Any]:
        return self.paths.run.known

    def _find(self, value: Any) -> Term | None:
        if is_symbolic(value) and isinstance(value.source, Module):
            return Term(f"{self._code_of(value.source)}.training", BOOL)
        if is_unknown(value):
            unknown = value.source if is_symbolic(value) else value
            if unknown._values is not self:
                raise Inseparable
            return unknown._term
        if type(value) in (tuple, list) and value and is_unknown(value[0]) and type(value[0]) is not UnknownList:
            first = self.body.term(value[0])
            return first if type(first.type) is ListType else None  # See `mode.as_one_element`.
        if not isinstance(value, Tensor):
            return None
        if id(value) in self.capture.state:
            self.capture.readers[id(value)].add(id(self.module))
            return self.known.get(("replaced", id(value))) or Term(self._code_of(value), TENSOR)
        if value.requires_grad:
            raise Refusal("it uses a tensor that requires gradients, but is no argument and no member of the module")
        return None

    def _code_of(self, value: Any) -> str:
        if id(value) not in self.reachable:
            raise Inseparable
        return self.reachable[id(value)]

    # From variables to values.

    def compute(self, code: str, kind: Type, *operands: Any) -> Any:
        return self.received(self.body.assign(code.format(*map(self.body.term, operands)), kind))

    def remembered(self, key: Any, make: Callable[[], Any]) -> Any:
        if key not in self.known:
            self.known[key] = make()
        return self.known[key]

    def choice(self, code: str, operand: Unknown, common: Iterable[int] = range(LONGEST_SHAPE + 1)) -> Any:
        """A small integer, such as a rank, that is always the same for `operand`."""

        def make() -> Any:
            number = self.compute(code, INT, operand)
            number.expression = Choice(range(MOST_DIMENSIONS + 1), common)
            return number

        number = self.remembered((code, self.body.term(operand).text), make)
        return number if (value := self.settled(code, operand)) is None else value

    def settled(self, code: str, operand: Unknown) -> int | None:
        """The value of that choice, if the branches so far leave only one."""
        number = self.known.get((code, self.body.term(operand).text))
        return min(values) if number is not None and len(values := self._possible(number.expression)) == 1 else None

    def received(self, term: Term, examples: Sequence[Any] = ()) -> Any:
        """What stands for a variable. Where all the `examples` of what it may hold agree, that is known."""
        kind, first = term.type, examples[0] if examples else term
        if type(first) is not Term and all(_outline(each) == _outline(first) for each in examples):
            if isinstance(first, Mapping):
                parts = {key: self.body.assign(f"{term}[{self.body.term(key)}]", kind.parts[1]) for key in first}
                return {key: self.received(part, [each[key] for each in examples]) for key, part in parts.items()}
            if not isinstance(first, tuple | list):
                return first
            found = map(self.received, self.body.unpack(term, len(first)), zip(*examples, strict=True))
            return getattr(first, "_make", type(first))(found)
        if kind is NONE or (
            isinstance(kind, OptionalType) and self.paths.branch(Term(f"torch.__is__({term}, None)", BOOL))
        ):
            return None
        if isinstance(kind, OptionalType):
            inner = self.body.assign(f"unchecked_cast({kind.parts[0]}, {term})", kind.parts[0])
            return self.received(inner, [each for each in examples if each is not None])
        if isinstance(kind, TupleType):
            return getattr(kind, "make", lambda *parts: parts)(
                *map(self.received, self.body.unpack(term, len(kind.parts)))
            )
        if kind in _NUMBERS:
            return new_number(kind, self.capture, Unknown(self, term))
        cls = (
            UnknownTensor
            if kind is TENSOR
            else {ListType: UnknownList, DictType: UnknownDict}.get(type(kind), BY_TYPE.get(kind))
        )
        if cls is None:
            raise UnspellableError(f"a value of the type {kind} cannot be followed")
        return cls(self, term)

    def spelled(self, value: Any) -> Any:
        """`value` with terms for what is not known yet."""
        if is_unknown(value) or isinstance(value, Tensor):
            return self.body.term(value)
        if isinstance(value, Mapping):
            return {key: self.spelled(each) for key, each in value.items()}
        if isinstance(value, tuple | list):
            return getattr(value, "_make", list if isinstance(value, list) else tuple)(map(self.spelled, value))
        self.body.term(value)  # It raises for a value that TorchScript cannot hold.
        return value

    # Branches.

    def explore(self, function: Callable[[], Any]) -> Any:
        """The tree of its paths. Each one's result is a pair of the value, and that spelled."""

        def run(paths: Paths) -> Any:
            with Setting(self, paths=paths):
                return (result := function()), self.spelled(result)

        return Paths(self.body, self.known, run).explore()

    def join(self, tree: Any) -> tuple[Term, list[Any]]:
        """Write the paths. Give the term for their result, and what each has put there."""
        examples = [run.result[1] for run in returning(tree)]
        kind = joined([self.body.term(each).type for each in examples])
        if len(examples) == 1:
            self.body.lines += printed(tree, lambda run: [])
            return self.body.term(examples[0]), examples
        result = self.body.variable(kind)
        declared = f" : {kind}" if "Optional" in str(kind) or "Union" in str(kind) else ""
        self.body.lines += printed(tree, lambda run: [f"{result}{declared} = {self.body.term(run.result[1], kind)}"])
        return result, examples

    def merged(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        """Call a function whose paths meet again at its end, so that they do not multiply with the caller's."""
        tree = self.explore(partial(function, *arguments, **keywords))
        if len(runs := returning(tree)) > 1:
            return self.received(*self.join(tree))
        self.body.lines += printed(tree, lambda run: [])
        self.paths.run.known = runs[0].known
        return runs[0].result[0]

    def _possible(self, symbol: Symbol) -> frozenset[Any]:
        """Empty if it may be anything."""
        return self.known.get(symbol, getattr(symbol, "values", frozenset()))

    def _outcomes(self, expression: Expression) -> tuple[Symbol | None, dict[Any, Any]]:
        """The one choice that decides it, if any is open, and its value for each value of that."""
        possible = {symbol: self._possible(symbol) for symbol in symbols_in(expression)}
        undecided = [symbol for symbol, values in possible.items() if len(values) != 1]
        if len(undecided) > 1:
            return None, {}
        settled = {symbol: min(values) for symbol, values in possible.items() if values}
        if not undecided:
            return None, {None: evaluate(expression, settled)}
        symbol = undecided[0]
        try:
            return symbol, {each: evaluate(expression, settled | {symbol: each}) for each in possible[symbol]}
        except ArithmeticError:  # The script finds out.
            return None, {}

    def derive(self, function: Callable[..., Any], operands: tuple[Any, ...], made: Symbolic) -> Any:
        if len(results := set(self._outcomes(made.expression)[1].values())) == 1:
            return results.pop()
        term = self.body.arithmetic(function.__name__, operands, _TYPES[made.kind])
        return new_number(term.type, self.capture, Unknown(self, term), made.expression)

    def decide(self, condition: Any) -> bool:
        symbol, outcomes = self._outcomes(condition.expression)
        if len(results := set(outcomes.values())) == 1:
            return bool(results.pop())
        if symbol is None or not outcomes:
            return self.remembered(
                ("holds", condition.expression), partial(self.paths.branch, self.body.term(condition))
            )
        taken = self.paths.branch(self.body.term(condition))
        self.known[symbol] = frozenset(each for each, outcome in outcomes.items() if outcome == taken)
        return taken

    def enumerate(self, number: Any) -> Any:
        """The value of a number that follows from choices, each of whose values gets a branch. Otherwise None."""
        choices = {each.expression: each for each in self.known.values() if is_symbolic(each)}
        settled = {}
        for symbol in symbols_in(number.expression):
            if symbol not in choices:
                return None
            values = sorted(self._possible(symbol) & choices[symbol].expression.common)
            if (value := next((each for each in values if choices[symbol] == each), None)) is None:
                raise LimitError(
                    f"the script was captured only for common dtypes, and up to {LONGEST_SHAPE} dimensions"
                )
            settled[symbol] = value
        return evaluate(number.expression, settled)


def _outline(example: Any) -> Any:
    if isinstance(example, Mapping):
        return dict, list(example)
    return type(example), len(example) if isinstance(example, tuple | list) else repr(example)
