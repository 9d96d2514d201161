"""What a program may ask about its being traced."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from .._core import thread_state

Function = TypeVar("Function", bound=Callable[..., Any])


def _get_tracing_state() -> Any:
    """None, unless `trace` is running the program."""
    capture = thread_state.capture
    return capture if capture and capture.kind == "trace" else None


def is_tracing() -> bool:
    """Whether `trace` is running the program."""
    return _get_tracing_state() is not None
