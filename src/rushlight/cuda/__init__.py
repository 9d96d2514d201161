"""NVIDIA GPUs. There is no CUDA back end yet, so none is ever available."""

from __future__ import annotations

from .._devices import resolve_device
from .._tensor.typed import CUDA_TYPES
from .._typing import DeviceLike

globals().update(CUDA_TYPES)


def is_available() -> bool:
    """Whether tensors can be put on a GPU."""
    return device_count() > 0


def device_count() -> int:
    """How many GPUs can be used."""
    return 0


def current_device() -> int:
    """The index of the GPU that `"cuda"` means."""
    return resolve_device("cuda").index or 0


def synchronize(device: DeviceLike | None = None) -> None:
    """Wait for a GPU's work to end."""
    resolve_device("cuda" if device is None else device)
