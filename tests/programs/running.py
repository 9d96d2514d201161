"""Runs batches of programs, and boils each difference down to a few lines."""

import warnings
from collections import Counter
from contextlib import suppress

import numpy as np

from tests.programs.checking import Difference, Diverged, Lockstep
from tests.programs.writing import Program

HEADER = """\
# Seed {seed}. Run this with `python` and with `python -m rushlight`.
import torch
from tests.programs.prelude import names
globals().update(names(torch))
"""


def _difference_in(steps, program):
    lockstep = Lockstep()
    try:
        with suppress(Diverged):
            for step in steps:
                if not all(name in lockstep.variables or name == step.name for name in step.mentioned):
                    return None
                lockstep.run(step)
            lockstep.check_untouched()
            if program.is_compiled:
                lockstep.check_compiled(program.dropped, program.fewest_deferred)
    except Difference as difference:
        return difference
    return None


def reproduction(seed, program, difference):
    """A script of only those steps that the difference needs."""
    steps = program.lockstep.steps
    for step in steps[::-1]:
        fewer = [each for each in steps if each is not step]
        found = step is not difference.step and _difference_in(fewer, program)
        if found and (found.step, found.aspect) == (difference.step, difference.aspect):
            steps = fewer
    lines = [step.source for step in steps]
    if difference.aspect.startswith("compiled"):
        kept = ", ".join(step.name for step in steps if step.name not in program.dropped or step is difference.step)
        lines = [
            f"if hasattr(torch, '_core'): torch._core.swap_fewest_deferred({program.fewest_deferred})",
            "def program():",
            *[f"    {line}" for line in lines],
            f"    return {kept}",
            "print(program(), torch.compile(program)())",
        ]
    else:
        lines.append(f"print({difference.step.name})")
    return HEADER.format(seed=seed) + "\n".join(lines) + f"\n# {difference}\n"


def run_programs(first_seed, steps):
    """The counts of what ran, and for each kind of difference the seed, program and difference of each case."""
    counts, differences, seed = Counter(), {}, first_seed
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        while counts["steps"] < steps:
            program = Program(seed, counts)
            try:
                program.run()
            except Difference as difference:
                cases = differences.setdefault((difference.step.operator, difference.aspect), [])
                cases.append((seed, program, difference))
            seed += 1
    return counts, differences
