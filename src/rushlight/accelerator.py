"""Whichever device other than the CPU this machine computes on."""

from __future__ import annotations

from ._typing import Device
from .cuda import current_device as current_device_index
from .cuda import device_count, empty_cache, is_available, synchronize

__all__ = ["current_accelerator", "current_device_index", "device_count", "empty_cache", "is_available", "synchronize"]


def current_accelerator(check_available: bool = False) -> Device | None:
    """The accelerator, or None if there is none."""
    return Device("cuda") if is_available() else None
