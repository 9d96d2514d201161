"""Runs each case under both libraries, in separate processes and in turn, and prints PyTorch's time over ours."""

import argparse
import importlib
import math
import sys
from statistics import geometric_mean
from typing import NamedTuple

from .group import Group
from .limits import Limits, measured_limits
from .processes import LIBRARIES, Worker, check_memory, check_peak, check_sharing, check_startup
from .scaling import check_scaling

# Each is a module that defines `GROUP`.
GROUPS = (
    *("overhead", "pointwise", "reduce", "movement", "matmul", "half", "linalg"),
    *("models", "fusion", "transforms", "sparse"),
)
CHECKS = {
    "memory": check_memory,
    "peak": check_peak,
    "scaling": check_scaling,
    "sharing": check_sharing,
    "startup": check_startup,
}
NEAR_THE_LIMIT = 0.9


class Timing(NamedTuple):
    ratio: float
    is_excused: bool  # It is at the machine's limit, or at NumPy's time where that counts.


def agree(a: list[float], b: list[float] | None) -> bool:
    if b is None or len(a) != len(b):
        return False
    return all(math.isclose(x, y, rel_tol=1e-2, abs_tol=1e-3) for x, y in zip(a, b, strict=True))


def time_case(case: str, group: Group, workers: list[Worker], limits: Limits, rounds: int) -> Timing:
    spellings = case, case, (group.in_scipy or {}).get(case) or case
    expected, *results = (worker.ask("check", source) for worker, source in zip(workers, spellings, strict=False))
    if not agree(expected, results[0]):
        sys.exit(f"the results of {case} differ:\n{expected}\n{results[0]}")
    times = [[worker.ask("time", case) for worker in workers[:2]] for _ in range(rounds)]
    theirs, ours = map(min, zip(*times, strict=True))
    matches_numpy = any(name in case for name in group.matches_numpy)
    # The signs of a factorisation may differ.
    has_numpy = results[-1] is not None and len(results) > 1 and (matches_numpy or agree(expected, results[-1]))
    numpy = workers[2].ask("time", spellings[2]) if has_numpy else math.nan
    share = limits.least_seconds(*workers[1].ask("work", case)) / ours if group.is_streaming else math.nan
    microseconds = " ".join(f"{seconds * 1e6:10.2f}" for seconds in (theirs, ours, numpy))
    row = f"  {case[:64]:64} {microseconds} {theirs / ours:7.2f}x {share:6.0%}"
    print(row.replace("nan%", "").replace(" nan", "    ").rstrip(), flush=True)
    return Timing(theirs / ours, share >= NEAR_THE_LIMIT or (matches_numpy and ours <= 1.1 * numpy))


def summarize(name: str, group: Group, timings: list[Timing]) -> bool:
    mean, worst = geometric_mean(each.ratio for each in timings), min(each.ratio for each in timings)
    bound = [each.ratio for each in timings if not each.is_excused] or [math.inf]
    passes = max(mean, geometric_mean(bound)) >= group.target and min(bound) >= group.worst
    figures = f"{mean:7.2f}x {group.target:7.2f}x {worst:7.2f}x {group.worst:7.2f}x"
    print(f"{name:10} {len(timings):6} {len(timings) - len(bound):8} {figures} {'' if passes else 'missed'}")
    return passes


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join([*GROUPS, *CHECKS])}; all by default")
    parser.add_argument("--only", default="", help="time only the cases that contain this text")
    parser.add_argument("--rounds", type=int, default=5, help="how many turns each library has at each case")
    parser.add_argument("--no-numpy", action="store_true", help="leave NumPy out")
    parser.add_argument("--chart", metavar="FILE", help="draw the ratios into this picture")
    arguments = parser.parse_args()
    names = arguments.names or [*GROUPS, *CHECKS]
    if unknown := set(names) - {*GROUPS, *CHECKS}:
        parser.error(f"there is no group {unknown.pop()!r}")

    groups = {name: importlib.import_module(f"benchmarks.{name}").GROUP for name in names if name in GROUPS}
    limits = measured_limits()
    print(limits)
    timings = {}
    for name, group in groups.items():
        workers = [Worker(library) for library in (*LIBRARIES, *["numpy"] * (not arguments.no_numpy))]
        third = "SciPy" if group.in_scipy else "NumPy"
        print(f"{name:66} {'PyTorch µs':>10} {'ours':>10} {third:>10} {'ratio':>8} {'limit':>6}")
        for worker in workers:
            worker.ask("setup", group.setup)
        if cases := [case for case in group.cases if arguments.only in case]:
            timings[name] = [time_case(case, group, workers, limits, arguments.rounds) for case in cases]
        for worker in workers:
            worker.process.communicate()
    print(f"\n{'group':10} {'cases':>6} {'at limit':>8} {'mean':>8} {'target':>8} {'worst':>8} {'target':>8}")
    verdicts = [summarize(name, groups[name], each) for name, each in timings.items()]
    verdicts += [check() for name, check in CHECKS.items() if name in names]
    if arguments.chart:
        from .chart import draw

        draw({name: [timing.ratio for timing in each] for name, each in timings.items()}, arguments.chart)
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
