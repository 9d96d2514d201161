"""Pickles an object as PyTorch would, with its storages set aside."""

from __future__ import annotations

import io
import os
import pickle
from collections import OrderedDict
from types import FunctionType
from typing import Any

from .. import _core, _dtypes, _utils
from .._core import Tensor, UntypedStorage
from .._layouts import layout, memory_format
from .._operator import NamedResults
from .._ops.quantized import per_channel_affine, per_tensor_affine, qscheme, quantizer_of
from .._tensor.copying import saved_state
from .._typing import DType
from ..storage import _TYPES, TypedStorage
from ._names import _get_layout, saved_name

# These are saved by name.
NAMED = (type, FunctionType, _core.Operator, _core.Method, DType, memory_format, qscheme)
STORAGES = (TypedStorage, UntypedStorage)
PLAIN = frozenset((bool, int, float, str, tuple, list, dict))


class _Spellings:
    """Gets PyTorch's names into a pickle, although a pickler writes only names that it can import.

    Each is pickled as a persistent id, a random integer that takes as many bytes as the name, and replaced afterwards.
    """

    def __init__(self) -> None:
        self.tokens: dict[int, tuple[Any, int | None]] = {}
        self.replacements: list[tuple[bytes, bytes]] = []

    def token(self, value: Any) -> int | None:
        if id(value) not in self.tokens:
            name = saved_name(value)
            self.tokens[id(value)] = value, self._reserve(*name) if name else None
        return self.tokens[id(value)][1]

    def _reserve(self, module: str, name: str) -> int:
        outer, _, inner = name.partition(".")
        code = pickle.GLOBAL + f"{module}\n{outer}\n".encode()
        if inner:
            code = (
                b"cbuiltins\ngetattr\n" + code + pickle.UNICODE + f"{inner}\n".encode() + pickle.TUPLE2 + pickle.REDUCE
            )
        digits = os.urandom(len(code) - 4) + b"\x01"
        self.replacements.append((pickle.LONG1 + bytes([len(digits)]) + digits + pickle.BINPERSID, code))
        return int.from_bytes(digits, "little")

    def applied(self, pickled: bytes) -> bytes:
        for placeholder, code in self.replacements:
            pickled = pickled.replace(placeholder, code)
        return pickled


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
        if protocol in (0, 1):
            raise ValueError(f"save(): checkpoints need a pickle_protocol of 2 or more, not {protocol}")
        saver, spellings = self, _Spellings()

        class Pickler(pickle_module.Pickler):  # type: ignore[misc]
            def persistent_id(self, value: Any) -> Any:
                if type(value) in PLAIN:
                    return None
                if isinstance(value, NAMED):
                    return spellings.token(value)
                return saver._refer(value) if isinstance(value, STORAGES) else None

            def reducer_override(self, value: object) -> Any:
                reduced = saver._reduce(value)
                inherited = getattr(super(), "reducer_override", None)
                return inherited(value) if reduced is NotImplemented and inherited else reduced

        buffer = io.BytesIO()
        Pickler(buffer, protocol=protocol).dump(value)
        return spellings.applied(buffer.getvalue())

    def _set_aside(self, storage: UntypedStorage, dtype: DType) -> TypedStorage:
        """A storage is saved once, under the dtype of its first user if the format has a name for that."""
        if storage not in self._keys:
            is_named = dtype in _TYPES and storage.nbytes() % dtype.itemsize == 0
            self._keys[storage] = len(self.storages)
            self.storages.append(TypedStorage(wrap_storage=storage, dtype=dtype if is_named else _dtypes.uint8))
        return self.storages[self._keys[storage]]

    def _refer(self, value: TypedStorage | UntypedStorage) -> tuple[Any, ...]:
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
            return _get_layout, (str(value),)
        return NotImplemented

    def _reduce_tensor(self, tensor: Tensor) -> tuple[Any, ...]:
        if tensor.is_quantized:
            return self._reduce_quantized(tensor)
        state = saved_state(tensor)
        if _is_parameter(tensor):
            arguments: Any = _core.detach(tensor), tensor.requires_grad, OrderedDict()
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
        parts: Any = storage, *_geometry(tensor), requires_grad, OrderedDict()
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
