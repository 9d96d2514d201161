"""The `pointwise` decorator, and the vocabulary that formulas are written in."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, TypeAlias

from .._dispatch.signatures import Parameter, parameters_of, running_module
from .once import made_once
from .primitives import COMPLEX
from .trace import Symbol, Trace, kind_of, lift

# A formula's annotations say what callers may pass.
Value: TypeAlias = Any  # A tensor.
Operand: TypeAlias = Any  # A tensor or a number.
Coefficient: TypeAlias = Any  # A number that does not affect the result's dtype.
Condition: TypeAlias = Any  # A bool tensor that does not affect it either.

# Flags for the result's dtype, which is otherwise the promoted one. They match `ResultFlag` in `pointwise.h`.
FLOATING, BOOLEAN, REAL = 1, 2, 4
# One more flag: a call needs no tensor at all.
ON_NUMBERS = 8


class Use:
    """In the order of `Use` in `pointwise.h`. An option is a string or a bool that selects a variant."""

    OPERAND, COEFFICIENT, CONDITION, OPTION = range(4)


class Input:
    """A parameter of a formula. Each of its `literals` is traced as a constant, and so gets a kernel of its own."""

    def __init__(self, parameter: Parameter, literals: tuple[Any, ...]) -> None:
        self.name = parameter.name
        self.is_optional = parameter.is_optional
        uses = {"Coefficient": Use.COEFFICIENT, "Condition": Use.CONDITION, "str": Use.OPTION, "bool": Use.OPTION}
        self.use = uses.get(parameter.annotation, Use.OPERAND)
        has_default = not parameter.is_required and parameter.default is not None
        self.literals = (False, True) if parameter.annotation == "bool" else literals
        if has_default and parameter.default not in self.literals:
            self.literals += (parameter.default,)


class Formula:
    """An element-wise function. On symbols it unfolds into primitives; on tensors it calls its operator."""

    defined: list[Formula] = []  # noqa: RUF012
    defining_module: str
    make_operator: Callable[
        [], Any
    ]  # `_dispatch/definitions.py` supplies it, since the build has no native module yet.

    def __init__(
        self,
        function: Callable[..., Any],
        result: int = 0,
        *,
        hot: bool | str = False,
        literals: dict[str, tuple[Any, ...]] | None = None,
        parent: Formula | None = None,
        keeps_reals: bool = False,
        **options: Any,
    ) -> None:
        self.function = function
        self.result = result
        self.is_hot = hot
        self.keeps_reals = keeps_reals
        self.options = options
        self.rules: dict[str, Any] = {}
        self.shown: Callable[..., Any] | None = None
        self._literals = literals or {}
        self._parent = parent

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        kinds = [each.kind for each in (*arguments, *keywords.values()) if isinstance(each, Symbol)]
        if not kinds:
            if self.keeps_reals and kind_of(arguments[0]) != COMPLEX:
                return arguments[0]
            return self.operator(*arguments, **keywords)
        given = zip(self.inputs, arguments, strict=False)
        return self.function(
            *(value if own.use == Use.OPTION else lift(value, kinds[0]) for own, value in given), **keywords
        )

    def derivatives(self, **rules: Callable[..., Any] | None) -> None:
        """Give the gradient of each input, as a formula in `grad`, `result` and the inputs."""
        for name, rule in rules.items():
            self.rules[name] = rule and Formula(rule, FLOATING, hot=self.is_hot, parent=self)

    def shown_derivatives(self, **rules: Callable[..., Any]) -> None:
        """Give what modes and wrappers see of each derivative: a function of `ops.aten` and its arguments."""
        for name, rule in rules.items():
            self.rules[name].shown = rule

    @made_once
    def operator(self) -> Any:
        return self.make_operator()

    @made_once
    def inputs(self) -> list[Input]:
        inherited = {own.name: own for own in self._parent.inputs} if self._parent else {}
        parameters = parameters_of(self.function)
        return [inherited.get(each.name) or Input(each, self._literals.get(each.name, ())) for each in parameters]

    def trace(self, kind: str, literals: dict[str, Any]) -> Trace:
        variables = [own.name for own in self.inputs if own.name not in literals]
        symbols = {name: Symbol(kind, "input", at) for at, name in enumerate(variables)}
        options = {own.name for own in self.inputs if own.use == Use.OPTION}
        constants = {name: value if name in options else lift(value, kind) for name, value in literals.items()}
        results = self.function(**symbols, **constants)
        return Trace(
            list(symbols.values()),
            [lift(each, kind) for each in (results if isinstance(results, tuple) else (results,))],
        )

    def variants(self) -> Iterator[dict[str, Any]]:
        """Every choice of literals."""
        choices = []
        for own in self.inputs:
            values = own.literals + ((None,) if own.is_optional else ())
            choices.append([{own.name: value} for value in values] + ([] if own.use == Use.OPTION else [{}]))
        for chosen in product(*choices):
            yield {name: value for part in chosen for name, value in part.items()}


def pointwise(result: int = 0, **options: Any) -> Callable[[Callable[..., Any]], Formula]:
    """Define an element-wise operator by its formula.

    `hot=True` compiles it and its derivatives to single loops at build time, and `hot=INT` its form for integers.
    `literals` maps a parameter to the values that get their own kernel, or for a string to those allowed. With
    `keeps_reals`, calling it on a real tensor runs no operator. Other options are those of `operator`.
    """

    def define(function: Callable[..., Any]) -> Formula:
        formula = Formula(function, result, **options)
        formula.defining_module = running_module()
        Formula.defined.append(formula)
        return formula

    return define
