"""Sharing memory with NumPy, in both directions."""

from __future__ import annotations

import sys
from typing import Any

from .. import _core
from .._base import dtypes as _dtypes
from .._base.typing import Tensor
from .._dispatch.callbacks import hook
from .._names.publish import method, overridable
from .wrappers import is_wrapper

# By the kind and size in NumPy's type strings.
NUMPY_DTYPES = {
    f"{'b' if dtype is _dtypes.bool else name[0]}{dtype.itemsize}": dtype
    for name, dtype in _dtypes.BY_NAME.items()
    if not dtype._is_quantized and not name.startswith(("bfloat16", "complex32", "float4", "float8"))
}
NUMPY_CODES = {dtype: code for code, dtype in NUMPY_DTYPES.items()}

# Makes `array + tensor` the tensor's business.
Tensor.__array_priority__ = 1000


def is_numpy(value: object, *kinds: str) -> bool:
    """Whether `value` is one of NumPy's named types. There are none until NumPy's import has made them."""
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, tuple(vars(numpy).get(kind, ()) for kind in kinds))


def share_array(ndarray: Any) -> Tensor:
    code = ndarray.dtype.str[1:]
    if code not in NUMPY_DTYPES:
        raise TypeError(f"from_numpy(): no dtype matches NumPy's {ndarray.dtype}")
    if not ndarray.dtype.isnative:
        raise ValueError("from_numpy(): the array has a foreign byte order; convert it with astype()")
    return _core.from_buffer(ndarray, NUMPY_DTYPES[code])


def from_array_or_scalar(value: Any) -> Tensor:
    import numpy

    array = numpy.asarray(value)
    is_usable = array.dtype.isnative and not any(stride % max(array.itemsize, 1) for stride in array.strides)
    return share_array(array if is_usable else array.astype(array.dtype.newbyteorder("="), order="C"))


@hook
def foreign_operand(value: object) -> Any:
    """The tensor or Python number that stands for `value` in arithmetic, or None."""
    if hasattr(type(value), "_is_symbolic"):  # A capture is offered the call with the number itself.
        return value.hint  # type: ignore[attr-defined]
    if not is_numpy(value, "ndarray", "generic") or value.dtype.kind not in "biufc":  # type: ignore[attr-defined]
        return None
    return from_array_or_scalar(value) if is_numpy(value, "ndarray") else value.item()  # type: ignore[attr-defined]


def _as_array(self: Tensor, is_writable: bool) -> Any:
    import numpy

    if type(self) is not Tensor and is_wrapper(self):
        raise RuntimeError(f"numpy() is not supported for tensor subclasses that wrap, as {type(self).__name__} does")
    if self.requires_grad and _core.is_grad_enabled():
        raise RuntimeError("numpy(): the tensor requires gradients, which an array cannot carry; use detach().numpy()")
    if not self.is_cpu or self.dtype not in NUMPY_CODES:
        raise TypeError(
            f"numpy(): NumPy cannot hold {self.dtype} on {self.device}; convert with cpu() or float() first"
        )
    if self._flips:  # A write to the copy would be lost.
        self, is_writable = _core.detach(self).clone(), False
    size, code = self.dtype.itemsize, NUMPY_CODES[self.dtype]
    self = self if type(self) is Tensor else _core.detach(self)  # A subclass may shadow the methods below.
    memory: Any = self.untyped_storage()
    if not self.numel():
        return numpy.empty(self.shape, code)
    return numpy.ndarray(
        self.shape,
        code,
        memory if is_writable else memoryview(memory).toreadonly(),
        self.storage_offset() * size,
        [stride * size for stride in self.stride()],
    )


@overridable
def numpy(self: Tensor, *, force: bool = False) -> Any:
    """An array that shares the tensor's memory. `force` first detaches the tensor and brings it to the CPU.

    A conjugated or negated view gives a copy, which without `force` is read-only.
    """
    if force:
        self = self.detach().cpu()
    return _as_array(self.clone() if force and self._flips else self, is_writable=True)


@overridable
def __array__(self: Tensor, dtype: Any = None, copy: bool | None = None) -> Any:
    is_only_read = copy or (dtype is not None and dtype != NUMPY_CODES.get(self.dtype))
    shared = _as_array(self, is_writable=False) if is_only_read and type(self) is Tensor else self.numpy()
    converted = shared.astype(dtype or shared.dtype, copy=bool(copy))
    if copy is False and (converted is not shared or self._flips):
        raise ValueError(f"a tensor of {self.dtype} cannot be seen as {dtype} without a copy")
    return converted


@method
def __array_wrap__(self: Tensor, array: Any, context: Any = None, return_scalar: bool = False) -> Tensor:
    return share_array(array)
