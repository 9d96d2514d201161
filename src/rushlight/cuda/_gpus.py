"""Finding, describing and choosing GPUs."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from .._base.errors import DeviceUnavailableError
from .._base.typing import Device, DeviceLike, Tensor
from .._core import materialize
from .._devices.cuda import check_index, chosen, nvidia, open_gpu, opened
from .._devices.cuda.gpu import Gpu

__all__ = [
    "current_device", "device", "device_count", "device_of", "get_arch_list", "get_device_capability",
    "get_device_name", "get_device_properties", "init", "is_available", "is_bf16_supported", "is_initialized",
    "is_tf32_supported", "set_device", "synchronize",
]  # fmt: skip


def index_of(device: DeviceLike | None) -> int:
    place = Device("cuda" if device is None else device)
    if place.type != "cuda":
        raise ValueError(f"expected a cuda device, got '{place}'")
    return chosen.index if place.index is None else place.index


def gpu_at(device: DeviceLike | None) -> Gpu:
    return open_gpu(index_of(device))


@cache
def device_count() -> int:
    """How many GPUs can be used. Without the extra, the driver or a card it is 0, and `init` says which is missing."""
    try:
        return nvidia.count_cards()
    except DeviceUnavailableError:
        return 0


def is_available() -> bool:
    """Whether tensors can be put on a GPU."""
    return device_count() > 0


def init() -> None:
    """Start the current GPU now, rather than at its first use."""
    open_gpu()


def is_initialized() -> bool:
    """Whether a GPU has been started."""
    return bool(opened)


class DeviceProperties(NamedTuple):
    """What `get_device_properties` returns. Sizes are in bytes."""

    name: str
    major: int
    minor: int
    total_memory: int
    multi_processor_count: int
    max_threads_per_multi_processor: int
    L2_cache_size: int
    warp_size: int
    is_integrated: int


def get_device_properties(device: DeviceLike | None = None) -> DeviceProperties:
    """What a GPU is, and how large."""
    check_index(index_of(device))
    card = nvidia.Card(index_of(device))
    others = "MULTIPROCESSOR_COUNT", "MAX_THREADS_PER_MULTIPROCESSOR", "L2_CACHE_SIZE", "WARP_SIZE", "INTEGRATED"
    return DeviceProperties._make([card.name, *card.capability, card.total_memory, *map(card.attribute, others)])


def get_device_name(device: DeviceLike | None = None) -> str:
    """The name of a GPU's model."""
    return get_device_properties(device).name


def get_device_capability(device: DeviceLike | None = None) -> tuple[int, int]:
    """The major and minor version of a GPU's architecture."""
    return get_device_properties(device)[1:3]


def get_arch_list() -> list[str]:
    """The architectures that there are kernels for: those of the GPUs present, as kernels are compiled on first use."""
    return sorted({"sm_{}{}".format(*get_device_capability(index)) for index in range(device_count())})


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """Whether the current GPU computes in bfloat16."""
    return is_available() and (including_emulation or get_device_capability() >= (8, 0))


def is_tf32_supported() -> bool:
    """Whether the current GPU computes in TensorFloat-32."""
    return is_bf16_supported(including_emulation=False)


def current_device() -> int:
    """The index of the GPU that `"cuda"` means in this thread."""
    check_index(chosen.index)
    return chosen.index


def set_device(device: DeviceLike) -> None:
    """Choose the GPU that `"cuda"` means in this thread. A negative index changes nothing."""
    if not isinstance(device, int) or device >= 0:
        check_index(index_of(device))
        chosen.index = index_of(device)


class device:
    """`set_device` for the length of a `with` block."""

    def __init__(self, device: DeviceLike | None) -> None:
        self._device = -1 if device is None else device
        self._outer: list[int] = []

    def __enter__(self) -> None:
        outer = chosen.index
        set_device(self._device)
        self._outer.append(outer)

    def __exit__(self, *exception: object) -> None:
        chosen.index = self._outer.pop()


class device_of(device):
    """`device`, for the GPU of a tensor or a storage. For one that is elsewhere it changes nothing."""

    def __init__(self, obj: Tensor) -> None:
        super().__init__(obj.device if obj.device.type == "cuda" else None)


def synchronize(device: DeviceLike | None = None) -> None:
    """Wait for all of a GPU's work, and raise any error that it met."""
    materialize(())
    gpu_at(device).finish()
