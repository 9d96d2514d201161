# Written by tools/generate_stubs.py.
# ruff: noqa
# fmt: off
"""Functions of sparse tensors, whose gradients keep to the stored places."""
from typing import Any
from rushlight._arguments import Ints
from rushlight._arguments import Number
from rushlight._core import Tensor
from rushlight._base.dtypes import dtype as DType

def addmm(input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1, out: Any = None) -> Tensor:
    """`beta * input + alpha * mm(mat1, mat2)`."""
from rushlight.sparse._checking import as_sparse_gradcheck as as_sparse_gradcheck
from rushlight.sparse._checking import check_sparse_tensor_invariants as check_sparse_tensor_invariants
def log_softmax(input: Tensor, dim: int, dtype: DType | None = None, *, out: Any = None) -> Tensor:
    """The logarithm of `softmax`, at the stored places."""
def mm(sparse: Tensor, dense: Tensor, reduce: str | None = None, *, out: Any = None) -> Tensor:
    """The product of two matrices, of which either or both are sparse. Only stored elements get a gradient.

    With `reduce`, each sum gives way to the "mean", "amax" or "amin" of its stored terms, or to 0 if it has none."""
def sampled_addmm(input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1, out: Any = None) -> Tensor:
    """`beta * input + alpha * mat1 @ mat2`, computed only where `input` stores an element. Batches broadcast."""
def softmax(input: Tensor, dim: int, dtype: DType | None = None, *, out: Any = None) -> Tensor:
    """The softmax of the stored elements along `dim`. The others count as minus infinity, and stay zero."""
def spdiags(diagonals: Tensor, offsets: Tensor, shape: Ints, layout: Any = None, *, out: Any = None) -> Tensor:
    """A matrix with each row of `diagonals` on the diagonal that its offset names. Element `j` goes in column `j`."""
def sum(input: Tensor, dim: Ints | None = None, dtype: DType | None = None, *, out: Any = None) -> Tensor:
    """Add up the elements over `dim`. It is dense if no sparse dimension is left. Only stored places get a gradient."""
SparseSemiStructuredTensor: Any
spsolve: Any
to_sparse_semi_structured: Any
