"""Unpickles a checkpoint, and gives its tensors their storages on the devices that the caller wants."""

from __future__ import annotations

import pickle
import reprlib
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import IO, Any, TypeAlias

from .._base import dtypes as _dtypes
from .._base.typing import Device, DType
from .._core import Tensor, UntypedStorage, view_storage
from .._devices import DeviceUnavailableError
from .._utils import (
    _rebuild_device_tensor_from_cpu_tensor,
    _rebuild_device_tensor_from_numpy,
    _rebuild_wrapper_subclass,
)
from ..storage import TypedStorage
from ._files import damaged
from ._names import find_ours, is_theirs
from ._safe_unpickler import SafeUnpickler
from ._skimming import Blank, skimming

MapLocation: TypeAlias = Callable[[UntypedStorage, str], Any] | Device | str | Mapping[str, str] | None
Fetch: TypeAlias = Callable[[str, int], UntypedStorage]


def default_restore_location(storage: UntypedStorage, location: str) -> UntypedStorage:
    """The storage on the device that `location` names."""
    try:
        return storage.to(device=location)
    except DeviceUnavailableError as error:
        raise RuntimeError(f"load(): the device {location!r} is not available; pass map_location='cpu'") from error


def _text(value: Any) -> Any:
    """Files from Python 2 may hold bytes where later ones have strings."""
    return value.decode("ascii") if isinstance(value, bytes) else value


def _described(reference: Any) -> tuple[str, DType, str, int, Any]:
    """The key, dtype, device and count of elements of the storage that is referred to, and the part of it, if any."""
    match [_text(part) for part in reference] if isinstance(reference, tuple) else None:
        case ["storage", type() as kind, str(key), str(location), int(count), *part] if count >= 0:
            dtype = _dtypes.uint8 if kind is UntypedStorage else getattr(kind, "dtype", None)
            if isinstance(dtype, DType):
                return key, dtype, location, count, part[0] if part else None
    raise damaged(f"{reprlib.repr(reference)} does not describe a storage")


def _is_class(reference: Any) -> bool:
    """The older format keeps a module's source beside its class."""
    return isinstance(reference, tuple) and len(reference) > 1 and _text(reference[0]) == "module"


class Loader:
    """`trusted_module` is the pickle module for a file that may run code, and None otherwise."""

    def __init__(self, map_location: MapLocation, trusted_module: Any, options: dict[str, Any]) -> None:
        if not (isinstance(map_location, Device | str | Mapping | None) or callable(map_location)):
            raise TypeError(f"load(): map_location must be a device, a dict or a function, not {map_location!r}")
        self.map_location, self.options = map_location, options
        self.storages: dict[str, UntypedStorage] = {}
        self.kind = SafeUnpickler if trusted_module is None else _translating(trusted_module.Unpickler)

    def unpickle(self, stream: IO[bytes], fetch: Fetch | None = None) -> Any:
        """`fetch(key, nbytes)` gives a storage."""
        unpickler: Any = self.kind(stream, **self.options)
        unpickler.resolve, unpickler.adapt = partial(self._resolve, fetch), self._adapt
        return _run(unpickler)

    def skim(self, stream: IO[bytes]) -> dict[str, tuple[int, int]]:
        """Pass over a pickle without making its objects. The count and size of the elements of each storage in it."""
        sizes: dict[str, tuple[int, int]] = {}

        def note(reference: Any) -> Any:
            if not _is_class(reference):
                key, dtype, _, count, _ = _described(reference)
                sizes.setdefault(key, (count, dtype.itemsize))
            return Blank

        unpickler = skimming(SafeUnpickler if self.kind is SafeUnpickler else pickle.Unpickler)(stream, **self.options)
        unpickler.resolve = note
        _run(unpickler)
        return sizes

    def _resolve(self, fetch: Fetch | None, reference: Any) -> Any:
        if _is_class(reference):
            return reference[1]
        key, dtype, location, count, part = _described(reference)
        if not fetch:
            raise damaged("it refers to a storage outside its object")
        if key not in self.storages:
            self.storages[key] = self.place(fetch(key, count * dtype.itemsize), location)
        whole = TypedStorage(wrap_storage=self.storages[key], dtype=dtype)
        return _part_of(whole, *part[1:]) if part else whole

    def place(self, storage: UntypedStorage, location: str, default: str | None = None) -> UntypedStorage:
        """Move a storage that was saved on `location` as `map_location` asks; if it does not, to `default` or there."""
        wanted = self.map_location
        if callable(wanted):
            if (placed := wanted(storage, location)) is not None:
                return placed.untyped()
            wanted = None
        elif isinstance(wanted, Mapping):
            wanted = wanted.get(location)
        location = str(wanted or default or location)
        return storage if location == "cpu" else default_restore_location(storage, location)

    def _rebuild_wrapper(self, *form: Any) -> Tensor:
        placed: Any = *form[:6], self.place(UntypedStorage(), str(form[6])).device, *form[7:]
        return _rebuild_wrapper_subclass(*placed)

    def _adapt(self, found: Any) -> Any:
        """Wrappers, and tensors that were saved through the CPU, name their device themselves and not in a storage."""
        if found is _rebuild_wrapper_subclass:
            return self._rebuild_wrapper
        if found is not _rebuild_device_tensor_from_cpu_tensor and found is not _rebuild_device_tensor_from_numpy:
            return found

        def rebuild(data: Any, dtype: DType, device: Any, requires_grad: bool) -> Tensor:
            tensor = found(data, dtype, device, False)
            storage = self.place(tensor.untyped_storage(), str(device), str(tensor.device))
            geometry = tensor.shape, tensor.stride(), tensor.storage_offset()
            return view_storage(storage, tensor.dtype, *geometry).requires_grad_(requires_grad)

        return rebuild


def _run(unpickler: Any) -> Any:
    try:
        return unpickler.load()
    finally:
        # Some unpicklers are in a cycle with their own methods, and these hold all that was loaded.
        vars(unpickler).clear()


def _part_of(whole: TypedStorage, start: int, count: int) -> TypedStorage:
    """Before PyTorch 0.4, a storage could be a view of another."""
    if not 0 <= start <= start + count <= len(whole):
        raise damaged(f"a view of {count} elements from {start} on lies outside a storage of {len(whole)}")
    memory: Any = whole.untyped()
    size = whole.dtype.itemsize
    return whole._over(memory[start * size : (start + count) * size])


@cache
def _translating(base: Any) -> Any:
    class Unpickler(base):  # type: ignore[misc]
        def persistent_load(self, reference: Any) -> Any:
            return self.resolve(reference)

        def find_class(self, module: str, name: str) -> Any:
            return self.adapt(find_ours(module, name)) if is_theirs(module) else super().find_class(module, name)

    return Unpickler
