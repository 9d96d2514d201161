"""Lays a trace out as a tile program: a list of compiled loops, and the slots that each one reads and writes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._base.records import NamedTuple
from .patterns import combinations, cover
from .primitives import PRIMITIVES
from .trace import Trace


class TileProgram(NamedTuple):
    """Slots count the outputs, the inputs, the constants and the temporaries, in that order."""

    outputs: int
    inputs: int
    constants: list[Any]
    temporaries: int
    loops: list[str]
    slots: list[tuple[int, ...]]  # For each loop: its result, then its arguments.
    cost: int


def lay_out(trace: Trace, is_compiled: Callable[[str], bool]) -> TileProgram:
    outputs, inputs = len(trace.outputs), trace.input_count
    cost = max(sum(PRIMITIVES[name].cost for name in trace.operations), 1)
    if is_compiled(trace.expression):
        return TileProgram(outputs, inputs, [], 0, [trace.expression], [tuple(range(1 + inputs))], -(-cost // 2))

    leaves = [at for at, step in enumerate(trace.steps) if step.is_leaf]
    slot_of = {at: outputs + rank for rank, at in enumerate(leaves)}
    first_temporary, temporaries = outputs + len(leaves), 0
    patterns = [*trace.parts, *combinations()] if len(trace.operations) > 1 else []
    steps = cover(trace, [each for each in patterns if is_compiled(each.expression)])
    last_use = {used: at for at, step in steps.items() for used in step.arguments}
    free: list[int] = []
    loops, slots = [], []
    for at, step in steps.items():
        finished = {used for used in step.arguments if last_use[used] == at and used not in trace.outputs}
        free += [slot_of[used] for used in finished if slot_of[used] >= first_temporary]
        # An output may be an input's memory, so only the very last step may write to one directly.
        if at == len(trace.steps) - 1 and min(trace.outputs) >= inputs:
            slot_of[at] = trace.outputs.index(at)
        elif free:
            slot_of[at] = free.pop()
        else:
            slot_of[at] = first_temporary + temporaries
            temporaries += 1
        loops.append(step.operation)
        slots.append((slot_of[at], *(slot_of[used] for used in step.arguments)))
    # An input that is passed on may be the memory of an earlier output.
    for at in {at for at in trace.outputs[1:] if at < inputs}:
        loops.append("copy")
        slots.append((first_temporary + temporaries, slot_of[at]))
        slot_of[at] = first_temporary + temporaries
        temporaries += 1
    for slot, at in enumerate(trace.outputs):
        if slot_of[at] != slot:
            loops.append("copy")
            slots.append((slot, slot_of[at]))
    constants = [step.arguments[0] for step in trace.steps if step.operation == "constant"]
    return TileProgram(outputs, inputs, constants, temporaries, loops, slots, cost)
