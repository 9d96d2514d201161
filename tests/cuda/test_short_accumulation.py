"""The GPU too makes sums of float16 and bfloat16 in float32, and rounds them once."""

import pytest

import rushlight
from tests.accumulations import CASES, check
from tests.cuda.compare import agree
from tests.cuda.conftest import IS_REAL

# The double compiles each kernel anew, so it gets one case for each way through the kernels.
ON_THE_DOUBLE = [
    "scatter_add, 3 rows", "scatter_add along lines, 100000 rows", "scatter_reduce mean, 3 rows",
    "index_reduce prod, 100000 rows", "embedding, 100000 rows", "bags of weighted rows, 3 rows", "cross_entropy",
]  # fmt: skip


@pytest.mark.parametrize("dtype", [rushlight.float16, rushlight.bfloat16][not IS_REAL :], ids=str)
@pytest.mark.parametrize("name", CASES if IS_REAL else ON_THE_DOUBLE)
def test_it_agrees_with_float64(name, dtype):
    check(name, dtype, "cuda")


@pytest.mark.parametrize("rows", [1, 100_000])
def test_a_bad_index_adds_nothing(rows):
    out = rushlight.zeros(rows, dtype=rushlight.bfloat16, device="cuda")
    out.index_add_(0, rushlight.tensor([0, rows], device="cuda"), out.new_ones(2))
    with pytest.raises(IndexError, match=f"index {rows} is out of range"):
        rushlight.cuda.synchronize()
    assert not out.cpu().any()


def test_float16_adam():
    def step(grad):
        param = rushlight.zeros_like(grad)
        param.grad = grad
        rushlight.optim.Adam([param], lr=0.25).step()
        assert param.tolist() == [0, -0.25, 0.25]
        return param

    agree(step, rushlight.tensor([0, 1e-4, -6e4]).half())
