"""Pairs our operators with ATen's, and their parameters with a schema's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._dispatch.definitions import submodule_of
from .._dispatch.schema import FunctionSchema, Mismatch
from .._dispatch.signatures import Parameter

# ATen puts the name of these modules before those of their operators.
PREFIXES = ("fft", "linalg", "special")


def default_names(op: Any) -> list[str]:
    """The names that ATen may have for an operator that gives none."""
    package = submodule_of(op._definition.function.__module__)
    name = op.__name__ if op.__name__.endswith("__") else op.__name__.lstrip("_")
    return [f"{package}_{name}"] if package in PREFIXES else [name, *(f"{each}_{name}" for each in PREFIXES)]


def pair_parameters(schema: FunctionSchema, parameters: Sequence[Parameter]) -> dict[str, Parameter]:
    """For each name in the schema, our parameter of that name, or else the one in its place if that is free."""
    ours, theirs = {each.name: each for each in parameters}, {each.name for each in schema.arguments}
    positional = [each for each in parameters if not each.is_keyword_only]
    pairs = {}
    for at, argument in enumerate(schema.arguments):
        if argument.name in ours:
            pairs[argument.name] = ours[argument.name]
        elif not argument.kwarg_only and at < len(positional) and positional[at].name not in theirs:
            pairs[argument.name] = positional[at]
    return pairs


def in_form_of(op: Any, name: str) -> str:
    """`name`, as the in-place form if `op` is one."""
    return name.removesuffix("_") + "_" * (op.__name__.endswith("_") and not op.__name__.endswith("__"))


def check_unpaired(parameters: Sequence[Parameter], pairs: dict[str, Parameter], named: dict[str, Any]) -> None:
    """Raise unless our parameters that the schema lacks have their defaults."""
    paired = {each.name for each in pairs.values()}
    for each in parameters:
        if each.name not in paired and each.name in named:
            value = named[each.name]
            if value is not each.default and not (type(value) is type(each.default) and value == each.default):
                raise Mismatch(each.name)


def paired_values(schema: FunctionSchema, pairs: dict[str, Parameter], named: dict[str, Any]) -> dict[str, Any]:
    """The schema's arguments for a call of ours."""
    values = {}
    for argument in schema.arguments:
        value = named.get(pairs[argument.name].name) if argument.name in pairs else None
        if value is None and not argument.type.endswith("?"):
            if not argument.has_default_value():
                raise Mismatch(argument.name)
            value = argument.default_value
        is_lone = type(value) is tuple and len(value) == 1 and "[" not in argument.type
        values[argument.name] = value[0] if is_lone else value  # type: ignore[index]
    return values
