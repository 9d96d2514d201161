"""The older constructors: `Tensor(...)` itself, and classes such as `FloatTensor` that name a dtype and a device."""

from __future__ import annotations

from functools import partial
from typing import Any

from .. import _core
from .._base import dtypes as _dtypes
from .._base.dtypes import set_default_dtype
from .._base.layouts import sparse_coo, strided
from .._base.offering import is_proxy, offered_to_proxies
from .._base.typing import Device, DeviceLike, DType
from .._core import Size, Tensor, UntypedStorage
from .._devices import resolve_device
from .._devices.device import set_default_device
from .._dispatch.callbacks import hook
from .._dispatch.shown import aten_namespace
from .._names.publish import method
from .._ops.memory.data import as_tensor
from .arrays import is_numpy

PREFIXES = {
    _dtypes.bool: "Bool", _dtypes.uint8: "Byte", _dtypes.int8: "Char", _dtypes.int16: "Short", _dtypes.int32: "Int",
    _dtypes.int64: "Long", _dtypes.float16: "Half", _dtypes.bfloat16: "BFloat16", _dtypes.float32: "Float",
    _dtypes.float64: "Double",
}  # fmt: skip
UNLISTED_PREFIXES = {
    _dtypes.complex32: "ComplexHalf", _dtypes.complex64: "ComplexFloat", _dtypes.complex128: "ComplexDouble",
    _dtypes.uint16: "UInt16", _dtypes.uint32: "UInt32", _dtypes.uint64: "UInt64", _dtypes.quint8: "quantized.QUInt8",
    _dtypes.qint8: "quantized.QInt8", _dtypes.qint32: "quantized.QInt32", _dtypes.quint4x2: "quantized.QUInt4x2",
}  # fmt: skip


def _blank(shape: Any, dtype: DType, place: Device) -> Tensor:
    if _core.thread_state.capture:  # A graph must make the tensor anew on each call.
        return aten_namespace().empty.memory_format(shape, dtype=dtype, device=place)
    return _core.empty(shape, dtype, place)


def _construct(
    name: str,
    dtype: DType,
    place: DeviceLike,
    *arguments: Any,
    data: Any = None,
    size: Any = None,
    device: DeviceLike | None = None,
) -> Tensor:
    """Integers are sizes, a tensor or a storage is shared, and anything else is data."""
    if data is not None:
        if arguments or not hasattr(data, "__len__"):
            raise TypeError(f"{name}(): data= must be a sequence, and must come alone")
        arguments = (data,)
    place = resolve_device(place)
    if device is not None and resolve_device(device) is not place:
        raise RuntimeError(f"{name}(): it makes tensors on {place}, not on {device}; use torch.tensor()")
    if size is not None and not arguments:
        return _blank(size, dtype, place)
    if len(arguments) != 1 or isinstance(arguments[0], int) or is_numpy(arguments[0], "integer"):
        if size is not None or not all(hasattr(each, "__index__") for each in arguments):
            raise TypeError(f"{name}(): expected sizes or one sequence of data, got {arguments!r}")
        return _blank(arguments or (0,), dtype, place)
    (data,) = arguments
    if is_proxy(data):
        raise TypeError(f"{name}(): cannot tell whether {data} stands for sizes or data; use torch.empty() or tensor()")
    if isinstance(data, Size):
        return _blank(data, dtype, place)
    if isinstance(data, UntypedStorage) or hasattr(data, "untyped"):
        return _core.empty((0,), dtype, place).set_(data)
    if isinstance(data, Tensor):
        if name != "Tensor" and (data.dtype is not dtype or data.device is not place):
            raise TypeError(
                f"{name}(): expected a tensor of {dtype} on {place}, got {data.dtype} on {data.device}; use to()"
            )
        return data[...]
    if not hasattr(data, "__len__"):
        raise TypeError(
            f"{name}(): expected sizes or a sequence of data, got {type(data).__name__}; use torch.tensor()"
        )
    return as_tensor(data, dtype, place)


@hook
def construct_tensor(cls: type, arguments: tuple[Any, ...], keywords: dict[str, Any] | None) -> Tensor:
    made = _construct("Tensor", _core.get_default_dtype(), "cpu", *arguments, **(keywords or {}))
    return made if cls is Tensor else made.as_subclass(cls)


@method
@offered_to_proxies
def new(self: Tensor, *arguments: Any, **keywords: Any) -> Tensor:
    """The `Tensor` constructor, with this tensor's dtype and device."""
    if self.is_sparse:
        return _construct_sparse(self.dtype, self.device, *arguments, **keywords)
    return _construct("new", self.dtype, self.device, *arguments, **keywords)


def _construct_sparse(dtype: DType, place: DeviceLike, *arguments: Any, device: DeviceLike | None = None) -> Tensor:
    """From indices, values and perhaps a size, or from sizes alone."""
    from .._ops.sparse.constructors import sparse_coo_tensor

    if device is not None and resolve_device(device) is not resolve_device(place):
        raise RuntimeError(f"this type makes tensors on {place}, not on {device}; use torch.sparse_coo_tensor()")
    if arguments and isinstance(arguments[0], Tensor):
        if len(arguments) not in (2, 3) or getattr(arguments[1], "dtype", None) is not dtype:
            raise RuntimeError(f"expected indices, values of {dtype}, and perhaps a size")
        return sparse_coo_tensor(*arguments, device=place)
    size = arguments[0] if len(arguments) == 1 and isinstance(arguments[0], Size) else arguments or (0,)
    return sparse_coo_tensor(size=size, dtype=dtype, device=place)


def _type_name(dtype: DType, place: str, is_sparse: bool = False) -> str:
    prefix = PREFIXES.get(dtype) or UNLISTED_PREFIXES[dtype]
    return f"torch.{'' if place == 'cpu' else f'{place}.'}{'sparse.' * is_sparse}{prefix}Tensor"


class TensorType(type):
    """The type of `FloatTensor` and the like. They make plain tensors, and `isinstance` goes by dtype and device."""

    dtype: DType
    is_cuda: bool
    is_sparse: bool
    layout: Any
    by_name: dict[str, TensorType] = {}  # noqa: RUF012

    def __call__(cls, *arguments: Any, **keywords: Any) -> Tensor:
        construct = _construct_sparse if cls.is_sparse else partial(_construct, cls.__name__)
        return construct(cls.dtype, "cuda" if cls.is_cuda else "cpu", *arguments, **keywords)

    def __instancecheck__(cls, instance: object) -> bool:
        is_named = isinstance(instance, Tensor) and instance.layout is cls.layout
        return is_named and TensorType.by_name.get(instance.type()) is cls  # type: ignore[attr-defined]


def tensor_types(place: str, is_sparse: bool = False) -> dict[str, TensorType]:
    made = {}
    for dtype, prefix in PREFIXES.items():
        name = f"{prefix}Tensor"
        members = {
            "dtype": dtype,
            "is_cuda": place == "cuda",
            "layout": sparse_coo if is_sparse else strided,
            "is_sparse": is_sparse,
            "__module__": ("rushlight" if place == "cpu" else "rushlight.cuda") + ".sparse" * is_sparse,
            "__doc__": f"Tensors of `{dtype}` on {place}.",
        }
        made[name] = TensorType.by_name[_type_name(dtype, place, is_sparse)] = TensorType(name, (), members)
    return made


CPU_TYPES, CUDA_TYPES = tensor_types("cpu"), tensor_types("cuda")


def _type(self: Tensor, dtype: Any = None, non_blocking: bool = False) -> Any:
    """The name of the tensor's typed class; or, given such a class, its name or a dtype, the tensor converted to it."""
    if dtype is None:
        if self._is_sparse_layout and not self.is_sparse:
            raise RuntimeError(f"type(): the layout {self.layout} has no typed classes")
        return _type_name(self.dtype, self.device.type, self.is_sparse)
    if dtype is Tensor or dtype == "torch.Tensor":
        return self.to("cpu", _core.get_default_dtype())
    if isinstance(dtype, str) and self.is_sparse:
        dtype = dtype.replace(".sparse.", ".")
    if isinstance(dtype, str) and dtype not in TensorType.by_name:
        raise ValueError(f"type(): {dtype!r} names no tensor type")
    kind = TensorType.by_name[dtype] if isinstance(dtype, str) else dtype
    if isinstance(kind, TensorType):
        if kind.is_sparse and not self.is_sparse:
            raise RuntimeError(f"type(): a tensor of the layout {self.layout} cannot become sparse; use to_sparse()")
        return self.to(Device("cuda" if kind.is_cuda else "cpu"), kind.dtype, non_blocking)
    return self.to(dtype=kind)


_type.__name__ = "type"
method(_type)


def set_default_tensor_type(t: Any, /) -> None:
    """The older form of `set_default_dtype`, which takes a class such as `DoubleTensor`, or its full name."""
    kind = TensorType.by_name.get(t) if isinstance(t, str) else t
    if not isinstance(kind, TensorType) or kind.is_sparse:
        raise TypeError(f"set_default_tensor_type(): expected a type such as torch.FloatTensor, got {t!r}")
    resolve_device("cuda" if kind.is_cuda else "cpu")
    set_default_dtype(kind.dtype)
    set_default_device("cuda" if kind.is_cuda else None)


# Checkpoints name a dtype by its class of storage. The later dtypes have none.
TYPE_NAMES = {
    dtype: f"{prefix.removeprefix('quantized.')}Storage"
    for dtype, prefix in (PREFIXES | UNLISTED_PREFIXES).items()
    if dtype not in (_dtypes.complex32, _dtypes.uint16, _dtypes.uint32, _dtypes.uint64)
}
