"""The methods of a tensor that concern a GPU. Each loads the CUDA back end only if it must."""

from __future__ import annotations

from typing import Any

from .._core import Tensor
from .._devices import KERNELS, resolve_device
from .._names.publish import attribute, method
from .arrays import NUMPY_CODES, NUMPY_DTYPES


@method
def is_pinned(self: Tensor) -> bool:
    """Whether the memory is locked for transfer to a GPU."""
    if not self.is_cpu or all(place.type != "cuda" for place in KERNELS):
        return False
    from .._devices.cuda import pinned

    return pinned.is_pinned(self)


@method
def pin_memory(self: Tensor) -> Tensor:
    """The tensor in memory that is locked, which a GPU copies faster and, with `non_blocking`, while others work."""
    from .._devices.cuda import pinned

    if not self.is_cpu:
        raise RuntimeError(f"pin_memory(): only tensors on the cpu can be pinned, but this one is on {self.device}")
    return self if self.is_pinned() else pinned.pinned_like(KERNELS[resolve_device("cuda")], self).copy_(self)


@method
def record_stream(self: Tensor, stream: Any) -> None:
    """Say that another stream uses the tensor, so that its memory is not reused before that stream's work has ended."""
    if not self.is_cuda or stream.device is not self.device:
        raise RuntimeError(f"record_stream(): the tensor is on {self.device}, but the stream on {stream.device}")
    KERNELS[self.device].memory.lend(self.untyped_storage().data_ptr(), stream.cuda_stream)


@attribute
def __cuda_array_interface__(self: Tensor) -> dict[str, Any]:
    """Describes the memory of a tensor on a GPU to CuPy, Numba and others."""
    if not self.is_cuda or self.dtype not in NUMPY_CODES:
        raise AttributeError(f"a tensor of {self.dtype} on {self.device} has no __cuda_array_interface__")
    if self.requires_grad:
        raise RuntimeError("a tensor that requires gradients cannot be exported; use detach()")
    if self._flips:
        raise RuntimeError("a conjugated or negated view cannot be exported; use resolve_conj() and resolve_neg()")
    from .._devices.cuda.exchange import describe_array

    return describe_array(self, NUMPY_CODES[self.dtype])


def from_gpu_array(data: Any) -> Any:
    """A tensor that shares the memory of another library's array on a GPU. Any other `data` is returned as it is."""
    if isinstance(data, Tensor | list) or not hasattr(data, "__cuda_array_interface__"):
        return data
    from .._devices.cuda.exchange import borrow_array

    described = data.__cuda_array_interface__
    if described["typestr"][0] == ">" or described["typestr"][1:] not in NUMPY_DTYPES:
        raise TypeError(f"no dtype matches the array's {described['typestr']!r}")
    return borrow_array(data, described, NUMPY_DTYPES[described["typestr"][1:]])
