"""Host memory that a GPU copies to and from while the program runs on. Pinning is slow, so freed blocks are kept."""

from __future__ import annotations

import ctypes
import weakref
from collections import defaultdict, deque
from typing import TYPE_CHECKING, Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._core import Tensor, UntypedStorage
from . import nvidia
from .allocator import size_class

if TYPE_CHECKING:
    from .gpu import Gpu

# With more than this on the free lists, they are emptied before anything new is pinned.
MOST_CACHED = 1 << 30

_free_lists: defaultdict[int, list[int]] = defaultdict(list)  # By size.
_in_flight: deque[tuple[Gpu, int, UntypedStorage]] = deque()


def is_pinned(tensor: Tensor) -> bool:
    return nvidia.card_holding(tensor.untyped_storage().data_ptr()) is not None


def hold(gpu: Gpu, tensor: Tensor) -> None:
    """Keep a tensor's memory from reuse until the work now in the current stream has ended."""
    _release_finished()
    event = gpu.context.create_event(False, False)
    gpu.context.record_event(event, gpu.current.stream)
    _in_flight.append((gpu, event, tensor.untyped_storage()))


def _release_finished() -> None:
    for _ in range(len(_in_flight)):
        try:
            gpu, event, _ = entry = _in_flight.popleft()
        except IndexError:
            return  # Another thread has released it.
        if not gpu.context.is_event_done(event):
            return _in_flight.appendleft(entry)
        gpu.context.destroy_event(event)


def empty_cache(gpu: Gpu) -> None:
    _release_finished()
    for free_list in list(_free_lists.values()):
        while free_list:
            gpu.context.free_pinned(free_list.pop())


def pinned_like(gpu: Gpu, model: Tensor) -> Tensor:
    """An empty tensor in pinned memory, with the shape, dtype and order of `model`."""
    _release_finished()
    nbytes = max(model.numel() * model.dtype.itemsize, 1)
    size = size_class(nbytes)
    try:
        address = _free_lists[size].pop()
    except IndexError:
        if sum(held * len(free_list) for held, free_list in list(_free_lists.items())) > MOST_CACHED:
            empty_cache(gpu)
        address = gpu.context.allocate_pinned(size)
    memory: Any = (ctypes.c_char * size).from_address(address)
    weakref.finalize(memory, _free_lists[size].append, address)
    storage = _core.from_buffer(memoryview(memory).cast("B")[:nbytes], _dtypes.uint8).untyped_storage()
    return _core.view_storage(
        storage, model.dtype, model.shape, _core.empty_like(model, model.dtype, "meta").stride(), 0
    )
