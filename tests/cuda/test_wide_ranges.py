"""Norms, deviations and distances over the whole range of each dtype."""

import pytest

import rushlight as torch
from tests.wide_ranges import ANY_NUMBERS, CHECKS, REAL_NUMBERS, check_every_scale


@pytest.mark.parametrize("name", ANY_NUMBERS | REAL_NUMBERS)
def test_rows_of_every_scale(name):
    check_every_scale(name, torch.float32, "cuda")


@pytest.mark.parametrize("dtype", [torch.float16, torch.float64], ids=str)
@pytest.mark.parametrize("name", ["norm 2", "normalize 1", "std", "cdist by product", "layer_norm", "batch_norm"])
def test_other_floats(name, dtype):
    check_every_scale(name, dtype, "cuda")


@pytest.mark.parametrize("name", ["norm 2", "normalize 1", "mean", "std", "sgn"])
def test_complex_numbers(name):
    check_every_scale(name, torch.complex64, "cuda")


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
def test_edges(check):
    check("cuda")
