"""The guards that a few operators need, because a size decides more than the shapes of their results."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..._dispatch.overloads import OpOverload
from ..symbols import is_symbolic, sym_max
from .translation import Call, hints_of

if TYPE_CHECKING:
    from .capture import Capture


def _ceiling(a: Any, b: Any) -> Any:
    return (a + b - 1) // b


# From the length that is cut up and the arguments, how many pieces there are. The graph has a node for each.
PIECES = {
    "unbind": lambda length, values: length,
    "split": lambda length, values: _ceiling(length, values["split_size"]),
    "chunk": lambda length, values: _ceiling(length, sym_max(_ceiling(length, values["chunks"]), 1)),
}


def guard_limits(capture: Capture, target: OpOverload, call: Call, results: Any) -> None:
    name = target._opname.removeprefix("unsafe_").removesuffix("_copy")
    if name not in (*PIECES, "slice") or isinstance((values := target._schema.bind(*call)).get("split_size"), list):
        return
    length = capture.sizes_of(values["self"])[values["dim"]]
    if name != "slice":
        if hints_of(length) and is_symbolic(count := PIECES[name](length, values)):
            capture.guard(count == len(results), "list")
    elif is_symbolic(length) and (probed := capture.probes.values_of(length.expression)):
        # A slice stops at the end of its tensor. If no probe is on the other side of a bound, its size may seem static.
        bounds = [abs(each) for each in (values["start"], values["end"]) if type(each) is int and abs(each) < 2**31]
        part = slice(*hints_of((values["start"], values["end"], values["step"])))
        if bounds and len({len(range(probed[probe])[part]) for probe in capture.probes.living}) == 1:
            reach = max(bounds)
            capture.guard(length >= reach if length.hint >= reach else length < reach, "slice")
