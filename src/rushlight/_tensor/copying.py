"""`copy` and `pickle`. Tensors that share a storage still share one afterwards."""

from __future__ import annotations

from typing import Any

from .. import _core
from .._base import dtypes as _dtypes
from .._core import Size, Tensor, UntypedStorage
from .._dispatch.shown import note_escape
from .._names.publish import method, overridable
from .state import saved_state, set_attributes
from .wrappers import is_wrapper, memory_of


def _rebuild_tensor(
    kind: type, storage: Any, dtype: str, shape: Any, strides: Any, offset: int, requires_grad: bool, flips: int = 0
) -> Tensor:
    """Pickles name this function, so its place and its parameters are fixed."""
    plain = _core.view_storage(storage.untyped(), _dtypes.BY_NAME[dtype], shape, strides, offset)
    if flips:
        from .._kinds.conjugated import flipped_view

        plain = flipped_view(plain, flips)
    tensor = kind._around(plain) if hasattr(kind, "_around") else _core.alias_as(plain, kind)
    tensor.requires_grad = requires_grad
    return tensor


def _recipe(tensor: Tensor) -> tuple[Any, ...]:
    dtype = memory_of(tensor).dtype._name
    return (
        type(tensor),
        tensor.untyped_storage(),
        dtype,
        tuple(tensor.shape),
        tensor.stride(),
        tensor.storage_offset(),
        tensor.requires_grad,
        *filter(None, [tensor._flips]),
    )


def _is_for_pytorch() -> bool:
    """While Rushlight stands in for `torch`, a pickle may be read by either."""
    return Tensor.__module__ == "torch"


def _is_extended(tensor: Tensor) -> bool:
    return type(tensor).__reduce_ex__ is not __reduce_ex__


def _reduce_briefly(tensor: Tensor) -> tuple[Any, ...]:
    return _rebuild_tensor, _recipe(tensor), saved_state(tensor)


@method
def __reduce_ex__(self: Tensor, protocol: Any) -> tuple[Any, ...]:
    """PyTorch's form, if PyTorch may read the pickle or a subclass builds on it. Otherwise a shorter one."""
    note_escape(self, "pickle.dumps")
    if not (_is_for_pytorch() or _is_extended(self) or is_wrapper(self)):
        return _reduce_briefly(self)
    from .pickling import reduce_tensor

    return reduce_tensor(self, keeps_class=not _is_extended(self))


@method
def __copy__(self: Tensor) -> Any:
    """Another tensor over the same memory. PyTorch's form would copy that if a stride is negative."""
    from copy import _reconstruct  # type: ignore[attr-defined]

    is_special = _is_extended(self) or is_wrapper(self)
    return _reconstruct(self, None, *(self.__reduce_ex__(4) if is_special else _reduce_briefly(self)))


def _reduce_storage(storage: UntypedStorage, protocol: Any) -> Any:
    if not _is_for_pytorch():
        return storage.__reduce__()
    from .pickling import reduce_storage

    return reduce_storage(storage)


def _reduce_size(size: Size) -> tuple[Any, ...]:
    return Size, (tuple(size),)


UntypedStorage.__reduce_ex__ = _reduce_storage  # type: ignore[assignment,method-assign]
Size.__reduce__ = _reduce_size  # type: ignore[assignment,method-assign]


@method
def __deepcopy__(self: Tensor, memo: dict[int, Any]) -> Tensor:
    from copy import deepcopy

    if not self.is_leaf:
        raise RuntimeError("only a leaf tensor can be deep-copied, since its history cannot; use detach() or clone()")
    if (capture := _core.thread_state.capture) and capture.find(self):
        return self.detach().clone()
    if is_wrapper(self):
        form = self.shape, Tensor.stride(self), self.storage_offset(), self.dtype, self.device
        copy = memo[id(self)] = _core.make_wrapper(type(self), *form)
        copy.requires_grad = self.requires_grad
    else:
        kind, storage, *rest = _recipe(self)
        copy = memo[id(self)] = _rebuild_tensor(kind, deepcopy(storage, memo), *rest)
    state: Any = object.__getstate__(self)
    attributes = {name: value for name, value in vars(self).items() if name != "_leaf_hooks"}
    set_attributes(copy, deepcopy((attributes, state[1] if isinstance(state, tuple) else None), memo))
    copy.grad = deepcopy(self.grad, memo)
    return copy


@overridable
def module_load(self: Tensor, other: Tensor, assign: bool = False) -> Tensor:
    """What `load_state_dict` swaps this tensor for, after `__future__.set_swap_module_params_on_conversion(True)`."""
    return (other if assign else self.copy_(other)).detach()
