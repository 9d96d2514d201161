"""Runs one function in several processes, and raises in the parent if any of them fails."""

from __future__ import annotations

import multiprocessing
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Any

from .._base.processes import describe_exit, end_all, end_with_parent, signal_name

__all__ = ["ProcessContext", "ProcessExitedException", "ProcessRaisedException", "spawn", "start_processes"]


class ProcessException(Exception):
    """One of the processes failed."""

    def __init__(self, msg: str, error_index: int = -1, pid: int = -1) -> None:
        super().__init__(msg)
        self.msg, self.error_index, self.pid, self.error_pid = msg, error_index, pid, pid


class ProcessRaisedException(ProcessException):
    """The function raised. The message holds its traceback."""


class ProcessExitedException(ProcessException):
    """A process was killed, or exited with a code other than 0."""

    exit_code: int | None
    signal_name: str | None


def _run(function: Callable[..., Any], index: int, arguments: Sequence[Any], report: Any) -> None:
    end_with_parent()
    try:
        function(index, *arguments)
    except Exception:
        report.send(traceback.format_exc())
        sys.exit(1)


class ProcessContext:
    """Processes that have been started together."""

    def __init__(self, processes: list[Any], reports: list[Any]) -> None:
        self.processes = processes
        self._running = dict(enumerate(reports))

    def pids(self) -> list[int]:
        """The id of each process."""
        return [process.pid for process in self.processes]

    def join(self, timeout: float | None = None, grace_period: float | None = None) -> bool:
        """Wait until one ends, and return whether all have. If one fails, end the rest and raise."""
        if self._running:
            wait([*self._running.values(), *(self.processes[index].sentinel for index in self._running)], timeout)
        for index, report in list(self._running.items()):
            process = self.processes[index]
            if report.poll() or not process.is_alive():
                with self._running.pop(index):
                    error = self._failure(index, report)
                if error:
                    end_all(self.processes, grace_period or 0)
                    raise error
        return not self._running

    def _failure(self, index: int, report: Any) -> ProcessException | None:
        process = self.processes[index]
        with suppress(EOFError):
            if report.poll():
                return ProcessRaisedException(f"process {index} raised:\n{report.recv()}", index, process.pid)
        process.join()
        if process.exitcode == 0:
            return None
        error = ProcessExitedException(
            f"process {index} terminated with {describe_exit(process.exitcode)}", index, process.pid
        )
        error.exit_code, error.signal_name = process.exitcode, signal_name(process.exitcode)
        return error


def start_processes(
    fn: Callable[..., Any],
    args: Sequence[Any] = (),
    nprocs: int = 1,
    join: bool = True,
    daemon: bool = False,
    start_method: str = "spawn",
) -> ProcessContext | None:
    """Call `fn(index, *args)` in each of `nprocs` new processes. Wait for them, or with `join=False` return them."""
    context: Any = multiprocessing.get_context(start_method)
    processes, reports = [], []
    for index in range(nprocs):
        report, sender = context.Pipe(duplex=False)
        with sender:
            processes.append(context.Process(target=_run, args=(fn, index, args, sender), daemon=daemon))
            processes[-1].start()
        reports.append(report)
    started = ProcessContext(processes, reports)
    while join and not started.join():
        pass
    return None if join else started


spawn = start_processes
