"""Finds the `onnx` rule for a call of ATen's, and gives it its arguments.

An operator's `onnx` option is the name of the ONNX operator that takes its tensors, or a rule. A rule gets a `Builder`,
and those of the operator's arguments that it names, with values in place of tensors and of dynamic numbers. A factory's
`dtype` is never None there. A composite with no rule is captured in parts, and a formula with none is emitted from its
trace. An operator that only ATen has gets its rule from `translates`, with all of the schema's values in order.
"""

from __future__ import annotations

from collections import defaultdict
from functools import cache, partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ..._aten.kernels import ONNX_RULES
from ..._base.layouts import strided
from ..._dispatch.definitions import DEFINED
from ..._dispatch.fused import Fused
from ..._dispatch.overloads import OpOverload
from ..._dispatch.signatures import Kind, Parameter, parameters_of
from ..._formula.definition import Formula
from ..._names.publish import families
from ..._ops.functional.reduction import ATEN_REDUCTIONS
from ..capture.translation import candidates
from . import formulas
from .values import Unsupported

if TYPE_CHECKING:
    from .builder import Builder

Route = tuple[Any, dict[str, Parameter]]  # Our operator, and its parameter for each of the schema's.
# Where a tensor is, and in what order, changes none of its elements.
PLACEMENT = ("device", "layout", "memory_format", "non_blocking", "pin_memory", "implicit")

_parameters = cache(parameters_of)


def _by_rule(g: Builder, rule: Any, named: dict[str, Any]) -> Any:
    if isinstance(rule, str):
        return g.op(rule, *named.values())
    return rule(g, *(named[each.name] for each in _parameters(rule)[1:]))


def apply(g: Builder, op: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    body = getattr(op, "_body", op)
    formula = body.formula if isinstance(body, Fused) else op if isinstance(op, Formula) else None
    parameters = _parameters(formula.function if formula else op._definition.function)
    given, named = dict(zip((each.name for each in parameters), arguments, strict=False)) | keywords, {}
    for each in parameters:
        value = given.get(each.name, each.default)
        if each.kind == Kind.INTS and value is not None:
            value = tuple(value) if isinstance(value, list | tuple) else (value,)
        named[each.name] = value
    if formula:
        return formulas.emit(g, formula, named, partial(_by_rule, g))
    return _by_rule(g, op._definition.option("onnx"), named)


def _fits(overload: OpOverload, op: Any, pairs: dict[str, Parameter]) -> bool:
    theirs = (each for each in overload._schema.arguments if not each.has_default_value() and "?" not in each.type)
    ours = (each for each in op._definition.parameters() if each.is_required)
    return all(each.name in pairs for each in theirs) and {each.name for each in ours} <= {
        each.name for each in pairs.values()
    }


@cache
def _routes() -> dict[OpOverload, Route]:
    for module in (*families(), "_aten.only", "fft", "linalg", "special"):
        import_module(f"rushlight.{module}")
    for formula in Formula.defined:
        formula.operator  # noqa: B018
    found: dict[OpOverload, list[Route]] = defaultdict(list)
    for op in list(DEFINED):
        if op._definition.option("onnx") or isinstance(vars(op)["_body"], Fused):
            for overload, pairs in candidates(op):
                if _fits(overload, op, pairs):
                    found[overload].append((op._definition.forms[0], pairs))
    return {overload: max(routes, key=lambda route: len(route[1])) for overload, routes in found.items()}


def _own_rule(overload: OpOverload) -> Any:
    """An in-place form has that of its sibling."""
    _routes()
    names = (overload._opname, overload._opname.removesuffix("_")) if overload.namespace == "aten" else ()
    keys = (key for name in names for key in (f"{name}.{overload._overloadname}", name))
    return next((ONNX_RULES[key] for key in keys if key in ONNX_RULES), None)


def has_rule(overload: OpOverload) -> bool:
    return bool(_own_rule(overload)) or overload in _routes()


def lower(g: Builder, overload: OpOverload, values: dict[str, Any], result: Any) -> Any:
    """The values of a call's results. For an in-place form, that is what it would write."""
    if values.get("generator") is not None:
        raise Unsupported("with a generator")
    if values.get("layout") not in (None, strided):
        raise Unsupported(f"for {values['layout']}")
    if rule := _own_rule(overload):
        return rule(g, *values.values())
    if overload not in _routes():
        raise Unsupported("")
    (op, pairs), named = _routes()[overload], {}
    for argument in overload._schema.arguments:
        value = values[argument.name]
        if argument.name == "reduction" and argument.type == "int":
            value = ATEN_REDUCTIONS[value]
        if argument.name in pairs:
            if value is not None or pairs[argument.name].is_required or pairs[argument.name].is_optional:
                named[pairs[argument.name].name] = value
        elif argument.name not in PLACEMENT and value is not None and not argument.is_default(value):
            raise Unsupported(f"for this {argument.name}")
    if op._definition.extra_parameters:
        named["dtype"] = result.dtype
    return apply(g, op, (), named)
