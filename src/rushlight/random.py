"""Seeding, saving and restoring the default generator."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ._base.generators import (
    default_generator,
    get_rng_state,
    gpu_generators,
    initial_seed,
    manual_seed,
    remember_generators,
    seed,
    set_rng_state,
)
from ._base.typing import Device, DeviceLike
from ._devices import resolve_device

__all__ = ["default_generator", "fork_rng", "get_rng_state", "initial_seed", "manual_seed", "seed", "set_rng_state"]


@contextmanager
def fork_rng(
    devices: Sequence[DeviceLike] | None = None, enabled: bool = True, device_type: str = "cuda"
) -> Iterator[None]:
    """Put the generators back as they were when the block ends: the CPU's, and those of `devices` or of all GPUs."""
    named = [resolve_device(Device(device_type, each) if isinstance(each, int) else each) for each in devices or ()]
    restore = remember_generators()
    try:
        yield
    finally:
        if enabled:
            others = [each for each in gpu_generators.values() if devices is not None and each.device not in named]
            states = [each.get_state() for each in others]
            restore()
            for generator, state in zip(others, states, strict=True):
                generator.set_state(state)
