"""Storages that are mapped files, whether we mapped them or another library did."""

from __future__ import annotations

import fcntl
import mmap
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from ... import _core
from ..._core import UntypedStorage


class NamedFile(NamedTuple):
    """A file that is mapped for writing. Another process finds it by its path, and knows it by its identity."""

    path: str
    identity: tuple[int, int]
    given_name: str

    def is_at_path(self) -> bool:
        try:
            return _identity(os.stat(self.path)) == self.identity
        except OSError:
            return False


class Region(NamedTuple):
    """What Linux says of the mapping that a storage lies in."""

    path: str
    inode: str
    offset: int  # Of the storage's first byte, in the file.
    is_writable: bool


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


@contextmanager
def _opened(path: str | os.PathLike[str], flags: int) -> Iterator[int]:
    descriptor = os.open(path, flags, 0o600)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _is_in_memory(descriptor: int) -> bool:
    try:
        return fcntl.fcntl(descriptor, fcntl.F_GET_SEALS) >= 0  # Only such files have seals.
    except (AttributeError, OSError):
        return False


def allot(descriptor: int, nbytes: int) -> None:
    """Make a file at least this long. In memory its pages are claimed, or a full /dev/shm would mean SIGBUS later."""
    if _is_in_memory(descriptor):
        os.posix_fallocate(descriptor, 0, nbytes)
    elif os.fstat(descriptor).st_size < nbytes:
        os.ftruncate(descriptor, nbytes)


def map_path(path: str | os.PathLike[str], is_shared: bool, nbytes: int) -> UntypedStorage:
    with _opened(path, os.O_RDWR | os.O_CREAT if is_shared else os.O_RDONLY) as descriptor:
        status = os.fstat(descriptor)
        if nbytes < 0 or (status.st_size < nbytes and not is_shared):
            raise RuntimeError(f"{path} has {status.st_size} bytes, so {nbytes} cannot be mapped")
        if not nbytes:
            return UntypedStorage()
        if is_shared:
            allot(descriptor, nbytes)
        label = NamedFile(os.path.realpath(path), _identity(status), os.fspath(path)) if is_shared else None
        return _core.map_file(descriptor, 0, nbytes, is_shared, label)


def map_again(file: NamedFile) -> UntypedStorage:
    """All of a file that another process has mapped."""
    with suppress(FileNotFoundError), _opened(file.path, os.O_RDWR) as descriptor:
        if _identity(status := os.fstat(descriptor)) == file.identity:
            return _core.map_file(descriptor, 0, status.st_size, True, file)
    raise FileNotFoundError(f"a tensor that is mapped to {file.path} was sent, but that file has since been removed")


def _shared_region(storage: UntypedStorage, is_private_too: bool = False) -> Region | None:
    first = storage.data_ptr()
    with suppress(OSError), open("/proc/self/maps", errors="surrogateescape") as lines:
        for line in lines:
            span, rights, offset, *rest = line.rstrip("\n").split(maxsplit=5)
            start, end = (int(each, 16) for each in span.split("-"))
            if first < end:
                if start <= first <= end - len(storage) and len(rest) == 3 and (rights[3] == "s" or is_private_too):
                    return Region(rest[2], f"{rest[0]} {rest[1]}", int(offset, 16) + first - start, rights[1] == "w")
                break
    return None


def is_in_foreign_map(storage: UntypedStorage) -> bool:
    """Whether the memory is borrowed from Python's `mmap`, as that of a `numpy.memmap` is."""
    owner = storage._owner
    while owner is not None and not isinstance(owner, mmap.mmap):
        owner = owner.obj if isinstance(owner, memoryview) else getattr(owner, "base", None)
    return owner is not None


def find_named_file(storage: UntypedStorage) -> tuple[NamedFile, int] | None:
    """The file that writes to the storage reach, under its present name, and the storage's place in it."""
    region = _shared_region(storage)
    if region and region.is_writable and not storage._is_read_only:
        with suppress(OSError):
            if stat.S_ISREG((status := os.stat(region.path)).st_mode):
                return NamedFile(region.path, _identity(status), region.path), region.offset
    return None


def _paths_to(region: Region) -> Iterator[str]:
    if os.path.isfile(region.path):
        yield region.path
    # A file that has been removed is still open, if Python's `mmap` mapped it.
    for entry in list(os.scandir("/proc/self/fd")):
        with suppress(OSError):
            if os.readlink(entry) == region.path and entry.is_file():
                yield entry.path


def map_privately(storage: UntypedStorage) -> UntypedStorage | None:
    """The same bytes in a copy-on-write mapping, if they are those of a file."""
    if region := _shared_region(storage):
        for path in _paths_to(region):
            with suppress(OSError), _opened(path, os.O_RDONLY) as descriptor:
                mapped = _core.map_file(descriptor, region.offset, len(storage), False, None)
                # The path may lead to another file by now.
                if (found := _shared_region(mapped, is_private_too=True)) and found.inode == region.inode:
                    return mapped
    return None
