"""The closed set of operators that a script can call, and the choice among the overloads of one.

Saved code names no overload, but it is statically typed and spells out its conversions. So the arguments of the first
call from a place choose for the later ones.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from ...._aten.listing import lines
from ...._aten.namespace import aten
from ...._core import thread_state
from ...._dispatch.overloads import OpOverload, OpOverloadPacket
from ...._dispatch.schema import FunctionSchema
from ...._dispatch.schema_types import CODES, ListType, Mismatch, OptionalType, Type
from ....library._overload import PACKETS
from ....serialization._safety import get_safe_globals
from ..errors import InvalidScriptError, excerpt
from ..types import code_of
from . import containers, control, nested, numbers, tensors, text
from .table import BUILTINS, builtin_for
from .tensors import of_list_type as of_list_type
from .upgraders import UPGRADERS

if TYPE_CHECKING:
    from ..unit import Unit

# The operators that are printed as Python's functions, and as `annotate(type, value)`.
FUNCTIONS = {
    "int": "aten::Int", "float": "aten::Float", "bool": "aten::Bool", "complex": "aten::Complex", "str": "aten::str",
    "len": "aten::len", "sorted": "aten::sorted", "print": "prim::Print",
}  # fmt: skip
CONVERSIONS = {
    "int": "aten::IntImplicit", "float": "aten::FloatImplicit", "complex": "aten::ComplexImplicit",
    "number": "aten::ScalarImplicit",
}  # fmt: skip
REACHING_FILES = "aten::from_file", "aten::save"


def _is_exactly(kind: Type, value: Any) -> bool:
    """Whether a script's value has a schema's type, without conversion."""
    if isinstance(kind, OptionalType):
        return value is None or _is_exactly(kind.getElementType(), value)
    if isinstance(kind, ListType):
        return isinstance(value, list) and all(_is_exactly(kind.getElementType(), each) for each in value)
    classes = (int,) if kind in CODES else kind.classes
    return isinstance(value, classes) and not (classes == (int,) and isinstance(value, bool))


def _fits_exactly(schema: FunctionSchema, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
    try:
        values = schema.bind(arguments, keywords)
    except Mismatch:
        return False
    given = (each for at, each in enumerate(schema.arguments) if at < len(arguments) or each.name in keywords)
    return all(_is_exactly(each.real_type, values[each.name]) for each in given)


def _choose(packet: OpOverloadPacket, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> OpOverload:
    exact = (each for each in packet.op_overloads() if _fits_exactly(each._schema, arguments, keywords))
    chosen = next(exact, None) or packet._choose(arguments, keywords)
    chosen._schema.check(arguments, keywords)
    return chosen


def _calling(overload: OpOverload, choose_again: Callable[..., Any]) -> Callable[..., Any]:
    schema = overload._schema
    names, is_aten = [each.name for each in schema.arguments], overload.namespace == "aten"

    def call(*arguments: Any, **keywords: Any) -> Any:
        try:
            values = schema.check(arguments, keywords)
        except Mismatch:  # A None or an empty list fitted more than one.
            return choose_again(*arguments, **keywords)
        if is_aten and not thread_state.modes and not thread_state.dispatch_modes:
            return overload._kernel.run(values)  # type: ignore[attr-defined]
        arguments, keywords = schema.arrange(dict(zip(names, values, strict=True)))
        return overload(*arguments, **keywords)

    if [each.real_type in CODES for each in schema.returns] == [True]:
        return lambda *arguments, **keywords: code_of(call(*arguments, **keywords))
    return call


def _packet(name: str, unit: Unit) -> OpOverloadPacket | None:
    space, _, short = name.partition("::")
    if name in REACHING_FILES:
        raise InvalidScriptError(f"the operator {name} reaches files, which a script may not do")
    if space == "aten" and short in lines():
        return getattr(aten, short)
    if name in BUILTINS:
        return None
    if name not in PACKETS:
        raise InvalidScriptError(f"it needs the operator {excerpt(name)}, which Rushlight does not have")
    if not unit.is_trusted and not any(each is PACKETS[name] for each in get_safe_globals()):
        raise InvalidScriptError(
            f"it calls {name}, which runs Python. If you trust the file, allow that with "
            f"torch.serialization.add_safe_globals([torch.ops.{space}.{short}])"
        )
    return PACKETS[name]


class Site:
    """What one place in the code calls."""

    __slots__ = ("call",)

    def __init__(self, call: Callable[..., Any]) -> None:
        self.call = call

    def wrapped(self, decorate: Callable[..., Any], *options: Any) -> Site:
        return Site(decorate(lambda *arguments, **keywords: self.call(*arguments, **keywords), *options))


def call_site(name: str, unit: Unit) -> Site:
    packet = _packet(name, unit)

    def choose(*arguments: Any, **keywords: Any) -> Any:
        if function := builtin_for(name, arguments):
            site.call = function
        elif packet:
            site.call = _calling(_choose(packet, arguments, keywords), choose)
        else:
            raise Mismatch(f"no overload of {name} takes {[type(each).__name__ for each in arguments]}")
        return site.call(*arguments, **keywords)

    site = Site(choose)
    since, upgrader = UPGRADERS.get(name, (0, None))
    return site.wrapped(lambda call: partial(upgrader, call)) if upgrader and unit.version < since else site
