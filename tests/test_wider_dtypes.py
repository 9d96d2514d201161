"""Arithmetic in the dtypes that PyTorch can only store. A wider dtype that holds the same values is the oracle."""

import numpy as np
import pytest

import rushlight as torch
from tests.compare import as_array, leaves

ON_PAIRS = (
    "add sub mul floor_divide remainder fmod pow maximum minimum lt eq bitwise_and bitwise_xor bitwise_left_shift"
)
ALONE = [
    lambda x: (x.sum(), x.prod(1), x.cumsum(0), x.amax(0), x.max(1), x.argmin(), x.sort(), x.unique(), x.median()),
    lambda x: (x @ x.T, x[[1, 0]], x.flip(0), x.tril(), x.clamp(2, 5), x / 2, x.sqrt(), x.nonzero(), x.roll(1)),
    lambda x: (x.clone().index_add_(0, torch.tensor([1, 1]), x), x.where(x > 3, x * 2), x.cummax(1), x.topk(2)),
]
ON_COMPLEX = [
    lambda z: (z + z, z * z, z / (z + 9), z**2, z.exp(), z.sqrt(), z.log(), z.tanh(), z.abs(), z.angle(), z.conj()),
    lambda z: (z.sum(0), z.mean(), z.prod(1), z.cumsum(1), z.var(), z.norm(), z @ z.mH, z[0].dot(z[1]), z == z[0]),
    lambda z: (z[[1, 0]], z.tril(), torch.cat([z, z]), z.masked_fill(z.real > 0, 1j), torch.fft.fft(z)),
]


@pytest.mark.parametrize("dtype", ["uint16", "uint32", "uint64"])
@pytest.mark.parametrize("name", ON_PAIRS.split())
def test_unsigned_pairs_wrap_as_in_numpy(name, dtype):
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, np.iinfo(dtype).max, 70, dtype, True), rng.integers(1, 9, 70, dtype)
    spelling = {"sub": "subtract", "mul": "multiply", "pow": "power", "lt": "less", "eq": "equal"}.get(name, name)
    result = getattr(torch, name)(torch.from_numpy(a), torch.from_numpy(b)).numpy()
    np.testing.assert_array_equal(result, getattr(np, spelling)(a, b), strict=True)


@pytest.mark.parametrize("dtype", [torch.uint16, torch.uint32, torch.uint64])
@pytest.mark.parametrize("program", ALONE)
def test_unsigned_operators_agree_with_int64(program, dtype):
    x = torch.tensor([[3, 0, 7], [5, 9, 1]])
    assert [each.tolist() for each in leaves(program(x.to(dtype)))] == [each.tolist() for each in leaves(program(x))]


@pytest.mark.parametrize("program", ON_COMPLEX)
def test_complex32_agrees_with_complex64(program):
    z = torch.randn(2, 4, dtype=torch.cfloat, generator=torch.Generator().manual_seed(0)).chalf()
    for narrow, wide in zip(program(z), program(z.cfloat()), strict=True):
        assert narrow.dtype is {torch.complex64: torch.complex32, torch.float32: torch.float16}.get(
            wide.dtype, wide.dtype
        )
        np.testing.assert_allclose(as_array(narrow), as_array(wide), 3e-3, 3e-3)


def test_a_short_addend_is_scaled_without_rounding():
    torch.manual_seed(0)
    matrices = torch.randn(3, 5, 5).bfloat16()
    exact = torch.addmm(*matrices.double(), beta=3.3, alpha=2.1)
    assert torch.addmm(*matrices, beta=3.3, alpha=2.1).equal(exact.bfloat16())
