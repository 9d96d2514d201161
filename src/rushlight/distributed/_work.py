"""Operations in flight, and the polling that moves them on.

An operation is a generator that yields while it waits for MPI. Those of one lane run one at a time and in order.
MPI's own waits would spin, and could not time out.
"""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Generator, Hashable
from contextlib import suppress
from datetime import timedelta
from typing import Any, TypeAlias

from .. import _core
from .._base.scopes import Setting
from .._core import Tensor
from ..futures import Future
from ._pacing import Pacer

# It yields whether its messages have moved since it last did, as far as it can tell.
Steps: TypeAlias = Generator[bool, None, Any]

default_pg_timeout = timedelta(minutes=30)

# All in seconds.
BACKGROUND_SLEEP = 5e-4
BUSY_POLL = 1e-4  # A poll that takes more processor time has copied a part of some message.
QUIET = 0.1  # When nothing has moved for so long, a wait asks whether a rank has left.
LAST_WORDS = 1.0  # What a rank sent before it left may take so long to arrive.


class DistError(RuntimeError):
    """Something went wrong between ranks."""


class DistBackendError(DistError):
    """An operation timed out, lost a rank, or did not match that of another rank."""


_WITHOUT_MODES = Setting(_core.thread_state, inference=True, modes=None, defers=False)
lock = threading.RLock()  # Held around every call of MPI.
_lanes: dict[Hashable, deque[Work]] = {}
_failed: list[Work] = []  # MPI may still use their memory.
_waiting: list[Work] = []
_has_work = threading.Event()


class Work:
    """An operation that has been started. Leave its tensors alone until it is complete."""

    def __init__(
        self,
        steps: Steps,
        results: list[Tensor],
        timeout: timedelta,
        describe: Callable[[], str],
        absent: Callable[[], Collection[int]],
    ) -> None:
        self._steps, self._results, self._timeout = steps, results, timeout
        self._describe, self._absent = describe, absent  # `absent` names the ranks that it needs but that have left.
        self._is_over = self._was_given_up = False
        self._error: BaseException | None = None
        self._returned: Any = None
        self._future: Future[list[Tensor]] | None = None

    def wait(self, timeout: timedelta | None = None) -> bool:
        """Return when the operation is complete. By default the timeout is the group's."""
        if not self._is_over:
            _waiting.append(self)
            try:
                self._poll((timeout or self._timeout).total_seconds())
            finally:
                _waiting.remove(self)
        if self._error:
            raise self._error
        return True

    def is_completed(self) -> bool:
        """Whether the operation has succeeded or failed."""
        advance()
        return self._is_over

    def is_success(self) -> bool:
        """Whether it has not failed."""
        return self._error is None

    def exception(self) -> BaseException | None:
        """Why it failed."""
        return self._error

    def result(self) -> list[Tensor]:
        """The tensors that it writes."""
        return self._results

    def source_rank(self) -> int:
        """The rank in the group that a complete `irecv` heard from."""
        if self._returned is None:
            raise RuntimeError("source_rank(): this is not an irecv() that has completed")
        return self._returned

    _source_rank = source_rank

    def get_future(self) -> Future[list[Tensor]]:
        """A future of `result()`."""
        with lock:
            if self._future is None:
                self._future = Future()
                self._future._hasten = self.wait
                if self._is_over:
                    self._announce(self._future)
            return self._future

    def _announce(self, future: Future[list[Tensor]]) -> None:
        future._settle(self._results, self._error)

    def _step(self) -> bool:
        try:
            return next(self._steps)
        except StopIteration as end:
            self._returned = end.value
        except BaseException as error:
            self._error = error
            _failed.append(self)
            if not isinstance(error, Exception):
                raise
        self._is_over = True
        return True

    def _poll(self, seconds: float) -> None:
        pacer = Pacer()
        last_moved = all_present = time.monotonic()
        while True:
            has_moved, was_busy = advance()
            if self._is_over:
                return
            now = time.monotonic()
            if has_moved:
                last_moved = now
            elif now - last_moved > seconds:
                self._give_up(f"timed out after {seconds:g} s: another rank has not joined it")
            if now - last_moved < QUIET or not (absent := self._absent()):
                all_present = now
            elif now - all_present > LAST_WORDS:
                self._give_up(f"cannot finish, since rank {min(absent)} has exited")
            pacer.pause(has_moved, was_busy)

    def _give_up(self, reason: str) -> None:
        self._was_given_up = True
        raise DistBackendError(f"{self._describe()} {reason}")


def advance() -> tuple[bool, bool]:
    """Take every lane as far as it goes without waiting. Return whether one has moved on, and whether any data did."""
    has_moved, start, ended = False, time.thread_time(), []
    # The steps belong to no caller, so none of this thread's modes may reach them.
    with lock, _WITHOUT_MODES:
        for lane, queue in list(_lanes.items()):
            while queue:
                has_moved |= queue[0]._step()
                if not queue[0]._is_over:
                    break
                work = queue.popleft()
                if work._future:
                    ended.append((work, work._future))
            else:
                del _lanes[lane]
    for work, future in ended:
        work._announce(future)
    return has_moved, has_moved or time.thread_time() - start > BUSY_POLL


def launch(work: Work, lane: Hashable, async_op: bool) -> Work:
    """Queue an operation. Wait for it, or leave it to the background."""
    _core.materialize(())  # What `compile` has put off is this thread's to compute.
    with lock:
        _lanes.setdefault(lane, deque()).append(work)
    if not async_op:
        work.wait()
    elif not work.is_completed():
        _has_work.set()
    return work


def drain(lane: Hashable) -> bool:
    """Wait for a lane's operations, unless that has been tried, and return whether none is left."""
    with lock:
        queued = list(_lanes.get(lane, ()))
    if queued and not any(work._was_given_up for work in queued):
        with suppress(DistError):
            queued[-1].wait()
    return lane not in _lanes


def advance_in_background() -> None:
    """The body of the thread that moves operations on while the program computes."""
    while _has_work.wait():
        _has_work.clear()
        while _lanes:
            time.sleep(BACKGROUND_SLEEP)
            while not _waiting and any(advance()):
                pass
