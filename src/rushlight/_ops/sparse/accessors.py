"""The parts of a sparse tensor."""

from __future__ import annotations

from typing import Any

from ... import _core
from ..._base.layouts import layout as Layout
from ..._base.layouts import sparse_bsc, sparse_bsr, sparse_coo, sparse_csc, sparse_csr
from ..._base.scopes import Setting
from ..._base.typing import Ints, Tensor
from ..._dispatch.definitions import composite
from ..._kinds.sparse.bridge import ValuesBackward0, coalesced
from ..._kinds.sparse.memory import resize
from ..._kinds.sparse.pattern import Pattern
from ..._kinds.sparse.tensor import hold
from ..._names.publish import attach
from ..shape.view_copies import copy_of_view


def pattern_of(input: Any, *layouts: Layout) -> Pattern:
    """It raises unless the tensor has one of these layouts, or with none given any sparse one."""
    if not input._is_sparse_layout or (layouts and input._pattern.layout not in layouts):
        wanted = f"the layout {' or '.join(map(str, layouts))}" if layouts else "a sparse layout"
        raise NotImplementedError(f"expected a tensor of {wanted}, got one of {input.layout}")
    return input._pattern


def _check_coalesced(pattern: Pattern) -> None:
    if not pattern.is_coalesced:
        raise RuntimeError("the tensor is uncoalesced, so its indices may repeat; call coalesce() first")


@composite(function=False)
def values(input: Tensor) -> Tensor:
    """The values that a coalesced or compressed tensor stores, with its memory and its history."""
    _check_coalesced(pattern := pattern_of(input))
    if not (input.requires_grad and _core.is_grad_enabled()):
        return _core.without_history(input._stored)  # type: ignore[attr-defined]
    # Such a view refuses recorded writes, which the sparse tensor's history would miss.
    with Setting(_core.thread_state, grad_enabled=False):
        shown = input._stored[...]  # type: ignore[attr-defined]
    ValuesBackward0().record(input, shown, pattern)
    return shown


@composite(function=False)
def indices(input: Tensor) -> Tensor:
    """The places that a coalesced COO tensor stores: a column for each, with a row for each sparse dimension."""
    _check_coalesced(pattern := pattern_of(input, sparse_coo))
    return _core.detach(pattern.indices)


@composite
def _values(input: Tensor) -> Tensor:
    """The values that a COO tensor stores, coalesced or not, with no history."""
    pattern_of(input, sparse_coo)
    return _core.detach(input._stored)  # type: ignore[attr-defined]


@composite
def _indices(input: Tensor) -> Tensor:
    """The places that a COO tensor stores, coalesced or not."""
    return _core.detach(pattern_of(input, sparse_coo).indices)


@composite
def _nnz(input: Tensor) -> int:
    """How many elements or blocks are stored, in each matrix of a batch. Repeats count."""
    return pattern_of(input).nnz


@composite
def _dimI(input: Tensor) -> int:
    """The older name of `sparse_dim`."""
    return len(pattern_of(input, sparse_coo).shape)


@composite
def _dimV(input: Tensor) -> int:
    """The older name of `dense_dim`."""
    return input.ndim - _dimI(input)


@composite(takes_subclasses=True)
def _coalesced_(input: Any, coalesced: bool) -> Tensor:
    """Declare whether the indices are sorted and distinct."""
    return hold(input, pattern_of(input, sparse_coo)._replace(is_coalesced=coalesced), input._stored)


for _op in _values, _indices, _nnz, _dimI, _dimV, _coalesced_:
    attach(_op.__name__, _op)


def _define_accessor(name: str, field: str, layouts: tuple[Layout, ...], doc: str) -> None:
    def accessor(input: Tensor) -> Tensor:
        return _core.detach(getattr(pattern_of(input, *layouts), field))

    accessor.__name__, accessor.__doc__ = name, doc
    composite(function=False)(accessor)


_BY_ROWS, _BY_COLUMNS = (sparse_csr, sparse_bsr), (sparse_csc, sparse_bsc)
_define_accessor("crow_indices", "pointers", _BY_ROWS, "Where each row's elements start, and where the last ends.")
_define_accessor("col_indices", "indices", _BY_ROWS, "The column of each element of a CSR or BSR tensor.")
_define_accessor(
    "ccol_indices", "pointers", _BY_COLUMNS, "Where each column's elements start, and where the last ends."
)
_define_accessor("row_indices", "indices", _BY_COLUMNS, "The row of each element of a CSC or BSC tensor.")


def _define_copy(name: str) -> None:
    def copy(input: Tensor) -> Tensor:
        return copy_of_view(getattr(input, name)())

    copy.__name__, copy.__doc__ = f"{name}_copy", f"What `{name}` shows, in contiguous memory of its own."
    composite(method=False)(copy)


for _name in "values", "indices", "crow_indices", "col_indices", "ccol_indices", "row_indices":
    _define_copy(_name)


@composite(function=False)
def is_coalesced(input: Tensor) -> bool:
    """Whether the indices of a COO tensor are known to be sorted and distinct."""
    return pattern_of(input, sparse_coo).is_coalesced


@composite(function=False)
def coalesce(input: Tensor) -> Tensor:
    """A COO tensor with its indices sorted, and the values of equal ones added up."""
    pattern_of(input, sparse_coo)
    return coalesced(input)


def _resize(input: Tensor, size: Ints, sparse_dim: int, dense_dim: int, writer: str, clears: bool) -> Tensor:
    pattern_of(input, sparse_coo)
    if min(sparse_dim, dense_dim, *size) < 0 or sparse_dim + dense_dim != len(size):
        raise RuntimeError(f"the size {list(size)} does not have {sparse_dim} sparse and {dense_dim} dense dimensions")
    return resize(input, tuple(size), sparse_dim, writer, clears)


@composite(takes_subclasses=True)
def sparse_resize_(input: Tensor, size: Ints, sparse_dim: int, dense_dim: int) -> Tensor:
    """Give a COO tensor another size. One that stores anything can only grow."""
    return _resize(input, size, sparse_dim, dense_dim, "sparse_resize_", False)


@composite(takes_subclasses=True)
def sparse_resize_and_clear_(input: Tensor, size: Ints, sparse_dim: int, dense_dim: int) -> Tensor:
    """Drop all that a COO tensor stores, and give it another size."""
    return _resize(input, size, sparse_dim, dense_dim, "sparse_resize_and_clear_", True)


@composite(function=True, takes_subclasses=True)
def resize_as_sparse_(input: Tensor, the_template: Tensor) -> Tensor:
    """Give a sparse tensor the size of another of its layout. A compressed one also takes the other's indices."""
    model = pattern_of(the_template, pattern_of(input).layout)
    if model.layout is sparse_coo:
        return resize(input, tuple(the_template.shape), len(model.shape), "resize_as_sparse_")
    if input.requires_grad:
        raise RuntimeError("a tensor that requires gradients cannot be resized")
    stored = input.values().clone().resize_(the_template.values().shape)
    stored.view(-1)[input.values().numel() :] = 0
    pattern = model.copy(input.device)
    _core.count_write(input, "resize_as_sparse_")
    return hold(input, pattern, stored)  # type: ignore[arg-type]
