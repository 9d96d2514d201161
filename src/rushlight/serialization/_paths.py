"""Chooses how a checkpoint gets to its path, and reads one that another save may be writing."""

from __future__ import annotations

import errno
import fcntl
import io
import os
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

from ._drafts import IrreplaceableError, replacing, sweep
from ._files import Tape, Writer
from ._in_place import overwrite, turn

# The descriptors of loads under way. They want the contents that they began with.
_loading: set[int] = set()


class UnwritableError(RuntimeError, PermissionError):
    """The path may not be written to. Programs catch either of these."""


def _handles(process: int | str, path: str) -> list[str]:
    """The links that stand for a process's descriptors of a path."""
    found = []
    with suppress(OSError), os.scandir(f"/proc/{process}/fd") as links:
        for link in links:
            with suppress(OSError):
                if os.readlink(link) == path:
                    found.append(link.path)
    return found


def _is_held(path: str) -> bool:
    """Whether this process has the file open, or the one that started it has, to write to it."""
    if {int(os.path.basename(link)) for link in _handles("self", path)} - _loading:
        return True
    starter = "multiprocessing" in sys.modules and sys.modules["multiprocessing"].parent_process()
    for parent in {os.getppid(), starter.pid if starter else os.getppid()}:
        with suppress(OSError):
            if any(os.lstat(link).st_mode & stat.S_IWUSR for link in _handles(parent, path)):
                return True
    return False


def _must_stay(path: str, old: os.stat_result) -> bool:
    """Whether someone would be left with the old contents, were another file to take this one's name."""
    # An empty file was made to be filled, perhaps by a process that keeps it open.
    if not (old.st_size and old.st_nlink):
        return True
    # Without `/proc`, mapped tensors could not be found and would change.
    return os.path.isdir("/proc/self") and (old.st_nlink > 1 or _is_held(path))


def _contents(write: Writer) -> bytes:
    write(Tape(buffer := io.BytesIO()))
    return buffer.getvalue()


def _write_unreadable(path: str, contents: bytes) -> None:
    """What cannot be read cannot be put aside, so the most that can be done is to make sure of the room."""
    with open(os.open(path, os.O_WRONLY), "wb") as stream:
        os.posix_fallocate(stream.fileno(), 0, len(contents))
        stream.write(contents)
        stream.truncate()


def _write_in_place(path: str, write: Writer, most_bytes: int | None) -> None:
    if most_bytes is None:
        contents = _contents(write)
        return _write_in_place(path, lambda tape: tape.write(contents), len(contents))
    try:
        file = io.FileIO(path, "r+")
    except PermissionError:
        return _write_unreadable(path, _contents(write))
    with file:
        overwrite(file, write, most_bytes)


def write_path(given: str, write: Writer, most_bytes: int | None = None) -> None:
    """Have `write` give the file its contents, which take at most `most_bytes`. It may be asked twice."""
    try:
        old = os.stat(given)
    except FileNotFoundError:
        old = None
    if (old and not stat.S_ISREG(old.st_mode)) or not os.path.basename(given):
        with open(given, "wb") as stream:
            write(Tape(stream))
        return
    path = os.path.realpath(given)
    folder = os.path.dirname(path)
    if not old and not os.path.isdir(folder):
        raise RuntimeError(f"save(): the parent directory {folder} does not exist")
    if not os.access(given if old else folder, os.W_OK, effective_ids=True):
        raise UnwritableError(errno.EACCES, os.strerror(errno.EACCES), given)
    sweep(folder)
    if not (old and _must_stay(path, old)):
        try:
            with replacing(path, old) as stream:
                write(Tape(stream))
            return
        except IrreplaceableError as error:
            if not old:
                raise OSError(error.errno, error.strerror, given) from None
    _write_in_place(given, write, most_bytes)


def read_path(path: Any, read: Callable[[IO[bytes]], Any]) -> Any:
    """What `read` makes of the file. If a save overwrote that meanwhile, it is read again once the save is done."""

    def version() -> tuple[int, int]:
        status = os.fstat(descriptor)
        return status.st_mtime_ns, status.st_size

    with open(path, "rb") as stream:
        descriptor = stream.fileno()
        try:
            _loading.add(descriptor)
            before = version()
            try:
                result = read(stream)
                if version() == before:
                    return result
                del result
            except Exception:
                if version() == before:
                    raise
            with turn(descriptor, fcntl.F_RDLCK), open(descriptor, "rb", closefd=False) as again:
                again.seek(0)
                return read(again)
        finally:
            _loading.discard(descriptor)
