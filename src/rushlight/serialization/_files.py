"""Checks streams, and moves bytes between them and storages."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterator
from typing import IO, Any, TypeAlias

from .. import _core
from .._base import dtypes as _dtypes
from .._core import Tensor, UntypedStorage
from .._tensor.storage import as_bytes, over_buffer

FileLike: TypeAlias = str | os.PathLike[str] | IO[bytes]
# Small enough to stay in the cache between being copied and being summed.
PIECE = 1 << 18


def is_path(file: object) -> bool:
    return isinstance(file, str | bytes | os.PathLike)


def damaged(fault: object) -> RuntimeError:
    return RuntimeError(f"load(): the checkpoint is damaged or incomplete: {fault}")


def check_stream(stream: Any, caller: str, *methods: str) -> None:
    if isinstance(stream, io.TextIOBase):
        raise TypeError(f"{caller}(): the file is open as text; open it in binary mode")
    if not all(hasattr(stream, name) for name in methods):
        raise AttributeError(
            f"{caller}(): expected a path or a file with {', '.join(methods)}, got {type(stream).__name__}"
        )


class Tape:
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


Writer: TypeAlias = Callable[[Tape], object]


def remaining(stream: IO[bytes]) -> int:
    position = stream.tell()
    stream.seek(0, os.SEEK_END)
    end = stream.tell()
    stream.seek(position)
    return end - position


def map_whole(stream: IO[bytes]) -> memoryview:
    """All of a file, as memory whose changes never reach it."""
    return memoryview(_core.map_file(stream.fileno(), 0, os.fstat(stream.fileno()).st_size, False, None))


def mapped_part(memory: memoryview, start: int, nbytes: int, alignment: int) -> UntypedStorage:
    """A part that its writer did not align is copied."""
    storage = over_buffer(memory[start : start + nbytes])
    return storage if start % alignment == 0 else storage.clone()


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
