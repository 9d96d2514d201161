"""One GPU: its context, its memory and its streams."""

from __future__ import annotations

import threading
from collections import defaultdict, deque
from collections.abc import Callable

from ... import _core
from ..._core import Tensor
from ..device import device
from .allocator import Allocator, Block
from .faults import Faults
from .nvidia import Card, Context

DEFAULT_STREAM = 0
# Streams are handed out again after so many, since each one has a cache of memory to itself.
MOST_STREAMS = 32


class Current(threading.local):
    stream = DEFAULT_STREAM  # Where this thread's work goes.


class Gpu:
    """It is also the device's kernels, which `open_gpu` attaches. None is inherited, so none can do nothing unseen."""

    def __init__(self, index: int) -> None:
        card = Card(index)
        self.index, self.device = index, device("cuda", index)
        self.capability, self.architecture = card.capability, "sm_{}{}".format(*card.capability)
        self.multiprocessors = card.attribute("MULTIPROCESSOR_COUNT")
        self.context = Context(card)
        self.current = Current()
        self.faults = Faults(self)
        self.memory = Allocator(self)
        self.allocate = self.memory.allocate
        self.priorities: dict[int, int] = {}  # By stream.
        self._streams: defaultdict[int, deque[int]] = defaultdict(deque)  # By priority.

    def take_stream(self, priority: int) -> int:
        streams = self._streams[priority]
        streams.append(self.context.create_stream(priority) if len(streams) < MOST_STREAMS else streams.popleft())
        self.priorities[streams[-1]] = priority
        return streams[-1]

    def copy_block(self, to: Block, address: int, nbytes: int) -> None:
        if nbytes:
            self.context.copy(to.address, address, nbytes, self.current.stream)

    def finish(self, stream: int | None = None) -> None:
        """Wait for one stream or for all, and raise what the kernels found."""
        if stream is None:
            self.context.synchronize()
        else:
            self.context.finish_stream(stream)
        self.faults.raise_any()

    def order(self, later: int, earlier: int, other: Gpu | None = None) -> None:
        """Make the stream `later` wait for the work that `earlier` has now. That may be another GPU's stream."""
        context = (other or self).context
        event = context.create_event(False, False)
        context.record_event(event, earlier)
        self.context.wait_for_event(later, event)
        context.destroy_event(event)


gpu_of: Callable[[Tensor], Gpu] = _core.kernels  # type: ignore[assignment]
