"""Saves and loads a program's tensors. Each storage is one record, and a table gives each tensor's view of it."""

from __future__ import annotations

import io
import json
from typing import Any

from ... import serialization
from ..._core import Tensor, UntypedStorage, empty, view_storage
from ..._tensor.pickling import is_backward
from ..._tensor.wrappers import is_wrapper, memory_of
from ...nn.parameter import Parameter
from ...serialization._archive import Records
from .values import Damage, Json, brief, checked, each_of, parse, read_code, read_device, read_int, write_tensor_meta

# For each folder, how the names of its records begin.
FOLDERS = {"weights": "weight", "constants": "tensor"}


def _table_name(folder: str) -> str:
    return f"data/{folder}/model_{folder}_config.json"


def pickled(value: Any, protocol: int) -> bytes:
    serialization.save(value, buffer := io.BytesIO(), pickle_protocol=protocol)
    return buffer.getvalue()


def unpickled(contents: bytes) -> Any:
    return serialization.load(io.BytesIO(contents), weights_only=True)


def _integers(values: Any) -> list[Json]:
    return [{"as_int": each} for each in values]


class WeightWriter:
    def __init__(self, protocol: int) -> None:
        self.protocol = protocol
        self.records: dict[str, bytes | UntypedStorage] = {}
        # For each storage, its record for each folder and dtype. PyTorch shares one across neither.
        self.paths: dict[UntypedStorage, dict[tuple[str, Any], str]] = {}
        self.copies: dict[int, Tensor] = {}

    def add(self, folder: str, tensors: dict[str, Tensor]) -> None:
        table = {name: self._entry(folder, name, tensor) for name, tensor in tensors.items()}
        self.records[_table_name(folder)] = json.dumps({"config": table}).encode()

    def _record(self, folder: str, contents: bytes | UntypedStorage) -> str:
        self.records[f"data/{folder}/{(path := f'{FOLDERS[folder]}_{len(self.records)}')}"] = contents
        return path

    def _entry(self, folder: str, name: str, tensor: Tensor) -> Json:
        if not isinstance(tensor, Tensor):
            raise NotImplementedError(f"save(): {name} is a {type(tensor).__name__}, and only tensors can be saved")
        entry: Json = {"is_param": isinstance(tensor, Parameter), "use_pickle": False}
        if tensor.is_quantized or tensor._is_sparse_layout or is_wrapper(tensor):
            path = self._record(folder, pickled(tensor, self.protocol))
            return {**entry, "use_pickle": True, "path_name": path, "tensor_meta": None}
        data = memory_of(tensor)
        if is_backward(data) or data._flips:  # The format has neither negative strides nor lazy conjugates.
            data = self.copies.setdefault(id(tensor), empty(data.shape, data.dtype, data.device).copy_(data))
        storage = data.untyped_storage()
        paths = self.paths.setdefault(storage, {})
        if (key := (folder, data.dtype)) not in paths:
            paths[key] = self._record(folder, b"" if data.is_meta else storage)
        if (first := next(iter(paths))) != key:
            entry["copy_of"] = [first[0], paths[first]]
        meta = write_tensor_meta(tensor, _integers(data.shape), _integers(data.stride()), data.storage_offset())
        return {**entry, "path_name": paths[key], "tensor_meta": meta}


class WeightReader:
    def __init__(self, records: Records) -> None:
        self.records = records
        self.storages: dict[tuple[str, Any], UntypedStorage] = {}
        self.tensors: dict[tuple[Any, ...], Tensor] = {}  # Those that are alike in everything are tied.

    def read(self, folder: str) -> dict[str, Tensor]:
        table = checked(parse(read_record(self.records, _table_name(folder)))["config"], dict)
        return {name: self._tensor(folder, name, entry) for name, entry in table.items()}

    def _tensor(self, folder: str, name: str, entry: Json) -> Tensor:
        folder, path = entry.get("copy_of", (folder, entry["path_name"]))
        if folder not in FOLDERS or not checked(path, str).startswith(FOLDERS[folder]):
            raise NotImplementedError(f"load(): {brief(name)} is not a tensor, but an object of PyTorch's own")
        record, is_parameter = f"data/{folder}/{path}", checked(entry["is_param"], bool)
        if checked(entry["use_pickle"], bool):
            if (record,) not in self.tensors:
                self.tensors[record,] = unpickled(read_record(self.records, record))
            if not isinstance(self.tensors[record,], Tensor):
                raise Damage(f"{brief(name)} is not a tensor")
            return self.tensors[record,]
        meta, integers = entry["tensor_meta"], each_of(lambda each: read_int(each["as_int"]))
        dtype, device = read_code("as_scalar_type", meta["dtype"]), read_device(meta["device"])
        sizes, strides = tuple(integers(meta["sizes"])), tuple(integers(meta["strides"]))
        offset, requires_grad = read_int(meta["storage_offset"]["as_int"]), checked(meta["requires_grad"], bool)
        key = record, dtype, device, sizes, strides, offset, is_parameter, requires_grad
        if key not in self.tensors or device.type == "meta" or 0 in sizes:
            if device.type == "meta" or 0 in sizes:
                tensor = empty(sizes, dtype, device)
            else:
                storage = self._storage(record, device)
                last = offset + sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))
                if min((offset, *sizes, *strides)) < 0 or (last + 1) * dtype.itemsize > storage.nbytes():
                    raise Damage(
                        f"{brief(name)}, of the size {brief(sizes)}, lies outside its {storage.nbytes()} bytes"
                    )
                tensor = view_storage(storage, dtype, sizes, strides, offset)
            self.tensors[key] = (
                Parameter(tensor, requires_grad) if is_parameter else tensor.requires_grad_(requires_grad)
            )
        return self.tensors[key]

    def _storage(self, record: str, device: Any) -> UntypedStorage:
        if (record, device) not in self.storages:
            folder, _, path = record.rpartition("/")
            storage = self.records.storage(path, _entry(self.records, record).file_size, folder)
            self.storages[record, device] = storage if device.type == "cpu" else storage.to(device=device)
        return self.storages[record, device]


def _entry(records: Records, name: str) -> Any:
    if name not in records.entries:
        raise Damage(f"its record {brief(name)} is missing")
    return records.entries[name]


def read_record(records: Records, name: str) -> bytes:
    _entry(records, name)
    return records.read(name)
