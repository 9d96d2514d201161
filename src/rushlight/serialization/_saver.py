"""Pickles an object as PyTorch would, with its storages set aside."""

from __future__ import annotations

import io
import os
import pickle
from functools import cache
from types import BuiltinFunctionType, FunctionType
from typing import Any

from .. import _core
from .._base import dtypes as _dtypes
from .._base.layouts import layout, memory_format
from .._base.typing import DType
from .._core import Tensor, UntypedStorage
from .._dispatch.definitions import NamedResults
from .._kinds.quantized import qscheme
from .._tensor.pickling import reduce_tensor, typed
from ..storage import _TYPES, TypedStorage
from ._names import _get_layout, saved_name

# These are saved by name.
NAMED = (type, FunctionType, BuiltinFunctionType, _core.Operator, _core.Method, DType, memory_format, qscheme)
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


@cache
def _pickler_class(base: Any) -> Any:
    """A class is freed only by the garbage collector, so it must not refer to any one save."""

    class Pickler(base):  # type: ignore[misc]
        saver: Saver

        def persistent_id(self, value: Any) -> Any:
            if type(value) in PLAIN:
                return None
            if isinstance(value, NAMED):
                return self.saver.spellings.token(value)
            return self.saver.refer(value) if isinstance(value, STORAGES) else None

        def reducer_override(self, value: object) -> Any:
            reduced = self.saver.reduce(value)
            inherited = getattr(super(), "reducer_override", None)
            return inherited(value) if reduced is NotImplemented and inherited else reduced

    return Pickler


class Saver:
    def __init__(self, is_older: bool) -> None:
        self.is_older, self.spellings = is_older, _Spellings()
        self.storages: list[TypedStorage] = []
        self._keys: dict[UntypedStorage, int] = {}

    def dumps(self, value: object, pickle_module: Any, protocol: int | None) -> bytes:
        buffer = io.BytesIO()
        # Before protocol 2 a pickle can refer neither to a storage nor to a name in our way.
        pickler = _pickler_class(pickle_module.Pickler)(buffer, protocol=2 if protocol in (0, 1) else protocol)
        pickler.saver = self
        try:
            pickler.dump(value)
        finally:
            # Some picklers are in a cycle with their own methods, and their memo holds all that was saved.
            del pickler.saver
            pickler.clear_memo()
        return self.spellings.applied(buffer.getvalue())

    def _set_aside(self, storage: UntypedStorage, dtype: DType) -> TypedStorage:
        """A storage is saved once, under the dtype of its first user."""
        if storage not in self._keys:
            self._keys[storage] = len(self.storages)
            self.storages.append(typed(storage, dtype))
        return self.storages[self._keys[storage]]

    def refer(self, value: TypedStorage | UntypedStorage) -> tuple[Any, ...]:
        storage, dtype = value.untyped(), value.dtype if isinstance(value, TypedStorage) else _dtypes.uint8
        if typed(storage, dtype).dtype is not dtype:
            raise RuntimeError(f"save(): the format has no storage of {dtype}; save a tensor, or storage.untyped()")
        self._set_aside(storage, dtype)
        count = storage.nbytes() // dtype.itemsize
        reference = "storage", _TYPES[dtype], str(self._keys[storage]), str(storage.device), count
        return (*reference, None) if self.is_older else reference

    def reduce(self, value: Any) -> Any:
        if isinstance(value, Tensor) and type(value).__reduce_ex__ is Tensor.__reduce_ex__:
            return reduce_tensor(value, self._set_aside)
        if isinstance(value, NamedResults):
            return type(value), (tuple(value),)
        if isinstance(value, layout):
            return _get_layout, (str(value),)
        return NotImplemented
