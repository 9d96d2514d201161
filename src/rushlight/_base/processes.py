"""The beginning and the end of a child process, arranged so that none is left behind."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36


def end_with_parent() -> None:
    """Make this process exit when its parent does, even if that is killed."""

    def watch(parent: Any) -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, args=(multiprocessing.parent_process(),), daemon=True).start()


def _tell_linux(option: int, value: int) -> None:
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(option, value)


def die_with_parent() -> None:
    """Have this process killed when its parent ends. It holds for any program that the process becomes."""
    _tell_linux(PR_SET_PDEATHSIG, signal.SIGKILL)


def inherit_orphans() -> None:
    """Become the parent of any descendant that loses its own."""
    _tell_linux(PR_SET_CHILD_SUBREAPER, 1)


def reap_children(patience: float) -> None:
    """Wait at most so many seconds until no child is left."""
    deadline = time.monotonic() + patience
    with suppress(ChildProcessError):
        while time.monotonic() < deadline:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                time.sleep(0.01)


def end_all(processes: Sequence[Any], patience: float) -> None:
    """Wait so many seconds for processes to exit, then tell them to, and at last kill them."""
    for seconds, insist in (patience, "terminate"), (1, "kill"):
        deadline = time.monotonic() + seconds
        for process in processes:
            process.join(max(deadline - time.monotonic(), 0))
        for process in processes:
            if process.exitcode is None:
                getattr(process, insist)()
    for process in processes:
        process.join()


def signal_name(exit_code: int | None) -> str | None:
    return next((each.name for each in signal.Signals if -each == exit_code), None)


def describe_exit(exit_code: int | None) -> str:
    if exit_code is None:  # Another thread has collected it, or the program ignores SIGCHLD.
        return "an unknown exit code"
    return f"exit code {exit_code}" if exit_code >= 0 else f"signal {signal_name(exit_code) or -exit_code}"
