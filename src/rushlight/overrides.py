"""Lets plain Python functions honour `__torch_function__`, as operators do, and lets a mode see every call."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Any, Self

from . import _core
from ._base.scopes import Setting
from ._dispatch.modes import Rank, modes_at, set_modes
from ._tensor.nested import tensors_in
from ._tensor.subclasses import in_override_order, no_override

__all__ = [
    "BaseTorchFunctionMode",
    "TorchFunctionMode",
    "get_default_nowrap_functions",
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


def _overrides(value: Any) -> bool:
    kind = type(value)
    return kind is not _core.Tensor and getattr(kind, "__torch_function__", no_override) is not no_override


def _overriders(values: Iterable[Any]) -> list[Any]:
    """The values, and the elements of lists and tuples among them, whose types take over operators."""
    return tensors_in(list(values), _overrides, only_sequences=True) if _core.thread_state.overrides_enabled else []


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


class _WithoutSubclasses(Setting):
    """In this block, operators treat subclasses of `Tensor` as plain tensors."""

    def __init__(self) -> None:
        super().__init__(_core.thread_state, overrides_enabled=False)


class _WithoutOverrides(_core.Scope):
    """In this block, no `__torch_function__` is called, neither a subclass's nor a mode's."""

    def _outer_state(self) -> tuple[bool, list[TorchFunctionMode]]:
        return _core.thread_state.overrides_enabled, modes_at(Rank.FUNCTION_MODE)

    def _begin_scope(self) -> None:
        self._restore_state((False, []))

    def _restore_state(self, saved: tuple[bool, list[TorchFunctionMode]]) -> None:
        _core.thread_state.overrides_enabled = saved[0]
        set_modes(Rank.FUNCTION_MODE, saved[1])


def _is_torch_function_enabled() -> bool:
    return _core.thread_state.overrides_enabled


def _get_current_function_mode_stack() -> list[TorchFunctionMode]:
    """Outermost first."""
    return modes_at(Rank.FUNCTION_MODE)[::-1]


def _get_current_function_mode() -> TorchFunctionMode | None:
    return next(iter(modes_at(Rank.FUNCTION_MODE)), None)


def _is_torch_function_mode_enabled() -> bool:
    return bool(modes_at(Rank.FUNCTION_MODE))


def get_default_nowrap_functions() -> set[Callable[..., Any]]:
    """The functions whose results a subclass should leave in their own types."""
    return {getattr(_core.Tensor, name).__get__ for name in ("_base", "grad")}


class BaseTorchFunctionMode(TorchFunctionMode):
    """A mode that passes each call on."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Sequence[type], args: Any = (), kwargs: Any = None
    ) -> Any:
        return func(*args, **(kwargs or {}))
