"""The thread's stack of modes, which see each call before autograd does. While none is on, there is no stack.

A mode has two answers. To pass a call on, it makes the call itself, and so sees nothing more of it. To be shown the
parts of a composite, it returns `SHOW_PARTS`.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Protocol

from .._core import thread_state

SHOW_PARTS = NotImplemented


class Rank:
    """Modes are asked in this order, however their blocks nest. Within a rank the innermost comes first."""

    WATCHER, FUNCTION_MODE, AUTOCAST, VMAP, WATCHER_OF_PARTS, CAPTURE = range(6)


class Mode(Protocol):
    _rank: int

    def _handle(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """It runs with only the later modes on."""


class Stack:
    """An immutable list of modes."""

    __slots__ = ("first", "rest")

    def __init__(self, first: Mode, rest: Stack | None) -> None:
        self.first, self.rest = first, rest

    def __call__(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """The native core calls this, and afterwards puts the whole stack back."""
        stack: Stack | None = self
        while stack:
            thread_state.modes = stack.rest
            if (answer := stack.first._handle(function, arguments, keywords)) is not SHOW_PARTS:
                return answer
            stack = stack.rest
        return SHOW_PARTS


def _all_modes() -> list[Mode]:
    found, stack = [], thread_state.modes
    while stack:
        found.append(stack.first)
        stack = stack.rest
    return found


def modes_at(rank: int) -> list[Any]:
    """This thread's modes of one rank, innermost first."""
    return [mode for mode in _all_modes() if mode._rank == rank]


def stack_with(rank: int, modes: Iterable[Mode]) -> Stack | None:
    """This thread's stack, with `modes` in place of those that it has of their rank."""
    others, stack = [mode for mode in _all_modes() if mode._rank != rank], None
    for mode in sorted([*others, *modes], key=lambda mode: mode._rank)[::-1]:
        stack = Stack(mode, stack)
    return stack


def set_modes(rank: int, modes: Iterable[Mode]) -> None:
    thread_state.modes = stack_with(rank, modes)
