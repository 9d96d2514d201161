"""The figures and the cache of the GPU's allocator."""

from __future__ import annotations

from .. import _core
from .._base.typing import DeviceLike
from .._devices.cuda import opened, pinned
from ._gpus import gpu_at, index_of

__all__ = [
    "empty_cache", "max_memory_allocated", "max_memory_reserved", "mem_get_info", "memory_allocated", "memory_reserved",
    "memory_stats", "memory_summary", "reset_max_memory_allocated", "reset_peak_memory_stats",
    "set_per_process_memory_fraction",
]  # fmt: skip


def empty_cache() -> None:
    """Give back the memory that no tensor uses: the GPU's, the CPU's, and what is pinned."""
    _core.empty_cache()
    for gpu in list(opened.values()):
        gpu.memory.empty_cache()
        pinned.empty_cache(gpu)


def memory_stats(device: DeviceLike | None = None) -> dict[str, int]:
    """The counters of a GPU's allocator, of which there are none before it is used."""
    if not opened or index_of(device) not in opened:
        return {}
    memory = gpu_at(device).memory
    sizes = {
        "active": (memory.allocated, memory.peak_allocated),
        "allocated": (memory.allocated, memory.peak_allocated),
        "reserved": (memory.reserved, memory.peak_reserved),
    }
    return {
        **{f"{name}_bytes.all.current": now for name, (now, _) in sizes.items()},
        **{f"{name}_bytes.all.peak": peak for name, (_, peak) in sizes.items()},
        "num_alloc_retries": memory.retries,
        "num_ooms": memory.failures,
    }


def memory_summary(device: DeviceLike | None = None, abbreviated: bool = False) -> str:
    """`memory_stats` as a table, or if `abbreviated`, only its sizes."""
    counters = sorted(memory_stats(device).items())
    return "\n".join(f"{name:<30}{value:>18,}" for name, value in counters if "bytes" in name or not abbreviated)


def memory_allocated(device: DeviceLike | None = None) -> int:
    """The bytes that tensors hold on a GPU."""
    return memory_stats(device).get("allocated_bytes.all.current", 0)


def max_memory_allocated(device: DeviceLike | None = None) -> int:
    """The most that `memory_allocated` has been."""
    return memory_stats(device).get("allocated_bytes.all.peak", 0)


def memory_reserved(device: DeviceLike | None = None) -> int:
    """The bytes that tensors and the cache hold on a GPU."""
    return memory_stats(device).get("reserved_bytes.all.current", 0)


def max_memory_reserved(device: DeviceLike | None = None) -> int:
    """The most that `memory_reserved` has been."""
    return memory_stats(device).get("reserved_bytes.all.peak", 0)


def reset_peak_memory_stats(device: DeviceLike | None = None) -> None:
    """Start the peaks again from what is held now."""
    memory = gpu_at(device).memory
    memory.peak_allocated, memory.peak_reserved = memory.allocated, memory.reserved


reset_max_memory_allocated = reset_peak_memory_stats


def mem_get_info(device: DeviceLike | None = None) -> tuple[int, int]:
    """The free and the total bytes of a GPU, whichever process uses it."""
    return gpu_at(device).context.free_and_total_memory()


def set_per_process_memory_fraction(fraction: float, device: DeviceLike | None = None) -> None:
    """Raise `OutOfMemoryError` rather than reserve more than this share of a GPU."""
    if not 0 <= fraction <= 1:
        raise ValueError(f"set_per_process_memory_fraction(): expected a number from 0 to 1, got {fraction}")
    gpu_at(device).memory.limit = None if fraction == 1 else int(fraction * mem_get_info(device)[1])
