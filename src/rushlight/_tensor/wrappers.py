"""Subclasses with `__torch_dispatch__`, which take over operators below autograd. A *wrapper* also has no memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .. import _core
from .._base.layouts import strided
from .._base.scopes import Setting
from .._core import Tensor, thread_state
from .._devices.device import device as Device
from .._dispatch.callbacks import hook
from .nested import tensors_in
from .subclasses import has_dispatch, no_dispatch_override, no_override


def _make_wrapper_subclass(
    cls: type,
    size: Sequence[int],
    strides: Sequence[int] | None = None,
    storage_offset: int | None = None,
    memory_format: Any = None,
    dtype: Any = None,
    layout: Any = strided,
    device: Any = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
    **unsupported: Any,
) -> Tensor:
    """A tensor of the class `cls` with this form and no memory. Its `__torch_dispatch__` must serve every operator."""
    if cls.__torch_dispatch__ is no_dispatch_override:  # type: ignore[attr-defined]
        raise TypeError(f"{cls.__name__} must define __torch_dispatch__")
    if named := [name for name, value in {"pin_memory": pin_memory, **unsupported}.items() if value]:
        raise NotImplementedError(f"_make_wrapper_subclass(): {named[0]} is not supported")
    if layout not in (None, strided):
        raise NotImplementedError(f"_make_wrapper_subclass(): the layout {layout} is not supported")
    dtype = dtype or _core.get_default_dtype()
    if strides is None:
        with Setting(thread_state, dispatch_enabled=False, modes=None):
            strides = _core.empty(size, dtype, "meta").to(memory_format=memory_format).stride()
    made = _core.make_wrapper(
        cls, size, strides, storage_offset or 0, dtype, Device("cpu") if device is None else device
    )
    made.requires_grad = requires_grad
    return made


def is_wrapper(tensor: Tensor) -> bool:
    """Whether its elements are known only to its `__torch_dispatch__`."""
    return has_dispatch(tensor) and not Tensor.data_ptr(tensor)


def no_dispatch() -> Setting:
    """In this block, neither dispatch modes nor `__torch_dispatch__` see anything."""
    return Setting(thread_state, dispatch_enabled=False)


def memory_of(tensor: Tensor) -> Tensor:
    """A plain tensor without history over the same memory, whatever the class would make of `detach`."""
    with no_dispatch():
        return _core.detach(tensor)


def stored_values(tensor: Any) -> Tensor:
    """The values that a sparse tensor stores, with no history. Any other tensor stands for itself."""
    return tensor._stored if tensor._is_sparse_layout else tensor


def wrapper_like(cls: type, model: Tensor) -> Tensor:
    """A wrapper of the class `cls` with the form of `model`."""
    return _core.make_wrapper(cls, model.shape, model.stride(), model.storage_offset(), model.dtype, model.device)


def _init_subclass(cls: type[Tensor], /, **keywords: Any) -> None:
    super(Tensor, cls).__init_subclass__(**keywords)
    # Its handler decides the types of the results, so the default override must not.
    if "__torch_dispatch__" in vars(cls) and cls.__torch_function__.__name__ == "_default_override":
        cls.__torch_function__ = no_override


Tensor._make_wrapper_subclass = staticmethod(_make_wrapper_subclass)
Tensor.__torch_dispatch__ = staticmethod(no_dispatch_override)
Tensor.__init_subclass__ = classmethod(_init_subclass)  # type: ignore[assignment]


@hook
def dispatch_operator(op: Any, values: tuple[Any, ...]) -> Any:
    if sparse := [each for each in tensors_in(values, only_sequences=True) if each._is_sparse_layout]:
        return sparse[0]._serve(op, values)  # type: ignore[attr-defined]
    from .._aten.showing import route_of

    return route_of(op).show(values)


def _below_autograd(name: str, tensor: Tensor) -> Any:
    from .._aten.namespace import aten
    from .._dispatch.overloads import below_autograd

    with below_autograd():
        return getattr(aten, name).default._dispatch((tensor,), {})


@hook
def detach_wrapper(tensor: Tensor) -> Tensor:
    return tensor._detached() if tensor._is_sparse_layout else _below_autograd("detach", tensor)  # type: ignore[attr-defined]


@hook
def make_in_layout(*call: Any) -> Tensor:
    from .._kinds.sparse import memory

    return memory.make_in_layout(*call)


@hook
def read_opaque(method: Any, tensor: Tensor) -> Any:
    """Serves `item` and `tolist` where the elements may not be what the memory holds."""
    if method.__name__ != "item" and is_wrapper(tensor):
        raise RuntimeError(
            f"tolist() is not supported for tensor subclasses that wrap, as {type(tensor).__name__} does"
        )
    return _below_autograd("_local_scalar_dense", tensor) if method.__name__ == "item" else NotImplemented
