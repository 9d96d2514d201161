"""The recurrent layers and cells in ONNX."""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING, Any

from ..._base import dtypes as _dtypes
from ..._base.typing import Builder, Tensor
from .cells import CELLS
from .linear import linear

if TYPE_CHECKING:
    from .recurrence import Stack

# Our gates in ONNX's order.
ORDERS = {"LSTM": (0, 3, 1, 2), "GRU": (1, 0, 2)}


def cell_in_onnx(g: Builder, mode: str, input: Tensor, hx: Any, weights: list[Any]) -> Any:
    input_weight, weight, input_bias, bias, projection = weights
    hidden, memory = hx if mode == "LSTM" else (hx, hx)
    own, recurrent = g.call(linear, input, input_weight, input_bias), g.call(linear, hidden, weight, bias)
    sums, count = [recurrent, own] if mode == "GRU" else [own + recurrent], CELLS[mode].gates
    gates = [gate for each in sums for gate in islice(each.chunk(count, 1), count)]
    if mode != "LSTM":
        return g.call(CELLS[mode].step, *gates, memory) if mode == "GRU" else getattr(gates[0], mode[4:].lower())()
    memory = gates[1].sigmoid() * memory + gates[0].sigmoid() * gates[2].tanh()
    hidden = gates[3].sigmoid() * memory.tanh()
    return hidden if projection is None else g.call(linear, hidden, projection), memory


def _looped(g: Builder, steps: Tensor, state: list[Any], weights: list[Any], lengths: Any, reverse: bool) -> list[Any]:
    """One direction of an LSTM with a projection, which ONNX's lacks."""

    def step(count: Any, output: Any, *state: Any) -> list[Any]:
        time = steps.size(0) - 1 - count if reverse else count
        after = cell_in_onnx(g, "LSTM", steps.select(0, time), state, weights)
        kept = [
            g.where(lengths is None or time < lengths.unsqueeze(1), *pair) for pair in zip(after, state, strict=True)
        ]
        return [count + 1, g.scatter_slices(output, 0, time, kept[0]), *kept]

    blank = g.full((steps.size(0), *state[0].shape), 0, steps.dtype)
    return g.loop(lambda count, *_: count < steps.size(0), step, [g.constant(0), blank, *state])[1:]


def _layer(g: Builder, mode: str, steps: Tensor, state: list[Any], weights: list[list[Any]], lengths: Any) -> Any:
    """The output and the last state. `state` and `weights` have an entry for each direction."""
    if weights[0][4] is not None:
        runs = (
            _looped(g, steps, [each.select(0, at) for each in state], own, lengths, bool(at))
            for at, own in enumerate(weights)
        )
        outputs, *last = zip(*runs, strict=True)
        return g.cat(outputs, 2), *map(g.stack, last)

    def gathered(*places: int) -> Any:
        order = ORDERS.get(mode, (0,))
        gates = ([own[at].unflatten(0, (len(order), -1)) for at in places] for own in weights)
        return g.stack([g.cat([g.Gather(each, order) for each in own]).flatten(0, 1) for own in gates])

    settings = {"hidden_size": weights[0][1].example[1], "direction": ("forward", "bidirectional")[len(weights) - 1]}
    settings |= {"linear_before_reset": 1} if mode == "GRU" else {}
    settings |= {"activations": [mode[4:].title()] * len(weights)} if mode not in ORDERS else {}
    bias, lengths = (
        None if weights[0][2] is None else gathered(2, 3),
        lengths if lengths is None else lengths.to(_dtypes.int32),
    )
    inputs = steps, gathered(0), gathered(1), bias, lengths, *state
    output, *last = g.op(mode.partition("_")[0], *inputs, outputs=1 + len(state), **settings)
    return output.transpose(1, 2).flatten(2), *last


def layers_in_onnx(g: Builder, stack: Stack, steps: Tensor, hx: Any, lengths: Tensor | None) -> Any:
    """`steps` has the time first."""
    state, lasts, directions = hx if stack.mode == "LSTM" else [hx], [], 1 + stack.is_bidirectional
    for first in range(0, len(stack.weights), directions):
        steps = g.Dropout(steps, g.constant(stack.dropout), g.constant(True)) if first and stack.dropout else steps
        own = [g.slice(each, 0, first, first + directions) for each in state]
        steps, *last = _layer(g, stack.mode, steps, own, stack.weights[first : first + directions], lengths)
        lasts.append(last)
    return steps, *map(g.cat, zip(*lasts, strict=True))
