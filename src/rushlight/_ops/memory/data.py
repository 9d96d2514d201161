"""Operators that make a tensor from Python or NumPy data."""

from __future__ import annotations

from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.typing import DeviceLike, DType, Tensor
from ..._core import UntypedStorage, get_default_dtype
from ..._devices import resolve_device
from ..._devices.device import CPU
from ..._dispatch.callbacks import hook
from ..._dispatch.definitions import composite, factory
from ..._dispatch.rules import AS_IT_IS
from ..._dispatch.shown import aten_namespace, is_shown
from ..._tensor.arrays import from_array_or_scalar, is_numpy, share_array
from ..._tensor.exchange import from_dlpack
from ..._tensor.gpu import from_gpu_array


def from_numpy(ndarray: Any, /) -> Tensor:
    """A tensor that shares an array's memory. If the array is read-only, the first write makes a private copy."""
    if not is_numpy(ndarray, "ndarray"):
        raise TypeError(f"from_numpy(): expected a NumPy array, got {type(ndarray).__name__}")
    return share_array(ndarray)


def _over_storage(storage: Any, dtype: DType | None) -> Tensor:
    """The elements of a typed storage, or the bytes of an untyped one seen as `dtype`."""
    dtype, nbytes = getattr(storage, "dtype", None) or dtype or _dtypes.int64, storage.nbytes()
    if nbytes % dtype.itemsize:
        raise ValueError(f"a storage of {nbytes} bytes does not hold whole elements of {dtype}")
    return _core.view_storage(
        storage.untyped(), _dtypes.HELD_AS.get(dtype, dtype), (nbytes // dtype.itemsize,), (1,), 0
    )


def _foreign_memory(value: Any, dtype: DType | None) -> Tensor | None:
    """A tensor that shares the memory of a NumPy array, of a storage, or of anything that speaks DLPack."""
    if is_numpy(value, "ndarray"):
        return from_array_or_scalar(value)
    if isinstance(value, UntypedStorage) or hasattr(type(value), "untyped"):
        return _over_storage(value, dtype)
    if not hasattr(value, "__dlpack__"):
        return None
    return from_dlpack(value)


@hook
def foreign_data(value: Any) -> Any:
    """What `value` stands for inside nested data: a number, a tuple, or a tensor of elements."""
    if isinstance(value, Tensor):
        if value.numel() != 1:
            raise ValueError(
                f"a list can hold only tensors of one element, not of shape {list(value.shape)}; use stack()"
            )
        return value.detach().cpu().view(())
    if is_numpy(value, "ndarray", "generic"):
        return from_array_or_scalar(value)
    if isinstance(value, float | complex):
        return float(value) if isinstance(value, float) else complex(value)
    if isinstance(value, str | bytes):
        raise TypeError(f"expected numbers, got {type(value).__name__}")
    if not hasattr(value, "keys") and hasattr(value, "__len__") and hasattr(value, "__getitem__"):
        return tuple(value[at] for at in range(len(value)))
    if hasattr(value, "__len__") and hasattr(value, "__array__"):
        return from_array_or_scalar(value)
    raise RuntimeError(f"cannot make a tensor of {type(value).__name__}")


def copy_data(data: Any, dtype: DType | None, device: DeviceLike | None) -> Tensor:
    data = from_gpu_array(data)
    if isinstance(data, Tensor):
        return data.detach().to(data.device if device is None else device, dtype, copy=True)
    if type(data) not in (list, float, int) and (shared := _foreign_memory(data, dtype)) is not None:
        return shared.to(resolve_device(device), dtype, copy=True)
    made, place = _core.from_data(data, dtype), resolve_device(device)
    if _core.thread_state.dispatch_modes and is_shown():
        made = aten_namespace().lift_fresh.default(made)
    return made if place is CPU else made.to(place)


@factory(sparse=AS_IT_IS)
def tensor(data: Any, *, dtype: DType | None = None, device: DeviceLike | None = None) -> Tensor:
    """A new tensor that holds a copy of a number, of nested sequences, of an array or of a tensor."""
    return copy_data(data, dtype, device)


@factory(sparse=AS_IT_IS)
def new_tensor(input: Tensor, data: Any, *, dtype: DType | None = None, device: DeviceLike | None = None) -> Tensor:
    """`tensor(data)`, with this tensor's dtype and device."""
    return copy_data(data, dtype or input.dtype, input.device if device is None else device)


@composite
def as_tensor(data: Any, dtype: DType | None = None, device: DeviceLike | None = None) -> Tensor:
    """`data` as a tensor, sharing its memory and its history where the dtype and device allow."""
    data = from_gpu_array(data)
    if isinstance(data, Tensor):
        return data.to(device=device, dtype=dtype)
    if (shared := _foreign_memory(data, dtype)) is not None:
        return shared.to(resolve_device(device), dtype)
    return copy_data(data, dtype, device)


@composite
def frombuffer(buffer: Any, *, dtype: DType, count: int = -1, offset: int = 0, requires_grad: bool = False) -> Tensor:
    """A vector that shares the bytes of a buffer, from the byte `offset` on."""
    raw = memoryview(buffer).cast("B")
    available = len(raw) - offset
    wanted = available if count < 0 else count * dtype.itemsize
    if offset < 0 or not 0 < wanted <= available or wanted % dtype.itemsize:
        raise ValueError(
            f"a buffer of {len(raw)} bytes does not hold {count if count >= 0 else 'whole'} elements of "
            f"{dtype} from byte {offset}"
        )
    storage = _core.from_buffer(raw[offset : offset + wanted], _dtypes.uint8).untyped_storage()
    return _core.view_storage(storage, dtype, (wanted // dtype.itemsize,), (1,), 0).requires_grad_(requires_grad)


@composite
def asarray(
    obj: Any,
    *,
    dtype: DType | None = None,
    device: DeviceLike | None = None,
    copy: bool | None = None,
    requires_grad: bool | None = None,
) -> Tensor:
    """`obj` as a tensor. Tensors, arrays, DLPack capsules and buffers are shared, unless copied or converted."""
    obj = from_gpu_array(obj)
    shared: Tensor | None
    if isinstance(obj, Tensor):
        shared = obj
    elif is_numpy(obj, "ndarray", "generic"):
        shared = from_array_or_scalar(obj)
    elif type(obj).__name__ == "PyCapsule":
        shared = _core.from_dlpack(obj)
    elif isinstance(obj, bytes | bytearray | memoryview) or hasattr(obj, "buffer_info"):
        shared = frombuffer(obj, dtype=dtype or _core.get_default_dtype())
    else:
        shared = _foreign_memory(obj, dtype)
    made = copy_data(obj, dtype, device) if shared is None else shared.to(device=device, dtype=dtype, copy=bool(copy))
    if copy is False and made is not shared:
        raise ValueError(f"copy=False, but this {type(obj).__name__} cannot be shared as {made.dtype} on {made.device}")
    if requires_grad is None or requires_grad == made.requires_grad:
        return made
    return made.requires_grad_() if requires_grad else made.detach()


@factory
def from_file(
    filename: str,
    shared: bool | None = None,
    size: int = 0,
    *,
    dtype: DType | None = None,
    device: DeviceLike | None = None,
) -> Tensor:
    """A vector over the first `size` elements of a mapped file. Writes reach the file only if `shared`."""
    if device is not None and resolve_device(device).type != "cpu":
        raise RuntimeError(f"a file is mapped into the memory of the cpu, not of {device}")
    dtype = dtype or get_default_dtype()
    storage = _core.UntypedStorage.from_file(filename, bool(shared), size * dtype.itemsize)  # type: ignore[attr-defined]
    return _core.view_storage(storage, dtype, (size,), (1,), 0)
