"""The caching allocator. It keeps freed memory, since the driver allocates slowly and waits when it frees."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..._base.errors import OutOfMemoryError

if TYPE_CHECKING:
    from .gpu import Gpu

GRANULE = 512
# Up to this, every multiple of the granule is a size.
EXACT = 8192
PAGE = 2 << 20
# The cache is emptied once it holds this much more than twice the most that was ever in use.
SLACK = 1 << 30


def size_class(nbytes: int) -> int:
    """There are eight sizes to a doubling, and large ones are a page apart."""
    step = min(1 << max(nbytes.bit_length() - 4, 0), PAGE)
    return -(-nbytes // step) * step


class FreeList(list[int]):
    """The addresses of the free blocks of one size and stream."""

    __slots__ = ("allocator", "size", "stream")

    def __init__(self, allocator: Allocator, stream: int, size: int) -> None:
        self.allocator, self.stream, self.size = allocator, stream, size


class Block:
    """Memory in use. Dropped, it joins its free list at once, as whoever takes it next works on the same stream."""

    __slots__ = ("address", "free_list", "nbytes")
    address: int
    nbytes: int
    free_list: FreeList

    def __del__(self) -> None:
        free_list = self.free_list
        allocator = free_list.allocator
        allocator.allocated -= self.nbytes
        if allocator.borrowers:
            for borrower in allocator.borrowers.pop(self.address, set()) - {free_list.stream}:
                allocator.gpu.order(free_list.stream, borrower)
        free_list.append(self.address)


class Allocator:
    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu
        self.allocated = self.peak_allocated = self.reserved = self.peak_reserved = 0
        self.retries = self.failures = 0
        self.limit: int | None = None
        self.borrowers: dict[int, set[int]] = {}  # By address: the streams that a block's own must wait for.
        self._most_needed = 0
        self._free_lists: dict[tuple[int, int], FreeList] = {}  # By stream and size.

    def allocate(self, nbytes: int) -> Block:
        nbytes = (nbytes + GRANULE - 1) & -GRANULE
        key = self.gpu.current.stream, nbytes if nbytes <= EXACT else size_class(nbytes)
        try:
            free_list = self._free_lists[key]
            address = free_list.pop()
        except LookupError:
            address, free_list = self._find(*key)
        block = Block()
        block.address, block.nbytes, block.free_list = address, nbytes, free_list
        self.allocated = allocated = self.allocated + nbytes
        if allocated > self.peak_allocated:
            self.peak_allocated = allocated
        return block

    def lend(self, address: int, stream: int) -> None:
        self.borrowers.setdefault(address, set()).add(stream)

    def _find(self, stream: int, size: int) -> tuple[int, FreeList]:
        """A cached block that is a little too large, or a new one; and the free list that it returns to."""
        for held in range(size + PAGE, size + min(size // 4, SLACK) + 1, PAGE):
            if free_list := self._free_lists.get((stream, held)):
                return free_list.pop(), free_list
        self._most_needed = max(self._most_needed, self.peak_allocated, self.allocated + size)
        if self.reserved > 2 * self._most_needed + SLACK:
            self.empty_cache()
        try:
            address = self._reserve(size) if size else 0
        except OutOfMemoryError:
            address = self._reserve_again(size)
        return address, self._free_lists.setdefault((stream, size), FreeList(self, stream, size))

    def _reserve(self, size: int) -> int:
        if self.limit is not None and self.reserved + size > self.limit:
            raise OutOfMemoryError
        address = self.gpu.context.allocate(size)
        self.reserved += size
        self.peak_reserved = max(self.peak_reserved, self.reserved)
        return address

    def _reserve_again(self, size: int) -> int:
        self.retries += 1
        self.empty_cache()
        try:
            return self._reserve(size)
        except OutOfMemoryError:
            self.failures += 1
            self._most_needed = self.peak_allocated
            free, total = self.gpu.context.free_and_total_memory()
            allowance = (
                "" if self.limit is None else f", of the {self.limit >> 20:,} MiB that this process allows itself"
            )
            raise OutOfMemoryError(
                f"CUDA out of memory. Tried to allocate {size / 2**20:,.1f} MiB on {self.gpu.device}, which has "
                f"{free >> 20:,} of {total >> 20:,} MiB free. Tensors hold {self.allocated >> 20:,} MiB{allowance}. "
                "Use smaller batches, or drop tensors that are no longer needed"
            ) from None

    def empty_cache(self) -> None:
        taken = [
            (free_list.size, free_list.pop())
            for free_list in list(self._free_lists.values())
            if free_list.size
            for _ in free_list[:]
        ]
        self.gpu.context.synchronize()
        for size, address in taken:
            self.gpu.context.free(address)
            self.reserved -= size
