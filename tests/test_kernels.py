"""The CPU kernels on large and uneven shapes, where tiles, tails and threads come into play. NumPy is the oracle."""

import os
import random

import numpy as np
import pytest

import rushlight as torch
from rushlight import _core
from rushlight._base import threads as _threads
from rushlight._devices import cpu
from rushlight._devices.interface import Kernels


def random_layout(rng, shape, dtype="float32", broadcasts=False):
    """An array of `shape` with its dimensions in any order, and with gaps, reversals and repeats."""
    order = rng.sample(range(len(shape)), len(shape)) if rng.random() < 0.5 else list(range(len(shape)))
    steps = [rng.choice([1, 1, 1, 1, 2, -1]) for _ in shape]
    sizes = [1 if broadcasts and rng.random() < 0.3 else shape[dim] for dim in order]
    data = np.random.default_rng(rng.getrandbits(32)).uniform(
        -9, 9, [size * abs(step) for size, step in zip(sizes, steps, strict=True)]
    )
    return data.astype(dtype)[tuple(slice(None, None, step) for step in steps)].transpose(np.argsort(order))


def random_shape(rng):
    shape = [rng.choice([1, 2, 3, 7, 16, 33]) for _ in range(rng.randint(0, 3))]
    shape.insert(
        rng.randint(0, len(shape)), max(int(rng.choice([50, 5000, 150_000]) / np.prod(shape)), 1) + rng.randrange(9)
    )
    return shape


@pytest.mark.parametrize("seed", range(4))
def test_elementwise_and_copies_in_any_layout(seed):
    rng = random.Random(seed)
    for _ in range(40):
        shape, dtypes = (
            random_shape(rng),
            rng.choices(["int8", "int16", "float16", "float32", "float32", "float64"], k=2),
        )
        a, b = (random_layout(rng, shape, dtype, broadcasts=True) for dtype in dtypes)
        out = random_layout(rng, shape, "float64")
        torch.from_numpy(out).copy_(torch.from_numpy(a))
        np.testing.assert_array_equal(out, np.broadcast_to(a, shape))
        torch.from_numpy(out).add_(torch.from_numpy(b), alpha=2)
        np.testing.assert_array_equal(out, np.broadcast_to(a + 2 * b.astype("float64"), shape))
        np.testing.assert_array_equal(torch.from_numpy(a).fmax(torch.from_numpy(b)), np.maximum(a, b))
        np.testing.assert_array_equal(torch.from_numpy(a).clone(), a)


@pytest.mark.parametrize("shape", [(66,), (5000,), (7, 300), (3, 9000)])
def test_formulas_of_numbers_and_columns_match_those_of_whole_tensors(shape):
    x, column = torch.randn(shape), torch.rand(*shape[:-1], 1)
    np.testing.assert_array_equal(x.round(decimals=2), (x * 100).round() / 100)
    for formula in torch.xlogy, torch.logaddexp, torch.remainder, torch.igamma, lambda a, b: torch.lerp(a, a * 2, b):
        for a, b in (x, column), (column, x), (column.expand(shape), column):
            np.testing.assert_array_equal(formula(a, b), formula(a.expand(shape).clone(), b.expand(shape).clone()))


@pytest.mark.parametrize("seed", range(4))
def test_reductions_in_any_layout(seed):
    rng = random.Random(seed)
    for _ in range(40):
        a = random_layout(rng, random_shape(rng), rng.choice(["float32", "float64", "int16"]))
        x, dims = torch.from_numpy(a), tuple(rng.sample(range(a.ndim), rng.randint(1, a.ndim)))
        scale = 2e-6 * np.abs(a.astype("float64")).sum(dims).max()
        np.testing.assert_allclose(x.sum(dims), a.sum(dims, dtype="float64"), 0, scale)
        np.testing.assert_allclose(x.double().var(dims, correction=0), a.var(dims, dtype="float64"), 1e-11, 1e-12)
        np.testing.assert_array_equal(x.amin(dims), a.min(dims))
        np.testing.assert_array_equal(x.argmax(dims[0]), a.argmax(dims[0]))
        np.testing.assert_allclose(x.cumsum(dims[0]), a.cumsum(dims[0], dtype="float64"), 1e-6, 1e-9)
        weights = np.exp(a.astype("float64"))
        np.testing.assert_allclose(x.double().softmax(dims[0]), weights / weights.sum(dims[0], keepdims=True), 1e-10)


@pytest.mark.parametrize("seed", range(4))
def test_products_in_any_layout(seed):
    rng = random.Random(seed)
    for _ in range(40):
        rows, depth, columns = (
            rng.choice([1, 2, 5, 8, 17, 70, 200, 450]) + rng.randrange(3) * (rng.random() < 0.7) for _ in range(3)
        )
        batch, dtype = rng.choice([(), (), (3,)]), rng.choice(["float32", "float64", "int32", "float16"])
        depth *= 11 if rows * columns < 2000 and dtype != "float16" else 1
        a, b = random_layout(rng, (*batch, rows, depth), dtype), random_layout(rng, (depth, columns), dtype)
        expected = a.astype("float64") @ b.astype("float64")
        tolerance = {"float32": 1e-5, "float64": 1e-13, "int32": 0, "float16": 1e-3}[dtype]
        np.testing.assert_allclose(
            torch.from_numpy(a) @ torch.from_numpy(b), expected, tolerance, tolerance * 30 * depth**0.5
        )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16, torch.float16])
def test_dense_layers_of_any_shape(dtype):
    rng = random.Random(0)
    for _ in range(40):
        rows, depth, columns = (rng.choice([1, 1, 3, 8, 13, 40, 130, 420]) + rng.randrange(2) for _ in range(3))
        # Small integers make every sum exact.
        x, weight, bias = (torch.randint(-3, 4, shape) for shape in ((rows, depth), (columns, depth), (columns,)))
        expected = torch.from_numpy(x.numpy() @ weight.numpy().T + bias.numpy()).to(dtype)
        for each in weight.to(dtype), weight.T.to(dtype).contiguous().T:
            assert torch.nn.functional.linear(x.to(dtype), each, bias.to(dtype)).equal(expected)


def test_bfloat16_products_of_any_layout_are_exact_on_small_integers():
    rng = random.Random(0)

    def factor(rows, columns):
        whole = torch.randint(-2, 3, (2 * rows + 1, 2 * columns + 1)).bfloat16()
        whole = rng.choice([whole, whole.T.contiguous().T])
        return whole[:: rng.choice([1, 1, 2, -1]), 1 :: rng.choice([1, 1, 2])][:rows, :columns]

    for _ in range(60):
        rows, depth, columns = (rng.choice([4, 15, 16, 31, 63, 200, 511, 1030]) + rng.randrange(3) for _ in range(3))
        a, b = factor(rows, depth), factor(depth, columns)
        a[0, -1] = float("inf")  # It must not reach other rows through padding.
        start = torch.randint(-2, 3, (len(a), columns)).bfloat16()
        expected = (start.double() - 2 * (a.double() @ b.double())).bfloat16()
        torch.testing.assert_close(start.addmm(a, b, alpha=-2), expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("shape", [(5000, 3), (3001, 15), (700, 31), (3, 900, 2), (40_000, 5)])
def test_thin_tensors_with_ties_and_nan(shape):
    rng = np.random.default_rng(0)
    a = rng.integers(0, 400, shape).astype("float32") // rng.choice([1, 200], shape)
    spoiled = np.where(rng.random(shape) < 2e-4, np.float32("nan"), a)
    for dim in -2, -1:
        for each in a, spoiled, a.astype("int64"), a % 3:
            np.testing.assert_array_equal(torch.from_numpy(each).argmax(dim), each.argmax(dim))
            np.testing.assert_array_equal(torch.from_numpy(each).argmin(dim), each.argmin(dim))
        x, grad = torch.tensor(a / 100, dtype=torch.float64, requires_grad=True), rng.random(shape)
        weights = np.exp(x.detach().numpy()) / np.exp(x.detach().numpy()).sum(dim, keepdims=True)
        result = x.log_softmax(dim)
        result.backward(torch.from_numpy(grad))
        np.testing.assert_allclose(result.detach(), np.log(weights), 1e-12, 1e-12)
        np.testing.assert_allclose(x.grad, grad - weights * grad.sum(dim, keepdims=True), 1e-10, 1e-11)


def test_integers_on_both_sides_of_what_a_double_holds():
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-(2**63), 2**63, 4000) >> np.repeat(rng.integers(0, 63, 250), 16) | 1 for _ in range(2))
    x, y = torch.from_numpy(a), torch.from_numpy(b)
    np.testing.assert_array_equal(x // y, a // b)
    np.testing.assert_array_equal(x % y, a % b)
    for start in range(0, 4000, 40):
        part = a[start : start + 40]
        for dtype in "float32", "float64":
            np.testing.assert_array_equal(torch.from_numpy(part).to(getattr(torch, dtype)), part.astype(dtype))
            floats = (part / 3).astype(dtype)
            np.testing.assert_array_equal(torch.from_numpy(floats).long(), floats.astype("int64"))


def test_short_floats_round_alike_in_vectors_and_alone():
    bits = np.random.default_rng(0).integers(0, 2**32, 2000, dtype="uint32")
    x = torch.from_numpy(np.concatenate([bits, bits & 0xFFFF8000, bits & 0xFFFFF000]).view("float32"))
    for dtype in torch.bfloat16, torch.float16:
        alone = torch.stack([each.to(dtype) for each in x])
        np.testing.assert_array_equal(x.to(dtype).float(), [each.item() for each in alone])


@pytest.mark.parametrize("count", [300, 3001, 70_000])
def test_long_sorts_are_stable(count):
    rng = np.random.default_rng(0)
    wide = rng.integers(-(2**63), 2**63, count)
    for a in wide, wide >> 32, wide >> 31, wide >> 58 << 7, wide * 0, rng.standard_normal(count).astype("float32"):
        np.testing.assert_array_equal(torch.from_numpy(a).argsort(), a.argsort(kind="stable"))
        np.testing.assert_array_equal(torch.from_numpy(a).topk(9).values, np.sort(a)[:-10:-1])


def test_large_gathers_and_scatters():
    rng = np.random.default_rng(0)
    table, rows, values = rng.random((300, 257)), rng.integers(0, 300, 900), rng.random((900, 257))
    x = torch.tensor(table)
    np.testing.assert_array_equal(x[rows], table[rows])
    np.testing.assert_array_equal(x.T[:, rows], table.T[:, rows])
    np.testing.assert_array_equal(x[x > 0.3], table[table > 0.3])
    np.testing.assert_array_equal((x > 0.3).nonzero(), np.argwhere(table > 0.3))
    np.add.at(table, rows, values)
    np.testing.assert_array_equal(x.index_add_(0, torch.tensor(rows), torch.tensor(values)), table)


@pytest.mark.parametrize("columns", [1, 7, 32, 64, 500, 5000])
def test_long_sums_do_not_drift(columns):
    x = torch.full((2**21 // columns, columns), 0.1)
    for dim in 0, 1:
        np.testing.assert_allclose(x.sum(dim), x.size(dim) * x[0, 0].item(), 1e-6)


def test_a_refused_write_changes_nothing():
    x = torch.arange(100_000)
    divisors, positions = x.flip(0), x + 1
    for write in (
        lambda: x.floor_divide_(divisors),
        lambda: x.scatter_(0, positions, 0),
        lambda: x.index_put_((positions,), x[0]),
    ):
        with pytest.raises((RuntimeError, IndexError)):
            write()
    assert x.equal(torch.arange(100_000))


@pytest.mark.parametrize("dtype", [torch.complex64, torch.complex128])
def test_a_complex_product_is_never_fused(dtype):
    a, b = torch.randn(2, 4088, dtype=dtype)
    expected = torch.complex(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)
    assert (a * b).equal(expected) and a.clone().mul_(b).equal(expected)


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/\n", {"cpu.max": "250000 100000"}, 2.5),
        ("0::/\n", {"cpu.max": "max 100000"}, float("inf")),
        ("0::/pod/box\n", {"pod/cpu.max": "100000 100000", "pod/box/cpu.max": "400000 100000"}, 1),
        ("4:memory:/\n3:cpu,x:/box\n", {"cpu,x/cpu.cfs_quota_us": "3000", "cpu,x/cpu.cfs_period_us": "1000"}, 3),
        ("3:cpuacct,cpu:/\n", {"cpu,cpuacct/cpu.cfs_quota_us": "3", "cpu,cpuacct/cpu.cfs_period_us": "2"}, 1.5),
        ("3:cpuacct,cpu:/box/job\n0::/\n", {"cpu/job/cpu.cfs_quota_us": "2", "cpu/job/cpu.cfs_period_us": "1"}, 2),
        ("0::/host/box/job\n", {"cpu.max": "4 1", "job/cpu.max": "3 1"}, 3),
        ("3:cpu:/\n", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, float("inf")),
    ],
)
def test_container_quotas_are_read(tmp_path, membership, files, cores):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert _threads._container_cores(str(tmp_path), str(tmp_path / "membership")) == cores


def test_the_cpu_supplies_the_whole_interface():
    native_memory = {"allocate", "copy_block", "copy_soon"}
    assert [
        name for name in dir(Kernels) if name[0] != "_" and name not in native_memory and not hasattr(cpu, name)
    ] == []


def test_the_stub_names_everything_in_the_native_module():
    with open(os.path.join(os.path.dirname(torch.__file__), "_core.pyi")) as stub:
        declared = set(stub.read().replace("(", " ").replace(":", " ").split())
    assert [name for name in vars(_core) if name[0] != "_" and name not in declared] == []
