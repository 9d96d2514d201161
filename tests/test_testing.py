"""`testing.assert_close` and `testing.make_tensor`."""

import math

import numpy as np
import pytest
import torch

import rushlight
from tests.compare import on_both

CALLS = """
    close(t([1.0]), t([1.00001])); close(t([1.0]), t([1.00002])); close(t([1.0]).half(), t([1.001]).half())
    close(t([1.0]).double(), t([1.000001]).double()); close(t([100.0]).bfloat16(), t([101.0]).bfloat16())
    close(t([1j]), t([1.00002j])); close(t([2**62]), t([2**62 + 1])); close(t([True]), t([False]))
    close(t([1]), t([3]), rtol=0, atol=2); close(t([1]), t([3]), rtol=0.5, atol=0); close(1, 1, rtol=1)
    close(t([inf]), t([inf])); close(t([inf]), t([-inf])); close(t([1.0]), t([inf])); close(t([nan]), t([nan]))
    close(t([nan]), t([nan]), equal_nan=True); close(t([1.0]), t([1])); close(t([1.0]), t([1]), check_dtype=False)
    close(t([1.0]).half(), t([1.0005]), check_dtype=False); close(t([1.0]), t(1.0)); close(t(1.0), 1.0)
    close(lib.eye(2).t(), lib.eye(2)); close(lib.eye(2).t(), lib.eye(2), check_stride=True); close(t([]), t([]))
    close(t([1.0]).to("meta"), t([1.0])); close(t([1.0]).to("meta"), t([2.0]).to("meta"))
    close(1, 1.0); close(1, 1.0, check_dtype=False); close(1.0, 1 + 1e-8); close(1.0, 1 + 1e-6); close(True, False)
    close(2**70, 2**70); close(None, None); close(None, 1); close("a", "a"); close(np.float32(1), 1.0)
    close(np.ones(2), np.ones(2)); close(np.ones(2), np.zeros(2)); close(np.ones(1), t([1.0]).double())
    close([1], (1,)); close([1], [1, 2]); close({1: 1}, {2: 1}); close([{"a": t(1)}], [{"a": t(2)}])
    close(t([1.0]).requires_grad_(), t([1.0])); lib.testing.assert_allclose([1.0], [1.00005])
    make(2, dtype=lib.int64, requires_grad=True); make(2, dtype=lib.int8, low=1, high=1); make(2, dtype=lib.quint8)
    make(2, dtype=lib.float32, low=20); make(2, dtype=lib.uint8, low=-4, high=-1); make(2, dtype=lib.half, low=nan)
"""


def outcome(lib, code):
    names = {"lib": lib, "np": np, "t": lib.tensor, "inf": math.inf, "nan": math.nan, "close": lib.testing.assert_close}
    try:
        eval(
            code, {**names, "make": lambda *shape, **options: lib.testing.make_tensor(*shape, device="cpu", **options)}
        )
    except (AssertionError, TypeError, ValueError) as error:
        return type(error)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("code", [each.strip() for each in CALLS.replace(";", "\n").split("\n") if each])
def test_verdicts(code):
    assert outcome(rushlight, code) is outcome(torch, code)


def test_the_message_finds_the_worst_element():
    actual, expected = rushlight.tensor([[1.0, 2.0], [3.0, 10.0]]), rushlight.tensor([[1.0, 1.0], [3.0, 8.0]])
    with pytest.raises(AssertionError) as caught:
        rushlight.testing.assert_close({"w": actual}, {"w": expected}, msg=lambda text: f"Weights: {text}")
    for part in "Weights: ", "2 / 4 (50.0%)", "2.0 at index (1, 1), 10.0 for 8.0", "1.0 at index (0, 1)", "['w']":
        assert part in str(caught.value)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "bfloat16", "float32", "complex64"])
@pytest.mark.parametrize("options", [{}, {"low": 0.5, "high": 2.5}, {"noncontiguous": True}, {"exclude_zero": True}])
def test_make_tensor(dtype, options):
    def program(lib):
        made = lib.testing.make_tensor((3, 9), dtype=getattr(lib, dtype), device="cpu", **options)
        return made, made.stride()

    on_both(program)
