"""Runs the table of samples in forward mode: against PyTorch's tangents, and against the transposed backward pass.

It takes its cases as `test_batching_rules.py` does, and all of them with `RUSHLIGHT_ALL_CASES=1`.
"""

import pytest
import torch

import rushlight as rl
from rushlight.func import jvp
from rushlight.func._derivatives import jvp_of_rows
from tests.compare import assert_same, leaves
from tests.table import ROWS
from tests.test_batching_rules import (
    check_each,
    converted,
    inner_product,
    plain_gradients,
    sampled,
    stacked,
    weights_like,
)
from tests.test_operators import ERRORS

pytestmark = pytest.mark.filterwarnings("ignore")
# Its backward pass has no derivative to transpose, and PyTorch has no tangent for it either.
SMOOTH = [row for row in ROWS if row.gradients and "ctc_loss" not in row.name]
# Here PyTorch's tangents are not the transpose of its gradients. Ours are, and are checked as that.
UNLIKE_PYTORCH = {
    "differences disagree with its tangents": "nn.functional.silu scatter_reduce triangular_solve nan_to_num",
    "it takes another side at a kink or a tie": "prelu nn.functional.prelu median nanmedian",
    "only its gradients pass through the clamp": "nn.functional.gaussian_nll_loss nn.functional.cosine_similarity",
    "it reads the triangle that the operator ignores": "cholesky_inverse",
}
# With `padding_idx` or `scale_grad_by_freq`, their gradients are by design not their derivatives.
ALTERED_GRADIENTS = "embedding nn.functional.embedding"
# These have derivatives only in Hermitian directions.
HERMITIAN = "cholesky linalg.cholesky linalg.cholesky_ex linalg.eigh"


def unique(row, results):
    return leaves(row.invariant(tuple(results) if len(results) > 1 else results[0])) if row.invariant else results


def check_cases(row, check):
    """Call `check(sample, function, primals)` where the backward pass works."""

    def check_and_owe(sample):
        of_smooth, primals = sample.of_smooth(sample.samples[0])

        def function(*chosen):
            return unique(row, of_smooth(*chosen))

        # The mean of nothing is NaN, and so is its tangent. Draws and short floats differ between the libraries.
        if not primals or not all(each.numel() and each.itemsize > 2 for each in primals) or sample.is_random():
            return False
        is_owed = bool(sample.on_pytorch(sample.samples[0], differentiates=True))
        try:
            has_gradients = bool(of_smooth(*primals) and plain_gradients(function, primals))
        except ERRORS:
            if is_owed:
                raise
            return False
        if has_gradients:
            check(sample, function, primals)
        return is_owed

    check_each(row, ("float64", "complex128"), check_and_owe)


def tangents_in(lib, sample, tangents):
    """For each floating result, its tangent, by dual tensors and with gradients off."""
    forward_ad, tensors = lib.autograd.forward_ad, converted(sample.samples[0], lib)
    with forward_ad.dual_level(), lib.no_grad():
        for at, tangent in zip(sample.smooth, converted(tangents, lib), strict=True):
            tensors[at] = forward_ad.make_dual(tensors[at], tangent)
        results = [each for each in sample(*tensors, lib=lib) if each.is_floating_point() or each.is_complex()]
        pairs = list(map(forward_ad.unpack_dual, unique(sample.row, results)))
        return [lib.zeros_like(value) if tangent is None else tangent.clone() for value, tangent in pairs]


def assert_same_number(sample, found, expected):
    dtype = min((sample.samples[0][at].dtype.to_real() for at in sample.smooth), key=lambda each: each.itemsize)
    assert_same(found.to(dtype), expected.to(dtype), (1e4 if dtype is rl.float64 else 100) * sample.row.slack)
    sample.compared += 1


def check_transposes(sample, function, primals, pushed, tangents):
    backward = inner_product(plain_gradients(function, primals), tangents)
    assert_same_number(sample, inner_product(weights_like(pushed), pushed), backward)


@sampled(SMOOTH)
def test_tangents_are_pytorchs(row):
    def check(sample, function, primals):
        tangents = weights_like(primals, 2)
        if row.name in HERMITIAN.split():
            tangents = [each + each.mH for each in tangents]
        try:
            theirs = tangents_in(torch, sample, tangents)
        except ERRORS:
            theirs = None
        if theirs is None or row.name in " ".join(UNLIKE_PYTORCH.values()).split():
            return check_transposes(sample, function, primals, jvp(function, primals, tuple(tangents))[1], tangents)
        assert_same(tangents_in(rl, sample, tangents), theirs, 100 * row.slack)
        sample.compared += 1

    check_cases(row, check)


@sampled(SMOOTH)
def test_batched_tangents(row):
    def check(sample, function, primals):
        tangents = [tuple(weights_like(primals, phase)) for phase in range(2)]
        pushed = [jvp(function, primals, each)[1] for each in tangents]
        if row.name not in ALTERED_GRADIENTS.split():
            check_transposes(sample, function, primals, pushed[0], tangents[0])
        assert_same(jvp_of_rows(function, primals, stacked(tangents)), stacked(pushed), 100 * row.slack)
        sample.compared += 1

    check_cases(row, check)


@sampled(row for row in SMOOTH if row.gradients > 1 and row.name not in ALTERED_GRADIENTS.split())
def test_second_derivatives_agree_in_every_order_of_modes(row):
    def check(sample, function, primals):
        first, second = (tuple(weights_like(primals, phase)) for phase in (2, 3))

        def loss(*chosen):
            # Squaring makes the second derivative pass through the first, even for a linear operator.
            results = function(*chosen)
            return inner_product(weights_like(results), [each * each for each in results])

        def slope(*chosen):
            return jvp(loss, chosen, first)[1]

        def unrecorded_gradients(*chosen):
            inputs = [each.view_as(each).requires_grad_() for each in chosen]
            return rl.autograd.grad(
                loss(*inputs) + 0 * inputs[0].real.clamp(0, 0).nansum(), inputs, materialize_grads=True
            )

        places = tuple(range(len(primals)))
        gradients = rl.func.grad(loss, places)
        expected = inner_product(rl.func.grad(lambda *x: inner_product(gradients(*x), first), places)(*primals), second)
        found = [
            jvp(slope, primals, second)[1],
            inner_product(rl.func.grad(slope, places)(*primals), second),
            inner_product(jvp(unrecorded_gradients, primals, second)[1], first),
        ]
        for each in found:
            assert_same_number(sample, each, expected)

    check_cases(row, check)
