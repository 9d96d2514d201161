"""The zip format: a pickle, and beside it one uncompressed record for each storage."""

from __future__ import annotations

import io
import os
import struct
import sys
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from .._core import UntypedStorage
from ..storage import TypedStorage
from ._files import (
    Tape,
    check_stream,
    damaged,
    is_path,
    map_whole,
    mapped_part,
    read_exactly,
    read_storage,
    remaining,
    write_storage,
)
from ._loader import Loader
from ._paths import write_path

SIGNATURE = b"PK\x03\x04"
ALIGNMENT = 64
# More than either format adds to a record, in headers, padding and its list of records.
MOST_OVERHEAD = 512
# How many times larger than its place in the file a record can be. PyTorch knows no other methods.
MOST_EXPANSION = {ZIP_STORED: 1, ZIP_DEFLATED: 1032}
# A byte of the pickle costs far more to load than a byte of a storage, so it may not expand as far.
FREE_PICKLE_BYTES, MOST_PICKLE_EXPANSION = 1 << 20, 32
# The fixed part of a record's header, which ends with the lengths of its name and of its extra fields.
HEADER = struct.Struct("<26xHH")
EXTRA_FIELD = struct.Struct("<2sH")
ZIP64_FIELD_SIZE, ZIP64_FROM = 20, 1 << 30
# What `zipfile` raises for one wrong byte or another.
ZIP_ERRORS = (BadZipFile, EOFError, NotImplementedError, UnicodeDecodeError, struct.error, zlib.error)


def _size(contents: bytes | UntypedStorage) -> int:
    return len(contents) if isinstance(contents, bytes) else contents.nbytes()


def write_records(stream: IO[bytes], records: Mapping[str, bytes | UntypedStorage]) -> None:
    def record(name: str, size: int) -> IO[bytes]:
        entry, is_large = ZipInfo(f"archive/{name}"), size >= ZIP64_FROM
        header = HEADER.size + len(entry.filename.encode()) + EXTRA_FIELD.size + is_large * ZIP64_FIELD_SIZE
        padding = -(stream.tell() + header) % ALIGNMENT
        entry.extra = EXTRA_FIELD.pack(b"FB", padding) + bytes(padding)
        opened = archive.open(entry, "w", force_zip64=is_large)
        entry.extra = b""  # The directory at the end needs no padding.
        return opened

    archive = ZipFile(stream, "w")
    try:
        for name, contents in records.items():
            with record(name, _size(contents)) as opened:
                opened.write(contents) if isinstance(contents, bytes) else write_storage(opened, contents)
        archive.close()
    finally:
        archive.fp = None  # Closing it after a failure would raise another error in place of the first.


def write(stream: IO[bytes], pickled: bytes, storages: list[TypedStorage]) -> None:
    data = {f"data/{key}": storage.untyped() for key, storage in enumerate(storages)}
    write_records(stream, {"data.pkl": pickled, "byteorder": sys.byteorder.encode(), "version": b"3\n", **data})


def save_records(file: Any, records: Mapping[str, bytes | UntypedStorage]) -> None:
    """Write an archive to a binary stream, or atomically to a path."""

    def write(stream: Any) -> None:
        write_records(stream, records)
        stream.flush()

    if is_path(file):
        most = sum(_size(contents) + 2 * len(name.encode()) + MOST_OVERHEAD for name, contents in records.items())
        write_path(os.fsdecode(file), write, most + MOST_OVERHEAD)
    else:
        check_stream(file, "save", "write", "flush")
        write(Tape(file))


class _Window:
    """`size` bytes of a stream, from `start` on, as if they were all of it."""

    def __init__(self, stream: IO[bytes], start: int, size: int) -> None:
        self.stream, self.start, self.size = stream, start, size

    def tell(self) -> int:
        return self.stream.tell() - self.start

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self.tell(), self.size)[whence]
        if not 0 <= position <= self.size:
            raise _OutOfRange(f"it refers to byte {position} of {self.size}")
        self.stream.seek(self.start + position)
        return position

    def read(self, count: int = -1) -> bytes:
        left = self.size - self.tell()
        return self.stream.read(left if count < 0 else min(count, left))


class _OutOfRange(OSError, BadZipFile):
    """`zipfile` expects an `OSError` when it probes before the start."""


@contextmanager
def _reporting_damage() -> Iterator[None]:
    try:
        yield
    except ZIP_ERRORS as error:
        raise damaged(str(error) or "it ends early") from error


def _first_archive(window: Any) -> ZipFile:
    """A zip file is read from its end, so any that were saved after the first are cut off one by one."""
    while True:
        archive = ZipFile(window)
        begin = min((entry.header_offset for entry in archive.infolist()), default=0)
        if not 0 < begin < window.size:
            return archive
        window.size = begin


def _check_sizes(entries: list[ZipInfo], file_size: int) -> None:
    if (total := sum(entry.compress_size for entry in entries)) > file_size:
        raise damaged(f"its records claim {total} bytes, in a file of {file_size}")
    for entry in entries:
        if entry.compress_type not in MOST_EXPANSION:
            raise damaged(f"{entry.filename} is compressed by the unknown method {entry.compress_type}")
        if entry.file_size > MOST_EXPANSION[entry.compress_type] * entry.compress_size:
            raise damaged(f"{entry.filename} claims {entry.file_size} bytes, which {entry.compress_size} cannot hold")


class Records:
    """The records of the archive at which a stream stands, by their names inside its one folder."""

    def __init__(self, stream: IO[bytes], is_mapped: bool = False) -> None:
        self.window = window = _Window(stream, stream.tell(), remaining(stream))
        with _reporting_damage():
            self.archive = _first_archive(window)
        self.entries = {entry.filename.partition("/")[2]: entry for entry in self.archive.infolist()}
        _check_sizes(self.archive.infolist(), window.size)
        if not any(entry.CRC for entry in self.entries.values()):  # PyTorch can be told to write no checksums.
            for entry in self.entries.values():
                del entry.CRC
        self.memory = map_whole(window.stream) if is_mapped else None

    def read(self, name: str) -> bytes:
        size = self.entries[name].file_size
        if size > FREE_PICKLE_BYTES + MOST_PICKLE_EXPANSION * self.window.size:
            raise RuntimeError(
                f"load(): a file of {self.window.size} bytes would unpack to a {name} of {size}. If you trust it, zip "
                "it again without compression"
            )
        with _reporting_damage(), self.archive.open(self.entries[name]) as opened:
            return read_exactly(opened, size)

    def check_byte_order(self) -> None:
        order = self.read("byteorder").decode(errors="replace") if "byteorder" in self.entries else "little"
        if order != sys.byteorder:
            raise NotImplementedError(f"load(): the checkpoint was written on a {order}-endian machine")

    def storage(self, key: str, nbytes: int, folder: str = "data") -> UntypedStorage:
        entry = self.entries.get(f"{folder}/{key}")
        if entry is None or entry.file_size != nbytes:
            found = f"has {entry.file_size}" if entry else "is missing"
            raise damaged(f"storage {key} should have {nbytes} bytes, but {found}")
        with _reporting_damage(), self.archive.open(entry) as opened:
            if self.memory is not None and nbytes:
                return self._mapped(self.memory, entry)
            storage = UntypedStorage(nbytes)
            read_storage(opened, storage)
            return storage

    def _mapped(self, memory: memoryview, entry: ZipInfo) -> UntypedStorage:
        if entry.compress_type != ZIP_STORED:
            raise RuntimeError("load(): this checkpoint has been compressed, so it needs mmap=False")
        start = entry.header_offset + HEADER.size + sum(HEADER.unpack_from(memory, entry.header_offset))
        if start + entry.file_size > self.window.size:
            raise damaged(f"{entry.filename} reaches past the end")
        # A zip tool may have repacked the file without regard to the elements' alignment.
        return mapped_part(memory, start, entry.file_size, 16)


def read(records: Records, loader: Loader) -> Any:
    if "data.pkl" not in records.entries:
        raise RuntimeError(f"load(): this zip file is not a checkpoint; it holds {records.archive.namelist()[:5]}")
    records.check_byte_order()
    result = loader.unpickle(io.BytesIO(records.read("data.pkl")), records.storage)
    records.window.seek(0, os.SEEK_END)
    return result
