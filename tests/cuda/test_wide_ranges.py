"""Norms, deviations and distances over the whole range of each dtype."""

import pytest

import rushlight as torch
from rushlight._devices.cuda import nvidia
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


# `cov` checks its degrees of freedom on the host.
@pytest.mark.parametrize("name", sorted((ANY_NUMBERS | REAL_NUMBERS).keys() - {"corrcoef"}))
def test_nothing_waits_for_the_gpu(name, monkeypatch):
    x, calls, call = torch.rand(10, 24).cuda().requires_grad_(), [], nvidia.Context._call
    monkeypatch.setattr(nvidia.Context, "_call", lambda self, *rest: (calls.append(rest[0]), call(self, *rest))[1])
    (ANY_NUMBERS | REAL_NUMBERS)[name][1](x).sum().backward()
    torch.nn.utils.clip_grad_norm_([x], 1.0)
    assert not [each for each in calls if "Synchronize" in each]
    x.grad.cpu()
    assert [each for each in calls if "Synchronize" in each]
