"""The thread's interceptor, which function modes, autocast and watchers share. While none is on, there is none."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

from ._core import Tensor, thread_state
from ._hooks import watched, watchers
from ._operator import Role
from ._tensor.subclasses import no_override


class Interceptor(NamedTuple):
    """A call goes to the watchers, then from the innermost mode to the outermost, and last to autocast's `caster`."""

    modes: tuple[Any, ...] = ()
    caster: Any = None
    watched_as: str = ""  # The method of the watchers that gets the calls, if any does.
    # While this is not empty, the next call is one that has been through here already.
    passes: list[bool] | None = None

    def __call__(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if self.passes:
            self.passes.pop()
            return NotImplemented
        if not self.watched_as or not hasattr(function, "_definition"):
            return self._offer(function, arguments, keywords)
        run = partial(self._run, function, arguments, keywords)
        return watched(self.watched_as, run, getattr(function, "_operator", function), arguments, keywords)

    def _run(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """Make the call here and now, since after `NotImplemented` the watchers would not see it end."""
        shows_parts = function._role == Role.COMPOSITE and any(each.sees_parts for each in watchers)
        if not (shows_parts or self.modes or self.caster):
            return function(*arguments, **keywords)
        if (answer := self._offer(function, arguments, keywords)) is not NotImplemented:
            return answer
        try:
            Interceptor(self.modes, self.caster, "part" if shows_parts else "", [True]).install()
            return function(*arguments, **keywords)
        finally:
            thread_state.interceptor = None

    def _offer(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if not self.modes:
            return self.caster.run(function, arguments, keywords) if self.caster else NotImplemented
        types = tuple(dict.fromkeys(map(type, overriders((*arguments, *keywords.values())))))
        try:
            Interceptor(self.modes[:-1], self.caster).install()
            return self.modes[-1].__torch_function__(function, types, arguments, keywords)
        finally:
            thread_state.interceptor = None

    def install(self) -> None:
        thread_state.interceptor = self if self.modes or self.caster or self.watched_as else None


def current_interceptor() -> Interceptor:
    return thread_state.interceptor or Interceptor()


def overriders(values: Iterable[Any]) -> list[Any]:
    """The values, and the elements of lists and tuples among them, whose types take over operators."""
    return [
        each
        for value in values
        for each in (value if type(value) in (tuple, list) else (value,))
        if type(each) is not Tensor and getattr(type(each), "__torch_function__", no_override) is not no_override
    ]
