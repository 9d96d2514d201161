"""Saving and loading TorchScript archives."""

from __future__ import annotations

from collections.abc import MutableMapping
from typing import Any

from .._graph.torchscript import reading
from .._graph.torchscript.modules import ExtraFiles, RecursiveScriptModule, Saveable
from ..serialization._files import FileLike
from ..serialization._loader import MapLocation


def save(m: Saveable, f: FileLike, _extra_files: ExtraFiles = None) -> None:
    """Write a script module or function, with its code, to a path or a binary stream. PyTorch loads the file too.

    `_extra_files` maps names to text or bytes that are stored beside it. If a save to a path fails or is killed, the
    file that was there still loads.
    """
    if not isinstance(m, Saveable):
        raise TypeError(f"jit.save(): a {type(m).__name__} has no TorchScript; pass it to jit.trace() or jit.script()")
    m.save(f, _extra_files)


def load(
    f: FileLike,
    map_location: MapLocation = None,
    _extra_files: MutableMapping[str, Any] | None = None,
    _restore_shapes: bool = False,
) -> RecursiveScriptModule:
    """Read what `jit.save` wrote, here or in PyTorch. A saved function comes back as a module.

    The file's code is interpreted, and can reach neither Python nor files. `map_location` moves the tensors, as in
    `rushlight.load`. Each key of `_extra_files` gets the bytes that were stored under that name, if any were.
    """
    if _restore_shapes:
        raise NotImplementedError("jit.load(): _restore_shapes is not supported, since a script here keeps no shapes")
    return reading.load(f, map_location, {} if _extra_files is None else _extra_files)
