"""Lets plain Python functions honour `__torch_function__`, as operators do, and lets a mode see every call."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Any, Self

from . import _core
from ._dispatch.modes import Rank, modes_at, set_modes
from ._tensor.subclasses import in_override_order, no_override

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


def _overriders(values: Iterable[Any]) -> list[Any]:
    """The values, and the elements of lists and tuples among them, whose types take over operators."""
    return [
        each
        for value in (values if _core.thread_state.overrides_enabled else ())
        for each in (value if type(value) in (tuple, list) else (value,))
        if type(each) is not _core.Tensor and getattr(type(each), "__torch_function__", no_override) is not no_override
    ]


def has_torch_function(relevant_args: Iterable[Any], /) -> bool:
    """Whether a mode, or the type of one of the values, would take over a call."""
    return bool(modes_at(Rank.FUNCTION_MODE) or _overriders(relevant_args))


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
    answer = _core.offer(public_api, list(relevant_args), args, kwargs)
    if answer is NotImplemented:
        raise TypeError(f"{public_api.__name__}(): no mode or argument takes the call over")
    return answer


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

    _rank = Rank.FUNCTION_MODE

    def __torch_function__(
        self, func: Callable[..., Any], types: Sequence[type], args: Any = (), kwargs: Any = None
    ) -> Any:
        raise NotImplementedError(f"{type(self).__name__} defines no __torch_function__")

    def _handle(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        types = tuple(map(type, in_override_order(_overriders((*arguments, *keywords.values())))))
        return self.__torch_function__(function, types, arguments, keywords)

    def _outer_state(self) -> list[TorchFunctionMode]:
        return modes_at(self._rank)

    def _begin_scope(self) -> Self:
        set_modes(self._rank, [self, *modes_at(self._rank)])
        return self

    def _restore_state(self, saved: list[TorchFunctionMode]) -> None:
        set_modes(self._rank, saved)


class BaseTorchFunctionMode(TorchFunctionMode):
    """A mode that passes each call on."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Sequence[type], args: Any = (), kwargs: Any = None
    ) -> Any:
        return func(*args, **(kwargs or {}))
