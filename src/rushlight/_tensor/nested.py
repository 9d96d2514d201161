"""The one walk over tensors that are nested in containers, such as a call's arguments and results."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from .._core import Tensor

_ATOMS = frozenset((int, float, bool, str, type(None)))


def _parts(value: Any, only_sequences: bool = False) -> Any:
    """The values in a tuple, a list, a mapping or a dataclass. Anything else has none."""
    if isinstance(value, tuple | list):
        return value
    if only_sequences or type(value) in _ATOMS:
        return ()
    if isinstance(value, Mapping):
        return list(value.values())
    return [getattr(value, name, None) for name in getattr(type(value), "__dataclass_fields__", ())]


def tensors_in(
    value: Any, is_tensor: Callable[[Any], bool] = Tensor.__instancecheck__, only_sequences: bool = False
) -> list[Tensor]:
    """All of them, from left to right. A container is entered only once."""
    found, entered, waiting = [], {}, [value]
    while waiting:
        if is_tensor(value := waiting.pop()):
            found.append(value)
        elif id(value) not in entered:
            entered[id(value)] = value
            waiting += reversed(_parts(value, only_sequences))
    return found


def map_tensors(function: Callable[[Tensor], Any], value: Any) -> Any:
    """`value` with `function` of each tensor in its tuples, lists and dicts.

    Each container keeps its type, and is copied only if something in it changes.
    """
    if isinstance(value, Tensor):
        return function(value)
    if not isinstance(value, tuple | list | dict):
        return value
    parts = _parts(value)
    mapped = [map_tensors(function, each) for each in parts]
    if all(new is old for new, old in zip(mapped, parts, strict=True)):
        return value
    if not isinstance(value, dict):
        return getattr(type(value), "_make", type(value))(mapped)
    from copy import copy

    made = copy(value)
    for key, each in zip(value, mapped, strict=True):
        made[key] = each
    return made
