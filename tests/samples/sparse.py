"""Sparse tensors, but for their products."""

import torch

from tests.table import COMPRESSED, COO, Bad, Case, Named, S, T, index, sparse_row, values

GRID, OTHER, EMPTY = S(4, 6), S(4, 6, seed=1), S(4, 6, share=0)
HYBRID, BATCH, NARROW = S(4, 6, 3, dense_dim=1), S(2, 4, 6), S(4, 6, index_dtype="int32")
VECTOR, NUMBER, NO_ROWS = S(7), S(), S(0, 4)
SMALL = S(4, 6, low=0.05, high=0.45)
FORMS = GRID, HYBRID, BATCH, NARROW, EMPTY
REAL = ("float32", "float64")
NUMERIC = ("int32", "bfloat16", *REAL, "complex128")
ONCE = {"layouts": ("coo",)}
CONSTANT = {"gradients": 0}


def same(input, *options, **keywords):
    return input


PLACES, POINTERS, COLUMNS = (values(each, "int64") for each in ([[2, 0, 2], [1, 3, 1]], [0, 2, 2, 3], [0, 1, 1]))
sparse_row(
    "sparse_coo_tensor",
    Case(PLACES, T(3)),
    Case(PLACES, T(3, 2), (5, 4, 2)),
    Case([[1, 2]], [1.5, 2], dtype=Named("float64")),
    Case(size=(2, 3)),
    Bad(PLACES, T(4)),
    Bad(PLACES, T(3), (3, 4, 2)),
    Bad(PLACES, T(3), (2, 4), check_invariants=True),
    Bad(PLACES, T(3), is_coalesced=True, check_invariants=True),
    Bad(COLUMNS, T(3)),
    **ONCE,
)
sparse_row(
    "sparse_csr_tensor sparse_csc_tensor",
    Case(POINTERS, COLUMNS, T(3)),
    Case(POINTERS, COLUMNS, T(3, 2), (3, 3, 2)),
    Case(values([[0, 1, 2], [0, 0, 2]], "int32"), values([[1, 0], [0, 2]], "int32"), T(2, 2)),
    Bad(POINTERS, COLUMNS, T(4), (3, 3), check_invariants=True),
    Bad(POINTERS, COLUMNS, T(3), (4, 4), check_invariants=True),
    Bad(POINTERS, values([1, 0, 1], "int64"), T(3), check_invariants=True),
    Bad(POINTERS, values([0, 1, 1], "int32"), T(3), check_invariants=True),
    Bad(values([0, 2, 1, 3], "int64"), COLUMNS, T(3), check_invariants=True),
    Bad(POINTERS, COLUMNS, T(3), layout=Named("sparse_bsr")),
    **ONCE,
)
sparse_row(
    "sparse_bsr_tensor sparse_bsc_tensor",
    Case(POINTERS, COLUMNS, T(3, 2, 3)),
    Case(POINTERS, COLUMNS, T(3, 2, 2, 4), (6, 6, 4)),
    Bad(POINTERS, COLUMNS, T(3, 2, 2), (7, 7), check_invariants=True),
    **ONCE,
)
sparse_row(
    "sparse_compressed_tensor",
    Case(POINTERS, COLUMNS, T(3), layout=Named("sparse_csc")),
    Bad(POINTERS, COLUMNS, T(3)),
    **ONCE,
)
OFFSETS = values([0, -1, 2], "int64")
sparse_row(
    "sparse.spdiags",
    *(Case(T(3, 4), OFFSETS, shape) for shape in [(4, 4), (2, 6), (6, 4)]),
    Case(T(3, 4), OFFSETS, (4, 4), Named("sparse_csr")),
    Bad(T(2, 4), OFFSETS, (4, 4)),
    Bad(T(2, 4), values([1, 1], "int64"), (4, 4)),
    **ONCE,
)
sparse_row("zeros", *(Case((3, 4), layout=Named(f"sparse_{each}")) for each in ("coo", "csr", "csc")), **ONCE)
sparse_row("empty", Case((3, 4), layout=Named("sparse_coo")), **ONCE)
sparse_row("zeros_like", *FORMS[:2], Case(GRID, dtype=Named("int8")), **CONSTANT)
sparse_row("zeros_like", Case(HYBRID, layout=Named("sparse_coo")), layouts=COMPRESSED, **CONSTANT)
sparse_row("empty_like", GRID, is_initialised=False, **CONSTANT)
sparse_row("ones_like randn_like Tensor.normal_", GRID, BATCH, layouts=COMPRESSED, dtypes=REAL, **CONSTANT)
sparse_row("Tensor.fill_ full_like", Case(GRID, 2), layouts=COMPRESSED)
sparse_row("Tensor.new_zeros", Case(GRID, (2, 3)), layouts=("coo", "csr", "csc"), **CONSTANT)

sparse_row("Tensor._indices Tensor._values Tensor.is_coalesced Tensor._dimI Tensor._dimV", HYBRID, layouts=COO)
sparse_row("Tensor.indices", GRID, NUMBER, covers=("indices_copy",), **ONCE)
sparse_row("Tensor.indices Tensor.values", Bad(GRID), layouts=("repeats",))
sparse_row("Tensor.values", *FORMS, layouts=("coo", *COMPRESSED))
sparse_row("values_copy crow_indices_copy col_indices_copy", GRID, layouts=("csr",))
sparse_row("ccol_indices_copy row_indices_copy", GRID, layouts=("csc",))
sparse_row("Tensor.crow_indices Tensor.col_indices", BATCH, NARROW, Bad(S(2, 2, layout="coo")), layouts=("csr", "bsr"))
sparse_row("Tensor.ccol_indices Tensor.row_indices", BATCH, NARROW, Bad(T(2, 2)), layouts=("csc", "bsc"))
sparse_row("Tensor._nnz Tensor.sparse_dim Tensor.dense_dim", HYBRID, BATCH, **CONSTANT)
sparse_row("Tensor._coalesced_", Case(GRID, False), **ONCE, **CONSTANT)
sparse_row("Tensor.coalesce", *FORMS, VECTOR, NUMBER, NO_ROWS, Bad(T(3)), layouts=COO)
sparse_row(
    "Tensor.sparse_resize_",
    Case(HYBRID, (5, 6, 3), 2, 1),
    Case(EMPTY, (2, 3, 4), 1, 2),
    Bad(GRID, (3, 6), 2, 0),
    Bad(GRID, (4, 6), 1, 1),
    **ONCE,
    **CONSTANT,
)
sparse_row("Tensor.sparse_resize_and_clear_", Case(GRID, (2, 3, 4), 1, 2), Bad(GRID, (2,), 1, 1), **ONCE, **CONSTANT)
sparse_row("resize_as_sparse_ Tensor.resize_as_", Case(GRID, S(5, 7)), Bad(GRID, S(2, 2)), layouts=COO, **CONSTANT)
sparse_row("resize_as_sparse_", Case(GRID, S(2, 4)), layouts=COMPRESSED, is_initialised=False, **CONSTANT)
sparse_row(
    "Tensor.resize_",
    Case(GRID, (5, 7)),
    layouts=("csr", "csc"),
    is_broken=True,
    **CONSTANT,
    dense=lambda input, size: torch.nn.functional.pad(input, (0, 1, 0, 1)),
)

sparse_row("Tensor.to_dense", *FORMS, NO_ROWS, Case(GRID, masked_grad=False))
sparse_row("Tensor.to_dense", VECTOR, NUMBER, S(3, dense_dim=1), layouts=COO)
sparse_row(
    "Tensor.to_sparse Tensor.to_sparse_coo Tensor.to_sparse_csr Tensor.to_sparse_csc", *FORMS[:2], NARROW, dense=same
)
sparse_row("Tensor.to_sparse_coo Tensor.to_sparse_csr Tensor.to_sparse_csc", BATCH, layouts=COMPRESSED, dense=same)
sparse_row("Tensor.to_sparse_bsr Tensor.to_sparse_bsc", Case(GRID, (2, 2)), Case(HYBRID, (2, 2)), dense=same)
sparse_row("Tensor.to_sparse_bsr", Case(NARROW, (1, 3)), Bad(GRID, (3, 3)), dense=same)
# It has zeros, equally many in each matrix and in each block.
HOLES = T(
    2, 4, 6, low=1, make=lambda data: data * [[1, 0, 0, 0, 1, 1], [0, 1, 0, 0, 0, 0], [0] * 6, [0, 0, 1, 0, 0, 0]]
)
SPOTTY = {"gradients": 0, **ONCE}
sparse_row(
    "Tensor.to_sparse",
    HOLES,
    T(),
    Case(HOLES, 2),
    Case(HOLES, dense_dim=2),
    Case(HOLES, layout=Named("sparse_csc")),
    Case(HOLES, layout=Named("sparse_bsr"), blocksize=(2, 3)),
    Bad(HOLES, 4),
    Bad(HOLES, layout=Named("sparse_bsr")),
    Case(HOLES, layout=Named("strided")),
    **SPOTTY,
)
sparse_row("Tensor.to_sparse Tensor.to_sparse_csr Tensor.to_sparse_csc", T(2, 3, 4), **ONCE, dtypes=REAL)
sparse_row(
    "Tensor.to_sparse_csr Tensor.to_sparse_csc",
    HOLES,
    Case(HOLES, 1),
    Bad(T(3)),
    Bad(values([[[1, 0]], [[1, 1]]])),
    **SPOTTY,
)
sparse_row("Tensor.to_sparse_bsr Tensor.to_sparse_bsc", Case(HOLES, (2, 2)), Case(HOLES, (1, 2), 1), **SPOTTY)
MASK = S(4, 6, seed=1, grad=False)
sparse_row(
    "Tensor.sparse_mask",
    Case(T(4, 6), MASK),
    Case(T(4, 6, 3), S(4, 6, 3, dense_dim=1, grad=False)),
    Case(T(2, 4, 6), S(2, 4, 6, grad=False)),
    Case(GRID, MASK),
    Bad(T(4, 5), MASK),
    layouts=("coo", *COMPRESSED),
    dense=lambda input, mask: input * (mask != 0),
)
sparse_row("clone detach Tensor.double Tensor.cpu", *FORMS[:4])
sparse_row("Tensor.to", Case(GRID, Named("float64"), copy=True), Case(GRID, Named("int64")), dtypes=REAL)
sparse_row("Tensor.copy_", Case(GRID, OTHER), Case(GRID, GRID), Bad(GRID, T(4, 6)))
sparse_row("Tensor.zero_", GRID, HYBRID, BATCH)

sparse_row("neg conj_physical abs sgn", GRID, HYBRID, BATCH)
sparse_row(
    "asin asinh atan atanh ceil deg2rad erf erfinv expm1 floor frac isinf isnan isneginf isposinf log1p nan_to_num "
    "rad2deg relu round sign signbit sin sinh sqrt square tan tanh trunc angle nn.functional.relu nn.functional.gelu",
    SMALL,
    layouts=("repeats", "csr"),
)
sparse_row("cos exp sigmoid reciprocal log", Bad(GRID), layouts=("coo", "bsc"))
sparse_row("pow", Case(GRID, 2), Case(SMALL, 0.5), Bad(GRID, 0), layouts=(*COO, "csc"))
sparse_row("gt ne", Case(GRID, 0), Bad(GRID, -1), Bad(GRID, OTHER), layouts=("repeats", "csr"))
sparse_row("clamp", Case(GRID, -1, 1), Bad(GRID, 1), layouts=("repeats", "bsr"), dtypes=REAL)
sparse_row("conj real", GRID, layouts=(*COO, "csr"))
sparse_row("view_as_real imag", GRID, layouts=COO, dtypes=("complex128",))
sparse_row("view_as_complex", S(4, 2, dense_dim=1), Bad(S(4, 2)), layouts=COO, dtypes=("float64",))
SUMS = Case(GRID, OTHER), Case(HYBRID, S(4, 6, 3, dense_dim=1, seed=1), alpha=2)
sparse_row("add sub", *SUMS, layouts=COO)
sparse_row("add sub", SUMS[0], Case(NARROW, OTHER), layouts=("csr",), dtypes=REAL)
sparse_row(
    "add sub",
    Case(GRID, GRID),
    Case(T(4, 6), GRID, alpha=2),
    Case(GRID, T(4, 6)),
    Bad(GRID, 1),
    Bad(GRID, S(4, 4)),
    Bad(T(4, 5), GRID),
)
ODD_SUMS = Case(EMPTY, GRID, alpha=3), Case(GRID, EMPTY), Case(T(4, 6, 3), HYBRID), Case(T(2, 4, 6), BATCH)
sparse_row("add sub", *ODD_SUMS, layouts=COO)
sparse_row("add", *SUMS, *ODD_SUMS, Case(GRID, T(4, 6), alpha=2), layouts=COMPRESSED, is_broken=True)
sparse_row("add", Case(T(7, 2), S(7, 2, dense_dim=1)), Case(T(), NUMBER), Bad(GRID, S(4, 6, dense_dim=1)), layouts=COO)
sparse_row(
    "mul",
    Case(GRID, 2.5),
    Case(3, HYBRID),
    Case(BATCH, T()),
    Case(GRID, T(4, 6)),
    Case(T(4, 6, 3), HYBRID),
    Case(GRID, T(6)),
    Case(GRID, GRID),
    Case(GRID, OTHER),
    Case(GRID, EMPTY),
    Bad(GRID, T(5)),
    dtypes=NUMERIC,
)
sparse_row("mul", Case(GRID, T(2, 4, 6)), Case(GRID, NUMBER), Case(S(4, 1), OTHER), layouts=COO, is_broken=True)
sparse_row(
    "div",
    Case(GRID, 2),
    Case(HYBRID, T(low=1)),
    Case(GRID, T(4, 1, low=1)),
    Bad(GRID, OTHER),
    Bad(2, GRID),
    dtypes=NUMERIC,
)
sparse_row("div", *(Case(GRID, 2, rounding_mode=each) for each in ("floor", "trunc")), layouts=COO)

sparse_row("sum", GRID, HYBRID, BATCH, EMPTY, Case(GRID, dtype=Named("complex128")), Bad(GRID, 2))
sparse_row(
    "sum",
    *(Case(GRID, dim, keepdim) for dim in (0, 1, (0, 1)) for keepdim in (False, True)),
    *(Case(HYBRID, dim) for dim in (2, (0, 2), (0, 1))),
    layouts=(*COO, "csr", "bsc"),
    same_pattern=False,
)
sparse_row(
    "sparse.sum",
    GRID,
    *(Case(HYBRID, dim) for dim in (0, 1, -1, (0, 2), (0, 1))),
    Case(BATCH, 1, Named("complex128")),
    layouts=(*COO, "csr"),
    dense=lambda input, dim=None, dtype=None: torch.sum(input, dim, dtype=dtype),
)


def masked_softmax(input, dim, function=torch.softmax):
    return function(input.masked_fill(input == 0, -torch.inf), dim).masked_fill(input == 0, 0)


SOFT = *(Case(HYBRID, dim) for dim in (0, 1, 2)), Case(BATCH, 2), Case(GRID, 0), Bad(GRID, 2)
FLOATING = {"dtypes": REAL, "layouts": (*COO, "csr")}
sparse_row("sparse.softmax", *SOFT, dense=masked_softmax, **FLOATING)
sparse_row("sparse.log_softmax", *SOFT, dense=lambda *call: masked_softmax(*call, torch.log_softmax), **FLOATING)
# PyTorch's gradient is wrong for a negative dimension.
sparse_row("sparse.softmax", Case(BATCH, -1), dense=masked_softmax, is_broken=True, **FLOATING)
sparse_row("sparse.softmax", Case(VECTOR, 0), Case(S(40, 50, 3, share=0.01), 2), dtypes=REAL, layouts=COO)
sparse_row("norm", GRID, Case(HYBRID, 1), Case(GRID, float("inf")), Case(EMPTY, 3), Bad(GRID, 2, 0), **FLOATING)
sparse_row("native_norm", GRID, Case(HYBRID, 3), dtypes=REAL, layouts=COO)
sparse_row("any count_nonzero", GRID, EMPTY, layouts=(*COO, "bsr"))
sparse_row("equal allclose", Case(GRID, OTHER), Case(EMPTY, EMPTY), dtypes=REAL)

sparse_row("t", GRID, NARROW, Bad(BATCH))
sparse_row("transpose", Case(BATCH, 1, 2), Case(HYBRID, 1, 0), Case(S(2, 3, 2, 4), 0, 1), Bad(HYBRID, 0, 2))
sparse_row("permute", Case(S(2, 4, 3, 2, dense_dim=2), (1, 0, 3, 2)), Bad(HYBRID, (2, 0, 1)), Bad(GRID, (0, 0)))
sparse_row("unsqueeze", Case(GRID, 0), Case(HYBRID, 3), Bad(GRID, 4))
sparse_row("unsqueeze", Case(GRID, 1), Case(HYBRID, 2), Case(NUMBER, 0), layouts=COO)
sparse_row("squeeze", S(1, 4, 6), S(4, 1, 1, dense_dim=1), GRID, layouts=(*COO, "csr"))
sparse_row(
    "select",
    *(Case(each, dim, -1) for each in (HYBRID, BATCH) for dim in range(3)),
    Case(GRID, 0, 1),
    Bad(GRID, 0, 4),
    same_pattern=False,
)
sparse_row(
    "Tensor.__getitem__",
    *(Case(GRID, key) for key in (1, (2, 3), (..., 1), None, slice(1, 3), (slice(None), slice(-4, None)))),
    Bad(GRID, 4),
    Bad(GRID, index(2, below=4)),
    layouts=(*COO, "csr"),
)
sparse_row("unbind", GRID, Case(HYBRID, 2), layouts=COO)
sparse_row("narrow narrow_copy", Case(GRID, 0, 2, 2), Case(GRID, 1, 0, 4), Case(HYBRID, 2, 1, 2), Bad(GRID, 0, 3, 2))
sparse_row(
    "index_select",
    *(Case(HYBRID, dim, values([2, 0, 2, 1], "int64")) for dim in range(3)),
    Case(GRID, 1, values([], "int64")),
    Bad(GRID, 0, values([4], "int64")),
    same_pattern=False,
)
JOINED = [HYBRID, S(4, 6, 3, dense_dim=1, seed=1)]
sparse_row("cat", *(Case(JOINED, dim) for dim in range(3)), Bad([GRID, S(4, 4)]), Bad([GRID, T(4, 6)]))
sparse_row("stack", *(Case(JOINED, dim) for dim in range(4)), Bad([GRID, S(4, 4)]), layouts=COO)
sparse_row("stack", Case([GRID, OTHER]), layouts=COMPRESSED)
sparse_row("hstack vstack dstack", Case([GRID, OTHER]), layouts=COO)
sparse_row("broadcast_to", Case(S(4, 1), (2, 4, 6)), Case(S(4, 1, dense_dim=1), (4, 3)), Bad(GRID, (4, 5)), layouts=COO)
