"""Tensors given by the coordinates of their elements. All that they can do is to become dense."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

from .._base.typing import DType, Tensor
from .._names.lookups import member
from .._tensor.wrappers import wrapper_like


class SparseTensor(Tensor):
    """A wrapper, so nothing can read elements that are not there."""

    is_sparse = True
    layout = member("rushlight", "sparse_coo")
    _coordinates: Tensor
    _elements: Tensor

    def to_dense(self, dtype: DType | None = None) -> Tensor:  # type: ignore[override]
        """The tensor with its zeros filled in. Values with the same coordinates add up."""
        dense = self._elements.new_zeros(self.shape).index_put_(tuple(self._coordinates), self._elements, True)
        return dense.to(dtype or self.dtype)

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: Sequence[type], args: Any = (), kwargs: Any = None
    ) -> Any:
        raise NotImplementedError(f"{func.__name__}(): not supported for sparse tensors; call to_dense() first")

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        copy = wrapper_like(SparseTensor, self)
        vars(copy).update(deepcopy(vars(self), memo))
        return copy

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        raise NotImplementedError("sparse tensors cannot be copied or saved; call to_dense() first")

    def __repr__(self) -> str:
        return f"sparse_coo_tensor({self._coordinates}, {self._elements}, {tuple(self.shape)})"
