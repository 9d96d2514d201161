"""Keeps the time and memory that a pickle can ask for in proportion to its size.

Two bytes refer to a value again, and Python copies, hashes or prints each part as often as it occurs. So a value is
paid for before that is done to it. Copies take memory and are dear; hashing takes only a little time and is cheap.
"""

from __future__ import annotations

import pickle
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterable
from typing import Any

from .._tensor.arrays import is_numpy

CONTAINERS = (tuple, list, dict, set, frozenset, deque)
# What hashing or comparing a key goes into.
NESTED_KEYS = (tuple, frozenset)
DEEPEST = 1000
FREE_ITEMS, ITEMS_PER_BYTE, BYTES_PER_ITEM = 1 << 18, 4, 8
FREE_STEPS, STEPS_PER_BYTE, BYTES_PER_STEP = 1 << 28, 1 << 9, 64
# Comparing two parts takes this many times as long as hashing one.
COMPARISON = 8


def _too_deep(deepest: int) -> pickle.UnpicklingError:
    return pickle.UnpicklingError(
        f"load(): the file nests its values over {deepest} deep. If you trust it, load it with weights_only=False"
    )


def _deepest() -> int:
    """A program that has raised the limit of recursion can save deeper values, and can work with them."""
    return max(DEEPEST, sys.getrecursionlimit())


def _walk(values: Iterable[Any], enters: Callable[[Any], bool]) -> None:
    for _ in range(_deepest() + 1):
        parts: list[Any] = []
        for container in filter(enters, values):
            parts += [*container, *container.values()] if isinstance(container, dict) else container
        if not (values := parts):
            return
    raise _too_deep(_deepest())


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
        self.size = pickle_size
        self.items, self.steps = FREE_ITEMS + ITEMS_PER_BYTE * pickle_size, FREE_STEPS + STEPS_PER_BYTE * pickle_size
        # By its id, each nested key with its steps and its depth. Holding the key keeps its id from being reused.
        self.measures: dict[int, tuple[Any, int, int]] = {}
        self.texts: dict[Any, Any] = {}
        self.keys_by_hash: dict[int, list[Any]] = {}

    def spend(self, items: int = 0, steps: int = 0) -> None:
        self.items -= items
        self.steps -= steps
        if self.items < 0 or self.steps < 0:
            raise pickle.UnpicklingError(
                f"load(): the file repeats its values far more often than a pickle of {self.size} bytes has reason to. "
                "If you trust it, load it with weights_only=False"
            )

    def pay_for_copies(self, values: Iterable[Any]) -> None:
        """For a function that may copy or print every part of these."""
        _walk(values, self._pay_for_copy)

    def _pay_for_copy(self, value: Any) -> bool:
        if is_container := isinstance(value, CONTAINERS):
            self.spend(len(value))
        elif isinstance(value, range):
            self.spend(max(0, (value.stop - value.start) // value.step))
        elif isinstance(value, (str, bytes, bytearray)):
            self.spend(len(value) // BYTES_PER_ITEM)
        elif is_numpy(value, "ndarray"):
            self.spend(value.nbytes // BYTES_PER_ITEM)
        elif isinstance(value, int) and value.bit_length() > 64:
            self.spend(value.bit_length() // (8 * BYTES_PER_ITEM))
        return is_container

    def pay_for_keys(self, keys: Collection[Any]) -> None:
        """For entering these in a dict or a set."""
        for key in keys:
            kind = type(key)
            if kind is str or kind is bytes:
                if len(key) >= BYTES_PER_STEP:
                    self.spend(steps=self._steps_of_part(key))
            elif kind is not int or abs(key) >= sys.hash_info.modulus:
                self._pay_for_key(key)

    def _pay_for_key(self, key: Any) -> None:
        steps = self._steps_of_nested(key) if isinstance(key, NESTED_KEYS) else self._steps_of_part(key)
        self.spend(steps if isinstance(key, int) else 0, steps)
        if isinstance(key, (int, complex, range, *NESTED_KEYS)):
            # Any number of these can have one hash, and a dict then compares each with all the others.
            rivals = self.keys_by_hash.setdefault(hash(key), [])
            others = len(rivals) - (len(rivals) == 1 and rivals[0] is key)
            self.spend(0 if isinstance(key, NESTED_KEYS) else others, COMPARISON * others * steps)
            if key not in rivals:
                rivals.append(key)

    def _steps_of_part(self, part: Any) -> int:
        if isinstance(part, (str, bytes)) and len(part) >= BYTES_PER_STEP:
            # Text keeps its hash, so it is read again only to compare it with a twin.
            return 1 if self.texts.setdefault(part, part) is part else len(part) // BYTES_PER_STEP
        if isinstance(part, int):
            return 1 + part.bit_length() // (8 * BYTES_PER_ITEM)
        if isinstance(part, range):
            return self._steps_of_nested((part.start, part.stop, part.step))
        return 1

    def _steps_of_nested(self, key: Any) -> int:
        measures, path = self.measures, [key]
        while path:
            if id(current := path.pop()) in measures:
                continue
            nested = [part for part in current if isinstance(part, NESTED_KEYS)]
            if unknown := [part for part in nested if id(part) not in measures]:
                path += current, *unknown
                continue
            steps = sum(self._steps_of_part(part) for part in current) + sum(measures[id(part)][1] for part in nested)
            depth = 1 + max((measures[id(part)][2] for part in nested), default=0)
            if depth > _deepest():
                raise _too_deep(_deepest())
            measures[id(current)] = current, min(steps, self.steps + 1), depth
        return measures[id(key)][1]
