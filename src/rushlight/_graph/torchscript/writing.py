"""Writes a TorchScript archive. PyTorch reads its pickles in C++, which knows only a few instructions."""

from __future__ import annotations

import pickle
import struct
import sys
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from ..._base.layouts import sparse_coo, sparse_csr
from ..._core import Tensor, UntypedStorage
from ..._devices.device import device
from ...serialization._archive import save_records
from ...serialization._names import saved_name
from ...serialization._saver import Saver
from ...storage import TypedStorage
from .objects import EnumMember, ScriptObject, attribute
from .types import ANY, BOOL, FLOAT, INT, TENSOR, Type, UnionType, code_of, type_of

if TYPE_CHECKING:
    from ...serialization._files import FileLike
    from .unit import Unit

# Lists of these have a function of their own, and any other container is followed by its type.
LIST_MAKERS: dict[Type, str] = {
    INT: "build_intlist", FLOAT: "build_doublelist", BOOL: "build_boollist", TENSOR: "build_tensorlist"
}  # fmt: skip
SPARSE_PARTS = {sparse_coo: ("_indices", "_values"), sparse_csr: ("crow_indices", "col_indices", "values")}


class _Pickler:
    def __init__(self, unit: Unit) -> None:
        self.unit, self.saver = unit, Saver(is_older=False)
        self.pieces = [pickle.PROTO + b"\x02"]
        # By its id, each shareable value with its place in the memo. Holding it keeps the id from being reused.
        self.memo: dict[int, tuple[Any, int]] = {}

    def records(self, name: str, value: Any) -> dict[str, bytes | UntypedStorage]:
        self.value(value)
        storages = {f"{name}/{key}": each.untyped() for key, each in enumerate(self.saver.storages)}
        return {f"{name}.pkl": b"".join(self.pieces) + pickle.STOP, **storages}

    def emit(self, *pieces: bytes) -> None:
        self.pieces += pieces

    def name(self, qualified: str) -> None:
        module, _, name = qualified.rpartition(".")
        self.emit(pickle.GLOBAL, f"{module}\n{name}\n".encode())

    def call(self, qualified: str, *arguments: Any) -> None:
        self.name(qualified)
        self.value(arguments)
        self.emit(pickle.REDUCE)

    def each(self, values: Iterable[Any], kinds: Iterable[Type], end: bytes) -> None:
        self.emit(pickle.MARK)
        for value, kind in zip(values, kinds, strict=True):
            self.value(value, kind)
        self.emit(end)

    def value(self, value: Any, kind: Type = ANY) -> None:
        if isinstance(kind, UnionType):
            kind = kind.member_for(value)
        match value:
            case None:
                self.emit(pickle.NONE)
            case bool():
                self.emit(pickle.NEWTRUE if value else pickle.NEWFALSE)
            case int() if -(1 << 31) <= value < 1 << 31:
                self.emit(pickle.BININT, struct.pack("<i", value))
            case int():
                self.emit(pickle.LONG1, b"\x08", value.to_bytes(8, "little", signed=True))
            case float():
                self.emit(pickle.BINFLOAT, struct.pack(">d", value))
            case str():
                self.emit(pickle.BINUNICODE, struct.pack("<I", len(text := value.encode())), text)
            case complex():
                self.call("builtins.complex", value.real, value.imag)
            case device():
                self.call("torch.device", str(value))
            case tuple():
                self.each(value, kind.parts or [ANY] * len(value), pickle.TUPLE)
            case EnumMember():
                self.name(value._type.name)
                self.value(value.value)
                self.emit(pickle.REDUCE)
            case OrderedDict():
                self.call("collections.OrderedDict")  # The hooks of a tensor, which are never saved.
            case TypedStorage():
                self.value(self.saver.refer(value))
                self.emit(pickle.BINPERSID)
            case Tensor() | list() | dict() | ScriptObject():
                self.shared(value, kind)
            case _:
                if not (name := saved_name(value)):
                    raise RuntimeError(f"jit.save(): a {type(value).__name__} cannot be saved")
                self.name(".".join(name))

    def shared(self, value: Any, kind: Type) -> None:
        if id(value) in self.memo:
            return self.emit(pickle.LONG_BINGET, struct.pack("<I", self.memo[id(value)][1]))
        if isinstance(value, Tensor):
            self.tensor(value)
        elif isinstance(value, ScriptObject):
            self.instance(value)
        else:
            self.container(value, type_of(value) if kind is ANY else kind)
        self.emit(pickle.LONG_BINPUT, struct.pack("<I", len(self.memo)))
        self.memo[id(value)] = value, len(self.memo)

    def tensor(self, tensor: Tensor) -> None:
        if tensor.layout in SPARSE_PARTS:
            parts = (getattr(tensor.detach(), name)() for name in SPARSE_PARTS[tensor.layout])
            form = code_of(tensor.layout), tuple(tensor.shape), tensor.requires_grad
            return self.call("torch._utils._rebuild_sparse_tensor", *form, *parts, OrderedDict())
        plain = tensor if tensor.is_quantized else tensor.detach().resolve_conj().resolve_neg().as_subclass(Tensor)
        rebuild, arguments = self.saver.reduce(plain.requires_grad_() if tensor.requires_grad else plain)
        if rebuild.__name__ not in ("_rebuild_tensor_v2", "_rebuild_qtensor"):
            raise RuntimeError(
                f"jit.save(): a {tensor.layout} tensor of {tensor.dtype} on {tensor.device} cannot be saved"
            )
        self.call(f"torch._utils.{rebuild.__name__}", *arguments)

    def container(self, value: Any, kind: Type) -> None:
        maker = LIST_MAKERS.get(kind.parts[0]) if isinstance(value, list) else None
        self.name(f"torch.jit._pickle.{maker or 'restore_type_tag'}")
        self.emit(pickle.MARK)
        if isinstance(value, list):
            self.emit(pickle.EMPTY_LIST)
            self.each(value, kind.parts * len(value), pickle.APPENDS)
        else:
            self.items(value, kind.parts * len(value))
        if not maker:
            self.value(str(kind))
        self.emit(pickle.TUPLE, pickle.REDUCE)

    def items(self, mapping: Mapping[Any, Any], kinds: Iterable[Type]) -> None:
        self.emit(pickle.EMPTY_DICT)
        self.each((part for pair in mapping.items() for part in pair), kinds, pickle.SETITEMS)

    def instance(self, value: ScriptObject) -> None:
        kind = value._type
        if kind.unit is not self.unit:
            raise RuntimeError(f"jit.save(): a {kind.short_name} was assigned from another script, and cannot be saved")
        self.name(kind.name)
        self.emit(pickle.EMPTY_TUPLE, pickle.NEWOBJ)
        if {"__getstate__", "__setstate__"} <= kind.methods.keys():
            self.value(kind.methods["__getstate__"].call([value]), kind.methods["__setstate__"].parameters[-1].type)
        else:
            kinds = (part for declared in kind.attributes.values() for part in (ANY, declared))
            self.items({name: attribute(value, name) for name in kind.attributes}, kinds)
        self.emit(pickle.BUILD)


def write(module: ScriptObject, file: FileLike, extra_files: Mapping[str, str | bytes]) -> None:
    unit = module._type.unit
    for name, contents in extra_files.items():
        if not isinstance(name, str) or not isinstance(contents, str | bytes):
            raise TypeError(f"jit.save(): _extra_files must map names to str or bytes, unlike {name!r}")
    records = {
        **{f"extra/{name}": each.encode() if isinstance(each, str) else each for name, each in extra_files.items()},
        **_Pickler(unit).records("data", module),
        **{f"code/{qualifier.replace('.', '/')}.py": text.encode() for qualifier, text in unit.sources.items()},
        **_Pickler(unit).records("constants", tuple(unit.constants)),
        "version": f"{unit.version}\n".encode(),
        "byteorder": sys.byteorder.encode(),
    }
    save_records(file, records)
