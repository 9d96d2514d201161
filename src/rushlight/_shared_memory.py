"""Memory that processes share. It is a file with no name, so it goes when its last user does, however that ends."""

from __future__ import annotations

import mmap
import os
import weakref
from multiprocessing import reduction
from typing import Any

from ._core import UntypedStorage, from_buffer
from ._dtypes import uint8


class Mapping(mmap.mmap):
    file: SharedFile  # A storage's mapping keeps its file open.


class SharedFile:
    """An open file in memory. `multiprocessing` can send it to another process."""

    def __init__(self, descriptor: int | None = None) -> None:
        self.descriptor = _create() if descriptor is None else descriptor
        self.close = weakref.finalize(self, os.close, self.descriptor)
        self.close.atexit = False

    def map(self, least: int = 0) -> Mapping:
        """All of it, after it has grown to at least this many bytes."""
        if os.fstat(self.descriptor).st_size < least:
            os.ftruncate(self.descriptor, least)
        return Mapping(self.descriptor, 0)

    def __reduce__(self) -> tuple[Any, ...]:
        return _receive_file, (reduction.DupFd(self.descriptor),)


def _create() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("rushlight")
    import tempfile

    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def _receive_file(duplicate: Any) -> SharedFile:
    return SharedFile(duplicate.detach())


# The file behind each shared storage, by the storage's address.
_files: weakref.WeakValueDictionary[int, SharedFile] = weakref.WeakValueDictionary()
# Whether sending a storage to another process first moves it to shared memory. Importing `multiprocessing` sets it.
shares_when_sent = False


def _storage_in(file: SharedFile, nbytes: int) -> UntypedStorage:
    memory = file.map(nbytes)
    storage = from_buffer(memory, uint8).untyped_storage()
    _files[storage.data_ptr()] = memory.file = file
    return storage


def is_shared(storage: UntypedStorage) -> bool:
    return storage.data_ptr() in _files


def share(storage: UntypedStorage) -> None:
    if storage.device.type == "cpu" and storage.nbytes() and not is_shared(storage):
        storage._move_into(_storage_in(SharedFile(), storage.nbytes()))


def _send_storage(storage: UntypedStorage) -> Any:
    if shares_when_sent:
        share(storage)
    if not is_shared(storage):
        return storage.__reduce__()
    return _storage_in, (_files[storage.data_ptr()], storage.nbytes())


reduction.register(UntypedStorage, _send_storage)
