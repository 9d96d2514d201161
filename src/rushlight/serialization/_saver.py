"""Pickles an object as PyTorch would, with its storages set aside."""

from __future__ import annotations

import io
import pickle
from collections import OrderedDict
from types import FunctionType
from typing import Any

from .. import _core, _dtypes, _utils
from .._core import Tensor, UntypedStorage
from .._layouts import layout
from .._operator import NamedResults
from .._ops.quantized import per_channel_affine, per_tensor_affine, quantizer_of
from .._tensor.copying import saved_state
from .._typing import DType
from ..storage import _TYPES, TypedStorage
from ._names import saved_name


class _Translating:
    """Writes PyTorch's names. It needs a pickler written in Python, since the compiled one imports what it names."""

    def save_global(self: Any, obj: Any, name: str | None = None) -> None:
        translated = saved_name(obj, name)
        if translated is None:
            return super().save_global(obj, name)  # type: ignore[misc]
        module, (outer, _, inner) = translated[0], translated[1].partition(".")
        if inner:
            self.save(getattr)
        self.write(pickle.GLOBAL + f"{module}\n{outer}\n".encode())
        if inner:
            self.save(inner)
            self.write(pickle.TUPLE2 + pickle.REDUCE)
        self.memoize(obj)

    def save(self: Any, obj: Any, save_persistent_id: bool = True) -> None:
        if type(obj) is FunctionType and id(obj) not in self.memo and saved_name(obj):
            self.save_global(obj)
        else:
            super().save(obj, save_persistent_id)  # type: ignore[misc]


def _is_parameter(tensor: Tensor) -> bool:
    if type(tensor) is Tensor:
        return False
    from ..nn.parameter import Parameter

    return issubclass(type(tensor), Parameter)


class Saver:
    def __init__(self, is_older: bool) -> None:
        self.is_older = is_older
        self.storages: list[TypedStorage] = []
        self._keys: dict[UntypedStorage, int] = {}

    def dumps(self, value: object, pickle_module: Any, protocol: int) -> bytes:
        base = pickle._Pickler if pickle_module is pickle else pickle_module.Pickler
        saver = self

        class Pickler(_Translating, base):  # type: ignore[misc, valid-type]
            def persistent_id(self, value: object) -> Any:
                return saver._refer(value)

            def reducer_override(self, value: object) -> Any:
                reduced = saver._reduce(value)
                inherited = getattr(super(), "reducer_override", None)
                return inherited(value) if reduced is NotImplemented and inherited else reduced

        buffer = io.BytesIO()
        Pickler(buffer, protocol=protocol).dump(value)
        return buffer.getvalue()

    def _set_aside(self, storage: UntypedStorage, dtype: DType) -> TypedStorage:
        """A storage is saved once, under the dtype of its first user if the format has a name for that."""
        if storage not in self._keys:
            is_named = dtype in _TYPES and storage.nbytes() % dtype.itemsize == 0
            self._keys[storage] = len(self.storages)
            self.storages.append(TypedStorage(wrap_storage=storage, dtype=dtype if is_named else _dtypes.uint8))
        return self.storages[self._keys[storage]]

    def _refer(self, value: object) -> tuple[Any, ...] | None:
        if not isinstance(value, TypedStorage | UntypedStorage):
            return None
        saved = self._set_aside(value.untyped(), value.dtype if isinstance(value, TypedStorage) else _dtypes.uint8)
        key = str(self._keys[value.untyped()])
        reference = "storage", _TYPES[saved.dtype], key, str(saved.device), len(saved)
        return (*reference, None) if self.is_older else reference

    def _reduce(self, value: Any) -> Any:
        if isinstance(value, Tensor) and type(value).__reduce_ex__ is Tensor.__reduce_ex__:
            return self._reduce_tensor(value)
        if isinstance(value, NamedResults):
            return type(value), (tuple(value),)
        if isinstance(value, layout):
            from . import _get_layout

            return _get_layout, (str(value),)
        return NotImplemented

    def _reduce_tensor(self, tensor: Tensor) -> tuple[Any, ...]:
        if tensor.is_quantized:
            return self._reduce_quantized(tensor)
        state = saved_state(tensor)
        if _is_parameter(tensor):
            arguments = _core.detach(tensor), tensor.requires_grad, OrderedDict()
            return (
                (_utils._rebuild_parameter_with_state, (*arguments, state))
                if state
                else (_utils._rebuild_parameter, arguments)
            )
        rebuild, parts = self._reduce_plain(_core.detach(tensor), tensor.requires_grad)
        if type(tensor) is Tensor and not state:
            return rebuild, parts
        return _utils._rebuild_from_type_v2, (rebuild, type(tensor), parts, state)

    def _reduce_plain(self, tensor: Tensor, requires_grad: bool) -> tuple[Any, tuple[Any, ...]]:
        tensor = _forward(tensor)
        if tensor.is_meta:
            return _utils._rebuild_meta_tensor_no_storage, (
                tensor.dtype,
                tuple(tensor.shape),
                tensor.stride(),
                requires_grad,
            )
        storage = self._set_aside(tensor.untyped_storage(), tensor.dtype)
        parts = storage, *_geometry(tensor), requires_grad, OrderedDict()
        if storage.dtype is tensor.dtype:
            return _utils._rebuild_tensor_v2, parts
        return _utils._rebuild_tensor_v3, (*parts, tensor.dtype)

    def _reduce_quantized(self, tensor: Tensor) -> tuple[Any, ...]:
        integers = held = _forward(_core.detach(tensor))
        if tensor.dtype is _dtypes.quint4x2:
            integers, held = _core.empty(tensor.shape, _dtypes.uint8, "meta"), tensor.int_repr()
        storage = self._set_aside(held.untyped_storage(), tensor.dtype)
        _, scale, zero_point, axis = quantizer_of(tensor)
        mapping = (
            (per_tensor_affine, scale, zero_point) if axis is None else (per_channel_affine, scale, zero_point, axis)
        )
        return _utils._rebuild_qtensor, (storage, *_geometry(integers), mapping, False, OrderedDict())


def _forward(tensor: Tensor) -> Tensor:
    """The format has no negative strides."""
    if min(tensor.stride(), default=0) >= 0:
        return tensor
    return _core.empty(tensor.shape, tensor.dtype, tensor.device).copy_(tensor)


def _geometry(tensor: Tensor) -> tuple[Any, ...]:
    return tensor.storage_offset(), tuple(tensor.shape), tensor.stride()
