"""Takes the rows of the table of samples through TorchScript files: traced and scripted, to PyTorch and from it.

Each test takes a seeded sample of the rows, or all of them with `RUSHLIGHT_TABLE=all`.
"""

import io
import os
import random

import pytest
import torch

import rushlight
from tests.capturing import REFUSED, module_of, samples_of, works
from tests.compare import handed_over
from tests.table import ROWS
from tests.test_capture_table import NARROW
from tests.test_operators import ERRORS, build, during

pytestmark = pytest.mark.filterwarnings("ignore")
NOT_TRACED = {"from_file": "a script may not reach files"}
# Beside those, the rows with a case that cannot be captured without an example.
_UNSCRIPTED = {
    "this test takes apart a list whose length is not known": """
        atleast_1d atleast_2d atleast_3d broadcast_tensors chunk dsplit gradient histogramdd hsplit meshgrid nonzero
        split split_copy split_with_sizes split_with_sizes_copy tensor_split unbind unbind_copy vsplit where
    """,
    "its Python needs the sizes or the memory of a tensor": """
        Tensor.dim_order Tensor.view frombuffer asarray lobpcg pca_lowrank svd_lowrank nn.functional.embedding
        nn.functional.linear_cross_entropy tensordot
    """,
    "its Python promotes dtypes": """
        nn.functional.gaussian_nll_loss nn.functional.huber_loss nn.functional.kl_div nn.functional.l1_loss
        nn.functional.mse_loss nn.functional.multilabel_soft_margin_loss nn.functional.smooth_l1_loss
        nn.functional.triplet_margin_with_distance_loss
    """,
    "it is called through the class": " ".join(
        f"Tensor.__r{name}__" for name in ["add", "sub", "mul", "truediv", "pow", "mod", "floordiv"]
    ),
    "its rule needs the sizes": " ".join(f"nn.grad.conv{dims}d_{of}" for dims in "123" for of in ("input", "weight")),
    "both operands are numbers": "add sub",
    "a subscript is True or False, or steps backwards": "Tensor.__getitem__ Tensor.__setitem__",
    "it has static keys": "nn.functional.multi_head_attention_forward",
}
NOT_SCRIPTED = NOT_TRACED | {name: why for why, names in _UNSCRIPTED.items() for name in names.split()}
NOT_RUN_BY_PYTORCH = {
    "native_dropout": "its interpreter fails on a `train` of None",
    "Tensor.view": "its TorchScript has no view as another dtype",
}
NOT_RUN_HERE = NOT_TRACED


def some_rows(count):
    rows = ROWS if os.environ.get("RUSHLIGHT_TABLE") == "all" else random.Random(count).sample(ROWS, count)
    return pytest.mark.parametrize("row", rows, ids=lambda row: row.name)


class Boxed(rushlight.nn.Module):
    """A trace returns only tensors."""

    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, *tensors):
        return boxed(self.inner(*tensors))


def boxed(value):
    if isinstance(value, tuple | list):
        return tuple(boxed(each) for each in value if each is not None)
    return value if rushlight.is_tensor(value) else rushlight.tensor(value)


def traced(sample):
    return rushlight.jit.trace(sample.module, sample.example, check_trace=False)


def scripted(sample):
    def call(tensors: tuple[(rushlight.Tensor,) * len(sample.example)]):
        return sample.module(*tensors)

    return rushlight.jit.script(call)


def loaded(script, lib):
    """A function of our tensors that runs the script's file in `lib`."""
    module = lib.jit.load(io.BytesIO(script.save_to_buffer()))

    def call(*inputs):
        lib.manual_seed(0)
        inputs = handed_over(inputs, rushlight, lib)
        return handed_over(
            module(inputs) if isinstance(script, rushlight.jit.ScriptFunction) else module(*inputs), lib, rushlight
        )

    return call


def pytorchs_call(sample):
    """The sample's module in PyTorch, with its example. None if PyTorch does not take the call."""
    try:
        module, example = module_of(torch, sample.row.name, *build(torch, sample.case, sample.dtype))
        module(*example)
    except (*ERRORS, AttributeError, AssertionError):
        return None
    return module, example


def check_row(row, capture, lib, listed):
    """Only a row that is listed may have a case that raises as it is captured or run. No case gives a wrong result."""
    errors = []
    for sample in samples_of(row):
        if row.name == "result_type" or (lib is torch and not pytorchs_call(sample)):
            continue
        sample.module = Boxed(sample.module)
        with during(row, sample.case, sample.dtype):
            try:
                function = loaded(capture(sample), lib)
                function(*sample.others)
            except (*ERRORS, rushlight.jit.Error, torch.jit.Error) as error:
                errors.append(f"case {row.cases.index(sample.case)}: {str(error)[:300]}")
                continue
            # The larger inputs repeat their rows, and libraries differ on singular matrices.
            for inputs in sample.others, *(sample.larger[:2] if lib is rushlight else ()):
                if row.name not in NARROW or works(function, inputs):
                    sample.check(function, inputs)
    assert not errors or row.name in listed, errors


@some_rows(60)
def test_a_trace_computes_what_the_call_does(row):
    check_row(row, traced, rushlight, REFUSED | NOT_TRACED)


@some_rows(40)
def test_a_script_computes_what_the_call_does(row):
    check_row(row, scripted, rushlight, REFUSED | NOT_SCRIPTED)


@some_rows(10)
def test_pytorch_runs_a_trace(row):
    check_row(row, traced, torch, REFUSED | NOT_TRACED | NOT_RUN_BY_PYTORCH)


@some_rows(11)
def test_pytorch_runs_a_script(row):
    check_row(row, scripted, torch, REFUSED | NOT_SCRIPTED | NOT_RUN_BY_PYTORCH)


@some_rows(12)
def test_pytorchs_trace_runs_here(row):
    errors = []
    for sample in samples_of(row):
        if not (call := pytorchs_call(sample)):
            continue
        try:
            script = torch.jit.trace(*call, check_trace=False)
            theirs = loaded(script, torch)
            theirs(*sample.example)
        except (*ERRORS, AssertionError):
            continue
        with during(row, sample.case, sample.dtype):
            try:
                ours = loaded(script, rushlight)
                ours(*sample.example)
            except (NotImplementedError, RuntimeError) as error:
                errors.append(str(error)[:300])
                continue
            if row.name in REFUSED:  # PyTorch's trace leaves the call out, so its file is the oracle.
                sample.module = theirs
            sample.check(ours, sample.example)
    assert not errors or row.name in NOT_RUN_HERE, errors
