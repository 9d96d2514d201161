"""Finds the ATen operator that a call of one of ours is captured as.

That is its namesake, if the arguments fit. An operator's `graph` option is otherwise ATen's name for it, False if its
body is to be captured, or a rule. A rule gets the namespace and the arguments, a factory's by name, and calls other
operators or returns NotImplemented.
"""

from __future__ import annotations

from functools import cache
from typing import Any

from ..._aten.namespace import aten
from ..._aten.naming import check_unpaired, default_names, in_form_of, pair_parameters, paired_values
from ..._core import Tensor
from ..._dispatch.definitions import submodule_of
from ..._dispatch.overloads import OpOverload
from ..._dispatch.schema import Argument, FunctionSchema, Mismatch
from ..._dispatch.signatures import Parameter
from ..._ops.functional.reduction import ATEN_REDUCTIONS
from ..symbols import hint_of, is_symbolic

Call = tuple[tuple[Any, ...], dict[str, Any]]


def has_symbols(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return any(map(has_symbols, value))
    return has_symbols((value.start, value.stop, value.step)) if type(value) is slice else is_symbolic(value)


def hints_of(value: Any) -> Any:
    """`value` with the example's numbers in place of symbolic ones."""
    if type(value) is dict:
        return {name: hints_of(each) for name, each in value.items()}
    if type(value) is tuple:
        return tuple(map(hints_of, value))
    if type(value) is slice:
        return slice(*hints_of((value.start, value.stop, value.step)))
    return (
        type(value)(map(hints_of, value)) if isinstance(value, tuple | list) and has_symbols(value) else hint_of(value)
    )


def _for_argument(argument: Argument, value: Any) -> Any:
    if argument.name == "reduction" and argument.type == "int" and value in ATEN_REDUCTIONS:
        return ATEN_REDUCTIONS.index(value)
    if argument.N and value is not None and not isinstance(value, Tensor):
        value = value if isinstance(value, tuple | list) else [value]
        return [*value] * (argument.N if len(value) == 1 else 1)
    return list(value) if isinstance(value, tuple) else value


def standard_call(schema: FunctionSchema, values: dict[str, Any]) -> Call:
    """As `schema.arrange`, but symbolic numbers stay, and are never taken for defaults."""
    given = [_for_argument(each, values[each.name]) for each in schema.arguments]
    checked = schema._convert_all([hints_of(each) for each in given])
    arguments: list[Any] = []
    keywords, needed = {}, 0
    for argument, own, plain in zip(schema.arguments, given, checked, strict=True):
        is_needed = (is_varying := has_symbols(own)) or not argument.is_default(plain)
        if not argument.kwarg_only:
            arguments.append(own if is_varying else plain)
            needed = len(arguments) if is_needed else needed
        elif is_needed:
            keywords[argument.name] = own if is_varying else plain
    return tuple(arguments[:needed]), keywords


@cache
def candidates(op: Any) -> list[tuple[OpOverload, dict[str, Parameter]]]:
    """The overloads that a call may fit, simplest first, each with our parameter for each of its own."""
    definition = op._definition
    option, parameters = definition.option("graph"), definition.parameters()
    if option is None and isinstance(definition.option("aten"), str):
        option = definition.option("aten")
    if isinstance(option, str):
        names = [in_form_of(op, option)]
    else:
        is_private = definition.name.startswith("_") and callable(definition.option("aten"))
        names = [] if option is False or is_private else [op.__name__, *default_names(op)]
        names = names[1:] if submodule_of(definition.function.__module__) in ("fft", "linalg", "special") else names
    packet = next((getattr(aten, name) for name in names if hasattr(aten, name)), None)
    # The functions of `nn.functional` order their parameters in their own ways.
    by_place = submodule_of(definition.function.__module__) != "functional"
    found = []
    for overload in sorted(packet.op_overloads() if packet else (), key=lambda each: len(each._schema.arguments)):
        schema = overload._schema
        if not any(each.is_out for each in schema.arguments) and len(schema.returns) >= len(
            definition.option("returns")
        ):
            pairs = pair_parameters(schema, parameters)
            found.append(
                (overload, {name: each for name, each in pairs.items() if by_place or name in (each.name, "self")})
            )
    return found


def translate(op: Any, named: dict[str, Any]) -> tuple[OpOverload, Call] | None:
    hints = hints_of(named)
    for overload, pairs in candidates(op):
        schema = overload._schema
        # As in `var(x, False)`, a flag may stand where a dimension usually does.
        if any(
            each.type.startswith("int") and type(hints.get(getattr(pairs.get(each.name), "name", ""))) is bool
            for each in schema.arguments
        ):
            continue
        try:
            check_unpaired(op._definition.parameters(), pairs, hints)
            call = standard_call(schema, paired_values(schema, pairs, named))
        except Mismatch:
            continue
        # The schemas of arithmetic let a number stand for either tensor, but the files do not.
        if not call[0] or schema.arguments[0].type != "Tensor" or isinstance(call[0][0], Tensor):
            return overload, call
    return None
