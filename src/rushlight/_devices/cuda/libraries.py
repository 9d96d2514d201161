"""What the users of cuBLAS, cuSOLVER and cuFFT share: handles, constants, and the way that matrices are passed.

These libraries read matrices column by column, so they see the transpose of one that is stored row by row.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, TypeVar

from ..._base import dtypes as _dtypes
from ..._base.errors import OutOfMemoryError
from ..._base.typing import DType
from ..._core import Tensor
from .gpu import Gpu, gpu_of
from .nvidia import Library

Result = TypeVar("Result")

# As `cudaDataType` in NVIDIA's `library_types.h`.
DATA_TYPES = {
    _dtypes.float32: 0, _dtypes.float64: 1, _dtypes.float16: 2, _dtypes.complex64: 4, _dtypes.complex128: 5,
    _dtypes.bfloat16: 14,
}  # fmt: skip
# As the enumerations in `cublas_api.h`.
AS_IT_IS, TRANSPOSED, ADJOINT = 0, 1, 2
LOWER, UPPER = 0, 1
LEFT, RIGHT = 0, 1
KEEPS_PARTIAL_SUMS_WIDE = 16


def with_room(gpu: Gpu, make: Callable[[], Result]) -> Result:
    """The libraries allocate for themselves, and cannot reach the memory in our cache."""
    try:
        return make()
    except OutOfMemoryError:
        gpu.memory.empty_cache()
        return make()


@cache
def library(name: str, gpu: Gpu) -> Library:
    opened = with_room(gpu, lambda: Library(name, gpu.context))
    if name == "cublas":
        opened.call("set_math_mode", KEEPS_PARTIAL_SUMS_WIDE)
    return opened


def blas(like: Tensor, name: str, *arguments: Any) -> None:
    gpu = gpu_of(like)
    library("cublas", gpu).queue(gpu.current.stream, name, *arguments)


@lru_cache(64)
def scalar(value: complex, dtype: DType) -> ctypes.Array[Any]:
    """A number in host memory. A real one is followed by a zero that nothing reads."""
    return ((ctypes.c_double if dtype.to_real() is _dtypes.float64 else ctypes.c_float) * 2)(value.real, value.imag)


def arrangement(matrices: Tensor) -> tuple[int, int] | None:
    """The operation and the leading dimension that give cuBLAS the transpose, if there are any."""
    (rows, columns), (down, across) = matrices.shape[-2:], matrices.stride()[-2:]
    if (across == 1 or columns == 1) and (down >= columns or rows == 1):
        return AS_IT_IS, down if rows > 1 else columns
    if (down == 1 or rows == 1) and (across >= rows or columns == 1):
        return TRANSPOSED, across if columns > 1 else rows
    return None
