"""Notes when each operator, derivative and marked block starts and ends."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ContextDecorator
from functools import cache
from math import prod
from threading import get_native_id
from time import perf_counter_ns
from typing import Any, NamedTuple, Self

from .. import _core
from .._core import Node, Tensor
from .._dispatch.callbacks import watchers
from .._dispatch.definitions import works_in_place
from .._dispatch.rules import DOT_OF_FILTERS, DOT_OF_ROWS, ONE_OPERATION, Token
from .._dispatch.watching import Run, Watcher, frames, is_users, own_watchers
from ._events import MEASURES, EventList, FunctionEvent, Interval

# From the shapes of the arguments, and a token's parameters, to the operations for each element of the result.
FLOPS: dict[Token, Callable[..., int]] = {
    ONE_OPERATION: lambda shapes: 1,
    DOT_OF_ROWS: lambda shapes, position: 2 * shapes[position][-1],
    DOT_OF_FILTERS: lambda shapes: 2 * prod(shapes[1][1:]),
}


class Options(NamedTuple):
    uses_cuda: bool
    record_shapes: bool
    profile_memory: bool
    with_stack: bool
    with_flops: bool


def _shape(value: Any) -> list[Any]:
    if isinstance(value, list | tuple) and value and isinstance(value[0], Tensor):
        return list(map(_shape, value))
    return list(Tensor.size(value)) if isinstance(value, Tensor) else []


def _in_order(op: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, ...]:
    if not keywords:
        return arguments
    return *arguments, *(keywords[each.name] for each in op._definition.parameters() if each.name in keywords)


@cache
def _name_of(op: Any) -> str:
    name = op.__name__.replace("true_divide", "div")  # The operator behind `/`.
    prefix = "".join(f"{package}_" for package in ("linalg", "fft") if f".{package}" in op.__module__)
    return f"aten::{prefix}{name.strip('_') if name.endswith('__') else name}"


@cache
def _is_public(op: Any) -> bool:
    """The time of any other counts as that of the operator around it."""
    return op.__name__[0] != "_" and (op._definition.option("public") or "._" not in op.__module__)


class GpuClock:
    """Reads the GPU's own time from marks among its work, so that the program never waits for it."""

    def __init__(self) -> None:
        from .. import cuda

        self.cuda, self.device = cuda, cuda.current_device()
        cuda.synchronize()
        self.first, self.first_ns = self.mark(), perf_counter_ns()

    def mark(self) -> Any:
        # A mark runs all deferred kernels, which would undo the fusion that is being measured.
        if _core.thread_state.defers:
            return None
        event = self.cuda.Event(enable_timing=True)
        event.record(self.cuda.current_stream(self.device))
        return event

    def between(self, start: Any, end: Any) -> Interval | None:
        if not (self.first and start and end):
            return None
        return Interval(*(self.first_ns / 1e3 + self.first.elapsed_time(each) * 1e3 for each in (start, end)))


class Recorder(Watcher):
    """While it runs it only takes readings, in the order of the events' starts. `finish` makes events of them."""

    sees_parts = True

    def __init__(self, options: Options) -> None:
        self.options, self.thread_id = options, get_native_id()
        self.gpu = GpuClock() if options.uses_cuda else None
        self.events: list[Any] = []
        self.unfinished: list[Any] = []

    def _held(self) -> tuple[int, int]:
        return _core.held_bytes(), self.gpu.cuda.memory_allocated(self.gpu.device) if self.gpu else 0

    def open(self, name: str, inputs: Any = ()) -> FunctionEvent:
        event: Any = FunctionEvent(name)
        options = self.options
        if self.unfinished:
            event.cpu_parent = self.unfinished[-1]
        if options.record_shapes or options.with_flops:
            event.input_shapes = list(map(_shape, inputs))
        if options.with_stack:
            places = ((each.f_code, each.f_lineno) for each in frames() if is_users(each))
            event.stack = [f"{code.co_filename}({line}): {code.co_name}" for code, line in places]
        event._opening = options.profile_memory and self._held(), self.gpu and self.gpu.mark(), perf_counter_ns()
        self.events += (event,)  # Not `append`, since Ctrl-C can come after any call.
        self.unfinished += (event,)
        return event

    def close(self, event: FunctionEvent) -> None:
        """End the event, unless it has ended, and any that started within it."""
        reading = perf_counter_ns(), self.gpu and self.gpu.mark(), self.options.profile_memory and self._held()
        while event in self.unfinished:
            self.unfinished[-1]._closing = reading
            del self.unfinished[-1]

    def _timed(self, run: Run, name: str, inputs: Any = (), flops: Token | None = None) -> Any:
        if self.unfinished and self.unfinished[-1].name == name:  # A subclass of `Tensor` is passing the call on.
            return run()
        event = self.open(name, inputs)
        try:
            result = run()
        finally:
            self.close(event)
        if self.options.with_flops and flops and isinstance(result, Tensor):
            event.flops = FLOPS[flops.family](event.input_shapes, *flops.parameters) * result.numel()
        return result

    def operator(self, run: Run, op: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        flops = None if works_in_place(op) else op._definition.option("flops")
        return self._timed(run, _name_of(op), _in_order(op, arguments, keywords), flops)

    def part(self, run: Run, op: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        return self.operator(run, op, arguments, keywords) if _is_public(op) else run()

    def custom(self, run: Run, op: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        return self._timed(run, op._qualified_op_name, (*arguments, *keywords.values()))

    def function(self, run: Run, ctx: Any, inputs: tuple[Any, ...]) -> Any:
        return self._timed(run, ctx._forward_cls.__name__, inputs)

    def derivative(self, run: Run, node: Node, grads: list[Any]) -> Any:
        return self._timed(run, node.name(), grads)

    def update(self, run: Run, optimizer: Any) -> Any:
        return self._timed(run, f"Optimizer.step#{type(optimizer).__name__}.step")

    def fused(self, run: Run) -> Any:
        return self._timed(run, "compile::fused_kernels")

    def finish(self) -> EventList:
        if self.unfinished:
            self.close(self.unfinished[0])
        if self.gpu:
            self.gpu.cuda.synchronize(self.gpu.device)
        for event in self.events:
            self._measure(event)
        for number, event in enumerate(self.events):
            event.id, event.thread = number, self.thread_id
            if parent := event.cpu_parent:
                parent.cpu_children.append(event)
                for name in MEASURES:
                    vars(parent)[f"self_{name}"] -= getattr(event, name)
                parent.flops = 0 if event.flops else parent.flops  # They count once, where they are done.
        return EventList(self.events)

    def _measure(self, event: Any) -> None:
        (before, first_mark, start), (end, last_mark, after) = vars(event).pop("_opening"), vars(event).pop("_closing")
        event.time_range, event.cpu_time_total = Interval(start / 1e3, end / 1e3), (end - start) / 1e3
        event.input_shapes, event.stack = list(event.input_shapes), list(event.stack)
        if self.gpu and (interval := self.gpu.between(first_mark, last_mark)):
            event._device_range, event.device_time_total = interval, interval.elapsed_us()
        if after:
            event._memory = after
            event.cpu_memory_usage, event.device_memory_usage = after[0] - before[0], after[1] - before[1]
        vars(event).update({f"self_{name}": getattr(event, name) for name in MEASURES})


class record_function(ContextDecorator):
    """Give a `with` block or a function a row of its own in any profile that is running. A trace also shows `args`."""

    def __init__(self, name: str, args: str | None = None) -> None:
        if not isinstance(name, str):
            raise TypeError(f"record_function(): the name must be a string, not {type(name).__name__}")
        self.name, self.args = name, args
        self._entered: list[list[tuple[Recorder, FunctionEvent]]] = []

    def _recreate_cm(self) -> record_function:
        """A decorated function may run on several threads at once."""
        return record_function(self.name, self.args)

    def __enter__(self) -> Self:
        opened = [(each, each.open(self.name)) for each in own_watchers(Recorder)] if watchers else []
        for _, event in opened:
            event.is_user_annotation, event._note = True, self.args
        self._entered.append(opened)
        return self

    def __exit__(self, *exception: object) -> None:
        for recorder, event in self._entered.pop():
            recorder.close(event)
