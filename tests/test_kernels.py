"""The CPU kernels on large and uneven shapes, where tiles, tails and threads come into play. NumPy is the oracle."""

import os
import random

import mpmath
import numpy as np
import pytest

import rushlight as torch
from rushlight import _core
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


def test_results_do_not_depend_on_the_thread_count():
    torch.manual_seed(0)
    a, b, rows = torch.randn(700, 531), torch.randn(531, 300), torch.randint(9, (700,))

    def results(threads):
        torch.set_num_threads(threads)
        made = [
            a.sum(),
            a.sum(0),
            a.var(1),
            a @ b,
            a[:1] @ b,
            a @ b[:, 0],
            a.softmax(0),
            a.exp(),
            a[:9].index_add(0, rows, a),
        ]
        return [each.numpy().tobytes() for each in made]

    before = torch.get_num_threads()
    try:
        assert results(1) == results(2) == results(7)
    finally:
        torch.set_num_threads(before)


@pytest.mark.filterwarnings("ignore")
def test_a_forked_child_computes():
    x = torch.ones(1_000_000)
    x.sum()
    if not (child := os.fork()):
        os._exit(int((x + x).sum() != 2_000_000))
    assert os.waitpid(child, 0)[1] == 0


def test_the_cpu_supplies_the_whole_interface():
    native_memory = {"allocate", "copy_block"}
    assert [
        name for name in dir(Kernels) if name[0] != "_" and name not in native_memory and not hasattr(cpu, name)
    ] == []


def test_the_stub_names_everything_in_the_native_module():
    with open(os.path.join(os.path.dirname(torch.__file__), "_core.pyi")) as stub:
        declared = set(stub.read().replace("(", " ").replace(":", " ").split())
    assert [name for name in vars(_core) if name[0] != "_" and name not in declared] == []


# The range that is sampled, by magnitude, and the largest error in units of the last place.
ACCURACY = {
    "exp": (80, 1.5), "exp2": (120, 1.5), "expm1": (80, 2), "log": (1e30, 1.5), "log2": (1e30, 2), "log10": (1e30, 2),
    "log1p": (1e30, 2), "sin": (1e10, 2), "cos": (1e10, 2), "tan": (1e10, 4), "asin": (1, 3), "acos": (1, 3),
    "atan": (1e30, 2), "sinh": (88, 3), "cosh": (88, 2), "tanh": (30, 3), "asinh": (1e30, 3), "acosh": (1e30, 3),
    "atanh": (1, 3), "erf": (7, 2), "erfc": (9, 5),
}  # fmt: skip


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ACCURACY)
def test_elementary_functions_are_accurate_anywhere_in_a_vector(name, dtype):
    largest, allowed = ACCURACY[name]
    rng = np.random.default_rng(0)
    sizes = np.concatenate([np.exp(rng.uniform(-20, np.log(largest), 150)), rng.uniform(0, min(largest, 6), 250)])
    x = (
        1 + sizes if name == "acosh" else sizes if name.startswith("log") else sizes * rng.choice([-1, 1], 400)
    ).astype(dtype)
    got = getattr(torch, name)(torch.from_numpy(x)).numpy()
    exact = {"exp2": lambda value: 2**value, "log2": lambda value: mpmath.log(value, 2)}.get(name) or getattr(
        mpmath, name
    )
    with mpmath.workdps(60):
        errors = [
            abs(float(result) - exact(mpmath.mpf(float(value)))) / float(np.spacing(abs(result)))
            for value, result in zip(x, got, strict=True)
        ]
    assert max(errors) <= allowed
    assert [getattr(torch, name)(torch.tensor(value)).item() for value in x[:40]] == got[:40].tolist()
