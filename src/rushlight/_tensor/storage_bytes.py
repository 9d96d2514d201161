"""A storage inside a plain pickle. PyTorch expects it there as a checkpoint in the older format, held in `bytes`."""

from __future__ import annotations

import pickle

from .. import _core
from .._base import dtypes as _dtypes
from .._core import UntypedStorage

MAGIC, VERSION = 0x1950A86A20F9469CFC6C, 1001
MACHINE = {"protocol_version": VERSION, "little_endian": True, "type_sizes": {"short": 2, "int": 4, "long": 4}}
OPENING = b"".join(pickle.dumps(part, 2) for part in (MAGIC, VERSION, MACHINE))


def _header(device: str, nbytes: int) -> bytes:
    """The pickles of a reference to storage "0" and of the list of keys, and then the count of elements."""
    count = nbytes.to_bytes(8, "little")
    reference = b"\x80\x02(Vstorage\nctorch\nByteStorage\nV0\nV%b\n\x8a\x08%bNtQ." % (device.encode(), count)
    return b"".join((OPENING, reference, b"\x80\x02]V0\na.", count))


CPU_HEADER_SIZE = len(_header("cpu", 0))


def to_bytes(storage: UntypedStorage) -> bytes:
    # Exporting the storage itself would fix it in place.
    return b"".join((_header(str(storage.device), storage.nbytes()), storage.cpu().clone()))


def from_own_bytes(contents: bytes) -> UntypedStorage | None:
    """The storage, if `to_bytes` made these of one on the CPU. That needs no unpickler."""
    if len(contents) <= CPU_HEADER_SIZE or not contents.startswith(_header("cpu", len(contents) - CPU_HEADER_SIZE)):
        return None
    return _core.from_buffer(memoryview(contents)[CPU_HEADER_SIZE:], _dtypes.uint8).clone().untyped_storage()
