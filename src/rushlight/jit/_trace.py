"""Tracing."""

from __future__ import annotations

from typing import Any


class TracerWarning(Warning):
    """A trace may not hold for other inputs."""

    __module__ = "rushlight.jit"


def is_tracing() -> bool:
    """Whether `trace` is running the program."""
    return False


def trace(func: Any, *arguments: Any, **keywords: Any) -> Any:
    """Return the function or module."""
    return func


def trace_module(mod: Any, *arguments: Any, **keywords: Any) -> Any:
    """Return the module."""
    return mod
