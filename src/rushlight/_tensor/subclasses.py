"""Subclasses of `Tensor`, and `__torch_function__`, through which any type can take over an operator."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .. import _core
from .._core import Tensor
from .._errors import is_foreign, is_foreign_function, refuse_foreign
from .._hooks import hook
from .._operator import view
from .._publish import method


@hook
def no_override(*arguments: Any, **keywords: Any) -> Any:
    """As a class's `__torch_function__`, makes operators treat it as a plain tensor, at no cost."""
    return NotImplemented


# These take an array of any library as data, a tensor of PyTorch too.
_CONVERTERS = ("as_tensor", "asarray", "new_tensor", "tensor")


@hook
def call_overrides(
    function: Callable[..., Any], overriders: Sequence[Any], arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> Any:
    """Offer the call to one object of each type, from left to right but subclasses before their bases."""
    ordered: list[Any] = []
    for each in overriders:
        if not isinstance(each, Tensor) and is_foreign(each):
            if function.__name__ not in _CONVERTERS:
                refuse_foreign(each)
        elif not any(type(other) is type(each) for other in ordered):
            ordered.insert(
                next((at for at, other in enumerate(ordered) if isinstance(each, type(other))), len(ordered)), each
            )
    if not ordered:
        return without_overrides(function, *arguments, **keywords)
    types = tuple(map(type, ordered))
    for each in ordered:
        result = each.__torch_function__(function, types, arguments, keywords)
        if result is not NotImplemented:
            return result
    name = function.__name__
    if name.startswith("__") and len(arguments) == 2 and not name.endswith("item__"):
        return NotImplemented
    raise TypeError(f"{name}(): none of the types {', '.join(kind.__name__ for kind in types)} implements it")


@view(node="AliasBackward0")
def _as_subclass(input: Tensor, cls: type) -> Tensor:
    """A view whose type is `cls`."""
    return _core.alias_as(input, cls)


_as_subclass.derivatives(input=lambda grad: grad)


def without_overrides(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    state = _core.thread_state
    had_overrides, state.overrides_enabled = state.overrides_enabled, False
    try:
        return function(*arguments, **keywords)
    finally:
        state.overrides_enabled = had_overrides


def _converted(result: Any, cls: type) -> Any:
    if isinstance(result, tuple | list):
        return type(result)([_converted(each, cls) for each in result])
    if not isinstance(result, Tensor) or isinstance(result, cls):
        return result
    return as_subclass(result, cls)


@method
def as_subclass(self: Tensor, cls: type) -> Tensor:
    """The same memory and history, as an instance of `cls`."""
    return (
        without_overrides(_as_subclass, self, cls)
        if self.requires_grad and _core.is_grad_enabled()
        else _core.alias_as(self, cls)
    )


def _default_override(
    cls: type, func: Callable[..., Any], types: Sequence[type], args: Any = (), kwargs: Any = None
) -> Any:
    """Run the operator as on plain tensors, and give the results this type."""
    if is_foreign_function(func):
        raise TypeError(
            f"PyTorch's {func.__name__}() cannot take a tensor of Rushlight. Pass it across with torch.from_dlpack()"
        )
    if not all(issubclass(cls, other) for other in types):
        return NotImplemented
    return _converted(without_overrides(func, *args, **(kwargs or {})), cls)


def _make_subclass(cls: type, data: Tensor, require_grad: bool = False) -> Tensor:
    """A leaf of type `cls` that shares the memory of `data`."""
    made = _core.alias_as(data, cls)
    made.requires_grad = require_grad
    return made


Tensor.__torch_function__ = classmethod(_default_override)
Tensor._make_subclass = staticmethod(_make_subclass)
