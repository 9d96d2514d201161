"""Holds an engine in a process of its own, and times engines in turn."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

TURN_SECONDS = 0.15
# An engine's idle threads must stop spinning before the next one's turn.
PAUSE_SECONDS = 0.1

_work: Callable[[], Any]


def _load(make: Callable[..., Callable[[], Any]], *arguments: Any) -> Any:
    global _work
    _work = make(*arguments)
    # The first calls plan and warm up, so the answer comes by the path that is timed.
    return [_work() for _ in range(3)][-1]


def seconds_of(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _best_of_a_turn() -> float:
    times = [seconds_of(_work)]
    while sum(times) < TURN_SECONDS or (len(times) < 2 and times[0] < 0.5):
        times.append(seconds_of(_work))
    time.sleep(PAUSE_SECONDS)
    return min(times)


def _peak_mebibytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


class Process(ProcessPoolExecutor):
    def __init__(self) -> None:
        super().__init__(1, multiprocessing.get_context("spawn"))

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self.submit(function, *arguments).result()

    def load(self, make: Callable[..., Callable[[], Any]], *arguments: Any) -> Any:
        """Keep the work that `make(*arguments)` returns, and give its answer."""
        return self.call(_load, make, *arguments)

    def peak_mebibytes(self) -> float:
        return self.call(_peak_mebibytes)


def best_seconds(processes: Sequence[Process], rounds: int) -> list[float]:
    times = [[each.call(_best_of_a_turn) for each in processes] for _ in range(rounds)]
    return [min(each) for each in zip(*times, strict=True)]


def import_as_torch(library: str) -> None:
    if library == "rushlight":
        from rushlight._names.launcher.finder import stand_in

        stand_in()
