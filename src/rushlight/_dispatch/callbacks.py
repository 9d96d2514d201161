"""What lower layers call back: the native core's hooks, and whoever watches the program run."""

from __future__ import annotations

from _thread import get_ident
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from .._core import hooks

Named = TypeVar("Named")
# Each is a `_watching.Watcher`. Callers test the list, and go through `watched` only while it has any.
watchers: list[Any] = []


def hook(target: Named) -> Named:
    """Install a function, class or operator under its own name."""
    hooks[target.__name__.lstrip("_")] = target  # type: ignore[attr-defined]
    return target


def watched(kind: str, run: Callable[[], Any], *details: Any) -> Any:
    """Call `run` through the method `kind` of each of this thread's watchers."""
    thread = get_ident()
    for watcher in tuple(watchers):
        if watcher.thread == thread or watcher.thread is None:
            run = partial(getattr(watcher, kind), run, *details)
    return run()
