"""The Python side of `UntypedStorage`: a tensor's memory, seen as bytes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .. import _core, _dtypes
from .._core import Tensor, UntypedStorage
from .._hooks import hook
from .._typing import DeviceLike


def as_bytes(storage: UntypedStorage) -> Tensor:
    return _core.view_storage(storage, _dtypes.uint8, (storage.nbytes(),), (1,), 0)


@hook
def construct_storage(size_or_bytes: Any = 0, *, device: DeviceLike | None = None) -> UntypedStorage:
    if isinstance(size_or_bytes, int):
        return _core.empty((size_or_bytes,), _dtypes.uint8, device or "cpu").untyped_storage()
    given = bytes(size_or_bytes)
    return _core.from_buffer(given, _dtypes.uint8).to(device or "cpu", copy=True).untyped_storage()


class _Methods:
    """Attached to `UntypedStorage` below."""

    def __len__(self: Any) -> int:
        return len(as_bytes(self))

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
        return _core.from_buffer(memoryview(self)[start : start + len(part)], _dtypes.uint8).untyped_storage()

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

    def __reduce__(self: Any) -> tuple[Any, ...]:
        contents = (
            self.nbytes()
            if self.device.type == "meta"
            else bytes(memoryview(as_bytes(self).to("cpu", copy=True).untyped_storage()))
        )
        return _rebuild_storage, (contents, str(self.device))

    def __repr__(self: Any) -> str:
        lines = ["..."] if self.device.type == "meta" else [f" {byte}" for byte in self]
        return "\n".join([*lines, f"[torch.storage.UntypedStorage(device={self.device}) of size {len(self)}]"])


def _rebuild_storage(contents: bytes | int, device: str) -> UntypedStorage:
    return construct_storage(contents, device=device)


for _name, _function in vars(_Methods).items():
    if callable(_function):
        setattr(UntypedStorage, _name, _function)
