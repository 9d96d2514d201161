"""The kernels of sparse tensors, where chunks, strips and threads come into play. NumPy is the oracle.

The numbers are small integers, so sums are exact in any order. `tests/cuda/test_sparse_kernels.py` runs these too.
"""

import numpy as np
import pytest

import rushlight as torch
from rushlight._ops.indexing.sparse_indices import (
    compress_rows,
    coordinates_rise,
    expand_rows,
    flatten_coordinates,
    group_coordinates,
    sort_rows,
)
from rushlight._ops.products.sparse import coalesce_entries, extreme_terms, sampled_spgemm, sddmm, spgemm, spmm

DTYPES = [
    "bool",
    "uint8",
    "int16",
    "int32",
    "int64",
    "float16",
    "bfloat16",
    "float32",
    "float64",
    "complex64",
    "complex128",
]


class Matrix:
    """Random entries, sorted by row. Some repeat, some rows are empty, and the first can be longer than a chunk."""

    def __init__(self, height, width, entries, device="cpu", index="int64", dtype="float32"):
        self.rng, self.device, self.dtype = np.random.default_rng(height + width + entries), device, dtype
        self.height, self.width = height, width
        self.row = np.sort(self.rng.random(entries) ** 6 * height).astype(index)
        self.column = self.rng.integers(width, size=entries).astype(index)
        self.pointer = np.searchsorted(self.row, np.arange(height + 1)).astype(index)
        self.rows, self.columns, self.pointers = (
            torch.tensor(each, device=device) for each in (self.row, self.column, self.pointer)
        )
        self.value, self.values = self.numbers(entries)

    def numbers(self, *shape):
        """The same numbers as an array of a wide dtype, and as a tensor."""
        array = self.rng.integers(0 if self.dtype in ("bool", "uint8") else -3, 2 if self.dtype == "bool" else 4, shape)
        array = array + 1j * self.rng.integers(-3, 4, shape) if "complex" in self.dtype else array.astype("float64")
        return array, torch.tensor(array).to(self.device, getattr(torch, self.dtype))

    def dense(self):
        dense = np.zeros((self.height, self.width), self.value.dtype)
        np.add.at(dense, (self.row, self.column), self.value)
        return dense


def assert_equal(result, expected):
    expected = torch.tensor(expected)
    expected = expected if result.is_floating_point() or result.is_complex() else expected.long()
    assert result.shape == expected.shape and torch.equal(result.cpu(), expected.to(result.dtype))


@pytest.fixture
def device():
    return "cpu"


def check_products(a, width):
    (right, rights), (left, lefts) = a.numbers(a.width, width), a.numbers(a.height, width)
    shuffled = torch.tensor(a.rng.permutation(len(a.row)), device=a.device)
    assert_equal(spmm(a.values, rights, a.pointers, a.columns, "rows", a.height), a.dense() @ right)
    assert_equal(spmm(a.values, lefts, a.columns, a.pointers, "columns", a.width), a.dense().T @ left)
    assert_equal(
        spmm(a.values[shuffled], rights, a.rows[shuffled], a.columns[shuffled], "", a.height), a.dense() @ right
    )
    assert_equal(sddmm(lefts, rights, a.pointers, a.columns, "rows"), (left @ right.T)[a.row, a.column])


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16", "int64"])
def test_products_of_every_width(dtype):
    a = Matrix(37, 29, 2500, dtype=dtype)
    for width in [*range(35), 47, 48, 63, 64, 65, 80, 100, 127, 128, 129, 143, 144, 145, 256, 270]:
        check_products(a, width)


@pytest.mark.parametrize("index", ["int32", "int64"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_products_in_every_dtype(device, dtype, index):
    for width in 1, 5:
        check_products(Matrix(11, 7, 40, device, index, dtype), width)


@pytest.mark.parametrize("sizes", [(0, 3, 0), (3, 0, 0), (4, 5, 0), (1, 1, 1100), (1500, 40, 3000), (600, 40, 3500)])
def test_products_of_uneven_matrices(device, sizes):
    for width in 0, 1, 18:
        check_products(Matrix(*sizes, device), width)


def test_short_floats_accumulate_in_float32(device):
    ones, zeros = torch.ones(3000, dtype=torch.bfloat16, device=device), torch.zeros(3000, device=device).long()
    assert spmm(ones, ones[:2, None], zeros, zeros, "", 1).item() == 3008
    assert spmm(ones, ones[:2, None], zeros.new_tensor([0, 3000]), zeros, "rows", 1).item() == 3008
    assert sddmm(ones[None], ones[None], zeros[:1], zeros[:1], "").item() == 3008
    assert coalesce_entries(zeros[None], ones, (1,))[1].item() == 3008


@pytest.mark.parametrize("largest", [True, False])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_extreme_terms_and_the_first_entries_that_give_them(device, dtype, largest):
    a = Matrix(90, 400, 2500, device, dtype=dtype)
    a.value = a.value * a.rng.integers(1, 99, len(a.value))
    for width in 1, 3, 16, 21, 70:
        dense, tensor = a.numbers(a.width, width)
        terms, expected, winners = a.value[:, None] * dense[a.column], np.zeros((90, width)), np.full((90, width), -1)
        for row in np.unique(a.row):
            own = terms[a.pointer[row] : a.pointer[row + 1]]
            winners[row] = a.pointer[row] + (own.argmax(0) if largest else own.argmin(0))
            expected[row] = own.max(0) if largest else own.min(0)
        results = extreme_terms(tensor.new_tensor(a.value), tensor, a.pointers, a.columns, largest, True)
        assert_equal(results[0], expected)
        assert_equal(results[1], winners)


@pytest.mark.parametrize("dtype", ["float32", "int32", "complex128"])
@pytest.mark.parametrize(
    "sizes", [(30, 20, 25, 90), (5, 4, 3, 0), (40, 300, 300_000, 200), (60, 50, 5000, 700), (9, 6, 90, 150)]
)
def test_products_of_two_sparse_matrices(device, sizes, dtype):
    height, depth, width, entries = sizes
    a, b = Matrix(height, depth, entries, device, "int32", dtype), Matrix(depth, width, entries, device, dtype=dtype)
    left, right = (a.pointers, a.columns), (b.pointers, b.columns)
    expected = {}
    for row, inner, value in zip(a.row, a.column, a.value, strict=True):
        for at in range(b.pointer[inner], b.pointer[inner + 1]):
            expected[row, b.column[at]] = expected.get((row, b.column[at]), 0) + value * b.value[at]
    values, pointers, columns = spgemm(a.values, b.values, left, right, width)
    assert list(zip(expand_rows(pointers, len(columns)).tolist(), columns.tolist(), strict=True)) == sorted(expected)
    assert_equal(values, [expected[key] for key in sorted(expected)])
    other = Matrix(height, width, 50, device)
    sampled = sampled_spgemm(a.values, b.values, left, right, (other.pointers, other.columns), width)
    assert_equal(sampled, [expected.get(key, 0) for key in zip(other.row, other.column, strict=True)])


@pytest.mark.parametrize("index", ["int32", "int64"])
@pytest.mark.parametrize("sizes", [(0, 0, 0), (5, 4, 0), (1, 1, 1), (9, 7, 1024), (3000, 50, 2049)])
def test_conversions(device, sizes, index):
    a = Matrix(*sizes, device, index)
    assert_equal(compress_rows(a.rows.expand(2, -1), a.height), np.stack([a.pointer] * 2))
    assert_equal(expand_rows(a.pointers.expand(2, -1), len(a.row)), np.stack([a.row] * 2))
    pointers, order = sort_rows(a.columns, a.width)
    assert_equal(order, a.column.argsort(kind="stable"))
    assert_equal(pointers, np.searchsorted(np.sort(a.column), np.arange(a.width + 1)))
    assert_equal(flatten_coordinates(torch.stack([a.rows, a.columns]), sizes[:2]), a.row * a.width + a.column)


def check_grouping(sizes, entries, device="cpu", skew=1):
    draws = np.random.default_rng(entries).random((len(sizes), entries)) ** skew
    coordinates = (draws * np.array(sizes)[:, None]).astype("int64")
    coordinates[:, ::3] = coordinates[:, : len(coordinates[0, ::3])]
    order = np.lexsort(coordinates[::-1])
    is_edge = np.ones(entries + 1, bool)
    is_edge[1:-1] = np.diff(coordinates[:, order]).any(0)
    distinct = coordinates[:, order[is_edge[:-1]]]
    for given, moves in (coordinates, order), (coordinates[:, order], np.arange(entries)):
        results = group_coordinates(torch.tensor(given, device=device), sizes)
        for result, expected in zip(results, (distinct, moves, is_edge.nonzero()[0]), strict=True):
            assert_equal(result, expected)


@pytest.mark.parametrize("sizes", [(1,), (7,), (1, 300, 1), (10**6, 10**6), (2**31 + 1, 3, 2**29 + 1)])
def test_grouping(device, sizes):
    for entries in 0, 1, 40, 1025:
        check_grouping(sizes, entries, device)


@pytest.mark.parametrize("sizes", [(3,), (10**6, 10**6), (2**40 + 1, 3, 3, 3, 2**17 + 1)])
def test_grouping_in_buckets(sizes):
    for skew in 1, 9:
        check_grouping(sizes, 70_001, skew=skew)


@pytest.mark.parametrize("dtype", DTYPES)
def test_coalescing_hybrid_values(device, dtype):
    a = Matrix(5, 4, 60, device, dtype=dtype)
    for shape in (), (3, 2), (0,):
        value, values = a.numbers(60, *shape)
        expected = np.zeros((5, 4, *shape), value.dtype)
        np.add.at(expected, (a.column % 4 + a.row % 2, a.column), value)
        coordinates, sums = coalesce_entries(torch.stack([a.columns % 4 + a.rows % 2, a.columns]), values, (5, 4))
        assert_equal(sums, expected[tuple(coordinates.cpu().numpy())])


def test_coalescing_keeps_the_sign_of_zero(device):
    for shape in (2,), (2, 3):
        values = -torch.zeros(shape, device=device)
        assert coalesce_entries(torch.tensor([[1, 0]], device=device), values, (2,))[1].signbit().all()


def every_kernel(a, dense):
    """Calls that read the `rows`, `pointers` and `columns` of a square matrix, by what they read."""
    pattern, size, pairs = (a.pointers, a.columns), a.height, lambda: torch.stack([a.rows, a.columns])
    return [
        ("pointers columns", lambda: spmm(a.values, dense, *pattern, "rows", size)),
        ("pointers columns", lambda: spmm(a.values, dense[:, :1], *pattern, "rows", size)),
        ("pointers columns", lambda: spmm(a.values, dense, *pattern[::-1], "columns", size)),
        ("rows columns", lambda: spmm(a.values, dense, a.rows, a.columns, "", size)),
        ("rows columns", lambda: spmm(a.values, dense[:, :1], a.rows, a.columns, "", size)),
        ("rows columns", lambda: sddmm(dense, dense, a.rows, a.columns, "")),
        ("pointers columns", lambda: extreme_terms(a.values, dense, *pattern, True, True)),
        ("pointers columns", lambda: spgemm(a.values, a.values, pattern, pattern, size)),
        ("pointers columns", lambda: sampled_spgemm(a.values, a.values, pattern, pattern, pattern, size)),
        ("rows", lambda: compress_rows(a.rows, size)),
        ("pointers", lambda: expand_rows(a.pointers, len(a.rows))),
        ("columns", lambda: sort_rows(a.columns, size)),
        ("rows columns", lambda: flatten_coordinates(pairs(), (size, size))),
        ("rows columns", lambda: coordinates_rise(pairs(), (size, size))),
        ("rows columns", lambda: coalesce_entries(pairs(), a.values, (size, size))),
    ]


def check_bad_indices(a, width):
    calls, entries = every_kernel(a, a.numbers(a.height, width)[1]), len(a.row)
    faults = [(name, at, bad) for name in ("rows", "columns") for at, bad in ((0, -1), (-1, a.height), (7, 2**31 - 1))]
    faults += [("pointers", 0, 1), ("pointers", -1, entries - 1), ("pointers", -1, entries + 1), ("pointers", 2, -5)]
    faults += [("pointers", a.height // 2, bad) for bad in (1, entries + 1, torch.iinfo(a.rows.dtype).min)]
    for name, at, bad in faults:
        indices = getattr(a, name)
        good, indices[at] = indices[at].item(), bad
        for call in (call for read, call in calls if name in read):
            with pytest.raises(RuntimeError, match=r"ind(ex|ices)"):
                try:
                    call()
                finally:
                    if indices.is_cuda:
                        torch.cuda.synchronize()
        indices[at] = good


@pytest.mark.parametrize("index", ["int32", "int64"])
def test_bad_indices_raise(device, index):
    check_bad_indices(Matrix(9, 9, 30, device, index), 3)


def test_bad_indices_raise_on_any_thread():
    check_bad_indices(Matrix(9000, 9000, 60_000), 20)


def test_one_entry_out_of_order_is_found(device):
    for at in 1, 1024, 1500:
        pairs = torch.arange(1501, device=device).repeat(2, 1)
        assert coordinates_rise(pairs, (1501, 1501))
        pairs[:, at] -= 1
        assert not coordinates_rise(pairs, (1501, 1501))
        rows = torch.ones(1501, dtype=torch.int64, device=device)
        rows[at:] = 0
        with pytest.raises(RuntimeError, match="not in order"):
            compress_rows(rows, 2).cpu()


def test_results_do_not_depend_on_the_thread_count():
    a, generator = Matrix(20_000, 20_000, 120_000), torch.Generator().manual_seed(0)
    a.values, dense = torch.randn(120_000, generator=generator), torch.randn(20_000, 19, generator=generator)
    before, runs = torch.get_num_threads(), []
    try:
        for threads in 1, 2, 5:
            torch.set_num_threads(threads)
            results = [call() for _, call in every_kernel(a, dense)]
            runs.append([part for each in results for part in (each if isinstance(each, tuple) else [each])])
    finally:
        torch.set_num_threads(before)
    assert all(torch.equal(first, other) for run in runs[1:] for first, other in zip(runs[0], run, strict=True))


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
def test_derivatives_of_any_order(dtype):
    a, b = Matrix(4, 3, 7), Matrix(3, 5, 6)
    left, right = (a.pointers, a.columns), (b.pointers, b.columns)
    cases = [
        (lambda x, y: spmm(x, y, *left, "rows", 4), (7,), (3, 2)),
        (lambda x, y: spmm(x, y, a.columns, a.rows, "", 3), (7,), (4, 2)),
        (lambda x, y: sddmm(x, y, *left, "rows"), (4, 2), (3, 2)),
        (lambda x, y: spgemm(x, y, left, right, 5)[0], (7,), (6,)),
        (lambda x: coalesce_entries(a.columns[None], x, (3,))[1].square(), (7, 2)),
    ]
    if not dtype.is_complex:
        cases.append((lambda x, y: extreme_terms(x, y, *left, False, True)[0], (7,), (3, 2)))
    torch.manual_seed(0)
    for function, *shapes in cases:
        inputs = [torch.randn(shape, dtype=dtype, requires_grad=True) for shape in shapes]
        assert torch.autograd.gradcheck(function, inputs, check_forward_ad=True)
        assert torch.autograd.gradgradcheck(function, inputs)
