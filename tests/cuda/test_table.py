"""Runs the table of operator samples on the GPU and on the CPU.

By default it runs the hot rows and a seeded sample of the others, each case in one dtype. RUSHLIGHT_TABLE=rows runs
every row in that way, and RUSHLIGHT_TABLE=all runs every case in every dtype. A call that the CPU refuses is passed
over only if PyTorch refuses it too.
"""

import os
import random

import numpy as np
import pytest
import torch

import rushlight
from tests import samples  # noqa: F401
from tests.compare import assert_same, assert_same_form, leaves
from tests.cuda.compare import on_cpu
from tests.samples.linalg import without_phases
from tests.table import HOT, ROWS, Bad, T
from tests.test_operators import ERRORS, build, call, derivatives, during, runs_on_pytorch

pytestmark = pytest.mark.filterwarnings("ignore")
EXTENT = os.environ.get("RUSHLIGHT_TABLE", "sample")
SHARE = 0.06
# No other test launches the kernels of these, and NVRTC must see every kernel.
ALWAYS = (
    "_standard_gamma_grad",
    "linalg.ldl_factor",
    "linalg.ldl_solve",
    "linalg.lu_solve",
    "nn.functional.grid_sample",
)
CHOSEN = [
    row
    for row in ROWS
    if EXTENT != "sample" or row.name in (*HOT, *ALWAYS) or random.Random(f"{row.name} on the GPU").random() < SHARE
]
# These need the CPU, or tell the devices apart.
CPU_ONLY = {"Tensor.apply_", "Tensor.map_", "Tensor.map2_", "get_device"}
# What the CPU is told where the GPU has another default.
GPU_DEFAULTS = {"linalg.lstsq": {"driver": "gels"}}


def move(tensor, spec=None):
    """The tensor on the GPU, with the same gaps and order."""
    moved = rushlight.empty(0, dtype=tensor.dtype, device="cuda")
    return moved.set_(tensor.untyped_storage().cuda(), tensor.storage_offset(), tensor.shape, tensor.stride())


def run(row, arguments, keywords, device):
    """The default device is set only for a call with no tensor, so that nothing else can rely on it."""
    has_tensor = any(isinstance(each, rushlight.Tensor) for each in leaves([arguments, keywords]))
    keywords = GPU_DEFAULTS.get(row.name, {}) | keywords if device == "cpu" else keywords
    with rushlight.device("cpu" if has_tensor else device):
        return call(rushlight, row.name, arguments, keywords)


def has_drawn():
    """Whether the last run on the CPU drew random numbers, which the GPU draws in another way."""
    return not rushlight.equal(rushlight.get_rng_state(), rushlight.manual_seed(0).get_state())


def invariant(row, results):
    if row.name == "linalg.svd":  # One of its rows pins the signs that the CPU's vectors have.
        return without_phases(results)
    if row.name == "quantize_per_channel":  # Its printed form names the device of the scales.
        return row.invariant(results)[:2]
    return row.invariant(results) if row.invariant else results


def runs_on_cpu(row, case):
    """Dtypes and layouts that the CPU accepts, with its results."""
    chance = random.Random(f"{row.name} {row.cases.index(case)}")
    for dtype in chance.sample(row.dtypes, len(row.dtypes)):
        strided = chance.random() < 0.5
        try:
            expected = run(row, *build(rushlight, case, dtype, strided), "cpu")
        except ERRORS:
            if list(runs_on_pytorch(row, case, [dtype], strided)):
                raise
            continue
        yield dtype, strided, expected, has_drawn()
        if EXTENT != "all":
            return


def check_values(row, case):
    compared = 0
    for dtype, strided, expected, is_random in runs_on_cpu(row, case):
        with during(row, case, f"{dtype}, {strided=}"):
            results = run(row, *build(rushlight, case, dtype, strided, move), "cuda")
            if is_random or not row.is_initialised:
                for result, wanted in zip(leaves(results), leaves(expected), strict=True):
                    (assert_same if wanted is None else assert_same_form)(result, wanted)
            else:
                assert_same(on_cpu(invariant(row, results)), invariant(row, expected), row.slack)
        compared += 1
    assert compared, f"the CPU accepts case {row.cases.index(case)} in no dtype"


def gradients(row, case, dtype, device):
    """Those of a random weighted sum of the results."""
    inputs = []

    def track(tensor, spec):
        tensor = tensor.to(device)
        if not spec.grad or not (tensor.is_floating_point() or tensor.is_complex()):
            return tensor
        inputs.append(tensor.requires_grad_())
        return tensor.clone()

    results = run(row, *build(rushlight, case, dtype, finish=track), device)
    outputs = [each for each in leaves(invariant(row, results)) if getattr(each, "requires_grad", False)]
    rng = np.random.default_rng(0)
    weights = [T(*each.shape).build(rushlight, str(each.dtype)[6:], rng, False).to(device) for each in outputs]
    return rushlight.autograd.grad(outputs, inputs, weights, materialize_grads=True) if outputs else []


def has_gradients_in_pytorch(row, case, dtype):
    try:
        return any(each.any() for each in next(derivatives(torch, row, case, dtype, 1)))
    except ERRORS:
        return False


def check_gradients(row, case):
    dtypes = [each for each in ("float64", "complex128") if each in row.dtypes] or {"float32"} & {*row.dtypes}
    for dtype in list(dtypes)[: 1 + (EXTENT == "all")]:
        with during(row, case, f"{dtype}, gradients"):
            try:
                expected, is_random = gradients(row, case, dtype, "cpu"), has_drawn()
            except ERRORS:
                if has_gradients_in_pytorch(row, case, dtype):
                    raise
                continue
            assert expected or not has_gradients_in_pytorch(row, case, dtype), "nothing was compared"
            for result, wanted in zip(gradients(row, case, dtype, "cuda"), expected, strict=True):
                assert_same_form(result, wanted) if is_random else assert_same(result.cpu(), wanted, 100 * row.slack)


def check_refusal(row, case):
    dtype = "float32" if "float32" in row.dtypes else row.dtypes[0]
    with pytest.raises(ERRORS) as expected:
        call(rushlight, row.name, *build(rushlight, case, dtype))
    arguments, keywords = build(rushlight, case, dtype, finish=move)
    kind = next(kind for kind in ERRORS if expected.errisinstance(kind))
    with during(row, case, dtype), pytest.raises(kind, match=r"\w\(\): "):
        run(row, arguments, keywords, "cuda")
        rushlight.cuda.synchronize()


@pytest.mark.parametrize("row", [row for row in CHOSEN if row.name not in CPU_ONLY], ids=lambda row: row.name)
def test_row(row):
    for case in row.cases:
        if isinstance(case, Bad):
            check_refusal(row, case)
            continue
        check_values(row, case)
        if row.gradients:
            check_gradients(row, case)
