"""The few ways in which a name can rightly do nothing, because every program here runs eagerly, as written."""

from __future__ import annotations

from contextlib import ContextDecorator
from types import SimpleNamespace
from typing import Any, Self


def nothing(*arguments: Any, **keywords: Any) -> None:
    """Do nothing."""


def never(*arguments: Any, **keywords: Any) -> bool:
    """Answer False."""
    return False


def unchanged(value: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """Return the first argument."""
    return value


def decorator(target: Any = None, /, *arguments: Any, **keywords: Any) -> Any:
    """Leave a function or class as it is, whether applied directly or given options first."""
    return unchanged if isinstance(target, bool | None) else target


class NullContext(ContextDecorator):
    """A `with` block or decorator that changes nothing."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass


class Settings(SimpleNamespace):
    """Remembers whatever is set. An option that was never set is a further group of options, and false."""

    patch = NullContext

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return vars(self).setdefault(name, Settings())

    def __bool__(self) -> bool:
        return False
