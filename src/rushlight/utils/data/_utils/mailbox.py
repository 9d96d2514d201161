"""Shared memory that holds one object at a time, on its way to or from a worker.

The reader copies the object out. So the same pages serve batch after batch, and a batch that is kept holds no file.
"""

from __future__ import annotations

import io
import os
import pickle
import struct
from functools import partial
from typing import Any

from .... import _core
from ...._base import dtypes as _dtypes
from ...._base.shared_memory.storages import MemoryFile
from ...._core import Tensor, UntypedStorage
from ...._tensor.state import saved_state, set_attributes
from ...._tensor.storage import as_bytes

# The memory starts with where the pickle begins and ends. The tensors' elements lie between.
SPAN = struct.Struct("=QQ")
ALIGNMENT = 64


class _Pickler(pickle.Pickler):
    """Leaves the elements of tensors in the mailbox, and writes down where they are.

    Only the elements in view travel, and not the dataset that they may be a slice of.
    """

    def __init__(self, buffer: io.BytesIO, mailbox: Mailbox) -> None:
        super().__init__(buffer, pickle.HIGHEST_PROTOCOL)
        self.mailbox, self.end = mailbox, ALIGNMENT

    def reducer_override(self, value: Any) -> Any:
        if type(value) is Tensor and value.is_cpu:
            return _copy_out, (value.requires_grad, *self._copy_in(_core.detach(value))), saved_state(value)
        if type(value) is UntypedStorage and value.device.type == "cpu":
            return _copy_out_storage, self._copy_in(as_bytes(value))
        # A subclass may have its own way to be pickled. The parts of a sparse tensor come here one by one.
        if isinstance(value, Tensor) and not value._is_sparse_layout:
            return _without_neighbours(value).__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        return NotImplemented

    def _copy_in(self, data: Tensor) -> tuple[Any, ...]:
        start, self.end = self.end, self.end + -(-data.nbytes // ALIGNMENT) * ALIGNMENT
        self.mailbox.reach(self.end)
        geometry = tuple(data.shape), _core.empty_like(data, data.dtype, "meta").stride(), start // data.itemsize
        _core.cpu.copy(
            _core.view_storage(self.mailbox.storage, data.dtype, *geometry), data.clone() if data._flips else data
        )
        return data.dtype._name, *geometry


def _without_neighbours(tensor: Tensor) -> Tensor:
    """A like tensor, with a storage that holds nothing else."""
    data = _core.detach(tensor)
    if data.nbytes >= data.untyped_storage().nbytes():
        return tensor
    alone = _core.alias_as(data.clone(), type(tensor))
    set_attributes(alone, object.__getstate__(tensor))
    alone.requires_grad = tensor.requires_grad
    return alone


def _copy_out(requires_grad: bool, dtype: str, *geometry: Any, storage: Any = None) -> Tensor:
    tensor = _core.view_storage(storage, _dtypes.BY_NAME[dtype], *geometry).clone()
    tensor.requires_grad = requires_grad
    return tensor


def _copy_out_storage(*place: Any, storage: Any = None) -> UntypedStorage:
    return _copy_out(False, *place, storage=storage).untyped_storage()


class _Unpickler(pickle.Unpickler):
    storage: UntypedStorage

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return partial(found, storage=self.storage) if found is _copy_out or found is _copy_out_storage else found


class Mailbox:
    """`put` replaces what it holds, and `get` gives a copy. A pipe tells the two processes whose turn it is."""

    def __init__(self, file: MemoryFile | None = None) -> None:
        self.file = file or MemoryFile()
        self.size = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Mailbox, (self.file,)

    def reach(self, end: int) -> None:
        """Either side may enlarge the file, and the other then maps it again. Pages cost nothing until written."""
        if end > self.size:
            if os.fstat(self.file.descriptor).st_size < end:
                os.ftruncate(self.file.descriptor, 1 << end.bit_length())
            self.storage = self.file.map()
            self.memory, self.size = memoryview(self.storage), len(self.storage)

    def put(self, value: Any) -> None:
        buffer = io.BytesIO()
        pickler = _Pickler(buffer, self)
        pickler.dump(value)
        begin, end = pickler.end, pickler.end + buffer.tell()
        self.reach(end)
        self.memory[begin:end] = buffer.getbuffer()
        SPAN.pack_into(self.memory, 0, begin, end)

    def get(self) -> Any:
        self.reach(SPAN.size)
        begin, end = SPAN.unpack_from(self.memory)
        self.reach(end)
        unpickler = _Unpickler(io.BytesIO(self.memory[begin:end]))
        unpickler.storage = self.storage
        return unpickler.load()
