"""Intel GPUs. There is no back end for them, so none is ever available."""

from __future__ import annotations

from .cuda import device_count, empty_cache, is_available, manual_seed, manual_seed_all, seed

__all__ = ["device_count", "empty_cache", "is_available", "manual_seed", "manual_seed_all", "seed"]
