"""Takes every row of the table of samples through a `.pt2` file, and a sample of them to PyTorch and from it.

Each row's first case is taken. `RUSHLIGHT_TABLE=all` takes every case, and exchanges every row.
"""

import os
import random
from itertools import islice

import pytest
import torch

import rushlight
from tests.capturing import REFUSED, all_dynamic, module_of, samples_of
from tests.compare import handed_over
from tests.exporting import loaded, saved
from tests.table import ROWS
from tests.test_operators import ERRORS, build, check, during

pytestmark = pytest.mark.filterwarnings("ignore")
IS_WHOLE = os.environ.get("RUSHLIGHT_TABLE") == "all"
# The rows that are captured but not saved, and why.
NOT_SAVED = {
    "from_file": "a program must not reach files",
    **dict.fromkeys(
        ("quantize_per_tensor", "quantize_per_channel", "quantize_per_tensor_dynamic"),
        "the format has no quantized dtypes",
    ),
}
# Those with a case that is saved, but that PyTorch cannot load.
NOT_LOADED_BY_PYTORCH = {
    **dict.fromkeys(("allclose", "equal", "is_nonzero"), "its loader takes no truth value as a program's result"),
    "Tensor.random_": "it writes the overload `from` into Python code",
}
CAPTURED = [row for row in ROWS if row.name not in REFUSED]
SAVED = [row for row in CAPTURED if row.name not in NOT_SAVED]
exchanged_rows = pytest.mark.parametrize(
    "row", SAVED if IS_WHOLE else random.Random(0).sample(SAVED, 10), ids=lambda row: row.name
)


def samples(row):
    return islice(samples_of(row), None if IS_WHOLE else 1)


def captured(sample):
    return rushlight.export.export(sample.module, sample.example, dynamic_shapes=all_dynamic(sample.example))


def run(lib, module, inputs):
    lib.manual_seed(0)
    return module(*handed_over(inputs, rushlight, lib))


def serves(lib, module, inputs):
    try:
        run(lib, module, inputs)
    except (*ERRORS, AssertionError):
        return False
    return True


def inputs_for(sample, lib, module):
    """Other values, and those larger sizes that the program serves before it is saved."""
    return [sample.others, *(inputs for inputs in sample.larger[:2] if serves(lib, module, inputs))]


def on_pytorch(row):
    """Each sample that PyTorch accepts, with its module and example there."""
    for sample in samples(row):
        module, example = module_of(torch, row.name, *build(torch, sample.case, sample.dtype))
        if serves(torch, module, sample.example):
            yield sample, module, example


@pytest.mark.parametrize("row", CAPTURED, ids=lambda row: row.name)
def test_a_loaded_program_gives_what_the_call_does(row):
    for sample in samples(row):
        with during(row, sample.case, sample.dtype):
            program = captured(sample)
            if row.name in NOT_SAVED:
                with pytest.raises(NotImplementedError, match="cannot hold"):
                    saved(program)
                continue
            module = loaded(saved(program)).module()
            for inputs in inputs_for(sample, rushlight, program.module()):
                sample.check(module, inputs)


@exchanged_rows
def test_pytorch_runs_our_file(row):
    refusals = 0
    for sample, theirs, _ in on_pytorch(row):
        with during(row, sample.case, sample.dtype):
            contents = saved(program := captured(sample))
            try:
                module = loaded(contents, torch).module()
            except (KeyError, SyntaxError):
                refusals += 1
                continue
            for inputs in inputs_for(sample, rushlight, program.module()):
                if serves(torch, theirs, inputs):
                    check(row, handed_over(run(torch, module, inputs), torch, rushlight), run(torch, theirs, inputs))
    assert bool(refusals) == (row.name in NOT_LOADED_BY_PYTORCH) or not (refusals or IS_WHOLE)


@exchanged_rows
@pytest.mark.parametrize("decomposes", [False, True] if IS_WHOLE else [False])
def test_pytorchs_file_runs_here(row, decomposes):
    for sample, theirs, example in on_pytorch(row):
        try:
            program = torch.export.export(theirs, example, dynamic_shapes=all_dynamic(example, torch))
            program = program.run_decompositions() if decomposes else program
            contents, expected = saved(program, torch), run(torch, program.module(), sample.others)
        except Exception:  # PyTorch has no file for this call.
            continue
        with during(row, sample.case, sample.dtype):
            check(row, run(rushlight, loaded(contents).module(), sample.others), expected)
