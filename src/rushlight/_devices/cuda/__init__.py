"""The CUDA back end. Importing it loads none of NVIDIA's packages; opening a GPU does."""

from __future__ import annotations

import threading
from importlib import import_module

from ..._base.errors import DeviceUnavailableError
from .. import register
from . import nvidia
from .gpu import Gpu

# The modules whose `__all__` lists kernels of the device interface.
FAMILIES = (
    "attention",
    "copies",
    "convolution",
    "distances",
    "elementwise",
    "elimination",
    "fourier",
    "images",
    "indexing",
    "lines",
    "masks",
    "normalization",
    "products",
    "random",
    "reductions",
    "sequences",
    "sorting",
    "sparse",
    "spectra",
)

opened: dict[int, Gpu] = {}
_opening = threading.Lock()


class Chosen(threading.local):
    index = 0  # Of the GPU that "cuda" means in this thread.


chosen = Chosen()


def check_index(index: int) -> None:
    if not 0 <= index < (count := nvidia.count_cards()):
        raise DeviceUnavailableError(f"there is no device 'cuda:{index}'; the last GPU is 'cuda:{count - 1}'")


def open_gpu(index: int | None = None) -> Gpu:
    """The GPU of this index, or the chosen one. It starts on first use."""
    index = chosen.index if index is None else index
    if index not in opened:
        with _opening:
            if index not in opened:
                check_index(index)
                gpu = Gpu(index)
                for family in (import_module(f"{__name__}.{name}") for name in FAMILIES):
                    for name in family.__all__:
                        setattr(gpu, name, getattr(family, name))
                register(gpu.device, gpu)
                opened[index] = gpu
    return opened[index]
