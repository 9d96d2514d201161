"""Sparse tensors from their indices and values."""

from __future__ import annotations

from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.layouts import layout as Layout
from ..._base.layouts import sparse_bsc, sparse_bsr, sparse_coo, sparse_csc, sparse_csr
from ..._base.typing import DeviceLike, DType, Ints, Tensor
from ..._dispatch.definitions import composite
from ..._kinds.sparse.bridge import sparse_from
from ..._kinds.sparse.conversions import check_blocksize
from ..._kinds.sparse.invariants import Checking, check_form, check_indices
from ..._kinds.sparse.pattern import BLOCKED, BY_COLUMNS, TRANSPOSED, Pattern, coo
from ..memory.create import empty
from ..memory.data import as_tensor
from ..memory.ranges import arange


def _finished(
    pattern: Pattern, values: Tensor, size: Ints, requires_grad: bool, pin_memory: bool, check_invariants: bool | None
) -> Tensor:
    check_form(pattern, values, tuple(size))
    if check_invariants is not False:
        check_indices(pattern, with_order=bool(check_invariants or Checking.is_on))
    node = (
        "SparseCooTensorWithDimsAndTensorsBackward0" if pattern.pointers is None else "SparseCompressedTensorBackward0"
    )
    made = sparse_from(pattern, values, node)
    made = made.pin_memory() if pin_memory else made
    return made.requires_grad_() if requires_grad else made


def _extent(indices: Tensor) -> int:
    return max(int(indices.max()) + 1, 0) if indices.numel() else 0


@composite(method=False)
def sparse_coo_tensor(
    indices: Any = None,
    values: Any = None,
    size: Ints | None = None,
    *,
    dtype: DType | None = None,
    device: DeviceLike | None = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
    check_invariants: bool | None = None,
    is_coalesced: bool | None = None,
) -> Tensor:
    """A tensor of zeros but for `values`, each at the place that its column of `indices` names. Repeats add up.

    It shares the memory of both. Given only a size, it stores nothing.
    """
    if values is None:
        if (indices is None) == (size is None):
            raise TypeError("expected indices and values, or a size alone")
        size = size if indices is None else indices
        made = empty(size, dtype=dtype, device=device, layout=sparse_coo, pin_memory=pin_memory)
        return made.requires_grad_(requires_grad)
    values = as_tensor(values, dtype, device)
    values, indices = values if values.ndim else values.unsqueeze(0), as_tensor(indices, _dtypes.int64, values.device)
    if indices.ndim != 2:
        raise RuntimeError(f"the indices must be a matrix, with a row for each dimension, not {list(indices.shape)}")
    if size is None:
        size = (*map(_extent, indices), *values.shape[1:])
    pattern = coo(_core.detach(indices), tuple(size))
    pattern = pattern if is_coalesced is None else pattern._replace(is_coalesced=is_coalesced)
    return _finished(pattern, values, size, requires_grad, pin_memory, check_invariants)


@composite(method=False)
def sparse_compressed_tensor(
    compressed_indices: Any,
    plain_indices: Any,
    values: Any,
    size: Ints | None = None,
    *,
    dtype: DType | None = None,
    layout: Layout | None = None,
    device: DeviceLike | None = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
    check_invariants: bool | None = None,
) -> Tensor:
    """A tensor of the layout CSR, CSC, BSR or BSC, which shares the memory of its three parts.

    Row `i`, or column `i`, has the plain indices and the values from `compressed_indices[i]` up to the next one.
    """
    if layout not in TRANSPOSED:
        raise RuntimeError(f"expected a compressed sparse layout, got {layout}")
    values = as_tensor(values, dtype, device)
    pointers, indices = (_as_indices(each, values) for each in (compressed_indices, plain_indices))
    ndim = pointers.ndim
    blocksize = tuple(values.shape[ndim : ndim + 2]) if layout in BLOCKED else ()
    if not ndim or indices.ndim != ndim or values.ndim < ndim + 2 * (layout in BLOCKED):
        shapes = ", ".join(str(list(each.shape)) for each in (pointers, indices, values))
        raise RuntimeError(f"parts of the shapes {shapes} do not make a tensor of the layout {layout}")
    if size is None:
        grid = (pointers.size(-1) - 1, _extent(indices))[:: -1 if layout in BY_COLUMNS else 1]
        sizes = [count * step for count, step in zip(grid, blocksize or (1, 1), strict=True)]
        size = (*pointers.shape[:-1], *sizes, *values.shape[ndim + len(blocksize) :])
    check_blocksize(shape := tuple(size[: ndim + 1]), layout, blocksize)
    pattern = Pattern(layout, shape, indices, True, pointers, blocksize)
    return _finished(pattern, values, size, requires_grad, pin_memory, check_invariants)


def _as_indices(data: Any, values: Tensor) -> Tensor:
    made = as_tensor(data, device=values.device)
    return _core.detach(made) if made.numel() or hasattr(data, "dtype") else made.long()


def _define_compressed(name: str, own: Layout, major: str, minor: str, doc: str) -> None:
    def construct(
        compressed_indices: Any,
        plain_indices: Any,
        values: Any,
        size: Ints | None = None,
        *,
        dtype: DType | None = None,
        layout: Layout | None = None,
        device: DeviceLike | None = None,
        pin_memory: bool = False,
        requires_grad: bool = False,
        check_invariants: bool | None = None,
    ) -> Tensor:
        if layout not in (None, own):
            raise RuntimeError(f"it makes tensors of the layout {own}, not {layout}")
        return sparse_compressed_tensor(
            compressed_indices, plain_indices, values, size, dtype=dtype, layout=own, device=device,
            pin_memory=pin_memory, requires_grad=requires_grad, check_invariants=check_invariants,
        )  # fmt: skip

    construct.__name__ = f"sparse_{name}_tensor"
    construct.__doc__ = f"`sparse_compressed_tensor` for {doc}, given as `c{major}_indices` and `{minor}_indices`."
    keywords = {f"c{major}_indices": "compressed_indices", f"{minor}_indices": "plain_indices"}
    composite(method=False, keywords=keywords)(construct)


_define_compressed("csr", sparse_csr, "row", "col", "compressed rows")
_define_compressed("csc", sparse_csc, "col", "row", "compressed columns")
_define_compressed("bsr", sparse_bsr, "row", "col", "compressed rows of blocks")
_define_compressed("bsc", sparse_bsc, "col", "row", "compressed columns of blocks")


@composite(public=False)
def spdiags(diagonals: Tensor, offsets: Tensor, shape: Ints, layout: Layout | None = None) -> Tensor:
    """A matrix with each row of `diagonals` on the diagonal that its offset names. Element `j` goes in column `j`."""
    diagonals, offsets = (
        diagonals[None] if diagonals.ndim == 1 else diagonals,
        offsets if offsets.ndim else offsets[None],
    )
    if diagonals.ndim != 2 or offsets.shape != diagonals.shape[:1] or len(shape) != 2 or min(shape) < 0:
        raise RuntimeError(
            f"diagonals of shape {list(diagonals.shape)} and offsets of shape {list(offsets.shape)} do not make a "
            f"matrix of shape {list(shape)}"
        )
    if offsets.dtype is not _dtypes.int64 or len(offsets.unique()) != len(offsets):
        raise RuntimeError("the offsets must be distinct, and of int64")
    if layout not in (None, sparse_coo, sparse_csr, sparse_csc):
        raise RuntimeError(f"the layout must be COO, CSR or CSC, not {layout}")
    rows = arange(min(diagonals.size(1), shape[1]), device=diagonals.device) - offsets[:, None]
    places = which, columns = ((rows >= 0) & (rows < shape[0])).nonzero(as_tuple=True)
    indices = columns.repeat(2, 1)
    indices[0] -= offsets[which]
    return sparse_from(coo(indices, tuple(shape)), diagonals[places]).to_sparse(layout=layout)
