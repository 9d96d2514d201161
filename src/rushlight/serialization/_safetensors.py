"""The safetensors format: the length of a JSON header, the header, and then each tensor's elements with no gaps."""

from __future__ import annotations

import json
import math
import reprlib
from typing import IO, Any, NamedTuple

from .. import _core
from .._base import dtypes as _dtypes
from .._base.typing import DType
from .._core import Tensor, UntypedStorage
from ._files import map_whole, mapped_part, read_exactly, read_storage, remaining
from ._loader import Loader

LENGTH_SIZE, LONGEST_HEADER, MOST_DIMENSIONS = 8, 100_000_000, 64
DTYPES = {
    "BOOL": _dtypes.bool, "BF16": _dtypes.bfloat16, "C64": _dtypes.complex64,
    **{f"F{bits}": _dtypes.BY_NAME[f"float{bits}"] for bits in (16, 32, 64)},
    **{f"I{bits}": _dtypes.BY_NAME[f"int{bits}"] for bits in (8, 16, 32, 64)},
    **{f"U{bits}": _dtypes.BY_NAME[f"uint{bits}"] for bits in (8, 16, 32, 64)},
}  # fmt: skip


class _Entry(NamedTuple):
    start: int
    end: int
    name: str
    dtype: DType
    shape: list[int]


def begins(opening: bytes) -> bool:
    return opening[5:LENGTH_SIZE] == b"\0\0\0" and opening[LENGTH_SIZE:].lstrip().startswith(b"{")


def _damaged(fault: object) -> RuntimeError:
    return RuntimeError(f"load(): the safetensors file is damaged or incomplete: {fault}")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("a name occurs twice")
    return members


def _header(stream: IO[bytes]) -> dict[str, Any]:
    length = int.from_bytes(read_exactly(stream, LENGTH_SIZE), "little")
    if length > min(LONGEST_HEADER, remaining(stream)):
        raise _damaged(f"its header claims {length} bytes")
    try:
        header: dict[str, Any] = json.loads(read_exactly(stream, length).decode(), object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise _damaged(f"its header is not valid JSON: {error}") from error
    header.pop("__metadata__", None)
    return header


def _are_sizes(values: list[Any]) -> bool:
    return len(values) <= MOST_DIMENSIONS and all(type(value) is int and 0 <= value < 1 << 63 for value in values)


def _entry(name: str, described: Any) -> _Entry:
    match described:
        case {"dtype": str(code), "shape": [*shape], "data_offsets": [start, end]} if _are_sizes(shape):
            if code not in DTYPES:
                raise NotImplementedError(f"load(): the safetensors dtype {code!r} of {name!r} is not supported")
            if _are_sizes([start, end]) and end - start == math.prod(shape) * DTYPES[code].itemsize:
                return _Entry(start, end, name, DTYPES[code], shape)
    raise _damaged(f"{name!r} has a shape or offsets that are missing or do not agree: {reprlib.repr(described)}")


def _entries(stream: IO[bytes]) -> list[_Entry]:
    entries = sorted(_entry(*pair) for pair in _header(stream).items())
    end = 0
    for entry in entries:
        if entry.start != end:
            raise _damaged(f"{entry.name!r} starts at byte {entry.start}, and what comes before it ends at {end}")
        end = entry.end
    if end != remaining(stream):
        raise _damaged(f"its tensors take {end} bytes, but {remaining(stream)} follow the header")
    return entries


def read(stream: IO[bytes], loader: Loader, is_mapped: bool) -> dict[str, Tensor]:
    entries, first = _entries(stream), stream.tell()
    memory, tensors = map_whole(stream) if is_mapped else None, {}
    for start, end, name, dtype, shape in entries:
        if memory is not None and start < end:
            storage = mapped_part(memory, first + start, end - start, dtype.itemsize)
        else:
            read_storage(stream, storage := UntypedStorage(end - start))
        flat = _core.view_storage(loader.place(storage, "cpu"), dtype, (math.prod(shape),), (1,), 0)
        tensors[name] = flat.view(shape).detach()
    return tensors
