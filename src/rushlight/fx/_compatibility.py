"""A marker that libraries put on their own tracers and passes."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

Marked = TypeVar("Marked")


def compatibility(is_backward_compatible: bool) -> Callable[[Marked], Marked]:
    """A decorator that tells the reader whether an interface is stable. It changes nothing."""
    return lambda marked: marked
