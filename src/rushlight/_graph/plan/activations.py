"""Finds the element-wise calls that follow a product and depend on it alone, and joins their formulas."""

from __future__ import annotations

import math
from functools import cache, lru_cache
from importlib import import_module
from typing import Any

from ..._aten.naming import pair_parameters
from ..._base.typing import DType
from ..._devices.device import device
from ..._dispatch.fused import fused
from ..._dispatch.signatures import parameters_of
from ..._formula.definition import BOOLEAN, Formula, Use
from ..._formula.primitives import FLOAT
from ..._formula.trace import lift
from ...fx.node import Node
from .fused import IDENTITY, Activation
from .rewriter import call_of, form_of, name_of, number_of, readers_of

MOST_STEPS = 12
_CLAMPS = {"relu": (0, math.inf), "relu6": (0, 6)}


@cache
def _formulas() -> dict[str, Formula]:
    for family in "activation", "arithmetic", "comparison", "elementary":
        import_module(f"rushlight._ops.pointwise.{family}")
    return {
        each.options.get("name") or each.function.__name__: each
        for each in Formula.defined
        if not each.result & BOOLEAN
    }


def _step_of(node: Node, chain: list[Node]) -> tuple[Formula, tuple[Any, ...]] | None:
    """Its formula, with each argument by name, as a place in the chain or a constant."""
    formula, values = _formulas().get(name_of(node)), call_of(node, name_of(node))
    if not formula or values is None or getattr(form_of(node), "dtype", None) is not form_of(chain[0]).dtype:
        return None
    parameters = parameters_of(formula.function)
    given: dict[str, tuple[bool, Any]] = {}
    pairs = pair_parameters(node.target._schema, parameters)
    for name, value in values.items():
        if name not in pairs or (isinstance(value, Node) and value not in chain):
            if name in pairs or not next(
                each for each in node.target._schema.arguments if each.name == name
            ).is_default(value):
                return None
        elif isinstance(value, Node):
            given[pairs[name].name] = True, chain.index(value)
        elif (number := number_of(value)) is not None or isinstance(value, str | None):
            given[pairs[name].name] = False, value if number is None else number
        else:
            return None
    return formula, tuple((each.name, *given.get(each.name, (False, each.default))) for each in parameters)


@lru_cache(maxsize=256)
def _program(steps: tuple[Any, ...], dtype: DType) -> Any:
    def chain(input: Any) -> Any:
        values = [input]
        for formula, arguments in steps:
            options = {each.name for each in formula.inputs if each.use == Use.OPTION}
            named = {
                name: values[value] if is_place else value if name in options else lift(value, FLOAT)
                for name, is_place, value in arguments
            }
            values.append(formula.function(**named))
        return values[-1]

    return fused(chain).compiled(device("cpu"), dtype._computed_as)


def _bounds(node: Node) -> tuple[float, float] | None:
    if not (values := call_of(node, "hardtanh", "clamp", "clamp_min", "clamp_max")):
        return _CLAMPS.get(name_of(node))
    low, high = (values.get(name, values.get(f"{name}_val")) for name in ("min", "max"))
    bounds = -math.inf if low is None else number_of(low), math.inf if high is None else number_of(high)
    return bounds if None not in bounds and bounds[0] <= bounds[1] else None  # type: ignore[return-value, operator]


def activation_after(start: Node) -> tuple[list[Node], Activation]:
    """The nodes that an epilogue can replace, last of all the one whose value it gives."""
    readers = readers_of(start)
    if len(readers) == 1 and readers[0].args[:1] == (start,) and (bounds := _bounds(readers[0])):
        return readers, (*bounds, None)
    chain, closed, waiting = [start], 0, readers
    steps: list[tuple[Formula, tuple[Any, ...]]] = []
    while waiting and len(steps) < MOST_STEPS:
        node = next((each for each in waiting if set(each.all_input_nodes) <= {*chain}), None)
        if not node or not (step := _step_of(node, chain)):
            break
        chain.append(node)
        steps.append(step)
        waiting = list(dict.fromkeys(user for each in chain for user in readers_of(each) if user not in chain))
        if all(user in chain for each in chain[:-1] for user in readers_of(each)):
            closed = len(steps)
    if not closed:
        return [], IDENTITY
    return chain[1 : closed + 1], (-math.inf, math.inf, _program(tuple(steps[:closed]), form_of(start).dtype))
