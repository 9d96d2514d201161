"""The calls of `vmap` that are running on this thread."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import count
from typing import NoReturn

from ..._base.generators import vmapped
from ..._base.scopes import Setting
from ..._core import Scope, thread_state

_orders = count()


class Level(Scope):
    """One call of `vmap`. Levels sort from the outermost to the innermost.

    One that is not `is_mapped` has no batch, and only says what random operators do.
    """

    def __init__(self, size: int, randomness: str, is_mapped: bool = True) -> None:
        self.size, self.randomness, self.is_mapped, self.order = size, randomness, is_mapped, next(_orders)
        self._open_scopes = []

    def __lt__(self, other: Level) -> bool:
        return self.order < other.order

    def refuse_draw(self) -> NoReturn:
        if self.randomness == "error":
            raise RuntimeError(
                "vmap: a random operator was called in randomness error mode; pass randomness='different' or 'same' to "
                "say whether the samples are to share its numbers"
            )
        raise RuntimeError("vmap: this random operator cannot draw for each sample unless one of its inputs is batched")

    def _outer_state(self) -> tuple[tuple[Level, ...], bool]:
        return vmapped.levels, thread_state.overrides_enabled

    def _begin_scope(self) -> None:
        # A backward pass switches overrides off.
        self._restore_state((tuple(sorted({*vmapped.levels, self})), True))

    def _restore_state(self, saved: tuple[tuple[Level, ...], bool]) -> None:
        vmapped.levels, thread_state.overrides_enabled = saved


def open_levels() -> tuple[Level, ...]:
    return vmapped.levels


def only_levels(levels: Iterable[Level]) -> Setting:
    """Hide the other levels from code that sees their batches as ordinary dimensions."""
    return Setting(vmapped, levels=tuple(levels))
