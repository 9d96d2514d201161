"""Runs the table of samples on conjugated and negated views, and compares with tensors that hold the same values.

By default it takes two cases from each row. With `RUSHLIGHT_ALL_CASES=1` it takes all.
"""

import pytest

import rushlight as rl
from tests.compare import assert_same, leaves
from tests.scaling import TAKES_ALL, specs_of, tensors_in
from tests.table import ROWS, Named
from tests.test_operators import ERRORS, build, call, check, during, good_cases, runs_on_pytorch

pytestmark = pytest.mark.filterwarnings("ignore")
# As in PyTorch, these tell a view from a copy.
DIFFERENT = {"is_conj", "is_neg", "Tensor.detach_"}
CHOSEN = [row for row in ROWS if row.name not in DIFFERENT and any(map(specs_of, good_cases(row)))]


def as_flipped(tensor):
    """The same values, in a view whose memory holds others."""
    if tensor.is_complex():
        return tensor.conj_physical().conj()
    return tensor.neg()._neg_view() if tensor.dtype.is_signed else tensor


def outcome(row, name, case, dtype, present, differentiates):
    """The results, the inputs as the call leaves them, and the gradients."""
    inputs, sources = [], []

    def finish(tensor, spec):
        if differentiates and spec.grad and tensor.dtype._is_inexact:
            sources.append(tensor.requires_grad_())
        inputs.append(present(tensor))
        return inputs[-1]

    results = call(rl, name, *build(rl, case, dtype, finish=finish))
    smooth = [each for each in tensors_in(row.invariant(results) if row.invariant else results) if each.requires_grad]
    if not (sources and smooth):
        return results, inputs, []
    waves = [(rl.arange(each.numel(), dtype=rl.float64).view(each.shape) * 0.7j + 1j).exp() for each in smooth]
    pairs = zip(waves, smooth, strict=True)
    seeds = [present((wave if each.is_complex() else wave.real).to(each.dtype)) for wave, each in pairs]
    return results, inputs, rl.autograd.grad(smooth, sources, seeds, materialize_grads=True)


def forms_of(row):
    last = row.name.rpartition(".")[2]
    is_method = row.name in (last, f"Tensor.{last}") and hasattr(rl.Tensor, f"{last}_")
    return [row.name, f"Tensor.{last}_"] if is_method and f"Tensor.{last}_" not in DIFFERENT else [row.name]


@pytest.mark.parametrize("row", CHOSEN, ids=lambda row: row.name)
def test_views_give_what_their_values_do(row):
    compared = 0
    dtypes = [each for each in ("complex128", "float64") if each in row.dtypes] or row.dtypes[-1:]
    cases = [each for each in good_cases(row) if specs_of(each)]
    if row.name == "Tensor.view" and any(isinstance(each, Named) for each in cases[0].arguments):
        with pytest.raises(RuntimeError, match="resolve_conj"):
            as_flipped(rl.ones(2)).view(rl.int32)
        return
    for case in cases if TAKES_ALL else cases[:2]:
        for dtype in (*dtypes, *{"int64"}.intersection(row.dtypes)):
            for name in forms_of(row):
                for differentiates in (False, True) if row.gradients and dtype != "int64" else (False,):
                    try:
                        expected = outcome(row, name, case, dtype, rl.clone, differentiates)
                    except ERRORS:
                        continue
                    with during(row, case, f"{dtype}, as {name}"):
                        results, inputs, grads = outcome(row, name, case, dtype, as_flipped, differentiates)
                        check(row, results, expected[0])
                        if row.is_initialised:
                            assert_same((inputs, grads), expected[1:], row.slack)
                    compared += 1
    assert compared


@pytest.mark.parametrize("row", [row for row in CHOSEN if "complex128" in row.dtypes], ids=lambda row: row.name)
def test_a_result_is_conjugated_only_where_pytorchs_is(row):
    """Programs hand the memory of results to other libraries without asking."""
    for case in good_cases(row):
        for dtype, expected in runs_on_pytorch(row, case, ["complex128"]):
            results = call(rl, row.name, *build(rl, case, dtype))
            for ours, theirs in zip(leaves(results), leaves(expected), strict=True):
                if isinstance(ours, rl.Tensor):
                    assert ours.is_conj() <= theirs.is_conj() and ours.is_neg() <= theirs.is_neg()
