"""Overwrites a file that must stay the same file, behind an undo journal.

The old contents are first copied to the file's end, where a trailer points to them. Cutting the file to its new length
commits the save. Until then `load` follows the trailer, so a save that is killed loses nothing.
"""

from __future__ import annotations

import fcntl
import io
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import get_ident
from typing import IO

from ._files import PIECE, Tape, Writer, read_exactly, remaining
from ._mappings import detach_mappings

# The mark, the trailer's own place, and where the old contents start and how long they are.
TRAILER, MARK = struct.Struct("<16sQQQ"), b"unfinished save\n"
# A `struct flock`, and the byte whose lock gives a turn. It lies where no program's own records do.
LOCK, TURN = struct.Struct("hhqqi4x"), 1 << 62
# By thread and file, the saves under way, and whether a signal handler has since saved to the same file.
_is_disturbed: dict[tuple[int, int, int], bool] = {}


def _key(descriptor: int) -> tuple[int, int, int]:
    status = os.fstat(descriptor)
    return get_ident(), status.st_dev, status.st_ino


@contextmanager
def turn(descriptor: int, kind: int) -> Iterator[None]:
    """Wait for other saves in place. Not `flock`, which the program itself may hold on the file."""

    def lock(command: str, kind: int, start: int, length: int = 1) -> None:
        if hasattr(fcntl, command):
            fcntl.fcntl(descriptor, getattr(fcntl, command), LOCK.pack(kind, os.SEEK_SET, start, length, 0))

    try:
        if _key(descriptor) not in _is_disturbed:
            with suppress(OSError):
                # A byte of our own is refused only if the program has locked the whole file, and so arranges the turns.
                lock("F_OFD_SETLK", kind, TURN + 1 + int.from_bytes(os.urandom(7)))
                lock("F_OFD_SETLKW", kind, TURN)
        yield
    finally:
        with suppress(OSError):
            lock("F_OFD_SETLK", fcntl.F_UNLCK, TURN, 0)


def _journal(stream: IO[bytes]) -> tuple[int, int] | None:
    """The start and the length of the old contents, if a save did not finish."""
    position = stream.tell()
    end = position + remaining(stream) - TRAILER.size
    if end < 0:
        return None
    stream.seek(end)
    mark, place, start, length = TRAILER.unpack(read_exactly(stream, TRAILER.size))
    stream.seek(position)
    return (start, length) if mark == MARK and place == end and start + length <= end else None


def last_whole_contents(stream: IO[bytes]) -> IO[bytes]:
    """The stream itself, or what it held before a save that did not finish."""
    if stream.tell() or not (journal := _journal(stream)):
        return stream
    stream.seek(journal[0])
    return io.BytesIO(read_exactly(stream, journal[1]))


def _copy(file: io.FileIO, source: int, target: int, length: int) -> None:
    file.seek(target)
    tape = Tape(file)
    for done in range(0, length, PIECE):
        tape.write(os.pread(file.fileno(), min(PIECE, length - done), source + done))


def _roll_back(file: io.FileIO) -> None:
    if journal := _journal(file):
        start, length = journal
        if start:
            _copy(file, start, 0, length)
            os.fsync(file.fileno())
        file.truncate(length)


def _overwrite(file: io.FileIO, write: Writer, most_bytes: int) -> None:
    _roll_back(file)
    length = file.seek(0, os.SEEK_END)
    start = max(length, most_bytes)
    # Within one sector, so that the trailer is written whole or not at all.
    end = -(-(start + length) // 64) * 64

    def sync() -> None:
        if length:  # The old contents must outlast even a power cut.
            os.fsync(file.fileno())

    def point_to(where: int) -> None:
        file.seek(end)
        Tape(file).write(TRAILER.pack(MARK, end, where, length))
        sync()

    try:
        point_to(0)
    except OSError:
        file.truncate(length)
        raise
    try:
        _copy(file, 0, start, length)
        sync()
        point_to(start)
        detach_mappings(file.fileno())
        file.seek(0)
        write(Tape(file))
        sync()
        file.truncate()
    finally:
        _roll_back(file)


def overwrite(file: io.FileIO, write: Writer, most_bytes: int) -> None:
    """Have `write` give the file its new contents, which take at most `most_bytes`."""
    key = _key(file.fileno())
    is_nested = key in _is_disturbed
    with turn(file.fileno(), fcntl.F_WRLCK):
        try:
            while True:
                _is_disturbed[key] = False
                _overwrite(file, write, most_bytes)
                if not _is_disturbed[key]:
                    return
        finally:
            _is_disturbed[key] = True
            if not is_nested:
                del _is_disturbed[key]
