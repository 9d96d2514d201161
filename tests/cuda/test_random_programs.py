"""Random programs give on the GPU what they gave on the CPU, step by step. RUSHLIGHT_STEPS sets how many steps run."""

import os
from collections import Counter
from contextlib import suppress

import numpy as np
import pytest

import rushlight
from rushlight._devices.cuda import open_gpu
from tests.cuda.conftest import IS_REAL
from tests.programs.checking import Difference, describe, form, kind_of, layout, summary
from tests.programs.prelude import names
from tests.programs.values import EPSILON, distance, overwrite, read
from tests.programs.writing import Program

pytestmark = pytest.mark.filterwarnings("ignore")
STEPS = int(os.environ.get("RUSHLIGHT_STEPS", 20_000 if IS_REAL else 100))
SEED, BATCH = int(os.environ.get("RUSHLIGHT_SEED", 0)), 100


def outcome_of(step, scope):
    """Some errors show only when the GPU has finished."""
    results = step.run(scope)
    try:
        rushlight.cuda.synchronize()
    except RuntimeError as error:
        return error
    return results


def differences(lockstep, step, scope):
    """Each result is then overwritten with the CPU's, so that rounding cannot build up."""
    results, expected = outcome_of(step, scope), lockstep.outcomes[step]
    if isinstance(results, Exception) or isinstance(expected, Exception):
        if kind_of(expected) not in [kind.__name__ for kind in type(results).__mro__]:
            yield f"{summary(results)} for {kind_of(expected)}"
        return
    tensors = [each for each in results if isinstance(each, rushlight.Tensor)]
    for tensor, variable, want in zip(tensors, lockstep.variables[step.name], expected, strict=True):
        got, operands = read(tensor), lockstep.operands(step)
        if not tensor.is_cuda or (got.shape, form(tensor)[1]) != (want.shape, variable.dtype):
            yield f"{form(tensor)} on {tensor.device} for {want.shape, variable.dtype}"
        if step.has_layout and not step.is_derivative and layout(tensor) != layout(variable.ours):
            yield f"the strides {tensor.stride()} for {variable.ours.stride()}"
        if variable.dtype in EPSILON:
            # Either device may be wrong by the whole allowance.
            wrong = distance(got, want) > 2 * lockstep.allowance(step, variable.dtype, want, operands)
        else:
            wrong = got != want
        if wrong.any():
            yield describe(wrong, got, want, operands)
        overwrite(rushlight, tensor, want)


def first_difference(lockstep):
    scope = dict(names(rushlight, device="cuda"))
    steps = [
        step for step, each in lockstep.outcomes.items() if not (step.is_derivative and isinstance(each, Exception))
    ]
    # A derivative may compare its result with its input, so it must save the GPU's own bits. No write spoils a copy.
    with rushlight.autograd.graph.saved_tensors_hooks(lambda saved: saved.detach().clone(), lambda copy: copy):
        for step in steps:
            for difference in differences(lockstep, step, scope):
                given = [(each.dtype, each.shape) for each in lockstep.operands(step)]
                return f"{step.source}: {difference}; given {given}"
    return None


def reports_from(seed):
    counts, found = Counter(), []
    with np.errstate(all="ignore"):
        while counts["steps"] < BATCH:
            program = Program(seed + counts["programs"], counts)
            with suppress(
                Difference
            ):  # `tests/programs` holds the CPU against PyTorch, whose GPU build may be another.
                program.run()
            if difference := first_difference(program.lockstep):
                found.append(f"seed {seed + counts['programs'] - 1}: {difference}")
    return found


@pytest.mark.parametrize("seed", range(SEED, SEED + STEPS, BATCH))
def test_programs_agree(seed):
    if found := reports_from(seed):
        pytest.fail("\n".join(found))


def test_a_planted_fault_is_found(monkeypatch):
    gpu = open_gpu()
    run = gpu.elementwise
    monkeypatch.setattr(gpu, "elementwise", lambda formula, outs, inputs: run(formula, outs, inputs[::-1]))
    assert reports_from(0)
