"""Intel GPUs. There is no back end for them, so none is ever available."""

from __future__ import annotations

from ._names.lookups.hints import never as is_current_stream_capturing
from .mps import device_count, empty_cache, is_available, manual_seed, manual_seed_all, seed

__all__ = [
    "device_count",
    "empty_cache",
    "is_available",
    "is_current_stream_capturing",
    "manual_seed",
    "manual_seed_all",
    "seed",
]
