"""Declares the kernels of the `.cu` files, and launches them."""

from __future__ import annotations

import struct
from typing import Any, NamedTuple

from ..._base import dtypes as _dtypes
from ..._base.typing import Device, DType
from ..._core import launch
from . import nvidia
from .compiler import compiled
from .gpu import Gpu, gpu_of

# The usual size of a block, and the largest that needs no `__launch_bounds__`.
THREADS = 256
WARP = 32

C_TYPES = {
    _dtypes.bool: "Bool", _dtypes.uint8: "uint8_t", _dtypes.uint16: "uint16_t", _dtypes.uint32: "uint32_t",
    _dtypes.uint64: "uint64_t", _dtypes.int8: "int8_t", _dtypes.int16: "int16_t", _dtypes.int32: "int",
    _dtypes.int64: "Index", _dtypes.float16: "Half", _dtypes.bfloat16: "BFloat16", _dtypes.float32: "float",
    _dtypes.float64: "double", _dtypes.complex32: "Complex<Half>", _dtypes.complex64: "Complex<float>",
    _dtypes.complex128: "Complex<double>",
}  # fmt: skip


def blocks_for(count: int, each: int = THREADS) -> int:
    return -(-count // each)


def power_of_two(count: int) -> int:
    """The least one that is not below `count`."""
    return 1 << max(count - 1, 0).bit_length()


def threads_for(count: int) -> int:
    """The size of a block that shares out `count` items: whole warps, and no more than usual."""
    return min(max(power_of_two(count), WARP), THREADS)


def pack_width(dtype: DType) -> int:
    """How many neighbouring elements a thread takes at once, in one access of at most 16 bytes."""
    return min(16 // dtype.itemsize, 8)


def moved_as(dtype: DType) -> str:
    """The C++ type for elements that a kernel only moves. Dtypes of one size then share it."""
    return f"Bits<{dtype.itemsize}>"


def spell(argument: Any) -> str:
    """A template's argument in C++: a dtype, a bool, an integer, or text."""
    return C_TYPES.get(argument) or (str(argument).lower() if isinstance(argument, bool) else str(argument))


class Parameter(NamedTuple):
    size: int
    is_pointer: bool
    dtype: DType | None  # None for a structure, and for a pointer that takes any tensor.


class Loaded(NamedTuple):
    """What `native/cuda/launch.cpp` needs."""

    set_context: int
    launch: int
    context: int
    function: int
    device: Device
    parameters: tuple[Parameter, ...]


class Instance:
    """A kernel with its template arguments. It is compiled for a GPU when it is first launched there."""

    def __init__(self, source: str, name: str) -> None:
        self.source, self.name = source, name
        self._loaded: dict[Gpu, Loaded] = {}

    def __call__(self, grid: Any, block: Any, *arguments: Any) -> None:
        """Launch on the GPU of the first argument. The arguments are converted to the types of the parameters."""
        gpu = gpu_of(arguments[0])
        if status := launch(self._loaded.get(gpu) or self.load(gpu), gpu.current.stream, grid, block, arguments):
            nvidia.check(status)

    def load(self, gpu: Gpu) -> Loaded:
        if gpu not in self._loaded:
            # The compiler itself describes the parameters, so the two languages cannot disagree on them.
            described = f"describe<{', '.join(C_TYPES.values())}>(decltype(&{self.name}){{}})"
            source = f'{self.source}\nextern "C" {{ __device__ auto parameters = {described}; }}\n'
            function, facts = gpu.context.load(*compiled(source, self.name, gpu.architecture), b"parameters")
            dtypes = [*C_TYPES, None]
            parameters = tuple(
                Parameter(size, bool(is_pointer), dtypes[kind])
                for size, is_pointer, kind in struct.iter_unpack("3i", facts)
            )
            self._loaded[gpu] = Loaded(*nvidia.launch_entries(), gpu.context.handle, function, gpu.device, parameters)
        return self._loaded[gpu]


class Kernel(dict[Any, Instance]):
    """A `__global__` template: `kernel[dtype, is_log](grid, block, out, input, length)`.

    `definitions` is generated code that the template's arguments may name.
    """

    def __init__(self, file: str, name: str, definitions: str = "") -> None:
        self.name, self._source = name, f'#include "parameters.cuh"\n#include "{file}"\n{definitions}'

    def __missing__(self, key: Any) -> Instance:
        arguments = ", ".join(map(spell, key if isinstance(key, tuple) else (key,)))
        return self.setdefault(key, Instance(self._source, f"{self.name}<{arguments}>"))
