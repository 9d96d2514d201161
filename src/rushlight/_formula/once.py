"""Attributes that are made on first use, by whichever thread gets there first."""

from __future__ import annotations

import os
from _thread import RLock
from collections.abc import Callable
from typing import Any, Generic, TypeVar

Made = TypeVar("Made")
_making = RLock()
os.register_at_fork(after_in_child=_making._at_fork_reinit)  # type: ignore[attr-defined]


class made_once(Generic[Made]):
    """`functools.cached_property` has no lock in some versions of Python, and in others one that a fork leaves held."""

    def __init__(self, make: Callable[[Any], Made]) -> None:
        self.make = make

    def __get__(self, instance: Any, owner: type | None = None) -> Made:
        kept, name = vars(instance), self.make.__name__
        with _making:
            if name not in kept:
                kept[name] = self.make(instance)
        return kept[name]
