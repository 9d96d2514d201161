"""Switches for whether operators record their history. Each thread has its own."""

from __future__ import annotations

from collections.abc import Callable, Generator
from functools import wraps
from typing import Any, TypeVar

from .._core import Scope, is_grad_enabled, is_inference_mode_enabled, thread_state

Function = TypeVar("Function", bound=Callable[..., Any])
GENERATOR_FLAG = 0x20


class _Mode(Scope):
    """A context manager that also decorates functions, with or without parentheses."""

    def __new__(cls, *arguments: Any, **keywords: Any) -> Any:
        return cls()(arguments[0]) if arguments and callable(arguments[0]) else super().__new__(cls)

    def __init__(self, grad: bool = False, inference: bool | None = None) -> None:
        self._grad, self._inference = grad, inference

    def _outer_state(self) -> tuple[bool, bool]:
        return thread_state.grad_enabled, thread_state.inference

    def _begin_scope(self) -> None:
        thread_state.grad_enabled = self._grad
        if self._inference is not None:
            thread_state.inference = self._inference

    def _restore_state(self, saved: tuple[bool, bool]) -> None:
        thread_state.grad_enabled, thread_state.inference = saved

    def _run(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        with _Mode(self._grad, self._inference):
            return function(*arguments, **keywords)

    def __call__(self, function: Function) -> Function:
        def plain(*arguments: Any, **keywords: Any) -> Any:
            return self._run(function, *arguments, **keywords)

        def stepwise(*arguments: Any, **keywords: Any) -> Generator[Any, Any, Any]:
            # The mode holds while the generator runs, and not while its consumer does.
            steps = function(*arguments, **keywords)
            resume, value = steps.send, None
            while True:
                try:
                    produced = self._run(resume, value)
                except StopIteration as end:
                    return end.value
                try:
                    resume, value = steps.send, (yield produced)
                except BaseException as error:
                    resume, value = steps.throw, error

        is_generator = getattr(getattr(function, "__code__", None), "co_flags", 0) & GENERATOR_FLAG
        return wraps(function)(stepwise if is_generator else plain)  # type: ignore[return-value]


class no_grad(_Mode):
    """Record nothing: results do not require gradients, and leaves may be written in place."""

    def __init__(self) -> None:
        super().__init__(False)


class enable_grad(_Mode):
    """Record again, inside `no_grad`."""

    def __init__(self) -> None:
        super().__init__(True)


class inference_mode(_Mode):
    """Like `no_grad`. Tensors made inside answer True to `is_inference()`."""

    def __init__(self, mode: bool = True) -> None:
        super().__init__(not mode, mode)
        self.mode = mode


class set_grad_enabled(_Mode):
    """Switch recording on or off, from now on or for the length of a `with` block."""

    def __init__(self, mode: bool) -> None:
        if not isinstance(mode, bool):
            raise TypeError(f"set_grad_enabled(): expected True or False, got {type(mode).__name__}")
        super().__init__(mode)
        self.mode = mode
        self.prev, thread_state.grad_enabled = thread_state.grad_enabled, mode

    def _outer_state(self) -> tuple[bool, bool]:
        return self.prev, thread_state.inference

    def __call__(self, function: Function) -> Function:
        thread_state.grad_enabled = self.prev
        return super().__call__(function)


__all__ = [
    "enable_grad",
    "inference_mode",
    "is_grad_enabled",
    "is_inference_mode_enabled",
    "no_grad",
    "set_grad_enabled",
]
