"""Finds the tensors in what a user's function takes or returns."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._core import Tensor


def tensors_in(value: Any) -> list[Tensor]:
    """Those in tuples, lists, mappings and dataclasses, from left to right. A container is entered only once."""
    found, entered, waiting = [], {}, [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, Tensor):
            found.append(value)
        elif id(value) not in entered:
            entered[id(value)] = value
            if isinstance(value, tuple | list):
                waiting += reversed(value)
            elif isinstance(value, Mapping):
                waiting += reversed(list(value.values()))
            elif fields := getattr(type(value), "__dataclass_fields__", None):
                waiting += [getattr(value, name, None) for name in reversed(fields)]
    return found
