"""`profile`, and the schedule that says which steps of a loop it records."""

from __future__ import annotations

import os
import time
import warnings
from collections.abc import Callable, Iterable
from enum import Enum
from typing import Any, Self

from .. import cuda
from .._core import Scope
from ._events import EventList, FunctionEvent
from ._recorder import Options, Recorder
from ._trace import write_trace


class ProfilerActivity(Enum):
    """What is timed. Only the CPU and CUDA can be."""

    CPU, XPU, CUDA, HPU, MTIA = range(5)


class ProfilerAction(Enum):
    """What a schedule asks for during one step."""

    NONE, WARMUP, RECORD, RECORD_AND_SAVE = range(4)


RECORDING = ProfilerAction.RECORD, ProfilerAction.RECORD_AND_SAVE


def supported_activities() -> set[ProfilerActivity]:
    """What can be timed on this machine."""
    return {ProfilerActivity.CPU, ProfilerActivity.CUDA} if cuda.is_available() else {ProfilerActivity.CPU}


def kineto_available() -> bool:
    """True, since libraries ask this before they use `profile`."""
    return True


def schedule(
    *, wait: int, warmup: int, active: int, repeat: int = 0, skip_first: int = 0, skip_first_wait: int = 0
) -> Callable[[int], ProfilerAction]:
    """After `skip_first` steps, cycles of `wait` and `warmup` steps that are not recorded and `active` ones that are.

    There are `repeat` cycles, or no end to them if that is 0. With `skip_first_wait` the first cycle does not wait.
    """
    if min(wait, warmup, repeat, skip_first) < 0 or active < 1:
        raise AssertionError("schedule(): active must be 1 or more, and the other counts 0 or more")

    def action_at(step: int) -> ProfilerAction:
        cycle, place = divmod(step - skip_first + (wait if skip_first_wait else 0), wait + warmup + active)
        if step < skip_first or 0 < repeat <= cycle or place < wait:
            return ProfilerAction.NONE
        if place < wait + warmup:
            return ProfilerAction.WARMUP
        return ProfilerAction.RECORD if place < wait + warmup + active - 1 else ProfilerAction.RECORD_AND_SAVE

    return action_at


def tensorboard_trace_handler(
    dir_name: str | os.PathLike[str], worker_name: str | None = None, use_gzip: bool = False
) -> Callable[[profile], None]:
    """An `on_trace_ready` that writes each trace to a new file in a folder."""

    def write(finished: profile) -> None:
        os.makedirs(dir_name, exist_ok=True)
        worker = worker_name or f"{os.uname().nodename}_{os.getpid()}"
        finished.export_chrome_trace(
            os.path.join(dir_name, f"{worker}.{time.time_ns()}.pt.trace.json{'.gz' * use_gzip}")
        )

    return write


class profile(Scope):
    """Records this thread's operators, backward passes and optimizer steps, in a `with` block or until `stop`.

    `record_shapes` notes the shapes of inputs, `profile_memory` the bytes allocated and freed, `with_stack` the lines
    of the program, and `with_flops` the arithmetic in products and convolutions. `with_modules` concerns TorchScript,
    so it changes nothing. With a `schedule`, call `step` after each iteration: each cycle goes to `on_trace_ready`, and
    replaces the one before unless `acc_events` is set.
    """

    def __init__(
        self,
        *,
        activities: Iterable[ProfilerActivity] | None = None,
        schedule: Callable[[int], ProfilerAction] | None = None,
        on_trace_ready: Callable[[profile], Any] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        with_stack: bool = False,
        with_flops: bool = False,
        with_modules: bool = False,
        experimental_config: None = None,
        execution_trace_observer: None = None,
        acc_events: bool = False,
        use_cuda: bool | None = None,
    ) -> None:
        if experimental_config is not None or execution_trace_observer is not None:
            raise NotImplementedError("profile(): experimental_config and execution_trace_observer are not supported")
        asked = supported_activities() if activities is None else set(map(ProfilerActivity, activities))
        if use_cuda:
            asked.add(ProfilerActivity.CUDA)
        self.activities = asked & supported_activities()
        for absent in asked - self.activities:
            warnings.warn(f"profile(): {absent.name} is not available, so it is not timed", stacklevel=2)
        if not self.activities:
            raise AssertionError("profile(): none of the activities can be timed; ask for ProfilerActivity.CPU")
        uses_cuda = ProfilerActivity.CUDA in self.activities
        self._options = Options(uses_cuda, record_shapes, profile_memory, with_stack, with_flops)
        self.schedule = schedule or (lambda step: ProfilerAction.RECORD)
        self.on_trace_ready, self.acc_events, self.record_steps = on_trace_ready, acc_events, schedule is not None
        self.step_num, self.current_action = 0, self.schedule(0)
        self._is_started = False
        self._recorder: Recorder | None = None
        self._step_event: FunctionEvent | None = None
        self._events: EventList | None = None
        self._metadata: dict[str, Any] = {}

    def _outer_state(self) -> None:
        if self._is_started:
            raise RuntimeError("this profile is already running")

    def _begin_scope(self) -> Self:
        self.start()
        return self

    def _restore_state(self, saved: None) -> None:
        self.stop()

    def start(self) -> None:
        """Begin, as the `with` block does."""
        if self._is_started:
            raise RuntimeError("start(): this profile is already running")
        self._begin_step()
        self._is_started = True

    def stop(self) -> None:
        """End, and hand over what has been recorded."""
        self._is_started = False
        self._end_cycle()
        self._events = self._events or EventList()

    def step(self) -> None:
        """Say that the next iteration begins."""
        if self._recorder and self._step_event:
            self._recorder.close(self._step_event)
        self.step_num += 1
        before, self.current_action = self.current_action, self.schedule(self.step_num)
        if before is ProfilerAction.RECORD_AND_SAVE or self.current_action not in RECORDING:
            self._end_cycle()
        if self._is_started:
            self._begin_step()

    def _begin_step(self) -> None:
        if self.current_action not in RECORDING:
            return
        if self._recorder is None:
            self._recorder = Recorder(self._options)
            self._recorder.start()
        if self.record_steps:
            event = self._step_event = self._recorder.open(f"ProfilerStep#{self.step_num}")
            event.key, event.is_user_annotation = "ProfilerStep*", True

    def _end_cycle(self) -> None:
        if recorder := self._recorder:
            recorder.stop()
            self._recorder = None
            earlier = self._events if self.acc_events and self._events else []
            self._events = EventList(earlier + recorder.finish())
            if self.on_trace_ready:
                self.on_trace_ready(self)

    def events(self) -> EventList:
        """Every event of the last cycle that has ended."""
        if self._events is None:
            raise AssertionError("the profile has no events yet: it has not started, or is still running")
        return self._events

    def key_averages(self, group_by_input_shape: bool = False, group_by_stack_n: int = 0) -> EventList:
        """The events summed by name, and on request by their shapes or their innermost lines of the program."""
        return self.events().key_averages(group_by_input_shape, group_by_stack_n)

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Write a trace that ui.perfetto.dev opens. It is compressed if the name ends in `.gz`."""
        write_trace(self.events(), path, self._metadata)

    def export_stacks(self, path: str | os.PathLike[str], metric: str = "self_cpu_time_total") -> None:
        """Write the input of a flame graph. It needs `with_stack`."""
        self.events().export_stacks(path, metric)

    def add_metadata(self, key: str, value: str) -> None:
        """Put a string at the top level of the trace."""
        self._metadata[key] = value

    def add_metadata_json(self, key: str, value: str) -> None:
        """Put a value, given as JSON, at the top level of the trace."""
        import json

        self._metadata[key] = json.loads(value)
