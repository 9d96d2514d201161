"""Saving and loading exported programs."""

from __future__ import annotations

from functools import partial
from typing import Any

from ..serialization._archive import save_records
from ..serialization._files import FileLike, check_stream, is_path
from ..serialization._paths import read_path
from .exported_program import ExportedProgram


def save(
    ep: ExportedProgram,
    f: FileLike,
    *,
    extra_files: dict[str, Any] | None = None,
    opset_version: dict[str, int] | None = None,
    pickle_protocol: int = 2,
) -> None:
    """Write a program with its weights and example inputs to a path or a binary stream, in PyTorch's `.pt2` format.

    `extra_files` maps names to text or bytes. If a save to a path fails or is killed, the old file still loads.
    """
    from .._graph.pt2.writing import records_of

    if not isinstance(ep, ExportedProgram):
        raise TypeError(f"save(): expected an ExportedProgram, as export() gives, not a {type(ep).__name__}")
    save_records(f, records_of(ep, extra_files or {}, opset_version or {}, pickle_protocol))


def load(
    f: FileLike,
    *,
    extra_files: dict[str, Any] | None = None,
    expected_opset_version: dict[str, int] | None = None,
    mmap: bool = False,
) -> ExportedProgram:
    """Read what `save` wrote, here or in PyTorch. No Python in the file is run, then or later.

    The dict `extra_files` is filled with the file's own. With `mmap`, weights are read when they are first used, and
    their checksums are not compared.
    """
    from .._graph.pt2.reading import read

    source: Any = f
    reader = partial(read, extra_files=extra_files, expected_versions=expected_opset_version or {}, mmap=mmap)
    if is_path(source):
        return read_path(source, reader)
    if mmap:
        raise ValueError(f"load(): mmap=True needs a path, not a {type(f).__name__}")
    check_stream(source, "load", "read", "seek", "tell")
    return reader(source)
