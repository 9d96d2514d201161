"""Runs the sparse rows of the table of samples on Rushlight and on PyTorch.

PyTorch has many operators and derivatives in only some layouts. Elsewhere the oracle is its dense operator.
"""

import math
import random
from itertools import groupby, islice

import numpy as np
import pytest
import torch

import rushlight
from tests import samples, test_operators  # noqa: F401
from tests.compare import assert_same, assert_same_form, is_sparse, leaves, parts_of
from tests.scaling import TAKES_ALL
from tests.table import COO, ROWS, SPARSE_ROWS, Bad, T
from tests.test_operators import ERRORS, build, call, during, find, good_cases

pytestmark = pytest.mark.filterwarnings("ignore")
# The operators whose `grad_fn` or gradient has another form than in PyTorch, and why.
OTHER_NODES = {
    "Tensor.fill_": "PyTorch numbers it differently for each layout",
}
BY_STRIDES = {"add", "sub"}  # Whether they merge repeats depends on the strides of the values.
MASKED_GRADIENTS = {"select", "Tensor.__getitem__"}  # For one element, PyTorch makes a gradient of the whole size.
UNLIKE_DENSE = {
    "mul": "a place that is not stored stays zero beside an infinity",
    "div": "and beside a zero",
    **dict.fromkeys(("Tensor.dense_dim", "Tensor.sparse_dim", "Tensor.is_contiguous"), "it asks about the layout"),
}


def every(rows):
    return pytest.mark.parametrize("row", list(rows), ids=lambda row: f"{row.name}-{row.layout}")


def sampled(rows, takes_all=TAKES_ALL):
    """A seeded quarter of each operator's rows, or one."""
    for name, group in groupby(sorted(rows, key=lambda row: row.name), lambda row: row.name):
        group = list(group)
        yield from group if takes_all else random.Random(name).sample(group, math.ceil(len(group) / 4))


def runs_on_pytorch(row, case, dtypes, name=None):
    return () if row.is_broken else test_operators.runs_on_pytorch(row, case, dtypes, name=name)


def densified(values):
    return [each.to_dense() if is_sparse(each) else each for each in leaves(values)]


def call_dense(row, case, dtype):
    arguments, keywords = build(torch, case, dtype, finish=lambda tensor, _: tensor.to_dense())
    return (find(torch, row.name) if row.dense is True else row.dense)(*arguments, **keywords)


def assert_same_pattern(ours, theirs):
    assert ours._nnz() == theirs._nnz()
    assert not theirs.is_sparse or ours.is_coalesced() == theirs.is_coalesced()
    assert_same(parts_of(ours)[:-1], parts_of(theirs)[:-1])


def assert_well_formed(tensor):
    """Its parts pass every check of PyTorch's."""
    *indices, values = parts_of(tensor.detach())
    parts = [
        *(torch.tensor(each.numpy()).contiguous() for each in indices),
        torch.zeros(tuple(values.shape)),
        tuple(tensor.shape),
    ]
    if tensor.is_sparse:
        torch.sparse_coo_tensor(*parts, is_coalesced=tensor.is_coalesced(), check_invariants=True)
    else:
        torch.sparse_compressed_tensor(*parts, layout=find(torch, str(tensor.layout)[6:]), check_invariants=True)


def check(row, ours, theirs):
    assert_same(ours, theirs, row.slack) if row.is_initialised else assert_same_form(ours, theirs)
    for mine, expected in zip(leaves(ours), leaves(theirs), strict=True):
        if is_sparse(expected) and row.same_pattern:
            assert_same_pattern(mine, expected)


@every(SPARSE_ROWS)
def test_values(row):
    for case in good_cases(row):
        dtypes = random.Random(f"{row.name} {row.layout} {row.cases.index(case)}").sample(row.dtypes, len(row.dtypes))
        compared = dict(islice(runs_on_pytorch(row, case, dtypes), None if TAKES_ALL else 2))
        for at, dtype in enumerate(compared or [each for each in ("float64", "complex128") if each in row.dtypes]):
            try:
                expected = compared[dtype] if compared else call_dense(row, case, dtype)
            except ERRORS:
                assert dtype == "complex128"
                continue
            with during(row, case, dtype):
                result = call(
                    rushlight, row.name, *build(rushlight, case, dtype, strided=at % 2 and row.name not in BY_STRIDES)
                )
                check(row, result, expected) if compared else assert_same(densified(result), expected, row.slack)
                for each in filter(is_sparse, leaves(result)):
                    assert_well_formed(each)
    for case in (case for case in row.cases if isinstance(case, Bad)):
        # In the other layouts PyTorch often does not get to the fault, or misses it and crashes.
        kinds = ERRORS
        if row.layout in COO:
            with pytest.raises(ERRORS) as theirs:
                call(torch, row.name, *build(torch, case, "float32"))
            kinds = tuple(filter(theirs.errisinstance, ERRORS))
        with during(row, case, "float32"), pytest.raises(kinds, match=r"\w\(\): "):
            call(rushlight, row.name, *build(rushlight, case, "float32"))


@every(sampled(SPARSE_ROWS))
def test_other_forms(row):
    """The method, the in-place method and `out=`, wherever PyTorch has them, and that no argument is written."""
    short, dtype = row.name.removeprefix("Tensor."), "float64" if "float64" in row.dtypes else row.dtypes[0]
    for case in good_cases(row):
        for name in {row.name, *(f"Tensor.{form}" for form in (short, f"{short}_") if hasattr(torch.Tensor, form))}:
            for _, expected in runs_on_pytorch(row, case, [dtype], name=name):
                arguments, keywords = build(rushlight, case, dtype)
                is_write = name.endswith("_") and not name.endswith("__")
                with during(row, case, f"{dtype}, as {name}"):
                    result = call(rushlight, name, arguments, keywords)
                    (assert_same if row.is_initialised else assert_same_form)(result, expected)
                    assert not is_write or result is arguments[0]
                    assert_same(arguments[is_write:], build(rushlight, case, dtype)[0][is_write:])
        for _, expected in runs_on_pytorch(row, case, [dtype]):
            if isinstance(expected, torch.Tensor) and row.is_initialised and not row.name.startswith("Tensor."):
                arguments, keywords = build(rushlight, case, dtype)
                out = rushlight.zeros_like(call(rushlight, row.name, arguments, keywords))
                if "out" in find(rushlight, row.name).__signature__.parameters:
                    assert call(rushlight, row.name, arguments, keywords | {"out": out}) is out
                    assert_same(out, expected)


def test_any_other_operator_is_right_or_names_the_layout():
    """Each row for dense tensors, with its first argument made sparse."""

    def run(row, is_sparse):
        (first, *rest), keywords = build(rushlight, good_cases(row)[0], "float64")
        first = first.masked_fill(first < 0, 0)
        return call(rushlight, row.name, (first.to_sparse() if is_sparse else first, *rest), keywords)

    served = 0
    for row in ROWS:
        cases = good_cases(row)
        if "float64" not in row.dtypes or not row.is_initialised or row.name in UNLIKE_DENSE or row.invariant:
            continue
        if not cases or not cases[0].arguments or not isinstance(cases[0].arguments[0], T):
            continue
        try:
            expected = run(row, False)
        except ERRORS:
            continue
        with during(row, cases[0], row.name):
            try:
                result = run(row, True)
            except RuntimeError as error:
                assert "sparse" in str(error)
                continue
            assert_same(densified(result), expected, 100)
        served += 1
    assert served > 100


def gradients(lib, row, case, dtype, device="cpu"):
    """The results, the leaves, and their gradients for a random weighted sum."""
    inputs = []

    def track(tensor, spec):
        tensor = tensor.to(device)
        if not spec.grad or not (tensor.is_floating_point() or tensor.is_complex()):
            return tensor
        inputs.append(tensor.requires_grad_())
        return tensor.clone()

    def total(outputs):
        terms = []
        for seed, output in enumerate(densified(outputs)):
            if getattr(output, "requires_grad", False):
                weights = lib.tensor(np.random.default_rng(seed).random(tuple(output.shape)), device=device)
                terms.append(((output.real + 0.5 * output.imag if output.is_complex() else output) * weights).sum())
        return sum(terms)

    results = call(lib, row.name, *build(lib, case, dtype, finish=track))
    if isinstance(loss := total(results), int):
        return results, [], []
    found = lib.autograd.grad(loss * loss / 2 + loss, inputs, allow_unused=True)
    return results, inputs, found


def differentiable_cases(row):
    for case in good_cases(row):
        for dtype in sorted({"float64", "complex128"} & {*row.dtypes}):
            if dtype == "float64" or any(runs_on_pytorch(row, case, [dtype])):
                yield case, dtype


@every(sampled(row for row in SPARSE_ROWS if row.gradients and not row.is_broken))
def test_gradients_are_those_of_pytorch(row):
    """Wherever it has them: in layout, in values, and in the name of the node."""
    for case, dtype in differentiable_cases(row):
        try:
            expected, inputs, wanted = gradients(torch, row, case, dtype)
        except ERRORS:
            continue
        with during(row, case, dtype):
            results, _, found = gradients(rushlight, row, case, dtype)
            for result, model in zip(leaves(results), leaves(expected), strict=True):
                name = type(getattr(model, "grad_fn", None)).__name__
                assert (
                    name in (type(getattr(result, "grad_fn", None)).__name__, "NotImplemented")
                    or row.name in OTHER_NODES
                )
            for input, mine, theirs in zip(inputs, found, wanted, strict=True):
                if row.name in MASKED_GRADIENTS and not is_sparse(theirs):
                    theirs = theirs.sparse_mask(input.detach().coalesce() if input.is_sparse else input.detach())
                if row.name == "matmul" and not is_sparse(input):
                    theirs = theirs.to_dense()  # Beside a sparse vector, PyTorch gives a dense matrix a sparse one.
                assert_same(mine, theirs, 100 * row.slack)


@every(sampled(row for row in SPARSE_ROWS if row.gradients))
def test_derivatives_agree_with_differences(row):
    """To the second order, with respect to the stored values. PyTorch lacks most of these."""
    for case, dtype in differentiable_cases(row):
        models = []

        def values_of(tensor, spec, models=models):
            if spec.grad and (tensor.is_floating_point() or tensor.is_complex()):
                models.append(tensor)
            return tensor

        def function(*given, case=case, dtype=dtype):
            waiting = list(given)

            def rebuilt(tensor, spec):
                if not spec.grad or not (tensor.is_floating_point() or tensor.is_complex()):
                    return tensor
                if not is_sparse(tensor):
                    return waiting.pop(0).clone()
                parts = *parts_of(tensor)[:-1], waiting.pop(0).clone(), tensor.shape
                if tensor.is_sparse:
                    return rushlight.sparse_coo_tensor(*parts, is_coalesced=tensor.is_coalesced())
                return rushlight.sparse_compressed_tensor(*parts, layout=tensor.layout)

            return tuple(densified(call(rushlight, row.name, *build(rushlight, case, dtype, finish=rebuilt))))

        build(rushlight, case, dtype, finish=values_of)
        given = tuple((parts_of(each)[-1] if is_sparse(each) else each).requires_grad_() for each in models)
        with during(row, case, dtype):
            if any(getattr(each, "requires_grad", False) for each in function(*given)):
                for checker in [rushlight.autograd.gradcheck, rushlight.autograd.gradgradcheck][: row.gradients]:
                    checker(function, given, fast_mode=True, check_undefined_grad=False)
