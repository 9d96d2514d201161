"""The parts of a sparse tensor, as PyTorch's pickles and checkpoints hold them."""

from __future__ import annotations

import reprlib
from typing import Any

from ... import _core
from ..._base.dtypes import int64
from ..._base.layouts import sparse_coo
from ..._base.typing import Tensor
from ..._ops.sparse.constructors import sparse_compressed_tensor, sparse_coo_tensor
from .invariants import check_indices

# Checking indices takes time and memory for each, and by a stride of 0 a small file could claim any number of them.
FREE_INDICES, INDICES_PER_BYTE = 1 << 20, 16


def _is_mostly_repeats(indices: Tensor) -> bool:
    return indices.numel() > FREE_INDICES + INDICES_PER_BYTE * indices.untyped_storage().nbytes()


def parts_of(tensor: Any, requires_grad: bool) -> tuple[Any, ...]:
    """What `rebuild` takes. Indices that it would refuse raise now, before they can replace a good file."""
    pattern = tensor._pattern.mapped(lambda each: each.contiguous() if _is_mostly_repeats(each) else each)
    check_indices(pattern, with_order=False)
    values = _core.detach(tensor._stored).requires_grad_() if requires_grad else tensor._stored
    if pattern.layout is sparse_coo:
        return pattern.indices, values, tensor.shape, pattern.is_coalesced
    return pattern.pointers, pattern.indices, values, tensor.shape


def _construct(layout: Any, data: tuple[Any, ...]) -> Tensor:
    count = 2 if layout is sparse_coo else 3
    is_whole = isinstance(data, tuple) and count < len(data) <= 4
    if not is_whole or not all(type(each) is Tensor for each in data[:count]):
        raise RuntimeError(f"expected {count} dense tensors and a size, got {reprlib.repr(data)}")
    *indices, values, size = data[: count + 1]
    if any(not each.is_meta and _is_mostly_repeats(each) for each in indices):
        raise RuntimeError("it has far more indices than the file holds")
    if layout is not sparse_coo:
        made = sparse_compressed_tensor(*indices, values.detach(), size, layout=layout)
    elif indices[0].dtype is not int64:
        raise RuntimeError(f"its indices are of {indices[0].dtype}, and must be of {int64}")
    else:  # Before PyTorch 2.1, a file did not say whether it is coalesced.
        made = sparse_coo_tensor(*indices, values.detach(), size, is_coalesced=data[3:] == (True,))
    return made.requires_grad_(values.requires_grad)


def rebuild(layout: Any, data: tuple[Any, ...]) -> Tensor:
    """A leaf. Its parts may come from a file, so each is checked."""
    try:
        return _construct(layout, data)
    except (RuntimeError, TypeError) as error:
        raise RuntimeError(f"a saved tensor of the layout {layout} is damaged: {error}") from error
