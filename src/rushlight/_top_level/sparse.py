"""Makes a sparse tensor from the coordinates of its elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

from .. import _core
from .._base import dtypes as _dtypes
from .._base.typing import DeviceLike, DType, Tensor
from .._kinds.sparse import SparseTensor
from .._ops.memory.data import as_tensor


def sparse_coo_tensor(
    indices: Any,
    values: Any,
    size: Sequence[int] | None = None,
    *,
    dtype: DType | None = None,
    device: DeviceLike | None = None,
) -> Tensor:
    """A tensor of zeros but for `values`, each at the place that its column of `indices` names."""
    elements = as_tensor(values, dtype, device)
    coordinates = as_tensor(indices, _dtypes.int64, elements.device)
    if coordinates.ndim != 2 or coordinates.shape[1:] != elements.shape[:1]:
        raise RuntimeError(
            f"sparse_coo_tensor(): indices of shape {list(coordinates.shape)} do not have a column for each row of "
            f"values of shape {list(elements.shape)}"
        )
    if size is None:
        size = (*(max(row, default=-1) + 1 for row in coordinates.tolist()), *elements.shape[1:])
    made = cast(
        SparseTensor, _core.make_wrapper(SparseTensor, size, [0] * len(size), 0, elements.dtype, elements.device)
    )
    made._coordinates, made._elements = coordinates, elements
    return made
