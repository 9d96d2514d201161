"""Tensors given by the coordinates of their elements. All that they can do is to become dense."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, cast

from .. import _core, _dtypes
from .._lookups import member
from .._ops.data import as_tensor
from .._typing import DeviceLike, DType, Tensor


class SparseTensor(Tensor):
    """A meta tensor lends it a shape and a dtype, so nothing can read elements that are not there."""

    is_sparse, is_meta = True, False
    layout = member("rushlight", "sparse_coo")
    _coordinates: Tensor
    _elements: Tensor

    @property
    def device(self) -> Any:  # type: ignore[override]
        return self._elements.device

    def to_dense(self, dtype: DType | None = None) -> Tensor:  # type: ignore[override]
        """The tensor with its zeros filled in. Values with the same coordinates add up."""
        dense = self._elements.new_zeros(self.shape).index_put_(tuple(self._coordinates), self._elements, True)
        return dense.to(dtype or self.dtype)

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: Sequence[type], args: Any = (), kwargs: Any = None
    ) -> Any:
        raise NotImplementedError(f"{func.__name__}(): not supported for sparse tensors; call to_dense() first")

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        raise NotImplementedError("sparse tensors cannot be copied or saved; call to_dense() first")

    def __repr__(self) -> str:
        return f"sparse_coo_tensor({self._coordinates}, {self._elements}, {tuple(self.shape)})"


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
    made = cast(SparseTensor, _core.alias_as(_core.empty(size, elements.dtype, "meta"), SparseTensor))
    made._coordinates, made._elements = coordinates, elements
    return made
