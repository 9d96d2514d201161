"""The closed set of functions that a file may call, by the names that it has for them."""

from __future__ import annotations

import math
import operator
from typing import Any

from ..._aten.listing import lines
from ..._aten.namespace import aten
from ..._dispatch.overloads import OpOverload
from ..control_flow import HIGHER_ORDER, HigherOrderOperator
from ..symbols import sym_float, sym_int, sym_ite, sym_max, sym_min, sym_not, sym_sqrt
from .values import brief, checked

_ARITHMETIC = "add and_ eq floordiv ge gt le lshift lt mod mul ne neg or_ pos pow rshift sub truediv"
ON_NUMBERS: dict[str, Any] = {
    **{f"_operator.{name}": getattr(operator, name) for name in _ARITHMETIC.split()},
    **{f"torch.{each.__name__}": each for each in (sym_float, sym_int, sym_ite, sym_max, sym_min, sym_not)},
    "torch._sym_sqrt": sym_sqrt,
    "math.trunc": math.trunc,
}
_NAMES = {function: name for name, function in ON_NUMBERS.items()}
# These reach beyond their arguments: to files, to the history of the caller's tensors, or to settings.
_BARRED = ("aten::from_file", "aten::_backward", "aten::_cufft_", "aten::record_stream", "aten::_propagate_xla_data")


def _find_overload(space: str, name: str, overload: str) -> OpOverload | None:
    if space == "aten":
        packet = getattr(aten, name) if name in lines() and not f"aten::{name}".startswith(_BARRED) else None
    else:
        from ...library._overload import PACKETS

        packet = PACKETS.get(f"{space}::{name}")
    return packet and packet._overloads.get(overload)


def _find_higher_order(name: str) -> HigherOrderOperator | None:
    from .higher_order import INLINED

    return HIGHER_ORDER.get(name) or INLINED.get(name)


def _for_vmap() -> dict[str, Any]:
    from .batching import FOR_VMAP

    return FOR_VMAP


def find_target(name: Any) -> Any:
    found, advice = ON_NUMBERS.get(checked(name, str)), "which is not among the operators that a file may call"
    match name.split("."):
        case ["torch", "_functorch", *_]:
            found = _for_vmap().get(name)
        case ["torch", "ops", "higher_order", short]:
            found = _find_higher_order(short)
        case ["torch", "ops", space, short, overload]:
            found = _find_overload(space, short, overload)
            advice = advice if space == "aten" else "which must be defined with torch.library before it is loaded"
    if found is None:
        raise NotImplementedError(f"load(): the program calls {brief(name)}, {advice}")
    return found


def name_of_target(target: Any) -> str:
    if isinstance(target, OpOverload | HigherOrderOperator) and not target.name().startswith(_BARRED):
        return f"torch.ops.{target.namespace}.{target.__name__}"
    name = _NAMES.get(target) or next((name for name, each in _for_vmap().items() if each is target), None)
    if name is None:
        raise NotImplementedError(f"save(): the graph calls {target!r}, which the .pt2 format cannot hold")
    return name
