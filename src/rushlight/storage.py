"""Storages that know their dtype. Checkpoints and older programs use them; new code needs only `UntypedStorage`."""

from __future__ import annotations

import copyreg
from collections.abc import Iterator
from typing import Any

from . import _core
from ._base.dtypes import HELD_AS, uint8
from ._base.typing import Device, DeviceLike, DType
from ._core import Tensor, UntypedStorage
from ._tensor.storage_bytes import from_own_bytes
from ._tensor.typed import TYPE_NAMES

__all__ = ["TypedStorage", "UntypedStorage"]


def _of_untyped(name: str, doc: str) -> property:
    return property(lambda self: getattr(self._untyped_storage, name), doc=doc)


class TypedStorage:
    """An `UntypedStorage`, seen as elements of one dtype. It is made from a count of them, or from their values."""

    dtype: DType

    def __init__(
        self, *args: Any, wrap_storage: UntypedStorage | None = None, dtype: DType | None = None,
        device: DeviceLike | None = None, _internal: bool = False,
    ) -> None:  # fmt: skip
        self.dtype = dtype or getattr(type(self), "dtype", None) or _core.get_default_dtype()
        if len(args) > (wrap_storage is None) or not isinstance(wrap_storage, UntypedStorage | None):
            raise TypeError("a TypedStorage takes a size, a sequence of values, or an UntypedStorage as wrap_storage")
        if wrap_storage is None:
            (given,), held = args or (0,), HELD_AS.get(self.dtype, self.dtype)
            elements = _core.empty((given,), held, "cpu") if isinstance(given, int) else _core.from_data(given, held)
            wrap_storage = elements.to("cpu" if device is None else device).untyped_storage()
        self._untyped_storage = wrap_storage

    def _elements(self) -> Tensor:
        return _core.view_storage(self._untyped_storage, HELD_AS.get(self.dtype, self.dtype), (len(self),), (1,), 0)

    def _over(self, storage: UntypedStorage) -> TypedStorage:
        return TypedStorage(wrap_storage=storage, dtype=self.dtype)

    def untyped(self) -> UntypedStorage:
        """The same memory, seen as bytes."""
        return self._untyped_storage

    @property
    def device(self) -> Device:
        """The device that holds the elements."""
        return self._untyped_storage.device

    is_cuda = _of_untyped("is_cuda", "Whether the elements are on a GPU.")
    is_hpu = _of_untyped("is_hpu", "Always False.")
    is_sparse = _of_untyped("is_sparse", "Always False.")
    filename = _of_untyped("filename", "The name that `from_file` was given, if writes reach that file.")
    _cdata = _of_untyped("_cdata", "A number that identifies the memory.")
    _dtype = property(lambda self: self.dtype)
    _fake_device = property(lambda self: None)

    @classmethod
    def from_file(cls, filename: str, shared: bool = False, size: int = 0) -> TypedStorage:
        """Map the first `size` elements of a file. Writes reach the file only if `shared`."""
        if cls is TypedStorage:
            raise RuntimeError("from_file(): call it on a class with a dtype, such as FloatStorage")
        return cls(wrap_storage=UntypedStorage.from_file(filename, shared, size * cls.dtype.itemsize))  # type: ignore[attr-defined]

    def __sizeof__(self) -> int:
        return super().__sizeof__() + self.nbytes()

    def nbytes(self) -> int:
        """The size in bytes."""
        return self._untyped_storage.nbytes()

    def data_ptr(self) -> int:
        """The address of the first element."""
        return self._untyped_storage.data_ptr()

    def element_size(self) -> int:
        """The bytes in one element."""
        return self.dtype.itemsize

    def size(self) -> int:
        """The number of elements."""
        return self.nbytes() // self.dtype.itemsize

    __len__ = size

    def __getitem__(self, index: int) -> Any:
        if isinstance(index, slice):
            raise RuntimeError("only an UntypedStorage can be sliced")
        return self._elements()[index].item()

    def __setitem__(self, index: int | slice, value: Any) -> None:
        self._elements()[index] = value

    def __iter__(self) -> Iterator[Any]:
        return iter(self.tolist())

    def tolist(self) -> Any:
        """The elements as Python numbers."""
        return self._elements().tolist()

    def fill_(self, value: Any) -> TypedStorage:
        """Write one number everywhere."""
        self._elements().fill_(value)
        return self

    def copy_(self, source: TypedStorage | UntypedStorage, non_blocking: bool = False) -> TypedStorage:
        """Take the bytes of a storage of the same size."""
        self._untyped_storage.copy_(source.untyped())
        return self

    def resize_(self, size: int) -> TypedStorage:
        """Enlarge to `size` elements."""
        self._untyped_storage.resize_(size * self.dtype.itemsize)
        return self

    def clone(self) -> TypedStorage:
        """A copy."""
        return self._over(self._untyped_storage.clone())

    def cpu(self) -> TypedStorage:
        """The elements on the CPU."""
        return self._over(self._untyped_storage.cpu())

    def share_memory_(self) -> TypedStorage:
        """Move to memory that other processes can share."""
        self._untyped_storage.share_memory_()
        return self

    def is_shared(self) -> bool:
        """Whether other processes can share the memory."""
        return self._untyped_storage.is_shared()

    def __reduce__(self) -> tuple[Any, ...]:
        # PyTorch's constructor would warn that the class is deprecated.
        return copyreg._reconstructor, (type(self), object, None), vars(self)  # type: ignore[attr-defined]

    def __repr__(self) -> str:
        lines = ["..."] if self.device.type == "meta" else [f" {element}" for element in self]
        summary = f"[torch.storage.TypedStorage(dtype={self.dtype}, device={self.device}) of size {len(self)}]"
        return "\n".join([*lines, summary])


_TYPES: dict[DType, type[TypedStorage]] = {
    dtype: type(
        name, (TypedStorage,), {"dtype": dtype, "__module__": "rushlight", "__doc__": f"A storage of `{dtype}`."}
    )
    for dtype, name in TYPE_NAMES.items()
}
globals().update({kind.__name__: kind for kind in _TYPES.values()})


def _load_from_bytes(contents: bytes) -> Any:
    """Plain pickles of tensors name this function."""
    if (storage := from_own_bytes(contents)) is not None:
        return TypedStorage(wrap_storage=storage, dtype=uint8)
    from io import BytesIO

    from .serialization import load

    return load(BytesIO(contents))
