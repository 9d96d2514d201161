"""Finds the module, such as `cuda`, that serves a type of device."""

from __future__ import annotations

from importlib import import_module
from types import ModuleType

from .._base.typing import Device, DeviceLike
from ..accelerator import current_accelerator


def _get_accelerator() -> Device:
    return current_accelerator() or Device("cpu")


def get_device_module(device: DeviceLike | None = None) -> ModuleType:
    """The module for this device: by default the accelerator, or the CPU if there is none."""
    kind = (_get_accelerator() if device is None else Device(device)).type
    if kind not in ("cpu", "cuda", "mps", "xpu"):
        raise RuntimeError(f"get_device_module(): devices of the type {kind!r} have no module")
    return import_module(f"rushlight.{kind}")
