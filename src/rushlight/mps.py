"""Apple GPUs. There is no back end for them, so none is ever available."""

from __future__ import annotations

from . import _core

__all__ = ["device_count", "empty_cache", "is_available", "manual_seed", "manual_seed_all", "seed"]


def is_available() -> bool:
    """Whether tensors can be put on such a device."""
    return False


def device_count() -> int:
    """How many such devices can be used."""
    return 0


def empty_cache() -> None:
    """Give back the memory that is cached for the CPU, since there is none on such devices."""
    _core.empty_cache()


def manual_seed(seed: int) -> None:
    """Seed the generators of such devices, of which there are none."""
    int(seed)


manual_seed_all = manual_seed


def seed() -> None:
    """Seed the generators of such devices at random."""
