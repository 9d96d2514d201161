"""The handle that registering a hook returns."""

from __future__ import annotations

import weakref
from collections import OrderedDict
from itertools import count
from typing import Any

_ids = count()


class RemovableHandle:
    """Takes a hook out again, by `remove()` or at the end of a `with` block. The hook is stored under `id`."""

    def __init__(self, hooks_dict: Any, *, extra_dict: Any = None) -> None:
        extras = extra_dict if isinstance(extra_dict, list) else [] if extra_dict is None else [extra_dict]
        self._tables = [weakref.ref(table) for table in (hooks_dict, *extras)]
        self.id = next(_ids)

    @property
    def hooks_dict_ref(self) -> weakref.ref[Any]:
        """A weak reference to the table that holds the hook."""
        return self._tables[0]

    def _live_tables(self) -> list[Any]:
        return [table for reference in self._tables if (table := reference()) is not None]

    def remove(self) -> None:
        """Unregister the hook."""
        for table in self._live_tables():
            table.pop(self.id, None)

    def __enter__(self) -> RemovableHandle:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()

    def __getstate__(self) -> tuple[Any, ...]:
        """In PyTorch's form."""
        first, *extras = self._live_tables() or [OrderedDict()]
        return first, self.id, tuple(extras)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        global _ids
        first, self.id, *extras = state
        # Rushlight 0.1 stored one list of all the tables.
        tables = first if isinstance(first, list) else [first, *(extras[0] if extras else ())]
        self._tables = [weakref.ref(table) for table in tables if table is not None]
        _ids = count(max(next(_ids), self.id + 1))


def _add_hook(table: Any, hook: Any, prepend: bool = False, *flags: tuple[Any, bool]) -> RemovableHandle:
    """Store a hook, and note its id in each further table that is paired with True."""
    marked = [marks for marks, is_set in flags if is_set]
    handle = RemovableHandle(table, extra_dict=marked)
    while handle.id in table:  # A table that was unpickled holds the ids of another process.
        handle.id = next(_ids)
    table[handle.id] = hook
    table.move_to_end(handle.id, last=not prepend)
    for marks in marked:
        marks[handle.id] = True
    return handle
