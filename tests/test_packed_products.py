"""The fused product, with packed and plain weights, and eager products of short floats. NumPy is the oracle.

Sums of small integers are exact in float32 in any order, so most results must match bit for bit.
"""

import random
from math import inf, nan

import numpy as np
import pytest

import rushlight as torch
from rushlight import _core
from rushlight._devices.cpu.epilogue import Epilogue
from rushlight._devices.cpu.packed import PackedMatrix, linear
from rushlight._devices.device import device
from rushlight._dispatch.fused import fused
from rushlight.nn import functional

DTYPES = [torch.float32, torch.bfloat16, torch.float16]
each_dtype = pytest.mark.parametrize("dtype", DTYPES, ids=str)
each_form = pytest.mark.parametrize("prepare", [PackedMatrix, lambda weight: weight], ids=["packed", "plain"])

# Rows, columns and depth, around the sizes of tiles, of blocks and of stretches of the depth.
SHAPES = [
    *[(rows, 70, 300) for rows in (1, 2, 3, 4, 5, 6, 7, 8, 13, 25, 33, 49)],
    *[(14, columns, 33) for columns in (1, 2, 8, 9, 16, 24, 32, 48, 63, 64, 65, 96, 1100)],
    *[(20, 40, depth) for depth in (0, 1, 2, 3, 15, 16, 31, 32, 1024, 1025, 2049, 4200)],
    *[(0, 5, 7), (5, 0, 7), (1, 70_000, 17), (2, 9, 9000), (4200, 3, 20), (800, 130, 17), (210, 200, 2100)],
    *[(3, 300, 250), (8, 700, 101), (1100, 600, 5)],
]


def integers(rng, shape, dtype, layout="rows"):
    values = torch.from_numpy(np.random.default_rng(rng.getrandbits(32)).integers(-3, 4, shape)).to(dtype)
    if layout == "columns":
        return values.mT.contiguous().mT
    if layout == "rows":
        return values
    # What lies between the elements would spoil any sum that took it in.
    step = 2 if layout == "gaps" else 1
    holder = torch.full((*shape[:-1], step * shape[-1] + 3), nan, dtype=dtype)
    return holder[..., 1 : 1 + step * shape[-1] : step].copy_(values)


def any_layout(rng):
    return rng.choice(["rows", "rows", "pitched", "columns", "gaps"])


def exact(tensor):
    return tensor.double().numpy()


def assert_rounded_once(actual, expected):
    np.testing.assert_array_equal(exact(actual), exact(torch.from_numpy(expected).float().to(actual.dtype)))


def program_of(formula):
    return fused(formula).compiled(device("cpu"), torch.float32)


def product(input, weight, epilogue=Epilogue(), dtype=None):  # noqa: B008
    out = torch.empty(len(input), weight.shape[0], dtype=dtype or input.dtype)
    linear(out, input, weight, epilogue)
    return out


@each_dtype
@each_form
def test_every_shape_layout_and_epilogue(dtype, prepare):
    rng, program = random.Random(0), program_of(lambda x: (x - 1) * (x + 2) / 1024)
    for rows, columns, depth in SHAPES * 2:
        input, weight = (integers(rng, (count, depth), dtype, any_layout(rng)) for count in (rows, columns))
        bias, residual = integers(rng, (columns,), dtype), integers(rng, (rows, columns), dtype, any_layout(rng))
        parts = zip((bias, residual, -20, 30, program), Epilogue(), strict=True)
        epilogue = Epilogue(*(rng.choice(pair) for pair in parts))
        holder = torch.full((rows + 1, columns + rng.choice([0, 5])), 7, dtype=rng.choice([dtype, torch.float32]))
        linear(out := holder[:rows, :columns], input, prepare(weight), epilogue)
        sums = exact(input) @ exact(weight).T + sum(exact(each) for each in epilogue[:2] if each is not None)
        sums = sums.clip(epilogue.low, epilogue.high)
        assert_rounded_once(out, (sums - 1) * (sums + 2) / 1024 if epilogue.program else sums)
        assert (holder[rows:] == 7).all()
        assert (holder[:, columns:] == 7).all()


@each_dtype
def test_activations_keep_their_precision_whatever_the_plain_weight(dtype):
    rng = random.Random(1)
    for rows in 1, 5, 60:
        input, weight = integers(rng, (rows, 70), torch.float32) + 4096, integers(rng, (90, 70), dtype)
        assert_rounded_once(product(input, weight), exact(input) @ exact(weight).T)


@each_dtype
@each_form
def test_the_residual_may_be_the_result(dtype, prepare):
    rng = random.Random(2)
    for rows, depth in (2, 50), (30, 50), (30, 2500):
        input, weight, out = (integers(rng, shape, dtype) for shape in ((rows, depth), (100, depth), (rows, 100)))
        expected = exact(input) @ exact(weight).T + exact(out)
        linear(out, input, prepare(weight), Epilogue(residual=out))
        assert_rounded_once(out, expected)


@each_dtype
def test_unpacking_gives_every_bit_back(dtype):
    bits = torch.int32 if dtype is torch.float32 else torch.int16
    for shape in (0, 3), (3, 0), (1, 1), (65, 33), (128, 64), (17, 1001):
        weight = torch.randint(torch.iinfo(bits).min, torch.iinfo(bits).max, shape, dtype=bits).view(dtype)
        for layout in weight, weight.t().contiguous().t(), weight.repeat_interleave(2, 1)[:, ::2]:
            assert torch.equal(PackedMatrix(layout).unpack().view(bits), weight.view(bits))


@each_dtype
@each_form
@pytest.mark.parametrize("rows", [2, 20])
def test_nan_and_infinity_stay_in_their_rows_and_columns(dtype, prepare, rows):
    input, weight = torch.ones(rows, 45, dtype=dtype), torch.ones(50, 45, dtype=dtype)
    input[1, 0], weight[3, 44] = nan, inf
    expected = np.full((rows, 50), 45.0)
    expected[:, 3], expected[1] = inf, nan
    assert_rounded_once(product(input, prepare(weight)), expected)
    assert_rounded_once(product(input, prepare(weight), Epilogue(low=0, high=50)), expected.clip(0, 50))


@each_dtype
@each_form
def test_real_sums_are_accurate_and_the_same_on_any_threads(dtype, prepare):
    torch.manual_seed(0)
    before = torch.get_num_threads()
    for rows, columns, depth in (1, 1000, 576), (7, 600, 700), (40, 330, 2100), (410, 70, 130), (300, 4, 900):
        input, weight = torch.randn(rows, depth, dtype=dtype), torch.randn(columns, depth, dtype=dtype)
        results = []
        try:
            for count in 1, 2, 3, 7:
                torch.set_num_threads(count)
                results.append(product(input, prepare(weight), dtype=torch.float32))
        finally:
            torch.set_num_threads(before)
        assert all(torch.equal(each, results[0]) for each in results)
        error = np.abs(exact(results[0]) - exact(input) @ exact(weight).T)
        assert (error <= 2**-21 * (np.abs(exact(input)) @ np.abs(exact(weight)).T)).all()


@each_dtype
@each_form
@pytest.mark.parametrize("rows", [1, 20])
def test_subnormal_numbers_count_unless_the_processor_multiplies_bfloat16_itself(dtype, prepare, rows):
    *_, group = _core.cpu.packed_shape(dtype, (1, 1))
    tiny, large, normal = (
        torch.full((64, 64), value, dtype=dtype)
        for value in (torch.finfo(dtype).tiny / 4, 1024, torch.finfo(dtype).tiny)
    )
    for input, weight in (tiny, large), (large, tiny), (normal, large / 2**20):
        expected = exact(input[:rows]) @ exact(weight).T
        assert expected.all()
        assert_rounded_once(product(input[:rows], prepare(weight), dtype=torch.float32), expected * (group == 1))
    assert_rounded_once(product(normal[:rows], prepare(large)), exact(normal[:rows]) @ exact(large).T)


@each_dtype
def test_eager_products(dtype):
    rng = random.Random(3)
    for rows, columns, depth in SHAPES:
        input, weight = (integers(rng, (count, depth), dtype, any_layout(rng)) for count in (rows, columns))
        bias, addend = integers(rng, (columns,), dtype), integers(rng, (rows, columns), dtype)
        sums = exact(input) @ exact(weight).T
        assert_rounded_once(input @ weight.t(), sums)
        assert_rounded_once(functional.linear(input, weight, bias), sums + exact(bias))
        assert_rounded_once(addend.clone().addmm_(input, weight.t(), alpha=-2), exact(addend) - 2 * sums)
    for batch, rows, columns, depth in (50, 3, 4, 5), (3, 1, 70, 64), (5, 40, 33, 64), (3, 130, 70, 300):
        a, b = (integers(rng, (batch, *shape), dtype, any_layout(rng)) for shape in ((rows, depth), (depth, columns)))
        assert_rounded_once(a @ b, exact(a) @ exact(b))


@each_form
def test_what_does_not_fit_is_refused(prepare):
    out, input, weight = torch.empty(4, 6), torch.ones(4, 5), prepare(torch.ones(6, 5))
    for arguments, message in [
        ((out, torch.ones(4, 6), weight, Epilogue()), "do not give"),
        ((out, torch.ones(5), weight, Epilogue()), "do not give"),
        ((torch.empty(4, 7), input, weight, Epilogue()), "do not give"),
        ((torch.empty(6, 4).t(), input, weight, Epilogue()), "contiguous rows"),
        ((out, input, weight, Epilogue(torch.ones(5))), "a bias of shape"),
        ((out, input, weight, Epilogue(None, torch.ones(6))), "a residual of shape"),
        ((out.double(), input, weight, Epilogue()), "float64"),
        ((out, input, weight, Epilogue(program=fused(lambda x, y: x + y).compiled(device("cpu"), out.dtype))), "one"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            linear(*arguments)


def test_only_matrices_of_floats_are_packed_and_panels_must_be_whole():
    with pytest.raises(RuntimeError, match="2 dimensions"):
        PackedMatrix(torch.ones(3))
    with pytest.raises(NotImplementedError, match="cannot be packed"):
        PackedMatrix(torch.ones(3, 3, dtype=torch.float64))
    weight = PackedMatrix(torch.ones(6, 5))
    with pytest.raises(RuntimeError, match="takes no input"):
        product(torch.ones(4, 5).half(), weight)
    weight.panels = weight.panels[:, :4]
    with pytest.raises(RuntimeError, match="do not hold"):
        product(torch.ones(4, 5), weight)
