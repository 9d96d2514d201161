"""The plainest `Scope`. A scope is a `with` block whose change is undone wherever Ctrl-C comes."""

from __future__ import annotations

from typing import Any

from .._core import Scope


class Setting(Scope):
    """Gives attributes of `target` other values for the length of the block."""

    def __init__(self, target: object, /, **values: Any) -> None:
        self._target, self._values = target, values

    def _outer_state(self) -> dict[str, Any]:
        return {name: getattr(self._target, name) for name in self._values}

    def _begin_scope(self) -> None:
        self._restore_state(self._values)

    def _restore_state(self, saved: dict[str, Any]) -> None:
        for name, value in saved.items():
            setattr(self._target, name, value)
