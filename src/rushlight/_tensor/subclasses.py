"""Subclasses of `Tensor`, and `__torch_function__`, through which any type can take over an operator."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .. import _core
from .._base.errors import is_foreign, is_foreign_function, refuse_foreign
from .._base.scopes import Setting
from .._core import Tensor
from .._dispatch.callbacks import hook
from .._dispatch.definitions import view
from .._names.publish import method
from .nested import map_tensors


@hook
def no_override(*arguments: Any, **keywords: Any) -> Any:
    """As a class's `__torch_function__`, makes operators treat it as a plain tensor, at no cost."""
    return NotImplemented


def no_dispatch_override(func: Any, types: Sequence[type], args: Any = (), kwargs: Any = None) -> Any:
    """The `__torch_dispatch__` of a class that has none. It runs the operator as on plain tensors."""
    with Setting(_core.thread_state, dispatch_enabled=False):
        return func(*args, **(kwargs or {}))


def has_dispatch(tensor: Tensor) -> bool:
    return type(tensor).__torch_dispatch__ is not no_dispatch_override


@hook
def describe_subclass(cls: type[Tensor]) -> tuple[bool, bool]:
    """Whether it has a `__torch_dispatch__`, and if not, whether it shadows something that operators may call."""
    if cls.__torch_dispatch__ is not no_dispatch_override:
        return True, False
    own = [base for base in cls.__mro__[: cls.__mro__.index(Tensor)] if not _is_ours(base)]
    names = {name for base in own for name in vars(base)} - _NEVER_CALLED
    return False, not names.isdisjoint(vars(Tensor))


def _is_ours(cls: type) -> bool:
    # While we stand in for `torch`, our classes say that they come from there.
    return getattr(sys.modules.get(cls.__module__), "__name__", "").partition(".")[0] == "rushlight"


_NEVER_CALLED = {
    f"__{name}__"
    for name in [
        "deepcopy",
        "dict",
        "doc",
        "format",
        "hash",
        "init",
        "init_subclass",
        "module",
        "new",
        "reduce_ex",
        "repr",
        "torch_function",
    ]
}
# These take an array of any library as data, a tensor of PyTorch too.
_CONVERTERS = ("as_tensor", "asarray", "new_tensor", "tensor")


def in_override_order(values: Iterable[Any]) -> list[Any]:
    """One value of each type, from left to right but subclasses before their bases."""
    ordered: list[Any] = []
    for each in values:
        if not any(type(other) is type(each) for other in ordered):
            place = next((at for at, other in enumerate(ordered) if isinstance(each, type(other))), len(ordered))
            ordered.insert(place, each)
    return ordered


@hook
class Declined(TypeError):
    """Every `__torch_function__` returned NotImplemented."""


@hook
def call_overrides(
    function: Callable[..., Any], overriders: Sequence[Any], arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> Any:
    is_lone_tensor = len(overriders) == 1 and isinstance(overriders[0], Tensor)
    if not is_lone_tensor and (
        foreign := [each for each in overriders if not isinstance(each, Tensor) and is_foreign(each)]
    ):
        if function.__name__ not in _CONVERTERS:
            refuse_foreign(foreign[0])
        return without_overrides(function, *arguments, **keywords)
    ordered = overriders if is_lone_tensor else in_override_order(overriders)
    types = tuple(map(type, ordered))
    for each in ordered:
        result = each.__torch_function__(function, types, arguments, keywords)
        if result is not NotImplemented:
            return result
    raise Declined(
        f"{function.__name__}(): none of the types {', '.join(kind.__name__ for kind in types)} implements it"
    )


@view(aten=False, takes_subclasses=True)
def _as_subclass(input: Tensor, cls: type) -> Tensor:
    """A view whose type is `cls`."""
    return _core.alias_as(input, cls)


_as_subclass.derivatives(input=lambda grad: grad)


@hook
def plain_view(tensor: Tensor) -> Tensor:
    """What an operator's insides get in place of a subclass that shadows methods."""
    with Setting(_core.thread_state, overrides_enabled=False, modes=None):
        return _as_subclass(tensor, Tensor)


def without_overrides(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    state = _core.thread_state
    had_overrides, state.overrides_enabled = state.overrides_enabled, False
    try:
        return function(*arguments, **keywords)
    finally:
        state.overrides_enabled = had_overrides


def proceed(function: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
    """How one of our own kinds of tensor answers for what is not an operator. Its body will come back to them."""
    if function is Tensor.__float__:
        return float(arguments[0].item())
    return function._proceed(*arguments, **keywords) if hasattr(function, "_proceed") else NotImplemented


@method
def as_subclass(self: Tensor, cls: type) -> Tensor:
    """The same memory and history, as an instance of `cls`."""
    return without_overrides(_as_subclass, self, cls) if self._is_differentiated else _core.alias_as(self, cls)


def _default_override(
    cls: type, func: Callable[..., Any], types: Sequence[type], args: Any = (), kwargs: Any = None
) -> Any:
    """Run the operator as on plain tensors, and give the dense results this type."""
    if is_foreign_function(func):
        raise TypeError(
            f"PyTorch's {func.__name__}() cannot take a tensor of Rushlight. Pass it across with torch.from_dlpack()"
        )
    if not all(issubclass(cls, other) for other in types):
        return NotImplemented
    result = without_overrides(func, *args, **(kwargs or {}))
    if func.__name__ in ("tolist", "tensor"):
        return result
    return map_tensors(
        lambda each: each if isinstance(each, cls) or each._is_sparse_layout else as_subclass(each, cls), result
    )


def _make_subclass(cls: type, data: Tensor, require_grad: bool = False) -> Tensor:
    """A leaf of type `cls` that shares the memory of `data`."""
    if getattr(data, "_is_sparse_layout", False):
        raise NotImplementedError(f"a tensor of the layout {data.layout} cannot become a {cls.__name__}")
    if data._is_sparse_layout:
        raise NotImplementedError(f"a tensor of the layout {data.layout} cannot become a {cls.__name__}")
    made = _core.alias_as(data, cls)
    made.requires_grad = require_grad
    return made


Tensor.__torch_function__ = classmethod(_default_override)
Tensor._make_subclass = staticmethod(_make_subclass)
