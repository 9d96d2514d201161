"""Unpickles a checkpoint, and gives its tensors their storages on the devices that the caller wants."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import IO, Any, TypeAlias

from .. import _dtypes
from .._core import UntypedStorage
from .._devices import DeviceUnavailableError
from .._typing import Device
from ..storage import TypedStorage
from ._files import damaged
from ._names import find_ours, is_theirs
from ._safe_unpickler import SafeUnpickler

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


class Loader:
    """`trusted_module` is the pickle module for a file that may run code, and None otherwise."""

    def __init__(self, map_location: MapLocation, trusted_module: Any, options: dict[str, Any]) -> None:
        if not (isinstance(map_location, Device | str | Mapping | None) or callable(map_location)):
            raise TypeError(f"load(): map_location must be a device, a dict or a function, not {map_location!r}")
        self.map_location, self.options = map_location, options
        self.storages: dict[str, TypedStorage] = {}
        self.kind = SafeUnpickler if trusted_module is None else _translating(trusted_module.Unpickler)

    def unpickle(self, stream: IO[bytes], fetch: Fetch | None = None, is_reserving: bool = False) -> Any:
        """`fetch(key, nbytes)` gives a storage, which with `is_reserving` will be filled only afterwards."""
        unpickler: Any = self.kind(stream, **self.options)
        unpickler.resolve = lambda reference: self._resolve(reference, fetch, is_reserving)
        return unpickler.load()

    def _resolve(self, reference: Any, fetch: Fetch | None, is_reserving: bool) -> Any:
        match [_text(part) for part in reference] if isinstance(reference, tuple) else None:
            case ["module", kind, *_]:  # The older format keeps a module's source beside its class.
                return kind
            case ["storage", type() as kind, str(key), str(location), int(count), *part] if fetch and count >= 0:
                if key not in self.storages:
                    dtype = _dtypes.uint8 if kind is UntypedStorage else kind.dtype  # type: ignore[attr-defined]
                    placed = self._place(fetch(key, count * dtype.itemsize), location)
                    self.storages[key] = TypedStorage(wrap_storage=placed, dtype=dtype)
                    if is_reserving:
                        vars(self.storages[key])["_is_unread"] = True
                return _part_of(self.storages[key], *part[0][1:]) if part and part[0] else self.storages[key]
        raise damaged(f"{reference!r} does not describe a storage")

    def _place(self, storage: UntypedStorage, location: str) -> UntypedStorage:
        wanted = self.map_location
        if callable(wanted):
            if (placed := wanted(storage, location)) is not None:
                return placed.untyped()
        elif wanted is not None:
            location = str(wanted.get(location, location) if isinstance(wanted, Mapping) else wanted)
        return storage if location == "cpu" else default_restore_location(storage, location)


def _part_of(whole: TypedStorage, start: int, count: int) -> TypedStorage:
    """Before PyTorch 0.4, a storage could be a view of another."""
    if not 0 <= start <= start + count <= len(whole):
        raise damaged(f"a view of {count} elements from {start} on lies outside a storage of {len(whole)}")
    memory: Any = whole.untyped()
    size = whole.dtype.itemsize
    return whole._over(memory[start * size : (start + count) * size])


def _translating(base: Any) -> Any:
    class Unpickler(base):  # type: ignore[misc]
        def persistent_load(self, reference: Any) -> Any:
            return self.resolve(reference)

        def find_class(self, module: str, name: str) -> Any:
            return find_ours(module, name) if is_theirs(module) else super().find_class(module, name)

    return Unpickler
