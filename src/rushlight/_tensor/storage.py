"""The Python side of `UntypedStorage`: a tensor's memory, seen as bytes."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from .. import _core
from .._base import container as _container
from .._base import dtypes as _dtypes
from .._base.typing import DeviceLike
from .._core import Tensor, UntypedStorage
from .._dispatch.callbacks import hook
from .._names.publish import method

if TYPE_CHECKING:
    from ..storage import TypedStorage


def as_bytes(storage: UntypedStorage) -> Tensor:
    return _core.view_storage(storage, _dtypes.uint8, (storage.nbytes(),), (1,), 0)


def over_buffer(buffer: Any) -> UntypedStorage:
    """A storage that shares the bytes of a buffer."""
    return _core.from_buffer(buffer, _dtypes.uint8).untyped_storage()


@hook
def construct_storage(size_or_bytes: Any = 0, *, device: DeviceLike | None = None) -> UntypedStorage:
    if isinstance(size_or_bytes, int):
        return _core.empty((size_or_bytes,), _dtypes.uint8, "cpu" if device is None else device).untyped_storage()
    given = bytes(size_or_bytes)
    return _core.from_buffer(given, _dtypes.uint8).to("cpu" if device is None else device, copy=True).untyped_storage()


@hook
def map_privately(storage: UntypedStorage) -> UntypedStorage | None:
    from .._base.shared_memory import files

    return files.map_privately(storage)


def _filename(storage: UntypedStorage) -> str | None:
    """The name that `from_file` was given, if writes reach that file."""
    found = _core.find_mapping(storage)
    return getattr(found[0], "given_name", None) if found else None


class _Methods:
    """Attached to `UntypedStorage` below."""

    def resize_(self: Any, size: int) -> Any:
        """Enlarge to `size` bytes. A storage never shrinks, since its tensors would then reach outside it."""
        if size < self.nbytes():
            raise RuntimeError(f"resize_(): a storage of {self.nbytes()} bytes cannot shrink to {size}")
        self._grow(size)
        return self

    def __len__(self: Any) -> int:
        return self.nbytes()

    size = __len__

    def element_size(self: Any) -> int:
        return 1

    def __getitem__(self: Any, key: int | slice) -> Any:
        part = as_bytes(self)[key]
        if not part.ndim:
            return part.item()
        if not part.is_contiguous():
            raise RuntimeError("a storage can be sliced only with a step of 1")
        start = part.storage_offset()
        _core.fix_in_place(self)  # A slice of read-only memory would part from it at the first write.
        return over_buffer(memoryview(self)[start : start + len(part)])

    def __setitem__(self: Any, key: int | slice, value: int) -> None:
        as_bytes(self)[key] = value

    def __iter__(self: Any) -> Iterator[int]:
        return iter(self.tolist())

    def tolist(self: Any) -> Any:
        return as_bytes(self).tolist()

    def clone(self: Any) -> UntypedStorage:
        return as_bytes(self).clone().untyped_storage()

    def __deepcopy__(self: Any, memo: dict[int, Any]) -> Any:
        return self.clone()

    __copy__ = clone

    def copy_(self: Any, source: UntypedStorage, non_blocking: bool = False) -> Any:
        if len(source) != len(self):
            raise RuntimeError(f"copy_(): {len(source)} bytes cannot be copied to a storage of {len(self)}")
        as_bytes(self).copy_(as_bytes(source))
        return self

    def fill_(self: Any, value: int) -> Any:
        as_bytes(self).fill_(value)
        return self

    def untyped(self: Any) -> Any:
        return self

    def to(self: Any, *, device: DeviceLike, non_blocking: bool = False) -> Any:
        return as_bytes(self).to(device).untyped_storage()

    def cpu(self: Any) -> Any:
        return self.to(device="cpu")

    def cuda(self: Any, device: int | DeviceLike | None = None, non_blocking: bool = False) -> Any:
        return self.to(device="cuda" if device is None else device)

    def share_memory_(self: Any) -> Any:
        from .._base.shared_memory.storages import share

        share(self)
        return self

    def is_shared(self: Any) -> bool:
        from .._base.shared_memory.storages import is_shared

        return is_shared(self)

    @staticmethod
    def from_file(filename: str | os.PathLike[str], shared: bool = False, nbytes: int = 0) -> UntypedStorage:
        """Map the start of a file. Writes reach the file only if `shared`, which also creates or extends it."""
        from .._base.shared_memory.files import map_path

        try:
            return map_path(filename, shared, nbytes)
        except OSError as error:
            raise RuntimeError(f"cannot map {nbytes} bytes of {filename}: {error.strerror}") from error

    def __sizeof__(self: Any) -> int:
        return object.__sizeof__(self) + self.nbytes()

    def __reduce__(self: Any) -> tuple[Any, ...]:
        # Exporting the storage itself would fix it in place.
        contents = self.nbytes() if self.device.type == "meta" else bytes(self.cpu().clone())
        return _rebuild_storage, (contents, str(self.device))

    def __repr__(self: Any) -> str:
        lines = ["..."] if self.device.type == "meta" else [f" {byte}" for byte in self]
        return "\n".join([*lines, f"[torch.storage.UntypedStorage(device={self.device}) of size {len(self)}]"])


@method
def storage(self: Tensor) -> TypedStorage:
    """The tensor's memory, seen as elements of its dtype."""
    from ..storage import TypedStorage

    return TypedStorage(wrap_storage=self.untyped_storage(), dtype=self.dtype)


@method
def share_memory_(self: Tensor) -> Tensor:
    """Move the tensor's storage to memory that other processes can share. Its views follow."""
    self.untyped_storage().share_memory_()
    return self


@method
def is_shared(self: Tensor) -> bool:
    """Whether the tensor is in memory that other processes can share."""
    return self.untyped_storage().is_shared()


def _rebuild_storage(contents: bytes | int, device: str) -> UntypedStorage:
    """Pickles name this function, so its place and its parameters are fixed."""
    return construct_storage(contents, device=device)


for _name, _function in vars(_Methods).items():
    if callable(_function):
        setattr(UntypedStorage, _name, _function)
UntypedStorage.is_cuda = property(lambda self: self.device.type == "cuda")  # type: ignore[attr-defined]
UntypedStorage._cdata = property(id)  # type: ignore[attr-defined]
UntypedStorage.filename = property(_filename)  # type: ignore[attr-defined]
for _name in "is_hpu", "is_sparse", "is_sparse_csr":
    setattr(UntypedStorage, _name, property(lambda self: False))
_core.set_memory_limit(int(min(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), _container.memory())))
