"""Saving and loading, in PyTorch's file format."""

from __future__ import annotations

import pickle
from typing import Any

from .._layouts import layout, strided
from . import _archive, _older
from ._files import FileLike, is_path, reading, writing
from ._loader import Loader, MapLocation, default_restore_location
from ._names import _get_layout
from ._safety import add_safe_globals, clear_safe_globals, get_safe_globals, safe_globals
from ._saver import Saver

__all__ = [
    "add_safe_globals", "clear_safe_globals", "default_restore_location", "get_safe_globals", "load", "safe_globals",
    "save",
]  # fmt: skip

DEFAULT_PROTOCOL = 2


def save(
    obj: object,
    f: FileLike,
    pickle_module: Any = pickle,
    pickle_protocol: int = DEFAULT_PROTOCOL,
    _use_new_zipfile_serialization: bool = True,
) -> None:
    """Write an object and its tensors to a path or a binary stream. Tensors that share memory are written once.

    A file at the path is replaced only when the new one is complete.
    """
    saver = Saver(is_older=not _use_new_zipfile_serialization)
    pickled = saver.dumps(obj, pickle_module, pickle_protocol)
    with writing(f) as stream:
        (_archive if _use_new_zipfile_serialization else _older).write(stream, pickled, saver.storages)


def load(
    f: FileLike,
    map_location: MapLocation = None,
    pickle_module: Any = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
    **pickle_load_args: Any,
) -> Any:
    """Read what `save` wrote, here or in PyTorch.

    `map_location` moves the tensors: it is a device, a dict from saved devices to new ones, or a function of a storage
    and its saved device. Unless `weights_only` is False, the file may hold only tensors, plain data and what
    `add_safe_globals` allows, and so can run no code. With `mmap`, elements are read when they are first used.
    """
    if weights_only and pickle_module is not None:
        raise RuntimeError("load(): weights_only=True cannot vouch for another pickle_module")
    if mmap and not is_path(f):
        raise ValueError(f"load(): mmap=True needs a path, not a {type(f).__name__}")
    trusted_module = pickle_module or (None if weights_only or weights_only is None else pickle)
    loader = Loader(map_location, trusted_module, {"encoding": "utf-8"} | pickle_load_args)
    with reading(f) as stream:
        start = stream.tell()
        opening = stream.read(512)
        stream.seek(start)
        if opening.startswith(_archive.SIGNATURE):
            return _archive.read(stream, loader, bool(mmap))
        if not _older.begins(opening):
            raise _wrong_kind(opening)
        if mmap:
            raise RuntimeError("load(): mmap=True needs the zip format, and this file has the older one; save it again")
        return _older.read(stream, loader)


class WrongFileError(RuntimeError, pickle.UnpicklingError):
    """The file is not a checkpoint. Programs catch either of these."""


def _wrong_kind(opening: bytes) -> Exception:
    if not opening:
        return EOFError(
            "load(): there is nothing to read: the file is empty, or the stream is at its end; seek(0) first"
        )
    signs = {
        "a Git LFS pointer; fetch the real file with `git lfs pull`": opening.startswith(b"version https://git-lfs"),
        "a safetensors file; use safetensors.torch.load_file": opening[8:10] == b'{"',
        "a NumPy array; use numpy.load": opening.startswith(b"\x93NUMPY"),
        "compressed with gzip; unpack it first": opening.startswith(b"\x1f\x8b"),
        "an HDF5 file; use h5py": opening.startswith(b"\x89HDF"),
        "a web page, so the download probably failed": opening.lstrip().lower().startswith((b"<!doctype", b"<html")),
        "a tar archive; unpack it, or if PyTorch 0.1 wrote it, save it again with a later one": opening[257:262]
        == b"ustar",
        "a plain pickle; use pickle.load if you trust it": opening.startswith(pickle.PROTO),
    }
    guess = next((kind for kind, matches in signs.items() if matches), f"something that begins with {opening[:16]!r}")
    return WrongFileError(f"load(): this is not a checkpoint, but {guess}")
