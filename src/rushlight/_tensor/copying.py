"""`copy` and `pickle`. Tensors that share a storage still share one afterwards."""

from __future__ import annotations

from typing import Any

from .. import _core, _dtypes
from .._core import Tensor, UntypedStorage
from .._publish import method


def _rebuild_tensor(
    kind: type, storage: UntypedStorage, dtype: str, shape: Any, strides: Any, offset: int, requires_grad: bool
) -> Tensor:
    """Pickles name this function, so its place and its parameters are fixed."""
    tensor = _core.alias_as(_core.view_storage(storage, _dtypes.BY_NAME[dtype], shape, strides, offset), kind)
    tensor.requires_grad = requires_grad
    return tensor


def _recipe(tensor: Tensor) -> tuple[Any, ...]:
    dtype = _core.detach(tensor).dtype._name
    return (
        type(tensor),
        tensor.untyped_storage(),
        dtype,
        tuple(tensor.shape),
        tensor.stride(),
        tensor.storage_offset(),
        tensor.requires_grad,
    )


def own_attributes(tensor: Tensor) -> dict[str, Any]:
    return {name: value for name, value in vars(tensor).items() if name != "_leaf_hooks"}


def saved_state(tensor: Tensor) -> Any:
    """What a subclass's `__getstate__` gives, or else the attributes."""
    default = getattr(object, "__getstate__", None)
    own = getattr(type(tensor), "__getstate__", None)
    return own(tensor) if own and own is not default else own_attributes(tensor) or None


@method
def __reduce_ex__(self: Tensor, protocol: Any) -> tuple[Any, ...]:
    return _rebuild_tensor, _recipe(self), saved_state(self)


@method
def __deepcopy__(self: Tensor, memo: dict[int, Any]) -> Tensor:
    from copy import deepcopy

    if not self.is_leaf:
        raise RuntimeError("only a leaf tensor can be deep-copied, since its history cannot; use detach() or clone()")
    kind, storage, *rest = _recipe(self)
    copy = memo[id(self)] = _rebuild_tensor(kind, deepcopy(storage, memo), *rest)
    copy.grad = deepcopy(self.grad, memo)
    vars(copy).update(deepcopy(own_attributes(self), memo))
    return copy
