"""The main process's side of the workers: it hands out tasks, collects batches, and notices deaths."""

from __future__ import annotations

import multiprocessing
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import cycle, islice
from multiprocessing.connection import wait
from multiprocessing.util import Finalize, is_exiting
from typing import Any

import numpy.random  # noqa: F401  Every worker seeds it, and forked ones should not each import it anew.

from ...._base.processes import describe_exit, end_all
from .fetch import Fetcher
from .mailbox import Mailbox
from .worker import ENDED, FAILED, FIRST_TASK, STOP, TASK, WorkerInfo, serve

# How many seconds a worker gets to finish its batch once it is no longer wanted.
PATIENCE = 2


class Worker:
    """One process, with its pipe and its mailboxes."""

    def __init__(
        self, context: Any, info: WorkerInfo, fetcher: Fetcher, init: Callable[[int], Any] | None, depth: int
    ) -> None:
        self.id, self.next_order = info.id, FIRST_TASK
        # They are used in turn, and the first `busy` of them hold a task or its answer.
        self.boxes, self.busy = deque(Mailbox() for _ in range(depth)), 0
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(info, fetcher, init, theirs, list(self.boxes)), daemon=True)
        with theirs:
            self.process.start()

    def tell(self, order: bytes) -> None:
        with suppress(ConnectionError):  # Its death is reported when its answer is awaited.
            self.pipe.send_bytes(order)

    def give(self, task: Any) -> None:
        self.boxes[self.busy].put(task)
        self.tell(self.next_order)
        self.busy, self.next_order = self.busy + 1, TASK

    def take(self) -> tuple[bytes, Mailbox]:
        answer = self.pipe.recv_bytes()
        self.boxes.rotate(-1)
        self.busy -= 1
        return answer, self.boxes[-1]


def _leave_if_exiting() -> None:
    if is_exiting() and threading.current_thread().daemon:
        raise SystemExit


@contextmanager
def _quiet_at_exit() -> Iterator[None]:
    """The program's exit ends the workers. A daemon thread that was using them then ends too, without a report."""
    try:
        yield
    except Exception:
        _leave_if_exiting()
        raise


def _dismiss(workers: list[Worker], hiring: threading.Lock) -> None:
    with hiring:  # The exit would wait forever for a worker that started after this.
        for worker in workers:
            worker.tell(STOP)
    end_all([worker.process for worker in workers], PATIENCE)
    for worker in workers:
        worker.pipe.close()
    workers.clear()


class Pool:
    """Worker processes, which end when it is closed or dropped."""

    @_quiet_at_exit()
    def __init__(self, loader: Any, fetcher: Fetcher, base_seed: int) -> None:
        self.depth, self.timeout, self.in_order = loader.prefetch_factor or 2, loader.timeout, loader.in_order
        self.workers: list[Worker] = []
        hiring = threading.Lock()
        # It does nothing in a forked process, which has a copy of the pool but does not own the workers.
        self.close = Finalize(self, _dismiss, (self.workers, hiring), exitpriority=0)
        # One entry for each task that is out, oldest first.
        self.awaited: deque[Worker] = deque()
        self.tasks: Iterator[Any] = iter(())
        self.fault = ""  # Why the workers were ended early.
        context = loader.multiprocessing_context or multiprocessing
        try:
            with hiring:
                _leave_if_exiting()
                for at in range(loader.num_workers):
                    info = WorkerInfo(at, loader.num_workers, base_seed + at, loader.dataset)
                    self.workers.append(Worker(context, info, fetcher, loader.worker_init_fn, self.depth))
        except BaseException:
            self.close()
            raise

    @property
    def is_usable(self) -> bool:
        return self.close.still_active() and not self.fault

    @_quiet_at_exit()
    def begin(self, tasks: Iterator[Any]) -> None:
        """Start an epoch, after dropping what remains of the last."""
        while self.awaited:
            worker = self._wait()
            with self._uninterrupted():
                self._receive(worker)
        self.tasks = tasks
        for worker in self.workers:
            worker.next_order = FIRST_TASK
        with self._uninterrupted():
            for worker in islice(cycle(self.workers), self.depth * len(self.workers)):
                self._employ(worker)

    @_quiet_at_exit()
    def next_batch(self) -> Any:
        while self.awaited:
            worker = self._wait()
            with self._uninterrupted():
                answer, box = self._receive(worker)
                if answer == ENDED:
                    continue
                try:
                    contents = box.get()
                finally:
                    self._employ(worker)
            if answer == FAILED:
                raise contents.error()
            return contents
        if self.fault:
            raise RuntimeError(self.fault)
        raise StopIteration

    @contextmanager
    def _uninterrupted(self) -> Iterator[None]:
        """Ctrl-C halfway through an exchange ends the workers, or their answers would go to the wrong tasks."""
        try:
            yield
        except KeyboardInterrupt:
            self._abort("DataLoader was interrupted in this epoch; iterate over it anew")
            raise

    def _employ(self, worker: Worker) -> None:
        with suppress(StopIteration):
            worker.give(next(self.tasks))
            self.awaited.append(worker)

    def _wait(self) -> Worker:
        """The worker whose answer comes next, once that is ready."""
        candidates = [self.awaited[0]] if self.in_order else self.awaited
        sentinels = [each.process.sentinel for each in self.workers]
        ready = wait([*{each.pipe for each in candidates}, *sentinels], self.timeout or None)
        if not ready:
            raise self._abort(f"DataLoader timed out after {self.timeout} seconds")
        for worker in self.workers:
            if worker.process.sentinel in ready:
                raise self._report_death(worker)
        return next(each for each in candidates if each.pipe in ready)

    def _receive(self, worker: Worker) -> tuple[bytes, Mailbox]:
        self.awaited.remove(worker)
        with suppress(EOFError, ConnectionError):
            return worker.take()
        raise self._report_death(worker)

    def _report_death(self, worker: Worker) -> RuntimeError:
        end_all([worker.process], PATIENCE)
        pid, ending = worker.process.pid, describe_exit(worker.process.exitcode)
        return self._abort(f"DataLoader worker {worker.id} (pid {pid}) exited unexpectedly, with {ending}")

    def _abort(self, message: str) -> RuntimeError:
        self.fault = message
        self.awaited.clear()
        end_all([worker.process for worker in self.workers], 0)
        self.close()
        return RuntimeError(message)
