"""Queues of work for a GPU, and points in them. `materialize` first launches the work that `compile` has put off."""

from __future__ import annotations

import os
import weakref
from functools import partial
from typing import Self

from .._base.typing import Device, DeviceLike
from .._core import materialize
from .._devices.cuda import check_index, chosen, opened
from .._devices.cuda.gpu import DEFAULT_STREAM, Gpu
from ..autograd._ending import preparations, queue_callback
from ._gpus import gpu_at, index_of

__all__ = [
    "Event", "ExternalStream", "Stream", "StreamContext", "current_stream", "default_stream", "set_stream", "stream",
]  # fmt: skip


def _join_streams() -> None:
    """A backward pass runs in the current stream. It follows the others, whose work may have been its forward pass,
    and they follow it, since they may reuse the memory that it frees."""
    for gpu in tuple(opened.values()):
        current = gpu.current.stream
        for other in {DEFAULT_STREAM, *gpu.priorities} - {current}:
            gpu.order(current, other)
            queue_callback(partial(gpu.order, other, current))


preparations.append(_join_streams)


class Stream:
    """Work in one stream runs in order, and beside that of others. A negative `priority` is a higher one."""

    def __init__(self, device: DeviceLike | None = None, priority: int = 0) -> None:
        self._gpu = gpu_at(device)
        self.cuda_stream = self._gpu.take_stream(priority)
        self._entered: list[StreamContext] = []

    @property
    def device(self) -> Device:
        """The GPU that does the work."""
        return self._gpu.device

    @property
    def priority(self) -> int:
        """What it was made with."""
        return self._gpu.priorities.get(self.cuda_stream, 0)

    def query(self) -> bool:
        """Whether all of its work has ended."""
        materialize(())
        return self._gpu.context.is_stream_done(self.cuda_stream)

    def synchronize(self) -> None:
        """Wait for all of its work."""
        materialize(())
        self._gpu.finish(self.cuda_stream)

    def record_event(self, event: Event | None = None) -> Event:
        """Mark the end of the work that it has now."""
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: Event) -> None:
        """Hold back its later work until `event` has happened."""
        event.wait(self)

    def wait_stream(self, stream: Stream) -> None:
        """Hold back its later work until what `stream` has now has ended."""
        materialize(())
        self._gpu.order(self.cuda_stream, stream.cuda_stream, stream._gpu)

    def __enter__(self) -> Self:
        self._entered.append(StreamContext(self))
        self._entered[-1].__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._entered.pop().__exit__()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stream) and (self._gpu, self.cuda_stream) == (other._gpu, other.cuda_stream)

    def __hash__(self) -> int:
        return hash((self._gpu, self.cuda_stream))

    def __repr__(self) -> str:
        return f"<torch.cuda.Stream device={self.device} cuda_stream={self.cuda_stream:#x}>"

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.cuda_stream


class ExternalStream(Stream):
    """A stream that exists already, by its handle."""

    def __init__(self, stream_ptr: int, device: DeviceLike | None = None) -> None:
        self._gpu, self.cuda_stream, self._entered = gpu_at(device), stream_ptr, []


def current_stream(device: DeviceLike | None = None) -> Stream:
    """The stream that this thread's work for a GPU goes to."""
    return ExternalStream(gpu_at(device).current.stream, device)


def default_stream(device: DeviceLike | None = None) -> Stream:
    """The stream that each thread starts with."""
    return ExternalStream(DEFAULT_STREAM, device)


def set_stream(stream: Stream | None) -> None:
    """Make a stream and its GPU the current ones in this thread."""
    if stream is not None:
        materialize(())
        chosen.index, stream._gpu.current.stream = stream._gpu.index, stream.cuda_stream


class StreamContext:
    """`set_stream` for the length of a `with` block."""

    def __init__(self, stream: Stream | None) -> None:
        self.stream = stream
        self._outer: list[tuple[int, Stream | None]] = []

    def __enter__(self) -> None:
        self._outer.append((chosen.index, self.stream and current_stream(self.stream.device)))
        set_stream(self.stream)

    def __exit__(self, *exception: object) -> None:
        index, outer = self._outer.pop()
        set_stream(outer)
        chosen.index = index


def stream(stream: Stream | None) -> StreamContext:
    """Send the work in a `with` block to this stream."""
    return StreamContext(stream)


def _destroy_event(gpu: Gpu, handle: int, process: int) -> None:
    if process == os.getpid():  # A forked child cannot use the driver.
        gpu.context.destroy_event(handle)


class Event:
    """A point in a stream's work. With `blocking`, a thread that waits for it sleeps rather than spins."""

    def __init__(
        self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False, *,
        device: DeviceLike | None = None,
    ) -> None:  # fmt: skip
        check_index(index_of(device))  # It must be a GPU. The first `record` decides which.
        if interprocess:
            raise NotImplementedError("Event(): events cannot be shared between processes")
        self._is_timed, self._sleeps = bool(enable_timing), bool(blocking)
        self._gpu: Gpu | None = None
        self.cuda_event = 0

    @property
    def device(self) -> Device | None:
        """The GPU that it was first recorded on."""
        return self._gpu.device if self._gpu else None

    def record(self, stream: Stream | None = None) -> None:
        """Mark the end of the work that a stream has now."""
        stream = stream or current_stream()
        if self._gpu is None:
            self._gpu, self.cuda_event = stream._gpu, stream._gpu.context.create_event(self._is_timed, self._sleeps)
            weakref.finalize(self, _destroy_event, self._gpu, self.cuda_event, os.getpid())
        if self._gpu is not stream._gpu:
            raise RuntimeError(f"record(): the event belongs to {self.device}, but the stream to {stream.device}")
        materialize(())
        self._gpu.context.record_event(self.cuda_event, stream.cuda_stream)

    def wait(self, stream: Stream | None = None) -> None:
        """Hold back a stream's later work until this has happened."""
        stream = stream or current_stream()
        if self._gpu:
            stream._gpu.context.wait_for_event(stream.cuda_stream, self.cuda_event)

    def query(self) -> bool:
        """Whether it has happened."""
        return self._gpu is None or self._gpu.context.is_event_done(self.cuda_event)

    def synchronize(self) -> None:
        """Wait until it has happened."""
        if self._gpu:
            self._gpu.context.finish_event(self.cuda_event)
            self._gpu.faults.raise_any()

    def elapsed_time(self, end_event: Event) -> float:
        """The milliseconds from this event to a later one."""
        if not (self._is_timed and end_event._is_timed):
            raise ValueError("elapsed_time(): both events must be made with enable_timing=True")
        if not (self._gpu and end_event._gpu):
            raise ValueError("elapsed_time(): both events must have been recorded")
        if not (self.query() and end_event.query()):
            raise RuntimeError("elapsed_time(): both events must have happened; synchronize first")
        return self._gpu.context.milliseconds_between(self.cuda_event, end_event.cuda_event)
