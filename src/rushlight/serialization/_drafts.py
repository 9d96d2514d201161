"""Atomic replacement: a file is written beside its path, and renamed onto it once it is whole.

Where the system allows, a draft has no name until then. A named one is locked for as long as its writer lives, which
tells a later save the ones to remove.
"""

from __future__ import annotations

import errno
import fcntl
import os
import re
import stat
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO

HOST = f"{zlib.crc32(os.fsencode(os.uname().nodename)):08x}"
DRAFT_NAME = re.compile(r"\.saving-([0-9a-f]{8})-[0-9a-f]{12}\.tmp")
# Some network file systems keep a lock to one machine, so another machine's draft must also be this many seconds old.
ABANDONED_AFTER = 24 * 3600
# A folder is searched less often as it grows, or saving many files to it would take quadratic time.
NAMES_PER_SAVE = 256
_saves_until_sweep: dict[str, int] = {}


class IrreplaceableError(OSError):
    """No new file can take the old one's place, or be all that it was."""


@contextmanager
def _required() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise IrreplaceableError(error.errno, error.strerror, error.filename) from error


def _remove_if_abandoned(path: str, host: str) -> None:
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return
        except OSError:  # This file system has no locks.
            host = ""
        if host == HOST or time.time() - os.fstat(descriptor).st_mtime > ABANDONED_AFTER:
            os.unlink(path)
    finally:
        os.close(descriptor)


def sweep(folder: str) -> None:
    """Remove the drafts that killed saves have left."""
    if not (wait := _saves_until_sweep.pop(folder, 0)):
        with suppress(OSError):
            names = os.listdir(folder)
            wait = 1 + len(names) // NAMES_PER_SAVE
            for found in filter(None, map(DRAFT_NAME.fullmatch, names)):
                with suppress(OSError):
                    _remove_if_abandoned(os.path.join(folder, found[0]), found[1])
    if wait > 1:
        _saves_until_sweep[folder] = wait - 1


def _locked(descriptor: int) -> int:
    with suppress(OSError):
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    return descriptor


def _create(draft: str, mode: int) -> int:
    if hasattr(os, "O_TMPFILE") and os.path.isdir("/proc/self/fd"):
        with suppress(OSError):
            return _locked(os.open(os.path.dirname(draft), os.O_WRONLY | os.O_TMPFILE, mode))
    while True:
        descriptor = _locked(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode))
        if os.path.exists(draft):  # Another save may have swept it before it was locked.
            return descriptor
        os.close(descriptor)


def _extended_attributes(file: int | str) -> dict[str, bytes]:
    try:
        names = os.listxattr(file) if hasattr(os, "listxattr") else []
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        return {}
    return {name: os.getxattr(file, name) for name in names}


def _imitate(draft: int, path: str, old: os.stat_result) -> None:
    """Give a draft the owner, access lists and mode of the file at `path`."""
    own = os.fstat(draft)
    if own.st_dev != old.st_dev:
        raise OSError(errno.EXDEV, "The file is mounted from elsewhere", path)
    if (own.st_uid, own.st_gid) != (old.st_uid, old.st_gid):
        os.fchown(draft, old.st_uid, old.st_gid)
    inherited, wanted = _extended_attributes(draft), _extended_attributes(path)
    for name in inherited.keys() - wanted.keys():
        os.removexattr(draft, name)
    for name, value in wanted.items() - inherited.items():
        os.setxattr(draft, name, value)
    if os.fstat(draft).st_mode != old.st_mode:
        os.fchmod(draft, stat.S_IMODE(old.st_mode))


def _discard(draft: str) -> None:
    with suppress(OSError):
        os.unlink(draft)


@contextmanager
def replacing(path: str, old: os.stat_result | None) -> Iterator[IO[bytes]]:
    """A new file that takes the place of `path` if the block succeeds. It looks like `old`, the one that is there."""
    draft = os.path.join(os.path.dirname(path), f".saving-{HOST}-{os.urandom(6).hex()}.tmp")
    with ExitStack() as cleanup:
        cleanup.callback(_discard, draft)
        with _required():
            descriptor = _create(draft, 0o600 if old else 0o666)
            stream = cleanup.enter_context(open(descriptor, "wb"))
            if old:
                _imitate(descriptor, path, old)
        yield stream
        stream.flush()
        if old:  # The old file must outlast even a power cut.
            os.fsync(descriptor)
        # A network file system reports a failed write when a descriptor is closed. The lock stays with the other.
        os.close(os.dup(descriptor))
        with _required():
            if not os.path.exists(draft):
                # Only when given a folder does `link` follow the link. A full path makes no use of it.
                os.link(f"/proc/self/fd/{descriptor}", draft, src_dir_fd=descriptor)
            os.replace(draft, path)
