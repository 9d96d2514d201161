"""Lets plain Python functions honour `__torch_function__`, as operators do, and lets a mode see every call."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Any, Self

from . import _core
from ._interception import current_interceptor, overriders
from ._tensor.subclasses import call_overrides

__all__ = [
    "BaseTorchFunctionMode",
    "TorchFunctionMode",
    "handle_torch_function",
    "has_torch_function",
    "has_torch_function_unary",
    "has_torch_function_variadic",
    "is_tensor_like",
    "wrap_torch_function",
]


def is_tensor_like(inp: object) -> bool:
    """Whether operators accept the value in place of a tensor."""
    return hasattr(type(inp), "__torch_function__")


def _active_overriders(values: Iterable[Any]) -> list[Any]:
    return overriders(values) if _core.thread_state.overrides_enabled else []


def has_torch_function(relevant_args: Iterable[Any], /) -> bool:
    """Whether a mode, or the type of one of the values, would take over a call."""
    return bool(current_interceptor().modes or _active_overriders(relevant_args))


def has_torch_function_variadic(*relevant_args: Any) -> bool:
    """`has_torch_function` of the arguments."""
    return has_torch_function(relevant_args)


def has_torch_function_unary(value: Any, /) -> bool:
    """`has_torch_function` of one value."""
    return has_torch_function((value,))


def handle_torch_function(
    public_api: Callable[..., Any], relevant_args: Iterable[Any], *args: Any, **kwargs: Any
) -> Any:
    """Hand the call `public_api(*args, **kwargs)` to the innermost mode, or to the types among `relevant_args`."""
    interceptor = current_interceptor()
    if interceptor.modes:
        try:
            result = interceptor(public_api, args, kwargs)
        finally:
            _core.thread_state.interceptor = interceptor
        if result is not NotImplemented:
            return result
    return call_overrides(public_api, _active_overriders(relevant_args), args, kwargs)


def wrap_torch_function(dispatcher: Callable[..., Iterable[Any]]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A decorator that makes a function overridable by the arguments that `dispatcher` picks from a call's."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def overridable(*arguments: Any, **keywords: Any) -> Any:
            relevant = tuple(dispatcher(*arguments, **keywords))
            if has_torch_function(relevant):
                return handle_torch_function(overridable, relevant, *arguments, **keywords)
            return function(*arguments, **keywords)

        return overridable

    return decorate


class TorchFunctionMode(_core.Scope):
    """Inside its `with` block, each operator call on this thread goes to `__torch_function__`, which a subclass gives.

    The mode is off while that method runs, so calling `func` there reaches the next mode, or the operator.
    """

    def __torch_function__(
        self, func: Callable[..., Any], types: Sequence[type], args: Any = (), kwargs: Any = None
    ) -> Any:
        raise NotImplementedError(f"{type(self).__name__} defines no __torch_function__")

    def _outer_state(self) -> int:
        return len(current_interceptor().modes)

    def _begin_scope(self) -> Self:
        outer = current_interceptor()
        outer._replace(modes=(*outer.modes, self)).install()
        return self

    def _restore_state(self, saved: int) -> None:
        inner = current_interceptor()
        inner._replace(modes=inner.modes[:saved]).install()


class BaseTorchFunctionMode(TorchFunctionMode):
    """A mode that passes each call on."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Sequence[type], args: Any = (), kwargs: Any = None
    ) -> Any:
        return func(*args, **(kwargs or {}))
