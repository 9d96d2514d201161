"""Everything that is said to MPI, as steps that move dense vectors. Importing this starts MPI."""

from __future__ import annotations

import ctypes
import struct
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from mpi4py import MPI

from .. import cuda
from .._base import dtypes as _dtypes
from .._core import Tensor
from ._pacing import heartbeat
from ._work import DistBackendError, Steps, lock

LONGEST_MESSAGE = 1 << 30  # In bytes. Before version 4, MPI counts them in 32 bits.
# A sum goes piece by piece, each of so many bytes for every rank, so that MPI's own copies stay in the cache.
SUMMED_PIECE = 1 << 19
LARGE_MESSAGE = 1 << 20  # MPI holds back a message of so many bytes until it is being received.
SUMMABLE = {
    _dtypes.float32: MPI.FLOAT, _dtypes.float64: MPI.DOUBLE,
    _dtypes.complex64: MPI.C_FLOAT_COMPLEX, _dtypes.complex128: MPI.C_DOUBLE_COMPLEX,
    _dtypes.int32: MPI.INT32_T, _dtypes.int64: MPI.INT64_T,
    _dtypes.uint16: MPI.UINT16_T, _dtypes.uint32: MPI.UINT32_T, _dtypes.uint64: MPI.UINT64_T,
}  # fmt: skip
# The program's own tags follow these.
COLLECTIVE, ROLL_CALL, FAREWELL = -3, -2, -1
# What a rank says before each collective: a checksum of the call, and one of its messages' sizes.
GREETING = struct.Struct("QQ")
DESCRIPTION_BYTES = 256


def _takes_cuda() -> bool:
    with suppress(AttributeError):
        return bool(ctypes.CDLL(MPI.__file__).MPIX_Query_cuda_support())
    return False


def _memory(vector: Tensor, piece_bytes: int) -> Iterator[Any]:
    """The bytes in pieces, of which the last is short, so that no message is the beginning of a longer one."""
    if not vector.is_cpu:
        cuda.synchronize(vector.device)
    address, size = vector.data_ptr(), vector.numel() * vector.dtype.itemsize
    for start in range(0, size + 1, piece_bytes):
        yield MPI.buffer.fromaddress(address + start, min(piece_bytes, size - start))


def _finish(requests: list[Any], nbytes: int = 0) -> Steps:
    beats = heartbeat(nbytes)
    while not MPI.Request.Testall(requests):
        yield next(beats)


class Channel:
    """A communicator. Ranks are counted within it."""

    takes_cuda = _takes_cuda()
    largest_tag = MPI.COMM_WORLD.Get_attr(MPI.TAG_UB) + COLLECTIVE

    def __init__(self, communicator: Any) -> None:
        self.communicator, self.rank, self.size = communicator, communicator.rank, communicator.size

    def among(self, ranks: Sequence[int]) -> Channel:
        """A new channel. All of `ranks` must have arrived, since this blocks."""
        with lock:
            everyone = self.communicator.Get_group()
            members = everyone.Incl(ranks)
            made = Channel(self.communicator.Create_group(members))
            members.Free()
            everyone.Free()
        return made

    def close(self) -> None:
        with lock:
            self.communicator.Free()

    def _post(self, start: Any, vector: Tensor, peer: int, tag: int) -> list[Any]:
        return [start(piece, peer, tag - COLLECTIVE) for piece in _memory(vector, LONGEST_MESSAGE)]

    def signal(self, peer: int, tag: int) -> Any:
        """Start an empty message."""
        return self.communicator.Isend(b"", peer, tag - COLLECTIVE)

    def signalled(self, tag: int, peer: int = MPI.ANY_SOURCE) -> int | None:
        """Take an empty message if one has come, and return its sender."""
        status = MPI.Status()
        message = self.communicator.Improbe(peer, tag - COLLECTIVE, status)
        if message is None:
            return None
        message.Recv(bytearray())
        return status.source

    def send(self, vector: Tensor, peer: int, tag: int) -> Steps:
        """An empty message goes ahead, by which both ends learn when the bytes begin to move."""
        start = self.communicator.Issend if vector.nbytes >= LARGE_MESSAGE else self.communicator.Isend
        header = start(b"", peer, tag - COLLECTIVE)
        requests = self._post(self.communicator.Isend, vector, peer, tag)
        yield from _finish([header])
        yield from _finish(requests, vector.nbytes)

    def receive(self, vector: Tensor, peer: int | None, tag: int) -> Steps:
        """Returns the sender."""
        status = MPI.Status()
        if peer is None:
            while not self.communicator.Iprobe(MPI.ANY_SOURCE, tag - COLLECTIVE, status):
                yield False
            peer = status.source
        header = self.communicator.Irecv(bytearray(), peer, tag - COLLECTIVE)
        requests = self._post(self.communicator.Irecv, vector, peer, tag)
        yield from _finish([header])
        beats = heartbeat(vector.nbytes)
        for request, piece in zip(requests, _memory(vector, LONGEST_MESSAGE), strict=True):
            try:
                while not request.Test(status):
                    yield next(beats)
                misfit = "shorter" if status.count < len(piece) else None
            except MPI.Exception as error:
                if error.error_class != MPI.ERR_TRUNCATE:
                    raise
                misfit = "longer"
            if misfit:
                raise DistBackendError(
                    f"the message from rank {peer} is {misfit} than the {len(vector)} elements of {vector.dtype} "
                    "that are to receive it"
                )
        return peer

    def agree(self, call: str, balance: int, describe: Callable[[], str]) -> Steps:
        """Wait for every rank. Raise on all of them unless they make the same call, and their balances cancel."""
        checksum = zlib.crc32(call.encode())
        greetings = yield from self._gather(GREETING.pack(checksum, balance % 2**64))
        checksums, balances = zip(*GREETING.iter_unpack(greetings), strict=True)
        if checksums.count(checksum) == self.size and not sum(balances) % 2**64:
            return
        padded = yield from self._gather(describe().encode()[:DESCRIPTION_BYTES].ljust(DESCRIPTION_BYTES))
        calls = [
            padded[at : at + DESCRIPTION_BYTES].decode().strip() for at in range(0, len(padded), DESCRIPTION_BYTES)
        ]
        lines = [f"\n  rank {calls.index(each)}: {each}" for each in dict.fromkeys(calls)]
        raise DistBackendError(f"the ranks' collectives do not fit together:{''.join(lines)}")

    def _gather(self, own: bytes) -> Steps:
        gathered = bytearray(len(own) * self.size)
        yield from _finish([self.communicator.Iallgather(own, gathered)])
        return gathered

    def exchange(self, sent: Mapping[int, Tensor], received: Mapping[int, Tensor]) -> Steps:
        """Send and receive one vector for each of some ranks, which may include this one."""
        requests = []
        for start, vectors in (self.communicator.Irecv, received), (self.communicator.Isend, sent):
            # Each rank begins with its neighbour, so that they do not all turn to the same one.
            for peer in sorted(vectors, key=lambda peer: (peer - self.rank) % self.size):
                if peer != self.rank and vectors[peer].numel():
                    requests += self._post(start, vectors[peer], peer, COLLECTIVE)
        if self.rank in received:
            received[self.rank].copy_(sent[self.rank])
        yield from _finish(requests, sum(each.nbytes for each in (*sent.values(), *received.values())))

    def broadcast(self, vector: Tensor, root: int) -> Steps:
        for piece in _memory(vector, LONGEST_MESSAGE):
            yield from _finish([self.communicator.Ibcast(piece, root)], len(piece))

    def can_sum(self, vector: Tensor) -> bool:
        return vector.dtype in SUMMABLE and (vector.is_cpu or not self.takes_cuda)

    def sum(self, vector: Tensor) -> Steps:
        for piece in _memory(vector, min(SUMMED_PIECE * self.size, LONGEST_MESSAGE)):
            request = self.communicator.Iallreduce(MPI.IN_PLACE, [piece, SUMMABLE[vector.dtype]])
            yield from _finish([request], len(piece))


job = Channel(MPI.COMM_WORLD.Dup())
neighbours = Channel(MPI.COMM_WORLD.Split_type(MPI.COMM_TYPE_SHARED))  # The ranks of this machine.
allows_threads = MPI.Query_thread() >= MPI.THREAD_SERIALIZED
