"""Walks the tuples, lists and mappings of a call's arguments and results."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any


def leaves_of(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple | list | Mapping):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from leaves_of(each)
    else:
        yield value


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    """Any mapping becomes a dict, and any tuple but a named one a plain tuple."""
    if isinstance(value, Mapping):
        return {key: map_leaves(function, each) for key, each in value.items()}
    if not isinstance(value, tuple | list):
        return function(value)
    parts = [map_leaves(function, each) for each in value]
    return parts if isinstance(value, list) else getattr(value, "_make", tuple)(parts)
