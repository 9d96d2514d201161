"""The format from before PyTorch 1.6: five pickles in a row, and then each storage after its count of elements."""

from __future__ import annotations

import pickle
import reprlib
import struct
import sys
from typing import IO, Any

from .._core import UntypedStorage
from ..storage import TypedStorage
from ._files import damaged, read_exactly, read_storage, remaining, write_storage
from ._loader import Loader

MAGIC, VERSION = 0x1950A86A20F9469CFC6C, 1001
COUNT = struct.Struct("<q")


def begins(opening: bytes) -> bool:
    return MAGIC.to_bytes(10, "little") in opening[:32] or str(MAGIC).encode() in opening[:32]


def write(stream: IO[bytes], pickled: bytes, storages: list[TypedStorage]) -> None:
    sizes = {"short": 2, "int": 4, "long": 4}
    machine = {"protocol_version": VERSION, "little_endian": sys.byteorder == "little", "type_sizes": sizes}
    stream.write(b"".join(pickle.dumps(part, 2) for part in (MAGIC, VERSION, machine)))
    stream.write(pickled)
    stream.write(pickle.dumps([str(key) for key in range(len(storages))], 2))
    for storage in storages:
        stream.write(COUNT.pack(len(storage)))
        write_storage(stream, storage.untyped())


def read(stream: IO[bytes], loader: Loader) -> Any:
    room = remaining(stream)

    def reserve(key: str, nbytes: int) -> UntypedStorage:
        nonlocal room
        room -= nbytes
        if room < 0:
            raise damaged(f"its storages need {-room} bytes more than the whole file has")
        return UntypedStorage(nbytes)

    try:
        _, version, _ = (loader.unpickle(stream) for _ in range(3))
        if not isinstance(version, int) or version != VERSION:
            raise RuntimeError(f"load(): the format's version is {reprlib.repr(version)}, and only {VERSION} is known")
        result = loader.unpickle(stream, reserve, is_reserving=True)
        keys = loader.unpickle(stream)
    except (MemoryError, OverflowError) as error:
        raise damaged("it gives a length that no memory can hold") from error
    except Exception as error:
        if remaining(stream):
            raise
        raise damaged("it ends early") from error
    if not isinstance(keys, list) or not all(isinstance(key, str) for key in keys):
        raise damaged("its list of storages is missing")
    if sorted(keys) != sorted(loader.storages):
        raise damaged("the storages that it holds are not those that its tensors use")
    for key in keys:
        storage = loader.storages[key]
        (count,) = COUNT.unpack(read_exactly(stream, COUNT.size))
        if count != len(storage):
            raise damaged(f"storage {key} should have {len(storage)} elements, but has {count}")
        read_storage(stream, storage.untyped())
        vars(storage)["_is_unread"] = False
    return result
