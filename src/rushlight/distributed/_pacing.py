"""How often a waiting rank polls. All times are in seconds.

At first it only yields between polls. That is quickest, also if the awaited rank shares its core, and it lets the
system see that the two need a core each. But where other work wants the core, each yield gives a whole time slice away,
so after several such losses it sleeps instead.
"""

from __future__ import annotations

import os
import time
from collections import deque
from collections.abc import Iterator
from itertools import repeat

LONGEST_SLEEP = 2e-3
# How long it polls before it sleeps, and then what share of the time waited so far each sleep takes.
FREE, CROWDED = (1e-2, 1 / 32), (1e-5, 1 / 2)
LOST_SLICE, MEMORY = 1e-3, 0.1
SLOW_LINK, BEAT = 1e8, 2e-3  # Bytes a second, and how often bytes under way count as having moved.

_losses = deque([-MEMORY] * 6, maxlen=6)  # When the latest slices were lost.


def heartbeat(nbytes: int) -> Iterator[bool]:
    """True at first, and then regularly for as long as so many bytes may take on a slow link.

    MPI does not tell how far a message has come, and may move only a few kilobytes when both ends poll.
    """
    due = time.monotonic()
    end = due + nbytes / SLOW_LINK
    while due <= end:
        yield True
        due = time.monotonic() + BEAT
        while time.monotonic() < due:
            yield False
    yield from repeat(False)


class Pacer:
    """The pauses of one wait."""

    def __init__(self) -> None:
        self.last_busy, self.has_slept = time.monotonic(), False

    def pause(self, has_moved: bool, was_busy: bool) -> None:
        """Yield, sleep, or do neither while data flows."""
        now = time.monotonic()
        is_crowded = now - _losses[0] < MEMORY
        if has_moved or (was_busy and is_crowded):
            self.last_busy = now
        elif was_busy and not self.has_slept:
            # Cold caches and a noisy machine slow idle polls too. Only a run of warm ones brings back the spinning.
            self.last_busy = (self.last_busy + now) / 2
        (spin, share), idle = CROWDED if is_crowded else FREE, now - self.last_busy
        self.has_slept = idle > spin and not was_busy
        if self.has_slept:
            time.sleep(min(idle * share, LONGEST_SLEEP))
        elif not is_crowded and not was_busy:
            os.sched_yield()
            if (later := time.monotonic()) - now > LOST_SLICE:
                _losses.append(later)
