"""NVIDIA GPUs. There is no CUDA back end yet, so none is ever available.

What concerns all GPUs holds for none, and returns. What needs a GPU raises the error that `to("cuda")` does.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from .._devices import resolve_device
from .._loading import submodule_loader
from .._tensor.typed import CUDA_TYPES
from .._typing import Device, DeviceLike, Tensor

globals().update(CUDA_TYPES)
__getattr__ = submodule_loader(__name__)


class OutOfMemoryError(RuntimeError):
    """A GPU has too little free memory."""


def _resolve(device: DeviceLike | None) -> Device:
    place = Device("cuda", device) if isinstance(device, int) else Device("cuda" if device is None else device)
    if place.type != "cuda":
        raise ValueError(f"expected a cuda device, got '{place}'")
    return resolve_device(place)


def is_available() -> bool:
    """Whether tensors can be put on a GPU."""
    return device_count() > 0


def is_initialized() -> bool:
    """Whether a GPU has been used."""
    return False


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """Whether there is a GPU that computes in bfloat16."""
    return False


def is_tf32_supported() -> bool:
    """Whether there is a GPU that computes in TensorFloat-32."""
    return False


def device_count() -> int:
    """How many GPUs can be used."""
    return 0


def get_arch_list() -> list[str]:
    """The GPU architectures that there are kernels for."""
    return []


def current_device() -> int:
    """The index of the GPU that `"cuda"` means."""
    return _resolve(None).index or 0


def set_device(device: DeviceLike) -> None:
    """Choose the GPU that `"cuda"` means. A negative index changes nothing."""
    if not isinstance(device, int) or device >= 0:
        _resolve(device)


class device:
    """`set_device` for the length of a `with` block."""

    def __init__(self, device: DeviceLike | None) -> None:
        self._device = -1 if device is None else device

    def __enter__(self) -> None:
        set_device(self._device)

    def __exit__(self, *exception: object) -> None:
        pass


def synchronize(device: DeviceLike | None = None) -> None:
    """Wait for a GPU's work to end."""
    _resolve(device)


def manual_seed(seed: int) -> None:
    """Seed the current GPU's generator, if there is one. The CPU's is not touched."""
    int(seed)


def manual_seed_all(seed: int) -> None:
    """Seed the generator of every GPU. The CPU's is not touched."""
    int(seed)


def seed() -> None:
    """Seed the current GPU's generator at random, if there is one."""


def seed_all() -> None:
    """Seed the generator of every GPU at random."""


def get_rng_state_all() -> list[Tensor]:
    """The state of each GPU's generator."""
    return []


def set_rng_state_all(new_states: Iterable[Tensor]) -> None:
    """Restore what `get_rng_state_all` gave."""
    for index, _ in enumerate(new_states):
        _resolve(index)


def empty_cache() -> None:
    """Give back the GPU memory that no tensor uses."""


def memory_allocated(device: DeviceLike | None = None) -> int:
    """The bytes of GPU memory in use, which is also the most that ever were in use or reserved."""
    return 0


max_memory_allocated = memory_reserved = max_memory_reserved = memory_allocated


def memory_stats(device: DeviceLike | None = None) -> dict[str, Any]:
    """The counters of the GPU's allocator, of which there are none before it is used."""
    return {}


def _needing_gpu(name: str) -> Callable[..., Any]:
    def refuse(*arguments: Any, **keywords: Any) -> None:
        _resolve(None)

    refuse.__name__ = refuse.__qualname__ = name
    refuse.__doc__ = "Raises, since it needs a GPU."
    return refuse


init = _needing_gpu("init")
initial_seed = _needing_gpu("initial_seed")
get_rng_state = _needing_gpu("get_rng_state")
set_rng_state = _needing_gpu("set_rng_state")
get_device_name = _needing_gpu("get_device_name")
get_device_capability = _needing_gpu("get_device_capability")
get_device_properties = _needing_gpu("get_device_properties")
mem_get_info = _needing_gpu("mem_get_info")
reset_peak_memory_stats = _needing_gpu("reset_peak_memory_stats")
current_stream = _needing_gpu("current_stream")


class Event:
    """A point in a GPU's work."""

    def __init__(self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False) -> None:
        _resolve(None)


class Stream:
    """A queue of work for a GPU."""

    def __init__(self, device: DeviceLike | None = None, priority: int = 0) -> None:
        _resolve(device)
