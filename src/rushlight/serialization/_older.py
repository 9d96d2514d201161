"""The format from before PyTorch 1.6: five pickles in a row, and then each storage after its count of elements."""

from __future__ import annotations

import pickle
import reprlib
import struct
from typing import IO, Any

from .._core import UntypedStorage
from .._tensor.storage_bytes import MAGIC, OPENING, VERSION
from ..storage import TypedStorage
from ._files import damaged, read_exactly, read_storage, remaining, write_storage
from ._loader import Loader

COUNT = struct.Struct("<q")


def begins(opening: bytes) -> bool:
    return MAGIC.to_bytes(10, "little") in opening[:32] or str(MAGIC).encode() in opening[:32]


def write(stream: Any, pickled: bytes, storages: list[TypedStorage]) -> None:
    stream.write(OPENING)
    stream.write(pickled)
    stream.write(pickle.dumps([str(key) for key in range(len(storages))], 2))
    for storage in storages:
        stream.write(COUNT.pack(len(storage)))
        write_storage(stream, storage.untyped())


def _skim(stream: IO[bytes], loader: Loader) -> tuple[int, dict[str, tuple[int, int]], Any]:
    """Where the object's pickle starts, the count and size of each storage's elements, and the order of storages."""
    try:
        _, version, _ = (loader.unpickle(stream) for _ in range(3))
        if not isinstance(version, int) or version != VERSION:
            raise RuntimeError(f"load(): the format's version is {reprlib.repr(version)}, and only {VERSION} is known")
        return stream.tell(), loader.skim(stream), loader.unpickle(stream)
    except (MemoryError, OverflowError) as error:
        raise damaged("it gives a length that no memory can hold") from error
    except Exception as error:
        if remaining(stream):
            raise
        raise damaged("it ends early") from error


def read(stream: IO[bytes], loader: Loader) -> Any:
    """The storages come last but are read first, since making an object may need their elements."""
    start, sizes, keys = _skim(stream, loader)
    if not isinstance(keys, list) or not all(isinstance(key, str) for key in keys):
        raise damaged("its list of storages is missing")
    if sorted(keys) != sorted(sizes):
        raise damaged("the storages that it holds are not those that its tensors use")
    if (excess := sum(count * size for count, size in sizes.values()) - remaining(stream)) > 0:
        raise damaged(f"its storages need {excess} bytes more than the whole file has")
    storages = {}
    for key in keys:
        (count,), (wanted, size) = COUNT.unpack(read_exactly(stream, COUNT.size)), sizes[key]
        if count != wanted:
            raise damaged(f"storage {key} should have {wanted} elements, but has {count}")
        storages[key] = UntypedStorage(count * size)
        read_storage(stream, storages[key])

    def fetch(key: str, nbytes: int) -> UntypedStorage:
        if key not in storages or storages[key].nbytes() != nbytes:
            raise damaged(f"it holds no storage {key} of {nbytes} bytes")
        return storages.pop(key)

    end = stream.tell()
    stream.seek(start)
    result = loader.unpickle(stream, fetch)
    stream.seek(end)
    return result
