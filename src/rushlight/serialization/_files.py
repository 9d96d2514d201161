"""Opens files safely, and moves bytes between them and storages."""

from __future__ import annotations

import errno
import io
import os
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import IO, Any, TypeAlias

from .. import _core, _dtypes
from .._core import Tensor, UntypedStorage
from .._tensor.storage import as_bytes

FileLike: TypeAlias = str | os.PathLike[str] | IO[bytes]
# Small enough to stay in the cache between being copied and being summed.
PIECE = 1 << 18


def is_path(file: object) -> bool:
    return isinstance(file, str | bytes | os.PathLike)


def damaged(fault: object) -> RuntimeError:
    return RuntimeError(f"load(): the checkpoint is damaged or incomplete: {fault}")


def _check_stream(stream: Any, caller: str, *methods: str) -> None:
    if isinstance(stream, io.TextIOBase):
        raise TypeError(f"{caller}(): the file is open as text; open it in binary mode")
    if not all(hasattr(stream, name) for name in methods):
        raise AttributeError(
            f"{caller}(): expected a path or a file with {', '.join(methods)}, got {type(stream).__name__}"
        )


@contextmanager
def reading(file: Any) -> Iterator[IO[bytes]]:
    if is_path(file):
        with open(file, "rb") as stream:
            yield stream
    else:
        _check_stream(file, "load", "read", "seek", "tell")
        yield file


class _Tape:
    """A stream that takes all that it is given, only goes forward, and counts from where it began."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.stream, self.flush, self.position = stream, stream.flush, 0

    def write(self, data: bytes) -> int:
        taken = self.stream.write(data)
        while isinstance(self.stream, io.RawIOBase) and taken < len(data):
            taken += self.stream.write(data[taken:])
        self.position += len(data)
        return len(data)

    def tell(self) -> int:
        return self.position


def _destination(file: Any) -> AbstractContextManager[IO[bytes]]:
    if not is_path(file):
        _check_stream(file, "save", "write", "flush")
        return nullcontext(file)
    path = os.path.realpath(os.fsdecode(file))
    # A device, a pipe, or an open file that has lost its name cannot be replaced.
    return open(file, "wb") if os.path.exists(file) and not os.path.isfile(path) else _replacing(path)


@contextmanager
def writing(file: Any) -> Iterator[Any]:
    with _destination(file) as stream:
        yield _Tape(stream)
        stream.flush()


@contextmanager
def _replacing(path: str) -> Iterator[IO[bytes]]:
    """A new file that takes the place of `path` if the block succeeds."""
    folder, name = os.path.split(path)
    if not os.path.isdir(folder):
        raise RuntimeError(f"save(): the parent directory {folder} does not exist")
    exists = os.path.exists(path)
    if exists and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
    draft = os.path.join(folder, f".{name[:48]}.{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb") as stream:
            if exists:
                os.chmod(draft, stat.S_IMODE(os.stat(path).st_mode))
            yield stream
            if exists:  # The old file must outlast even a power cut.
                stream.flush()
                os.fsync(stream.fileno())
        os.replace(draft, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)


def remaining(stream: IO[bytes]) -> int:
    position = stream.tell()
    stream.seek(0, os.SEEK_END)
    end = stream.tell()
    stream.seek(position)
    return end - position


def _pieces(storage: UntypedStorage) -> Iterator[Tensor]:
    whole = as_bytes(storage)
    return (whole[start : start + PIECE] for start in range(0, len(whole), PIECE))


def write_storage(stream: IO[bytes], storage: UntypedStorage) -> None:
    # Going through a buffer serves every device, and does not fix the storage in place as exporting it would.
    for piece in _pieces(storage):
        buffer = bytearray(len(piece))
        _core.kernels(piece).copy(_core.from_buffer(buffer, _dtypes.uint8), piece)
        stream.write(buffer)


def read_exactly(stream: IO[bytes], count: int) -> bytes:
    data = stream.read(count)
    while len(data) < count and (more := stream.read(count - len(data))):
        data += more
    if len(data) < count:
        raise damaged(f"it ends {count - len(data)} bytes early")
    return data


def read_storage(stream: IO[bytes], storage: UntypedStorage) -> None:
    for piece in _pieces(storage):
        _core.kernels(piece).copy(piece, _core.from_buffer(read_exactly(stream, len(piece)), _dtypes.uint8))
