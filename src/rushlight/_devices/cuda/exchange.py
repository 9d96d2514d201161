"""The GPU's side of DLPack and of `__cuda_array_interface__`."""

from __future__ import annotations

import math
from typing import Any

from ... import _core
from ..._base.typing import DType
from ..._core import Tensor
from . import nvidia, open_gpu
from .gpu import DEFAULT_STREAM, gpu_of

# Both protocols forbid 0, and name the default stream so.
NAMED_DEFAULT_STREAM = 1


def name_stream(index: int) -> int:
    return open_gpu(index).current.stream or NAMED_DEFAULT_STREAM


def _handle(named: int | None) -> int:
    if named is not None and (type(named) is not int or named <= 0):
        raise BufferError(f"{named!r} names no CUDA stream; the default one is 1")
    return DEFAULT_STREAM if named in (None, NAMED_DEFAULT_STREAM) else named


def hand_over(tensor: Tensor, stream: int | None) -> None:
    """Make a consumer's stream wait for the current one. With -1 the consumer sees to that itself."""
    gpu = gpu_of(tensor)
    _core.materialize(())
    if stream != -1 and _handle(stream) != gpu.current.stream:
        gpu.order(_handle(stream), gpu.current.stream)


def describe_array(tensor: Tensor, code: str) -> dict[str, Any]:
    size = tensor.dtype.itemsize
    _core.fix_in_place(tensor.untyped_storage())
    return {
        "shape": tuple(tensor.shape),
        "typestr": f"{'|' if size == 1 else '<'}{code}",
        "strides": None if tensor._is_row_major else tuple(size * stride for stride in tensor.stride()),
        "data": (tensor.data_ptr(), False),
        "stream": name_stream(tensor.get_device()),
        "version": 3,
    }


def borrow_array(owner: Any, described: dict[str, Any], dtype: DType) -> Tensor:
    """A tensor over the memory that another library's `__cuda_array_interface__` describes."""
    shape, (address, is_read_only) = described["shape"], described["data"]
    if described.get("mask") is not None:
        raise TypeError("an array with a mask cannot be shared")
    if not math.prod(shape):
        return _core.empty(shape, dtype, open_gpu().device)
    strides = _core.empty(shape, dtype, "meta").stride()
    if described.get("strides") is not None:
        if any(stride % dtype.itemsize for stride in described["strides"]):
            raise ValueError(f"the strides {described['strides']} are not whole elements of {dtype}; copy the array")
        strides = tuple(stride // dtype.itemsize for stride in described["strides"])
    if (index := nvidia.card_holding(address)) is None:
        raise ValueError(f"the array's address {address:#x} is not in a GPU's memory")
    gpu = open_gpu(index)
    if described.get("stream") is not None and _handle(described["stream"]) != gpu.current.stream:
        gpu.order(gpu.current.stream, _handle(described["stream"]))
    return _core.borrow(address, dtype, shape, strides, owner, gpu.device, is_read_only)
