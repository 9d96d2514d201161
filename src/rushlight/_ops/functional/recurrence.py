"""Runs one recurrent cell along a sequence, as one operator: for each step, a matrix product and a fused formula.

A sequence is a matrix that holds its steps one below another, with `sizes` rows each. The sizes never rise.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import accumulate, repeat
from typing import Any, NamedTuple

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.typing import Ints, Tensor
from ..._core import kernels
from ..._dispatch.definitions import operator, with_node_name
from ..._dispatch.fused import fused
from ..._dispatch.rules import BROADCASTS
from ...autograd import enable_grad, grad
from ..shape.join import cat, stack
from .cells import CELLS
from .dropout import dropout
from .linear import linear

_add = fused(lambda first, second: first + second)


def _spans(sizes: Ints, reverse: bool) -> tuple[Ints, Ints]:
    """The first row and the number of rows of each step, in the order in which they are taken."""
    order = -1 if reverse else 1
    return (0, *accumulate(sizes[:-1]))[::order], sizes[::order]


def _blocks(width: int, *matrices: Tensor | None) -> list[Tensor]:
    """The columns of each gate."""
    present = [each for each in matrices if each is not None]
    return [_core.narrow(each, 1, start, width) for each in present for start in range(0, each.size(1), width)]


def _steps(matrices: list[Tensor], starts: Iterable[int], counts: Ints) -> Iterator[tuple[Tensor, ...]]:
    """For each step, its rows of every matrix. No Python code runs for them, which matters for small batches."""
    return zip(*(map(_core.narrow, repeat(each), repeat(0), starts, counts) for each in matrices), strict=True)


def _owned(tensor: Tensor) -> Tensor:
    return tensor.new_empty(tensor.shape).copy_(tensor)


@operator(public=False, returns=("output", "last", "last_memory", "kept", "before", "wide"))
def _recur(
    gates: Tensor,
    apart: Tensor | None,
    hidden: Tensor,
    memory: Tensor,
    weight: Tensor,
    projection: Tensor | None,
    mode: str,
    sizes: Ints,
    reverse: bool,
) -> tuple[Tensor, ...]:
    """Each step adds `hidden @ weight.T` to its rows of `gates`. Gates in `apart` reach the cell as they are."""
    cell, device, length, width = CELLS[mode], kernels(gates), len(gates), memory.size(1)
    step = cell.step.compiled(gates.device, gates.dtype)
    gates, last, last_memory = _owned(gates), _owned(hidden), _owned(memory)
    output, before = (gates.new_empty((length, hidden.size(1))) for _ in range(2))
    kept = gates.new_empty((cell.kept, length, width))
    wide = gates.new_empty((0 if projection is None else length, width))
    factor = weight.T.contiguous() if len(sizes) > 4 and sizes[0] > 1 else weight.T
    spans = _spans(sizes, reverse)
    for (state, carried), (sums, previous, produced), inputs, (*to_keep, raw) in zip(
        _steps([last, last_memory], repeat(0), spans[1]),
        _steps([gates, before, output], *spans),
        _steps(_blocks(width, gates, apart), *spans),
        _steps([*kept.unbind(), output if projection is None else wide], *spans),
        strict=True,
    ):
        device.copy(previous, state)
        device.matmul(sums, state, factor, 1, True)
        device.elementwise(step, [*to_keep, carried, raw], [*inputs, carried])
        if projection is not None:
            device.matmul(produced, raw, projection.T, 1, False)
        device.copy(state, produced)
    return output, last, last_memory, kept, before, wide


def _recur_stepwise(
    gates: Tensor,
    apart: Tensor | None,
    hidden: Tensor,
    memory: Tensor,
    weight: Tensor,
    projection: Tensor | None,
    mode: str,
    sizes: Ints,
    reverse: bool,
) -> tuple[Tensor, ...]:
    """The same from ordinary operators, which gives higher derivatives and serves complex numbers and dispatch."""
    outputs, width, order = [], memory.size(1), -1 if reverse else 1
    steps = zip(*(each.split(sizes)[::order] for each in (gates, apart) if each is not None), strict=True)
    for rows, *rows_apart in steps:
        count = len(rows)
        inputs = cat([rows + hidden[:count] @ weight.t(), *rows_apart], 1).split(width, 1)
        *_, carried, state = CELLS[mode].step.function(*inputs, memory[:count])
        outputs.append(state if projection is None else state @ projection.t())
        hidden, memory = cat([outputs[-1], hidden[count:]]), cat([carried, memory[count:]])
    return cat(outputs[::order]), hidden, memory


def _recorded_gradients(grads: Any, needs: Any, tensors: Any, *options: Any) -> tuple[Tensor | None, ...]:
    # Each view stands for one use, even where the tensors are the same or were made from one another.
    with enable_grad():
        uses: Any = [each if each is None else each.view_as(each) for each in tensors]
        results = zip(_recur_stepwise(*uses, *options), grads, strict=False)
    outputs, seeds = zip(*(pair for pair in results if pair[1] is not None), strict=True)
    wanted = [each for each, is_needed in zip(uses, needs, strict=True) if is_needed]
    found = iter(grad(outputs, wanted, seeds, create_graph=_core.is_grad_enabled(), allow_unused=True))
    return tuple(next(found) if is_needed else None for is_needed in needs)


def _gradients(
    grads: Any,
    needs: Any,
    gates: Tensor,
    apart: Tensor | None,
    hidden: Tensor,
    memory: Tensor,
    weight: Tensor,
    projection: Tensor | None,
    mode: str,
    sizes: Ints,
    reverse: bool,
    kept: Tensor,
    before: Tensor,
    wide: Tensor,
) -> tuple[Tensor | None, ...]:
    if not _core.may_call_kernels():
        return _recorded_gradients(
            grads, needs, (gates, apart, hidden, memory, weight, projection), mode, sizes, reverse
        )
    device = kernels(gates)
    step_back, add = (each.compiled(gates.device, gates.dtype) for each in (CELLS[mode].step_back, _add))
    to_output, to_hidden, to_memory = (
        like.new_zeros(like.shape) if given is None else _owned(given)
        for like, given in zip((before, hidden, memory), grads, strict=False)
    )
    to_gates, to_apart = gates.new_empty(gates.shape), None if apart is None else apart.new_empty(apart.shape)
    spans = _spans(sizes, not reverse)
    for (state, carried), (total, sums), values, results in zip(
        _steps([to_hidden, to_memory], repeat(0), spans[1]),
        _steps([to_output, to_gates], *spans),
        _steps(list(kept.unbind()), *spans),
        _steps(_blocks(memory.size(1), to_gates, to_apart), *spans),
        strict=True,
    ):
        device.elementwise(add, [total], [total, state])
        raw = total if projection is None else total @ projection
        device.elementwise(step_back, [*results, carried], [raw, carried, *values])
        device.matmul(state, sums, weight, 1, False)
    to_weight, to_projection = to_gates.T @ before if needs[4] else None, to_output.T @ wide if needs[5] else None
    return to_gates, to_apart, to_hidden, to_memory, to_weight, to_projection


_recur.derivatives(**dict.fromkeys(("gates", "apart", "hidden", "memory", "weight", "projection"), _gradients))


def run_cell(
    mode: str,
    rows: Tensor,
    sizes: Ints,
    state: list[Tensor],
    weights: list[Any],
    reverse: bool = False,
    is_padded: bool = False,
) -> tuple[Tensor, list[Tensor]]:
    """The output of every step, and the last state. `weights` are those named ih, hh, their biases, and hr."""
    if rows.is_meta and len(rows) > sizes[0]:
        # One step settles every shape.
        output, last = run_cell(mode, rows[: sizes[0]], sizes[:1], state, weights, reverse, is_padded)
        return output[:1].expand(len(rows), -1).contiguous(), last
    input_weight, weight, input_bias, bias, projection = weights
    if mode == "GRU":
        apart = linear(rows, input_weight, input_bias)
        gates = (apart.new_zeros(()) if bias is None else bias).expand(apart.shape)
    else:
        apart, gates = None, linear(rows, input_weight, None if bias is None else input_bias + bias)
    dtype = (gates if apart is None else apart).dtype
    if mode == "GRU" or (mode == "LSTM" and not is_padded and projection is None):
        # Under autocast these carry their state on in its own precision.
        dtype = _core.promote_types(dtype, state[-1].dtype)
    tensors = gates, apart, state[0], state[-1], weight, projection
    widened = [
        each if each is None or each.dtype is dtype._computed_as else each.to(dtype._computed_as) for each in tensors
    ]
    recur: Any = _recur_stepwise if dtype.is_complex or _core.would_dispatch(widened) else _recur
    results = recur(*widened, mode, sizes, reverse)
    # The memory behind a projection keeps its own precision too.
    dtypes = dtype, dtype, dtype if projection is None else _core.promote_types(dtype, state[-1].dtype)
    output, *last = (each.to(kind) for each, kind in zip(results[: 1 + len(state)], dtypes, strict=False))
    return output, last


def step_sizes(rows: Tensor, batch_sizes: Tensor) -> Ints:
    sizes = tuple(batch_sizes.tolist())
    if sum(sizes) != len(rows) or list(sizes) != sorted(sizes, reverse=True):
        raise RuntimeError(f"batch_sizes must never rise and must add up to {len(rows)}, got {sizes}")
    return sizes


class Stack(NamedTuple):
    """Layers of one kind of cell."""

    mode: str
    weights: list[list[Any]]  # For each layer and direction, as `run_cell` takes them.
    dropout: float  # Between the layers.
    is_bidirectional: bool

    def run_packed(
        self, rows: Tensor, sizes: Ints, state: list[Tensor], is_padded: bool = False
    ) -> tuple[Tensor, list[Tensor]]:
        lasts, directions = [], 1 + self.is_bidirectional
        for first in range(0, len(self.weights), directions):
            rows = dropout(rows, self.dropout) if first and self.dropout else rows
            outputs = []
            for at in range(first, first + directions):
                own = [each[at] for each in state]
                output, last = run_cell(self.mode, rows, sizes, own, self.weights[at], at > first, is_padded)
                outputs.append(output)
                lasts.append(last)
            rows = cat(outputs, 1) if self.is_bidirectional else outputs[0]
        return with_node_name(rows, "CatBackward0"), [stack(parts) for parts in zip(*lasts, strict=True)]

    def run_padded(self, input: Tensor, state: list[Tensor], batch_first: bool) -> tuple[Tensor, list[Tensor]]:
        steps = input.transpose(0, 1) if batch_first else input
        if not len(steps):
            raise RuntimeError(f"a sequence needs at least one step, got the shape {list(input.shape)}")
        sizes = (steps.size(1),) * (1 if input.is_meta else len(steps))
        rows, state = self.run_packed(steps.flatten(0, 1), sizes, state, True)
        output = rows.unflatten(0, steps.shape[:2])
        # PyTorch's nodes tell which library it took the layers from.
        is_plain = self.mode == "LSTM" and self.weights[0][-1] is None
        is_mkldnn = is_plain and input.dtype is _dtypes.float32 and input.is_cpu
        if batch_first:
            return with_node_name(output.transpose(0, 1), f"TransposeBackward{int(self.mode != 'LSTM')}"), state
        node = "MkldnnRnnLayerBackward0" if is_mkldnn else "StackBackward0"
        return with_node_name(output, "CatBackward0" if self.is_bidirectional else node), state


STEP_NODES = {"LSTM": "MulBackward0", "GRU": "AddBackward0", "RNN_TANH": "TanhBackward0", "RNN_RELU": "ReluBackward0"}


@operator(aten=False, batching=BROADCASTS)
def _apart(input: Tensor) -> Tensor:
    """The same memory under a node of its own, for one of several results of a node."""
    return input


_apart.derivatives(input=lambda grad: grad)


def run_step(mode: str, input: Tensor, state: list[Tensor], weights: list[Any]) -> list[Tensor]:
    """The state after one step on a batch."""
    hidden, *memory = run_cell(mode, input, (len(input),), state, [*weights, None])[1]
    memory = [_apart(each) if each.requires_grad else each for each in memory]
    return [with_node_name(hidden, STEP_NODES[mode]), *memory]
