"""Shows a call of one of our operators to the level below autograd, as a call of ATen's.

An operator's `aten` option is ATen's name for it, where that is not its own; True to show the operators in its body;
False never to show it; or a rule. A rule gets the namespace and the arguments, a factory's by name, and calls ATen's
operators or returns NotImplemented. A composite's rule stands in for its body, so it runs above autograd. A primitive
that ATen lacks is shown as `rushlight.name`.
"""

from __future__ import annotations

from functools import cache, cached_property
from typing import Any

from .. import _core
from .._devices import resolve_device
from .._dispatch.definitions import Role, submodule_of
from .._dispatch.overloads import OpOverload, below_autograd, is_recorded
from .._dispatch.schema import FunctionSchema, Mismatch
from .._dispatch.shown import are_ordinary
from .._dispatch.signatures import Kind, is_variadic
from .namespace import aten
from .naming import check_unpaired, default_names, in_form_of, pair_parameters, paired_values

SCHEMA_TYPES = {Kind.TENSOR: "Tensor", Kind.TENSORS: "Tensor[]"}


class Form:
    """The namespace for a rule while it serves the in-place or out-of-place form of its operator."""

    def __init__(self, op: Any) -> None:
        self._op = op

    def __getattr__(self, name: str) -> Any:
        return getattr(aten, in_form_of(self._op, name))


class Route:
    """How one operator is shown."""

    def __init__(self, op: Any) -> None:
        definition = op._definition
        self.op, self.parameters, self.is_composite = op, definition.parameters(), op._role == Role.COMPOSITE
        self.is_factory = bool(definition.extra_parameters)
        self.has_history = definition.option("differentiable") and not self.is_factory
        option, is_first_form = definition.option("aten"), op.__name__ == definition.name
        self.rule = option if callable(option) and (is_first_form or not self.is_composite) else None
        self.namespace = aten if is_first_form else Form(op)
        self.is_hidden, self.shows_parts = option is False, option is True and is_first_form
        names = [in_form_of(op, option)] if isinstance(option, str) else default_names(op)
        # The functions of `nn.functional`, and private ones that need a rule, only resemble their namesakes.
        is_functional = self.is_composite and submodule_of(definition.function.__module__) == "functional"
        if (is_functional and option is None) or (self.rule and definition.name.startswith("_")):
            names = []
        packet = next((getattr(aten, name) for name in names if hasattr(aten, name)), ())
        overloads = [getattr(packet, name) for name in packet]
        # A handler may decompose a composite of ATen's, which would lead back here.
        self.overloads = [
            (each, pair_parameters(each._schema, self.parameters))
            for each in sorted(overloads, key=lambda each: len(each._schema.arguments))
            if not any(argument.is_out for argument in each._schema.arguments)
            and len(each._schema.returns) >= len(definition.option("returns"))
            and not (each._is_composite or (self.is_composite and is_variadic(definition.function)))
        ]

    def show(self, values: tuple[Any, ...]) -> Any:
        if self.is_hidden or (self.is_composite and not are_ordinary(*values)):
            return NotImplemented
        named = {each.name: value for each, value in zip(self.parameters, values, strict=True)}
        if self.is_factory:
            return self._show_factory(named)
        if self.is_composite and self.rule:
            return self.rule(aten, *values)
        if self.is_composite and self.has_history and is_recorded(values):
            return NotImplemented
        with below_autograd():
            results = self.rule(self.namespace, *values) if self.rule else NotImplemented
            if self.shows_parts:
                results = self.op._definition.function(**named)
            if results is NotImplemented:
                results = self._show_as_named(named)
            if results is NotImplemented and not self.is_composite and self.overloads:
                results = self._show_as_named(named | self.numbers_as_tensors(named))
            if results is NotImplemented and not self.is_composite:
                results = self.private._dispatch(*self.private._arranged(named))
        return tuple(results) if type(results) is list else results

    def _show_factory(self, named: dict[str, Any]) -> Any:
        requires_grad, named["pin_memory"] = named.pop("requires_grad"), bool(named["pin_memory"])
        if "input" not in named and "device" in named:
            named["device"] = resolve_device(named["device"])
        with below_autograd():
            made = self.rule(aten, **named) if self.rule else self._show_as_named(named)
        if requires_grad and made is not NotImplemented:
            made.requires_grad = True
        return made

    def numbers_as_tensors(self, named: dict[str, Any]) -> dict[str, Any]:
        """Where ATen takes no numbers for operands, they become 0-d tensors of the dtype that the operands share."""
        operands = {each.name: named[each.name] for each in self.parameters if each.kind == Kind.OPERAND}
        numbers = {name: value for name, value in operands.items() if isinstance(value, int | float | complex)}
        if not numbers:
            return {}
        promoted = [named[each.name] for each in self.parameters if each.annotation in ("Operand", "Value")]
        dtype = _core.result_type([getattr(each, "hint", each) for each in promoted if each is not None])
        device = next((each.device for each in named.values() if isinstance(each, _core.Tensor)), resolve_device(None))
        return {name: aten.scalar_tensor.default(value, dtype=dtype, device=device) for name, value in numbers.items()}

    def _show_as_named(self, named: dict[str, Any]) -> Any:
        for overload, pairs in self.overloads:
            try:
                check_unpaired(self.parameters, pairs, named)
                call = overload._arranged(paired_values(overload._schema, pairs, named))
            except Mismatch:
                continue
            return overload._dispatch(*call)
        return NotImplemented

    @cached_property
    def private(self) -> OpOverload:
        alias = {Role.VIEW: "(a)", Role.MUTATING: "(a!)"}.get(self.op._role, "")
        declared = [
            f"{SCHEMA_TYPES.get(each.kind, 'Any')}{'' if at else alias}{'?' * each.is_optional} {each.name}"
            for at, each in enumerate(self.parameters)
        ]
        schema = FunctionSchema(f"rushlight::{self.op.__name__.lstrip('_')}({', '.join(declared)}) -> Any{alias}")
        return OpOverload(schema, lambda *values, **keywords: self.op(**schema.bind(values, keywords)))


route_of = cache(Route)
