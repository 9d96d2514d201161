"""Saving and loading, in PyTorch's file format."""

from __future__ import annotations

import os
import pickle
import warnings
from typing import IO, Any

from . import _archive, _older, _safetensors
from ._files import FileLike, Tape, check_stream, is_path
from ._in_place import last_whole_contents
from ._loader import Loader, MapLocation, default_restore_location
from ._names import _get_layout
from ._paths import read_path, write_path
from ._safety import add_safe_globals, clear_safe_globals, get_safe_globals, safe_globals
from ._saver import Saver
from ._wrong_kinds import WrongFileError, wrong_kind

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

    If a save to a path fails or is killed, the checkpoint that was there still loads.
    """
    file: Any = f
    if not is_path(file):
        check_stream(file, "save", "write", "flush")
    saver = Saver(is_older=not _use_new_zipfile_serialization)
    pickled = saver.dumps(obj, pickle_module, pickle_protocol)

    def write(stream: Any) -> None:
        (_archive if _use_new_zipfile_serialization else _older).write(stream, pickled, saver.storages)
        stream.flush()

    if is_path(file):
        sizes = [len(pickled), *(storage.nbytes() for storage in saver.storages)]
        write_path(os.fsdecode(file), write, sum(sizes) + _archive.MOST_OVERHEAD * (len(sizes) + 3))
    else:
        write(Tape(file))


def _is_set(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in ("1", "y", "yes", "true")


def _is_weights_only(asked: bool | None, pickle_module: Any) -> bool:
    is_forced, is_waived = _is_set("TORCH_FORCE_WEIGHTS_ONLY_LOAD"), _is_set("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD")
    if is_forced and is_waived:
        raise RuntimeError("load(): TORCH_FORCE_WEIGHTS_ONLY_LOAD and TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD are both set")
    if is_forced or asked is not None:
        return is_forced or bool(asked)
    if is_waived:
        warnings.warn("load(): TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD is set, so the file may run code", stacklevel=3)
    return pickle_module is None and not is_waived


def _read_script(records: _archive.Records, map_location: MapLocation, weights_only: bool) -> Any:
    if weights_only:
        raise RuntimeError(
            "load(): this is a TorchScript archive, which holds code as well as weights; use torch.jit.load(), or pass "
            "weights_only=False"
        )
    from .._graph.torchscript.reading import read

    warnings.warn("load(): this is a TorchScript archive, so it is read as torch.jit.load() does", stacklevel=2)
    return read(records, map_location)


def load(
    f: FileLike,
    map_location: MapLocation = None,
    pickle_module: Any = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
    **pickle_load_args: Any,
) -> Any:
    """Read what `save` wrote, here or in PyTorch, or a safetensors file.

    `map_location` moves the tensors: it is a device, a dict from saved devices to new ones, or a function of a storage
    and its saved device. Unless `weights_only` is False, the file may hold only tensors, plain data, NumPy's
    numbers and what `add_safe_globals` allows, and so can run no code. With `mmap`, elements are read when they are
    first used.

    Setting `TORCH_FORCE_WEIGHTS_ONLY_LOAD=1` overrules `weights_only=False`, and `TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD=1`
    makes False the default.
    """
    weights_only = _is_weights_only(weights_only, pickle_module)
    if weights_only and pickle_module is not None:
        raise RuntimeError("load(): weights_only=True cannot vouch for another pickle_module")
    if mmap and not is_path(f):
        raise ValueError(f"load(): mmap=True needs a path, not a {type(f).__name__}")
    trusted_module = None if weights_only else pickle_module or pickle
    source: Any = f
    has_suffix = is_path(source) and os.fsdecode(source).endswith(".safetensors")

    def read(file: IO[bytes]) -> Any:
        loader = Loader(map_location, trusted_module, {"encoding": "utf-8"} | pickle_load_args)
        stream = last_whole_contents(file)
        start, is_mapped = stream.tell(), bool(mmap) and stream is file
        opening = stream.read(512)
        stream.seek(start)
        if opening.startswith(_archive.SIGNATURE):
            if "constants.pkl" in (records := _archive.Records(stream, is_mapped)).entries:
                return _read_script(records, map_location, weights_only)
            return _archive.read(records, loader)
        if _safetensors.begins(opening):
            return _safetensors.read(stream, loader, is_mapped)
        if not _older.begins(opening):
            raise wrong_kind(opening, "a safetensors file" if has_suffix else "a checkpoint")
        if mmap:
            raise RuntimeError("load(): mmap=True needs the zip format, and this file has the older one; save it again")
        return _older.read(stream, loader)

    if is_path(source):
        return read_path(source, read)
    check_stream(source, "load", "read", "seek", "tell")
    return read(source)
