"""Shows a call of one of our operators to the level below autograd, as a call of ATen's.

An operator's `aten` option is ATen's name for it, where that is not its own. It may also be a rule, which gets the
namespace and the arguments and calls ATen's operators, or False for an operator that is never shown. A primitive that
ATen lacks is shown as `rushlight.name`.
"""

from __future__ import annotations

from functools import cache, cached_property
from typing import Any

from .._dispatch.overloads import OpOverload, below_autograd, is_recorded
from .._dispatch.schema import FunctionSchema, Mismatch
from .._operator import Role
from .._signature import Kind, Parameter, is_variadic
from .namespace import aten
from .naming import default_names, pair_parameters

SCHEMA_TYPES = {Kind.TENSOR: "Tensor", Kind.TENSORS: "Tensor[]"}


class Route:
    """How one operator is shown."""

    def __init__(self, op: Any) -> None:
        definition = op._definition
        self.op, self.parameters, self.is_composite = op, definition.parameters(), op._role == Role.COMPOSITE
        self.is_factory = bool(definition.extra_parameters)
        self.has_history = definition.option("differentiable") and not self.is_factory
        option = definition.option("aten")
        # The forms that are made from a definition share its options, but a rule serves only the one that it runs.
        self.rule = option if callable(option) and op.__name__ == definition.name else None
        self.is_hidden = option is False
        names = [_in_form_of(op, option)] if isinstance(option, str) else default_names(op)
        # The functions of `nn.functional` only resemble ATen's.
        if self.is_composite and option is None and ".nn." in definition.function.__module__:
            names = []
        packet = next((getattr(aten, name) for name in names if hasattr(aten, name)), ())
        overloads = [getattr(packet, name) for name in packet]
        self.overloads = [
            (each, pair_parameters(each._schema, self.parameters))
            for each in sorted(overloads, key=lambda each: len(each._schema.arguments))
            if not any(argument.is_out for argument in each._schema.arguments)
            and not (self.is_composite and (each._is_composite or is_variadic(definition.function)))
        ]

    def show(self, values: tuple[Any, ...]) -> Any:
        if self.is_hidden or (self.is_composite and self.has_history and is_recorded(values)):
            return NotImplemented
        named = {each.name: value for each, value in zip(self.parameters, values, strict=True)}
        requires_grad = self.is_factory and named.pop("requires_grad")
        with below_autograd():
            results = self.rule(aten, *values) if self.rule else NotImplemented
            if results is NotImplemented:
                results = self._show_as_named(named)
            if results is NotImplemented and not self.is_composite:
                results = self.private._dispatch(*self.private._arranged(named))
        if requires_grad and results is not NotImplemented:
            results.requires_grad = True
        return tuple(results) if type(results) is list else results

    def _show_as_named(self, named: dict[str, Any]) -> Any:
        for overload, pairs in self.overloads:
            try:
                call = overload._arranged(self._translated(overload._schema, pairs, named))
            except Mismatch:
                continue
            return overload._dispatch(*call)
        return NotImplemented

    def _translated(self, schema: FunctionSchema, pairs: dict[str, Parameter], named: dict[str, Any]) -> dict[str, Any]:
        paired = {each.name for each in pairs.values()}
        for each in self.parameters:
            if each.name not in paired and each.name in named and not _is_default(named[each.name], each):
                raise Mismatch(each.name)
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

    @cached_property
    def private(self) -> OpOverload:
        alias = {Role.VIEW: "(a)", Role.MUTATING: "(a!)"}.get(self.op._role, "")
        declared = [
            f"{SCHEMA_TYPES.get(each.kind, 'Any')}{'' if at else alias}{'?' * each.is_optional} {each.name}"
            for at, each in enumerate(self.parameters)
        ]
        schema = FunctionSchema(f"rushlight::{self.op.__name__.lstrip('_')}({', '.join(declared)}) -> Any{alias}")
        return OpOverload(schema, lambda *values, **keywords: self.op(**schema.bind(values, keywords)))


def _in_form_of(op: Any, name: str) -> str:
    return name.removesuffix("_") + "_" * (op.__name__.endswith("_") and not op.__name__.endswith("__"))


def _is_default(value: Any, parameter: Parameter) -> bool:
    return value is parameter.default or (type(value) is type(parameter.default) and value == parameter.default)


route_of = cache(Route)
