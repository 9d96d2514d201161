"""The products of sparse tensors."""

import torch

from tests.table import COO, Bad, Case, S, T, sparse_row

LEFT, RIGHT, NARROW, EMPTY = S(4, 6), S(6, 8, seed=1), S(4, 6, index_dtype="int32"), S(4, 6, share=0)
FLOATS = {"dtypes": ("bfloat16", "float32", "float64", "complex128")}
NUMBERS = {"dtypes": ("int32", *FLOATS["dtypes"])}
SCALED = {"beta": 2, "alpha": -3}
UNBLOCKED = (*COO, "csr", "csc")


sparse_row(
    "mm",
    *(Case(each, T(6, 3)) for each in (LEFT, NARROW, EMPTY)),
    Case(T(3, 4), LEFT),
    Case(LEFT, T(6, 0)),
    Bad(LEFT, T(5, 3)),
    Bad(LEFT, T(2, 6, 3)),
    Bad(LEFT, T(6, 3, dtype="int8")),
    **NUMBERS,
)
sparse_row("spmm dsmm", Case(LEFT, T(6, 3)), layouts=("coo", "csr"), **FLOATS)
sparse_row("mv", Case(LEFT, T(6)), Case(EMPTY, T(6)), Bad(LEFT, T(5)), **NUMBERS)
sparse_row(
    "matmul",
    *(Case(LEFT, other) for other in (T(6), T(6, 3), T(2, 6, 3))),
    *(Case(other, LEFT) for other in (T(4), T(2, 3, 4))),
    Case(S(2, 4, 6), T(6, 3)),
    Case(S(2, 1, 4, 6), T(3, 6, 2)),
    Case(T(3, 4), S(2, 4, 6)),
    **FLOATS,
)
sparse_row("matmul", Case(S(6), T(6, 3)), Case(T(3, 6), S(6)), Case(S(6), T(6)), layouts=COO, **FLOATS)
sparse_row("bmm", Case(S(2, 4, 6), T(2, 6, 3)), Case(T(2, 3, 4), S(2, 4, 6)), Bad(S(2, 4, 6), T(3, 6, 3)), **FLOATS)
sparse_row("baddbmm", Case(T(4, 3), S(2, 4, 6), T(2, 6, 3), **SCALED), **FLOATS)
sparse_row(
    "addmm",
    Case(T(4, 3), LEFT, T(6, 3)),
    Case(T(3), LEFT, T(6, 3), **SCALED),
    Case(T(4, 3), LEFT, T(6, 3), beta=0),
    Case(T(3, 6), T(3, 4), LEFT, **SCALED),
    Bad(T(5, 3), LEFT, T(6, 3)),
    **FLOATS,
)
sparse_row("addmv", Case(T(4), LEFT, T(6), **SCALED), Case(T(), LEFT, T(6)), **FLOATS)
sparse_row(
    "nn.functional.linear",
    Case(T(3, 6), LEFT),
    Case(T(2, 3, 6), LEFT, T(4)),
    Case(LEFT, T(3, 6), T(3)),
    **FLOATS,
)

# Of two compressed factors, PyTorch leaves the product's columns in any order.
sparse_row("mm", Case(LEFT, RIGHT), Case(EMPTY, RIGHT), layouts=COO, **FLOATS)
sparse_row("mm", Case(LEFT, RIGHT), Case(NARROW, RIGHT), layouts=("csr", "csc", "bsr"), is_broken=True, **FLOATS)
sparse_row(
    "addmm",
    Case(S(4, 8), LEFT, RIGHT, **SCALED),
    Case(T(4, 8), LEFT, RIGHT),
    layouts=UNBLOCKED,
    is_broken=True,
    **FLOATS,
)

sparse_row(
    "sparse.mm",
    Case(LEFT, T(6, 3)),
    Case(T(3, 4), LEFT),
    Case(T(3, 4), T(4, 2)),
    Bad(LEFT, T(5, 3)),
    dense=torch.mm,
    **NUMBERS,
)
sparse_row("sparse.mm", Case(LEFT, RIGHT), layouts=COO, dense=torch.mm, **FLOATS)
sparse_row(
    "sparse.mm",
    *(
        Case(each, T(6, 3), reduce)
        for each in (S(4, 6, share=0.2), NARROW)
        for reduce in ("sum", "mean", "amax", "min")
    ),
    Case(EMPTY, T(6, 3), "amax"),
    Bad(LEFT, T(6, 3), "prod"),
    layouts=("csr",),
    dtypes=("bfloat16", "float32", "float64"),
)
sparse_row("sparse.addmm", Case(T(4, 3), LEFT, T(6, 3), **SCALED), dense=torch.addmm, **FLOATS)
sparse_row(
    "sparse.sampled_addmm",
    Case(LEFT, T(4, 3), T(3, 6)),
    Case(NARROW, T(4, 1), T(1, 6), **SCALED),
    Case(LEFT, T(2, 4, 3), T(2, 3, 6)),
    Case(S(2, 4, 6), T(2, 4, 3), T(2, 3, 6), beta=0),
    Bad(LEFT, T(4, 3), T(2, 6)),
    dense=lambda input, a, b, beta=1, alpha=1: (beta * input + alpha * a @ b) * (input != 0),
    **FLOATS,
)
sparse_row("hspmm hsmm smm", Case(S(6, 4, share=0.2), T(4, 3)), Bad(LEFT, T(5, 3)), dense=torch.mm, **FLOATS)
sparse_row("sspaddmm saddmm", Case(S(4, 8), LEFT, T(6, 8), **SCALED), dense=torch.addmm, **FLOATS)
