"""The `device` class, and the default device."""

from __future__ import annotations

import _thread
from typing import Any

from .. import _core

TYPES = ("cpu", "cuda", "meta", "mps", "xpu", "xla", "hpu", "mtia", "ipu", "lazy", "vulkan", "privateuseone")


class Defaults(_thread._local):
    def __init__(self) -> None:
        self.chosen: device | None = None
        self.entered: list[device] = []


defaults = Defaults()


class device(_core.Scope):
    """Where a tensor's elements are held. In a `with` block it is where new tensors go."""

    __module__ = "rushlight"
    __slots__ = ("__dict__", "index", "type")
    type: str
    index: int | None

    def __init__(self, type: device | str | int, index: int | None = None) -> None:
        if isinstance(type, int) and not isinstance(type, bool) and index is None:
            index = type
            type = "cuda"
        if not isinstance(type, device | str) or not isinstance(index, int | None):
            raise TypeError(f"device(): expected a name such as 'cpu' or 'cuda:0', and an optional index, got {type!r}")
        name, colon, number = str(type).partition(":")
        if name not in TYPES or (colon and not (number.isascii() and number.isdigit())):
            raise RuntimeError(f"device(): {type!r} names no device; expected one such as 'cpu', 'meta' or 'cuda:0'")
        if colon and index is not None:
            raise RuntimeError(f"device(): {type!r} already has an index, so it cannot take {index}")
        if index is not None and index < 0:
            raise RuntimeError(f"device(): the index {index} is negative")
        object.__setattr__(self, "type", name)
        object.__setattr__(self, "index", int(number) if colon else index)

    def __setattr__(self, name: str, value: object = None) -> None:
        raise AttributeError(f"a device's {name} cannot be changed")

    __delattr__ = __setattr__

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        return f"device(type={self.type!r}{'' if self.index is None else f', index={self.index}'})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, device) and self.type == other.type and self.index == other.index

    def __hash__(self) -> int:
        return hash((self.type, self.index))

    def __reduce__(self) -> tuple[Any, ...]:
        return device, (self.type,) if self.index is None else (self.type, self.index)

    def _outer_state(self) -> int:
        return len(defaults.entered)

    def _begin_scope(self) -> device:
        _core.note_default_device()
        defaults.entered.append(self)
        return self

    def _restore_state(self, saved: int) -> None:
        del defaults.entered[saved:]


CPU, META = device("cpu"), device("meta")


def get_default_device() -> device:
    """Where this thread's new tensors go when no device is named."""
    return defaults.entered[-1] if defaults.entered else defaults.chosen or CPU


def set_default_device(device_: device | str | int | None, /) -> None:
    """Choose where this thread's new tensors go when no device is named. None means the CPU."""
    _core.note_default_device()
    defaults.chosen = None if device_ is None else device(device_)
