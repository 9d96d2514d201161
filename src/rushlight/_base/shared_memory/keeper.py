"""A small process that holds the descriptors of shared memory for a family of processes. It runs as a script.

So its users hold none, a message outlives its sender, and no file has a name that a kill could leave behind.
A file is kept while some process maps it, or a *ticket* for it is out. Each mapping carries a shared `flock`, which the
system copies with a fork and drops with the mapping, however its process ends.
"""

from __future__ import annotations

import fcntl
import os
import resource
import select
import socket
import struct
import sys
import time
from contextlib import suppress

# One request to a connection: what to do, the file's key, and the ticket. The answer is DONE, FULL, or none.
REQUEST = struct.Struct("c16s16s")
HOLD, ISSUE, REDEEM, RELEASE = b"H", b"I", b"R", b"X"
DONE, FULL = b"D", b"F"
NO_TICKET = bytes(16)
SWEEP_SECONDS = 0.25
SPARE_DESCRIPTORS = 64


def peer_of(connection: socket.socket) -> tuple[int, int]:
    """The process and the user at the other end."""
    return struct.unpack("iI4x", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))


def reopen(descriptor: int, flags: int) -> int:
    """Unlike a duplicate, it shares no lock with the original."""
    return os.open(f"/proc/self/fd/{descriptor}", flags)


def _is_running(pid: int) -> bool:
    try:
        with open(f"/proc/{pid}/stat", "rb") as status:
            return status.read().rpartition(b") ")[2][:1] != b"Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def _has_reader(pipe: int) -> bool:
    try:
        writer, events = reopen(pipe, os.O_WRONLY | os.O_NONBLOCK), select.poll()
    except OSError:  # It cannot be told.
        return True
    events.register(writer, select.POLLERR)
    found = not events.poll(0)
    os.close(writer)
    return found


class Keeper:
    def __init__(self, root: int, capacity: int) -> None:
        self.users, self.capacity = {root}, capacity
        self.files: dict[bytes, int] = {}
        # For each file, the tickets that are out, and the inode of the pipe that each travels in, if that is known.
        self.tickets: dict[bytes, dict[bytes, int | None]] = {}
        self.pipes: dict[int, int] = {}
        self.unread_since: dict[int, float] = {}

    def answer(self, connection: socket.socket) -> None:
        message, descriptors, *_ = socket.recv_fds(connection, REQUEST.size, 1)
        try:
            verb, key, ticket = REQUEST.unpack(message)
            pid, user = peer_of(connection)
            if verb == HOLD and key not in self.files and user == os.geteuid() and descriptors:
                if len(self.files) + len(self.pipes) >= self.capacity:
                    return connection.sendall(FULL)
                self.files[key], self.tickets[key] = reopen(descriptors[0], os.O_RDWR), {}
            if key not in self.files:  # Keys are secret, so this also turns strangers away.
                return
            self.users.add(pid)
            if verb == ISSUE:
                self.tickets[key][ticket] = self._watch(descriptors[0]) if descriptors else None
            elif verb in (REDEEM, RELEASE):
                self.tickets[key].pop(ticket, None)
            if verb == RELEASE:
                self._drop_if_unused(key)
            elif verb == REDEEM:
                descriptors.append(reopen(self.files[key], os.O_RDWR))
                fcntl.flock(descriptors[-1], fcntl.LOCK_SH)
                socket.send_fds(connection, [DONE], descriptors[-1:])
            else:
                connection.sendall(DONE)
        finally:
            for descriptor in descriptors:
                os.close(descriptor)

    def _watch(self, pipe: int) -> int | None:
        inode = os.fstat(pipe).st_ino
        if inode not in self.pipes and len(self.files) + len(self.pipes) < self.capacity + SPARE_DESCRIPTORS // 4:
            self.pipes[inode] = reopen(pipe, os.O_PATH)  # It counts neither as a reader nor as a writer.
        return inode if inode in self.pipes else None

    def _drop_if_unused(self, key: bytes) -> None:
        if not self.tickets[key]:
            with suppress(BlockingIOError):
                fcntl.flock(self.files[key], fcntl.LOCK_EX | fcntl.LOCK_NB)
                os.close(self.files.pop(key))
                del self.tickets[key]

    def sweep(self) -> None:
        """Forget what processes that have ended, and pipes that nobody can read any more, have left behind."""
        self.users = set(filter(_is_running, self.users))
        now = time.monotonic()
        self.unread_since = {
            inode: self.unread_since.get(inode, now) for inode, pipe in self.pipes.items() if not _has_reader(pipe)
        }
        # The last reader may yet be unpickling what it read.
        abandoned = {inode for inode, since in self.unread_since.items() if now - since > 4 * SWEEP_SECONDS}
        for key, tickets in list(self.tickets.items()):
            self.tickets[key] = {each: pipe for each, pipe in tickets.items() if self.users and pipe not in abandoned}
            self._drop_if_unused(key)
        for inode in self.pipes.keys() - {pipe for tickets in self.tickets.values() for pipe in tickets.values()}:
            os.close(self.pipes.pop(inode))

    def serve(self, listener: socket.socket) -> None:
        waiting: dict[int, socket.socket] = {}
        events, next_sweep = select.poll(), time.monotonic() + SWEEP_SECONDS
        events.register(listener, select.POLLIN)
        while True:
            ready = events.poll(1000 * SWEEP_SECONDS)
            for descriptor, _ in ready:
                with suppress(OSError, struct.error):  # A user may end at any moment.
                    if descriptor in waiting:
                        events.unregister(descriptor)
                        with waiting.pop(descriptor) as connection:
                            self.answer(connection)
                    elif len(waiting) < SPARE_DESCRIPTORS // 2:
                        connection = listener.accept()[0]
                        waiting[connection.fileno()] = connection
                        events.register(connection, select.POLLIN)
            if (began := time.monotonic()) >= next_sweep:
                self.sweep()
                next_sweep = time.monotonic() + max(SWEEP_SECONDS, 50 * (time.monotonic() - began))
            if not (ready or self.users or self.files):
                return


def main(listener: int, root: int) -> None:
    if os.fork():  # As nobody's child, it is in the way of nobody who waits for all of theirs.
        os._exit(0)
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
    Keeper(root, max(limit - SPARE_DESCRIPTORS, limit // 4)).serve(socket.socket(fileno=listener))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
