"""Keeps the values of tensors that are mapped from a file which is about to be overwritten."""

from __future__ import annotations

import mmap
import os
from contextlib import suppress

MAPS = "/proc/self/maps"
MREMAP_MAYMOVE, MREMAP_FIXED = 1, 2


def _private_mapping(file: os.stat_result) -> tuple[int, int, int] | None:
    """The address, the length and the offset of one copy-on-write mapping of a file."""
    with open(MAPS, "rb") as maps:
        rows = [line.rstrip(b"\n").split(maxsplit=5) for line in maps if b" rw-p " in line]
    for span, _, offset, device, inode, name in (row for row in rows if len(row) == 6):
        is_same = (os.makedev(*(int(part, 16) for part in device.split(b":"))), int(inode)) == (
            file.st_dev,
            file.st_ino,
        )
        with suppress(OSError):  # Some file systems list another device here than `stat` gives.
            is_same = is_same or (name.startswith(b"/") and os.path.samestat(os.stat(name), file))
        if is_same:
            start, end = (int(part, 16) for part in span.split(b"-"))
            return start, end - start, int(offset, 16)
    return None


def _move_to_memory(address: int, length: int, filled: int) -> None:
    import ctypes
    from ctypes import c_int, c_long, c_size_t, c_void_p

    # These calls keep the GIL, so that no thread frees the mapping meanwhile.
    system = ctypes.PyDLL(None, use_errno=True)
    system.mmap.argtypes = c_void_p, c_size_t, c_int, c_int, c_int, c_long
    system.mremap.argtypes = c_void_p, c_size_t, c_size_t, c_int, c_void_p
    system.memcpy.argtypes = c_void_p, c_void_p, c_size_t
    system.mmap.restype = system.mremap.restype = c_long

    def checked(result: int) -> int:
        if result == -1:
            raise OSError(
                ctypes.get_errno(), "save(): there is no memory for the tensors that are mapped from the file"
            )
        return result

    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
    copy = checked(system.mmap(None, length, mmap.PROT_READ | mmap.PROT_WRITE, flags, -1, 0))
    system.memcpy(copy, address, filled)
    checked(system.mremap(copy, length, length, MREMAP_MAYMOVE | MREMAP_FIXED, address))


def detach_mappings(descriptor: int) -> None:
    """Put ordinary memory with the same contents at the address of each private mapping of the file.

    Writing to every page would not do, since shortening a file drops even the pages that were copied.
    """
    file = os.fstat(descriptor)
    while os.path.exists(MAPS) and (mapping := _private_mapping(file)):
        address, length, offset = mapping
        _move_to_memory(address, length, max(0, min(length, file.st_size - offset)))
