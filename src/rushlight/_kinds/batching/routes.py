"""Sends each call on batched tensors to its batching rule. A composite needs none, since its steps come back here."""

from __future__ import annotations

from functools import cache
from typing import Any

from ... import _core
from ..._dispatch.definitions import Role, describe_operator, is_view_in_place
from ..._dispatch.out import write_out
from ..._dispatch.rules import POINTWISE
from ..._dispatch.signatures import is_variadic
from ..._tensor.subclasses import proceed
from ..batched import Batched
from .call import Call, resolved
from .levels import open_levels
from .rules import memory, random


class Route:
    """What is known of a function or a method before its arguments are."""

    def __init__(self, function: Any) -> None:
        self.op = op = getattr(function, "_operator", function)
        definition, parameters = op._definition, op._definition.parameters()
        self.overload = definition.option("overload")
        self.names = [each.name for each in parameters]
        self.positional = sum(not each.is_keyword_only for each in parameters)
        self.is_variadic, self.result_type = is_variadic(definition.function), describe_operator(op).result_type
        self.is_symbol = getattr(function, "_is_symbol", False)
        self.is_reflected = getattr(function, "_is_reflected", False)
        given = definition.option("batching")
        self.is_composite, self.is_random = op._role == Role.COMPOSITE, getattr(given, "family", None) in random.DRAWS
        if is_view_in_place(op):
            given = memory.become_view
        elif given is None and not self.is_composite and definition.option("is_elementwise"):
            given = POINTWISE
        self.rule = resolved(given) if given and not self.is_random else None

    def run_body(self, values: tuple[Any, ...]) -> Any:
        count = self.positional
        given = (*values[: count - 1], *values[count - 1]) if self.is_variadic else values[:count]
        results = self.op._body(*given, **dict(zip(self.names[count:], values[count:], strict=True)))
        return self.result_type(results) if self.result_type and isinstance(results, tuple) else results

    def run(self, values: tuple[Any, ...]) -> Any:
        if self.is_composite and not (self.rule or self.is_random):
            return self.run_body(values)
        arguments = dict(zip(self.names, values, strict=True))
        if self.is_random and open_levels():
            results = random.draw(self.op, arguments)
            return self.run_body(values) if results is NotImplemented else results
        call = Call(self.op, arguments, _innermost_level(values))
        if call.writes and not call.varies(values[0]):
            raise RuntimeError(
                f"vmap: {self.op.__name__}() cannot write values that differ from sample to sample in place, into a "
                "tensor that all samples share; use the out-of-place form, or make the tensor with new_zeros() or "
                "zeros_like() of a batched one"
            )
        results = self.rule(call) if self.rule else NotImplemented
        if results is NotImplemented:
            if self.is_composite:
                return self.run_body(values)
            results = call.run_each()
        return values[0] if call.writes else call.batched(results)


route_of = cache(Route)
# The parts of autograd that offer themselves to a batched argument, and what serves them.
TAKEN_OVER: dict[Any, Any] = {}


def _innermost_level(values: tuple[Any, ...]) -> Any:
    level = max(
        each._level
        for value in values
        for each in (value if type(value) in (tuple, list) else (value,))
        if type(each) is Batched
    )
    if not level._open_scopes:
        raise RuntimeError("vmap: a batched tensor has escaped from the function; return it instead of storing it")
    return level


def dispatch(function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    if not hasattr(function, "_definition"):
        if function in TAKEN_OVER:
            return TAKEN_OVER[function](*arguments)
        return proceed(function, arguments, keywords)
    route = route_of(function)
    if keywords.get("out") is not None:
        return write_out(function(*arguments, **{**keywords, "out": None}), keywords["out"], route.op)
    try:
        values = _core.bound_arguments(route.op, arguments[::-1] if route.is_reflected else arguments, keywords)
    except TypeError as error:
        if route.is_symbol:
            return NotImplemented
        if route.overload is None:
            raise TypeError(f"{function.__name__}(): {error}") from None
        return route.overload(*arguments, **keywords)
    return route.run(values)


Batched._dispatch = staticmethod(dispatch)
