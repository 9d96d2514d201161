"""Event files. Each writer has its own, and appends an event in one write as soon as it is logged."""

from __future__ import annotations

import itertools
import os
import socket
import struct
import time
import weakref
from typing import Any

import tensorboardX
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.record_writer import REGISTERED_FACTORIES, directory_check, masked_crc32c, open_file

_numbers = itertools.count()


def _record(event: Any) -> bytes:
    data = event.SerializeToString()
    length = struct.pack("<Q", len(data))
    return b"".join(part + struct.pack("<I", masked_crc32c(part)) for part in (length, data))


class _LocalFile:
    """It has no buffer and no lock, so threads and forked children can share it, and a killed process loses nothing."""

    def __init__(self, path: str) -> None:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        self.descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o666)
        weakref.finalize(self, os.close, self.descriptor).atexit = False  # Another thread may write after `close`.

    def write(self, data: bytes) -> None:
        while data:
            data = data[os.write(self.descriptor, data) :]

    def flush(self) -> None:
        os.fsync(self.descriptor)

    close = flush


class EventFile:
    def __init__(self, folder: str, flush_secs: float, suffix: str) -> None:
        self.folder, self.flush_secs, self.suffix = folder, flush_secs, suffix
        self.file: Any = None
        self.reopen()

    def _new_file(self) -> Any:
        while True:
            name = f"events.out.tfevents.{int(time.time())}.{socket.gethostname()}.{os.getpid()}.{next(_numbers):06}"
            path = os.path.join(self.folder or ".", name + self.suffix)
            if self.folder.partition(":")[0] in REGISTERED_FACTORIES:
                directory_check(self.folder)
                remote = open_file(path)
                weakref.finalize(self, remote.flush)
                return remote
            try:
                return _LocalFile(path)
            except FileExistsError as error:  # Two containers can have one host name and one process number.
                if error.filename != path:
                    raise

    def reopen(self) -> Any:
        if (file := self.file) is None:
            file, self.flush_due = self._new_file(), time.monotonic() + self.flush_secs
            file.write(_record(Event(wall_time=time.time(), file_version="brain.Event:2")))
            self.file = file
        return file

    def get_logdir(self) -> str:
        return self.folder

    def add_event(self, event: Any) -> None:
        self.reopen().write(_record(event))
        if time.monotonic() > self.flush_due:
            self.flush()

    def flush(self) -> None:
        self.flush_due = time.monotonic() + self.flush_secs
        if (file := self.file) is not None:
            file.flush()

    def close(self) -> None:
        file, self.file = self.file, None
        if file is not None:
            file.close()


class FileWriter(tensorboardX.FileWriter):  # type: ignore[misc]
    """Writes events to a new file in `log_dir`. No event waits in a queue, so `max_queue` is never exceeded."""

    def __init__(
        self, log_dir: str | os.PathLike[str], max_queue: int = 10, flush_secs: float = 120, filename_suffix: str = ""
    ) -> None:
        self.event_writer = EventFile(os.fspath(log_dir), flush_secs, filename_suffix)
        self._default_metadata: dict[str, Any] = {}
