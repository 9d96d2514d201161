"""Writing and reducing by index or mask."""

from tests.table import Bad, Case, T, index, mask, row, values

VECTOR, MATRIX = T(4), T(3, 4)
SOME = ("bool", "int64", "bfloat16", "float32", "float64", "complex128")
PAIR, FIRST = values([2, 0], "int64"), values(0, "int64")

row(
    "index_copy",
    Case(MATRIX, 0, PAIR, T(2, 4)),
    Case(MATRIX, -1, PAIR, T(3, 2)),
    Case(T(), 0, FIRST, T()),
    Bad(MATRIX, 0, PAIR, T(3, 4)),
    Bad(MATRIX, 0, PAIR, T(2, 3)),
    Bad(T(2, 4), 0, PAIR, T(2, 4)),
    dtypes=SOME,
)
row(
    "index_fill",
    Case(MATRIX, 0, PAIR, 1),
    Case(MATRIX, 1, values([-1, 0], "int64"), T()),
    Case(T(), 0, FIRST, 0),
    Bad(T(2), 0, PAIR, 1),
    Bad(MATRIX, 0, index(1, 1, below=2), 1),
    Bad(MATRIX, 0, PAIR, VECTOR),
    dtypes=SOME,
)
row(
    "put",
    Case(MATRIX, values([[11, 0], [-2, 5]], "int64"), VECTOR),
    Case(MATRIX, index(20, below=12), T(4, 5), True),
    Case(T(), FIRST, T()),
    Bad(MATRIX, PAIR, VECTOR),
    Bad(T(2), PAIR, T(2)),
    dtypes=SOME,
)
row(
    "masked_scatter",
    Case(MATRIX, mask(3, 4), T(4, 5)),
    Case(MATRIX, mask(4), T(12)),
    Case(VECTOR, mask(3, 4), T(12)),
    Case(T(), values(True, "bool"), T()),
    Bad(VECTOR, values([True] * 4, "bool"), T(3)),
    Bad(VECTOR, VECTOR, VECTOR),
    dtypes=SOME,
    covers=("Tensor.masked_scatter_",),
)
row(
    "take_along_dim",
    Case(MATRIX, index(3, 2, below=4, low=-4), 1),
    Case(MATRIX, index(5, 1, below=3), 0),
    Case(T(1, 4), index(3, 2, below=4), -1),
    Case(MATRIX, index(2, 2, below=12)),
    Bad(MATRIX, PAIR, 0),
    Bad(MATRIX, index(2, 2, below=2), 1),
    dtypes=SOME,
)
row(
    "nonzero_static",
    *(Case(values([[0, 1], [2, 3]]), size=size, fill_value=7) for size in (0, 2, 5)),
    Case(values(1), size=2),
    Bad(VECTOR, size=-1),
    dtypes=SOME,
)

ONE_ZERO = values([[0, 2, 3, 1], [2, 0, 3, 1], [1, 2, 3, -1]])
REDUCTIONS = [(how, keeps) for how in ("prod", "mean", "amax", "amin") for keeps in (True, False)]
row(
    "scatter_reduce",
    *(Case(MATRIX, 0, index(4, 3, below=2), T(5, 4), how, include_self=keeps) for how, keeps in REDUCTIONS),
    Case(MATRIX, 1, index(3, 4, below=4), MATRIX, "sum", include_self=False),
    Case(T(), 0, FIRST, T(), "mean"),
    Case(MATRIX, 0, index(3, 4, below=2), ONE_ZERO, "prod"),
    Case(MATRIX, 0, index(3, 4, below=2), ONE_ZERO, "amax", include_self=False),
    Bad(MATRIX, 0, index(3, 4, below=2), MATRIX, "add"),
    Bad(T(2), 0, PAIR, T(2), "sum"),
    dtypes=SOME,
)
row(
    "index_reduce",
    *(Case(MATRIX, 1, index(5, below=3), T(3, 5), how, include_self=keeps) for how, keeps in REDUCTIONS),
    Case(T(), 0, FIRST, T(), "mean"),
    Case(MATRIX, 0, index(3, below=2), ONE_ZERO, "prod"),
    Bad(MATRIX, 0, PAIR, T(2, 4), "sum"),
    Bad(MATRIX, 0, PAIR, T(2, 3), "prod"),
    dtypes=SOME,
)
