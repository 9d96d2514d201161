"""Moves storages to shared memory, and sends them to other processes.

Shared memory is a file with no name, so it goes when its last user does, however that ends.
"""

from __future__ import annotations

import multiprocessing
import os
import resource
import sys
import threading
import time
import weakref
from multiprocessing.reduction import DupFd
from typing import Any

from ... import _core
from ..._core import UntypedStorage
from ..dtypes import uint8
from . import files, tickets
from .files import NamedFile

# A keeper needs Linux, and a Python to run it. Without one, each process holds the descriptors of what it shares.
HAS_KEEPERS = sys.platform == "linux" and os.path.isdir("/proc/self/fd") and not getattr(sys, "frozen", False)
# How many seconds a move waits for another thread's kernels.
PATIENCE = 10

strategy = "file_descriptor"
# A queue pickles in a thread of its own. A fork waits, so that its child inherits nothing half done.
_lock = threading.RLock()
os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)
# The shared storages of this process: by their file's identity, their offset and their size; and the whole files.
_storages: weakref.WeakValueDictionary[tuple[Any, int, int], UntypedStorage] = weakref.WeakValueDictionary()
_mappings: weakref.WeakValueDictionary[Any, UntypedStorage] = weakref.WeakValueDictionary()
_empty_storages: weakref.WeakSet[UntypedStorage] = weakref.WeakSet()


class MemoryFile:
    """An open file in memory. `multiprocessing` can send it to another process, for as long as this one lives."""

    def __init__(self, descriptor: int | None = None) -> None:
        self.descriptor = _create() if descriptor is None else descriptor
        weakref.finalize(self, os.close, self.descriptor).atexit = False

    def map(self, label: Any = None) -> UntypedStorage:
        return _core.map_file(self.descriptor, 0, os.fstat(self.descriptor).st_size, True, label)

    def __reduce__(self) -> tuple[Any, ...]:
        return _receive_file, (DupFd(self.descriptor),)


def _create() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("rushlight")
    import tempfile

    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def _receive_file(duplicate: Any) -> MemoryFile:
    return MemoryFile(duplicate.detach())


def _family_root() -> int:
    """The first process of this family that imported us, or else the parent."""
    settings = multiprocessing.current_process()._config  # type: ignore[attr-defined]
    return settings.get("rushlight_root") or getattr(multiprocessing.parent_process(), "pid", os.getpid())


class Segment:
    """The label of mapped shared memory. Either this process holds the descriptor, or the keeper at `address` does."""

    def __init__(self, identity: bytes, file: MemoryFile | None = None, address: bytes = b"") -> None:
        self.identity, self.file, self.address = identity, file, b""
        if address:
            self._note_keeper(address)

    def _note_keeper(self, address: bytes) -> None:
        self.file, self.address = None, address
        weakref.finalize(self, tickets.release, address, self.identity).atexit = False

    def give_to_keeper(self) -> None:
        if self.file and HAS_KEEPERS:
            self._note_keeper(tickets.deposit(self.identity, self.file.descriptor, _family_root()))


def _locate(storage: UntypedStorage) -> tuple[Segment | NamedFile, int] | None:
    """The file that a storage shares with other processes, and its offset there."""
    if (found := _core.find_mapping(storage)) is not None:
        return found if found[0] is not None and not storage._is_read_only else None
    return files.find_named_file(storage) if len(storage) and files.is_in_foreign_map(storage) else None


def is_shared(storage: UntypedStorage) -> bool:
    return _locate(storage) is not None if len(storage) else storage in _empty_storages


def _new_mapping(nbytes: int) -> tuple[Segment, UntypedStorage]:
    try:
        file = MemoryFile()
        files.allot(file.descriptor, nbytes)
        segment = Segment(os.urandom(16), file)
        mapping = file.map(segment)
    except OSError as error:
        raise RuntimeError(f"cannot get {nbytes} bytes of shared memory: {error.strerror}") from error
    # Descriptors are given out lowest first, so a high one means that they are running short.
    if strategy == "file_system" or file.descriptor > resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2:
        segment.give_to_keeper()
    return segment, mapping


def share(storage: UntypedStorage) -> None:
    if storage.device.type != "cpu":
        return
    if not len(storage):
        return _empty_storages.add(storage)
    with _lock:
        if _locate(storage) is None:
            segment, mapping = _new_mapping(len(storage))
            deadline = time.monotonic() + PATIENCE
            while not storage._move_into(mapping, threading.active_count() == 1 or time.monotonic() > deadline):
                time.sleep(0.0005)
            _mappings[segment.identity] = _storages[segment.identity, 0, len(storage)] = storage


def _receive_empty() -> UntypedStorage:
    share(storage := UntypedStorage())
    return storage


def _map(identity: Any, source: tickets.Ticket | MemoryFile | NamedFile) -> UntypedStorage:
    if isinstance(source, NamedFile):
        return files.map_again(source)
    if isinstance(source, MemoryFile):
        return source.map(Segment(identity, source))
    return MemoryFile(source.redeem()).map(Segment(identity, address=source.address))


def _receive(identity: Any, source: Any, offset: int, nbytes: int) -> UntypedStorage:
    with _lock:
        storage, mapping = _storages.get((identity, offset, nbytes)), _mappings.get(identity)
        if storage is None and (mapping is None or len(mapping) < offset + nbytes):
            mapping = _mappings[identity] = _map(identity, source)
        elif isinstance(source, tickets.Ticket):
            source.cancel()
        if storage is None:
            assert mapping is not None
            if len(mapping) < offset + nbytes:
                raise RuntimeError(f"a tensor that is mapped to {source.path} was sent, but that file has since shrunk")
            part = memoryview(mapping)[offset : offset + nbytes]
            storage = mapping if nbytes == len(mapping) else _core.from_buffer(part, uint8).untyped_storage()
            _storages[identity, offset, nbytes] = storage
        return storage


def _still_named(file: NamedFile, storage: UntypedStorage) -> NamedFile:
    if file.is_at_path():
        return file
    if moved := files.find_named_file(storage):
        return moved[0]
    raise RuntimeError(f"a tensor that is mapped to {file.path} cannot be sent, as that file is gone; send a clone()")


def reduce_storage(storage: UntypedStorage) -> tuple[Any, ...]:
    """How a storage on the CPU is pickled for another process."""
    with _lock:
        share(storage)
        if not len(storage) or (found := _locate(storage)) is None:
            return _receive_empty, ()
        file, offset = found
        source: Any
        if isinstance(file, Segment):
            file.give_to_keeper()
            source = file.file or tickets.issue(file.address, file.identity)
        else:
            source = _still_named(file, storage)
        _storages.setdefault((file.identity, offset, len(storage)), storage)
    return _receive, (file.identity, source, offset, len(storage))
