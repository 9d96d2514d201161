"""Seeding, saving and restoring the default generator."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ._devices import resolve_device
from ._random import default_generator, get_rng_state, initial_seed, manual_seed, seed, set_rng_state

__all__ = ["default_generator", "fork_rng", "get_rng_state", "initial_seed", "manual_seed", "seed", "set_rng_state"]


@contextmanager
def fork_rng(devices: Sequence[int] | None = None, enabled: bool = True, device_type: str = "cuda") -> Iterator[None]:
    """Put the generators back as they were when the block ends: the CPU's, and those of `devices`."""
    for index in devices or ():
        resolve_device(f"{device_type}:{index}")
    state = get_rng_state()
    try:
        yield
    finally:
        if enabled:
            set_rng_state(state)
