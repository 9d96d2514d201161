"""Runs a call of an ATen operator. Its kernel is the public function of its name, unless one is registered."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from importlib import import_module
from typing import Any, TypeVar

from .._core import Tensor
from .._dispatch.schema import FunctionSchema
from .._signature import is_variadic
from .._storing import write_out
from .naming import PREFIXES, pair_parameters

Function = TypeVar("Function", bound=Callable[..., Any])
# By `name` for all of its overloads, or by `name.overload`. The package `only` fills it.
REGISTERED: dict[str, Callable[..., Any]] = {}


def implements(names: str) -> Callable[[Function], Function]:
    """Register a kernel. It gets the schema's values in order, defaults too, and the keyword-only ones by name."""

    def register(function: Function) -> Function:
        REGISTERED.update(dict.fromkeys(names.split(), function))
        return function

    return register


def _public_function(name: str) -> Any:
    prefix, _, rest = name.partition("_")
    if prefix in PREFIXES:
        return getattr(import_module(f"rushlight.{prefix}"), rest, None)
    package = import_module(__name__.partition(".")[0])
    found = (getattr(owner, name, None) for owner in (package, Tensor, package.nn.functional))
    return next((each for each in found if callable(each) and not isinstance(each, type)), None)


class Kernel:
    def __init__(self, schema: FunctionSchema) -> None:
        self.schema = schema
        self.outs = [each.name for each in schema.arguments if each.is_out]

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        values = self.schema.bind(arguments, keywords)
        outs = [values.pop(name) for name in self.outs]
        results = self.run(values)
        if outs:
            return write_out(tuple(results), outs) if len(outs) > 1 else write_out(results, outs[0])
        if len(self.schema.returns) != 1:
            return tuple(results) if self.schema.returns else None
        return list(results) if self.schema.returns[0].type.endswith("]") else results

    @cached_property
    def run(self) -> Callable[[dict[str, Any]], Any]:
        import_module(f"{__package__}.only")
        name = self.schema.name.removeprefix("aten::")
        if function := REGISTERED.get(f"{name}.{self.schema.overload_name or 'default'}") or REGISTERED.get(name):
            return lambda values: self._call_in_order(function, values)
        if (function := _public_function(name)) is None:
            raise NotImplementedError(f"Rushlight does not implement {self.schema.name}")
        if not hasattr(function, "_definition") or is_variadic(function._definition.function):
            return lambda values: self._call_in_order(function, self._without_defaults(values))
        pairs = pair_parameters(self.schema, function._definition.parameters())
        return lambda values: self._call_by_name(function, pairs, values)

    def _call_in_order(self, function: Callable[..., Any], values: dict[str, Any]) -> Any:
        named = {
            each.name: values[each.name] for each in self.schema.arguments if each.kwarg_only and each.name in values
        }
        return function(*(value for name, value in values.items() if name not in named), **named)

    def _without_defaults(self, values: dict[str, Any]) -> dict[str, Any]:
        kept, is_needed = {}, False
        for each in reversed([each for each in self.schema.arguments if each.name in values]):
            if is_needed or not each.is_default(values[each.name]):
                kept[each.name], is_needed = values[each.name], not each.kwarg_only
        return dict(reversed(kept.items()))

    def _call_by_name(self, function: Any, pairs: dict[str, Any], values: dict[str, Any]) -> Any:
        named = {}
        for each in self.schema.arguments:
            value, parameter = values.get(each.name), pairs.get(each.name)
            if parameter is None:
                if not each.is_out and value is not None and not each.is_default(value):
                    raise NotImplementedError(f"{self.schema.name} does not support {each.name}={value!r} here")
            elif value is not None or parameter.is_optional or parameter.is_required:
                named[parameter.name] = value
        return function(**named)
