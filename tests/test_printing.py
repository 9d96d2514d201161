"""Tensors print as PyTorch's do."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import rushlight
from tests.table import ALL

EXPRESSIONS = [
    "lib.empty(0)",
    "lib.empty(0, dtype=lib.int64)",
    "lib.empty(2, 0, 3, dtype=lib.bool)",
    "lib.empty(2, 3, device='meta'), lib.empty((), dtype=lib.int64, device='meta'), lib.empty(0, device='meta')",
    "lib.tensor([0.0, -0.0]), lib.tensor([math.nan]), lib.tensor([1.0, -math.inf]), lib.tensor([1e9, 2e9])",
    "lib.tensor([1 + 0.5j, -30 - 2j, complex(math.nan, -math.inf)]), lib.tensor(1e-7j, dtype=lib.cdouble)",
    "lib.arange(2400.0).view(2, 30, 40), lib.arange(5000).view(1000, 5), lib.ones(1001, 1).bool()",
    "lib.randn(17, dtype=lib.float64, requires_grad=True), lib.randn(3, 8, requires_grad=True)[1:].t() * 2",
    "lib.randn(3, 4).max(1), lib.randn(4).sort(), lib.Size([2, 3]), lib.randn(2, 3).shape[1:]",
    "f'{lib.tensor(2.5)}', f'{lib.tensor(2.5):6.2f}', f'{lib.tensor([2.5])}', str(lib.tensor(7))",
    "lib.float32, lib.device('cuda', 1), str(lib.device('cuda:0')), lib.strided, lib.channels_last",
    "lib.finfo(lib.float32), lib.finfo(lib.bfloat16), lib.finfo(lib.half), lib.finfo(lib.double), lib.iinfo(lib.int8)",
    "lib.quantize_per_tensor(lib.randn(2, 9), 0.1, 3, lib.qint8)",
]


def printed(lib, expression):
    lib.manual_seed(0)
    return repr(eval(expression, {"lib": lib, "math": math}))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_expression(expression):
    assert printed(rushlight, expression) == printed(torch, expression)


@pytest.fixture
def default_options_afterwards():
    yield
    for lib in torch, rushlight:
        lib.set_printoptions(profile="default")


@pytest.mark.usefixtures("default_options_afterwards")
@pytest.mark.parametrize(
    "options",
    [
        {"precision": 2},
        {"sci_mode": True},
        {"sci_mode": False},
        {"linewidth": 30},
        {"threshold": 5, "edgeitems": 1},
        {"profile": "short"},
    ],
)
def test_options(options):
    for lib in torch, rushlight:
        lib.set_printoptions(**options)
    expression = "lib.randn(3, 9), lib.tensor([1e-6, 12.5]), lib.tensor([1.0, 20000.0]), lib.arange(40)"
    assert printed(rushlight, expression) == printed(torch, expression)


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(
    st.lists(st.integers(1, 12), max_size=3),
    st.sampled_from(ALL),
    st.integers(-6, 9),
    st.booleans(),
    st.integers(0, 99),
)
def test_random_tensor(shape, dtype, magnitude, is_whole, seed):
    rng = np.random.default_rng(seed)
    data = rng.standard_normal(shape) * 10.0**magnitude
    data = np.asarray(np.round(data) if is_whole else data)
    data = np.asarray(
        data + 1j * rng.standard_normal(shape) if "complex" in dtype else data.clip(0, 99) if "int" in dtype else data
    )
    ours, theirs = (repr(lib.from_numpy(data).to(getattr(lib, dtype))) for lib in (rushlight, torch))
    assert ours == theirs
