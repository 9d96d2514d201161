"""Shared memory that holds one object at a time, on its way to or from a worker.

The reader copies the object out. So the same pages serve batch after batch, and a batch that is kept holds no file.
"""

from __future__ import annotations

import io
import pickle
import struct
from functools import partial
from typing import Any

from .... import _core, _dtypes
from ...._core import Tensor, UntypedStorage
from ...._shared_memory import SharedFile
from ...._tensor.copying import saved_state
from ...._tensor.storage import over_buffer

# The memory starts with where the pickle begins and ends. The tensors' elements lie between.
SPAN = struct.Struct("=QQ")
ALIGNMENT = 64


class _Pickler(pickle.Pickler):
    """Leaves the elements of plain tensors in the mailbox, and writes down where they are."""

    def __init__(self, buffer: io.BytesIO, mailbox: Mailbox) -> None:
        super().__init__(buffer, pickle.HIGHEST_PROTOCOL)
        self.mailbox, self.end = mailbox, ALIGNMENT

    def reducer_override(self, value: Any) -> Any:
        if type(value) is not Tensor or not value.is_cpu:
            return NotImplemented
        data = _core.detach(value)
        start, self.end = self.end, self.end + -(-data.nbytes // ALIGNMENT) * ALIGNMENT
        self.mailbox.reach(self.end)
        # Only the elements in view travel, and not the dataset that they may be a slice of.
        geometry = tuple(data.shape), _core.empty_like(data, data.dtype, "meta").stride(), start // data.itemsize
        _core.cpu.copy(_core.view_storage(self.mailbox.storage, data.dtype, *geometry), data)
        return _copy_out, (data.dtype._name, value.requires_grad, *geometry), saved_state(value)


def _copy_out(dtype: str, requires_grad: bool, *geometry: Any, storage: Any = None) -> Tensor:
    tensor = _core.view_storage(storage, _dtypes.BY_NAME[dtype], *geometry).clone()
    tensor.requires_grad = requires_grad
    return tensor


class _Unpickler(pickle.Unpickler):
    storage: UntypedStorage

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return partial(found, storage=self.storage) if found is _copy_out else found


class Mailbox:
    """`put` replaces what it holds, and `get` gives a copy. A pipe tells the two processes whose turn it is."""

    def __init__(self, file: SharedFile | None = None) -> None:
        self.file = file or SharedFile()
        self.size = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Mailbox, (self.file,)

    def reach(self, end: int) -> None:
        """Either side may enlarge the file, and the other then maps it again. Pages cost nothing until written."""
        if end > self.size:
            self.memory = self.file.map(1 << end.bit_length())
            self.storage, self.size = over_buffer(self.memory), len(self.memory)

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
