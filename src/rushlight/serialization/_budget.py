"""Keeps the time and memory that a pickle can ask for in proportion to its size.

Two bytes refer to a value again, and Python copies, hashes or prints each part as often as it occurs. So whatever is to
be hashed or passed to a function is first walked, and paid for item by item.
"""

from __future__ import annotations

import pickle
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

CONTAINERS = (tuple, list, dict, set, frozenset)
DEEPEST = 1000
FREE_ITEMS, ITEMS_PER_BYTE, BYTES_PER_ITEM = 1 << 18, 4, 8


def _walk(values: Iterable[Any], enters: Callable[[Any], bool]) -> None:
    for _ in range(DEEPEST):
        parts: list[Any] = []
        for container in filter(enters, values):
            parts += [*container, *container.values()] if isinstance(container, dict) else container
        if not (values := parts):
            return
    raise pickle.UnpicklingError(f"load(): the file nests its values over {DEEPEST} deep")


def check_depth(value: Any) -> None:
    """Python would run out of stack in whatever it did with a deeper value."""
    seen: set[int] = set()

    def is_new(part: Any) -> bool:
        if not isinstance(part, CONTAINERS) or id(part) in seen:
            return False
        seen.add(id(part))
        return True

    _walk([value], is_new)


class Budget:
    def __init__(self, pickle_size: int) -> None:
        self.size, self.left = pickle_size, FREE_ITEMS + ITEMS_PER_BYTE * pickle_size
        self.numbers_by_hash: defaultdict[int, set[complex]] = defaultdict(set)

    def pay(self, values: Iterable[Any]) -> None:
        _walk(values, self._pay_for_one)

    def _pay_for_one(self, value: Any) -> bool:
        if is_container := isinstance(value, CONTAINERS):
            self.left -= len(value)
        elif isinstance(value, (str, bytes)):
            self.left -= len(value) // BYTES_PER_ITEM
        elif isinstance(value, complex) or (isinstance(value, int) and abs(value) >= sys.hash_info.modulus):
            # Any number of these can have one hash, and a dict then compares each with all the others.
            rivals = self.numbers_by_hash[hash(value)]
            rivals.add(value)
            self.left -= len(rivals) + sys.getsizeof(value) // BYTES_PER_ITEM
        if self.left < 0:
            raise pickle.UnpicklingError(
                f"load(): the file repeats its values far more often than a pickle of {self.size} bytes has reason to. "
                "If you trust it, load it with weights_only=False"
            )
        return is_container
