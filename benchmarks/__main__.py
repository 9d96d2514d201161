"""Runs each case under both libraries, in separate processes and in turn, and prints PyTorch's time over ours."""

import argparse
import json
import math
import subprocess
import sys
import time
from statistics import geometric_mean
from typing import Any

from .cases import GROUPS, STARTUP_TARGET, Group

LIBRARIES = ("torch", "rushlight")
ROUNDS = 3


class Worker:
    def __init__(self, library: str) -> None:
        command = [sys.executable, "-m", "benchmarks.worker", library]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def ask(self, request: str, source: str) -> Any:
        assert self.process.stdin and self.process.stdout
        print(json.dumps([request, source]), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline() or sys.exit(f"a worker failed on: {source}"))


def report(case: str, theirs: float, ours: float) -> float:
    print(f"  {case[:64]:64} {theirs * 1e6:12.2f} {ours * 1e6:12.2f} {theirs / ours:7.2f}x", flush=True)
    return theirs / ours


def time_group(group: Group, only: str, workers: list[Worker]) -> list[float]:
    for worker in workers:
        worker.ask("setup", group.setup)
    ratios = []
    for case in (case for case in group.cases if only in case):
        theirs, ours = (worker.ask("check", case) for worker in workers)
        if len(theirs) != len(ours) or not all(
            math.isclose(a, b, rel_tol=1e-2, abs_tol=1e-3) for a, b in zip(theirs, ours, strict=True)
        ):
            sys.exit(f"the results of {case} differ:\n{theirs}\n{ours}")
        rounds = [[worker.ask("time", case) for worker in workers] for _ in range(ROUNDS)]
        ratios.append(report(case, *map(min, zip(*rounds, strict=True))))
    return ratios


def time_to_first_result(library: str) -> float:
    command = [sys.executable, "-c", f"import {library} as torch; print(torch.ones(2) + 1, flush=True)"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout and process.stdout.readline() == "tensor([2., 2.])\n"
        return time.perf_counter() - start


def time_startup() -> list[float]:
    rounds = [[time_to_first_result(library) for library in LIBRARIES] for _ in range(5)]
    return [report("from starting Python to the first result", *map(min, zip(*rounds, strict=True)))]


def main() -> int:
    targets = {name: group.target for name, group in GROUPS.items()} | {"startup": STARTUP_TARGET}
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(targets)}; all by default")
    parser.add_argument("--only", default="", help="time only the cases that contain this text")
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(targets):
        parser.error(f"there is no group {unknown.pop()!r}")

    workers = [Worker(library) for library in LIBRARIES]
    means = {}
    for name in arguments.groups or targets:
        print(f"{name:66} {'PyTorch µs':>12} {'Rushlight µs':>12}")
        ratios = time_startup() if name == "startup" else time_group(GROUPS[name], arguments.only, workers)
        if ratios:
            means[name] = geometric_mean(ratios), min(ratios)
    print(f"\n{'group':10} {'mean':>8} {'worst':>8} {'target':>8}")
    for name, (mean, worst) in means.items():
        print(f"{name:10} {mean:7.2f}x {worst:7.2f}x {targets[name]:7.2f}x {'' if mean >= targets[name] else 'missed'}")
    return int(any(mean < targets[name] for name, (mean, _) in means.items()))


if __name__ == "__main__":
    sys.exit(main())
