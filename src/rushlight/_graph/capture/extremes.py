"""Has Python's `max` and `min` of sizes give a size, where they would branch on a comparison."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce, wraps
from threading import Lock
from typing import Any

from ..symbols import is_symbolic, sym_max, sym_min


def _extended(plain: Any, of_two: Callable[[Any, Any], Any]) -> Any:
    @wraps(plain)
    def extreme(*arguments: Any, **keywords: Any) -> Any:
        values = arguments[0] if len(arguments) == 1 and isinstance(arguments[0], tuple | list) else arguments
        if keywords or not any(map(is_symbolic, values)) or not all(isinstance(each, int | float) for each in values):
            return plain(*arguments, **keywords)
        return reduce(of_two, values)

    return extreme


_PLAIN = {"max": max, "min": min}
_EXTENDED = {"max": _extended(max, sym_max), "min": _extended(min, sym_min)}
_lock, _blocks = Lock(), set[object]()


@contextmanager
def symbolic_extremes() -> Iterator[None]:
    """Other threads get the extended functions too, which treat any other argument as ever."""
    block = object()
    try:
        with _lock:
            _blocks.add(block)
            vars(builtins).update(_EXTENDED)
        yield
    finally:
        with _lock:
            _blocks.discard(block)
            vars(builtins).update(_EXTENDED if _blocks else _PLAIN)
