"""The CPU, with the functions that `cuda` has, for code that is written for any device."""

from __future__ import annotations

from .._base.typing import DeviceLike
from .._names.loading import submodule_loader

__all__ = ["current_device", "device_count", "is_available", "is_initialized", "set_device", "synchronize"]
__getattr__ = submodule_loader(__name__)


def is_available() -> bool:
    """Always True."""
    return True


def is_initialized() -> bool:
    """Always True."""
    return True


def device_count() -> int:
    """All cores together are one device."""
    return 1


def current_device() -> str:
    """The device's name."""
    return "cpu"


def set_device(device: DeviceLike) -> None:
    """Do nothing, since there is only one to choose."""


def synchronize(device: DeviceLike | None = None) -> None:
    """Return at once, since an operator on the CPU has finished when its call returns."""
