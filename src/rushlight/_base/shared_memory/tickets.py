"""Asks things of a keeper, and starts one if the family has none with room."""

from __future__ import annotations

import errno
import fcntl
import multiprocessing
import os
import socket
import stat
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from multiprocessing.context import get_spawning_popen
from multiprocessing.util import Finalize
from typing import Any, NamedTuple

from . import keeper
from .keeper import DONE, FULL, HOLD, ISSUE, NO_TICKET, REDEEM, RELEASE, REQUEST

MOST_ATTEMPTS = 10


def _ask(address: bytes, verb: bytes, key: bytes, ticket: bytes, given: Sequence[int] = ()) -> tuple[bytes, list[int]]:
    """The keeper's answer, which is empty if there is no keeper, and the descriptors that come with it."""
    with suppress(ConnectionError), _socket() as connection:
        connection.connect(address)
        if verb == HOLD and keeper.peer_of(connection)[1] != os.geteuid():
            return FULL, []  # Another user has taken the address.
        socket.send_fds(connection, [REQUEST.pack(verb, key, ticket)], given)
        if verb != RELEASE:
            answer, received, flags, _ = socket.recv_fds(connection, len(DONE), 1)
            if flags & socket.MSG_CTRUNC:
                raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
            return answer, received
    return b"", []


def _socket() -> socket.socket:
    made = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    made.settimeout(None)  # The program may have set a default.
    return made


def _start_keeper(address: bytes, root: int) -> None:
    import subprocess
    from multiprocessing.spawn import get_executable

    with _socket() as listener:
        try:
            listener.bind(address)
        except OSError as error:
            if error.errno == errno.EADDRINUSE:  # Another process is starting it.
                return
            raise
        listener.listen(socket.SOMAXCONN)
        command = [get_executable(), "-I", "-S", keeper.__file__, str(listener.fileno()), str(root)]
        quiet: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        if subprocess.call(command, pass_fds=[listener.fileno()], cwd="/", start_new_session=True, **quiet):
            raise RuntimeError(f"the process that keeps shared memory did not start: {command}")


def deposit(key: bytes, descriptor: int, root: int) -> bytes:
    """Have a keeper hold a file that has been mapped through `descriptor`. Return the keeper's address."""
    fcntl.flock(descriptor, fcntl.LOCK_SH)
    family = bytes(multiprocessing.current_process().authkey) + b"%d %d" % (root, os.geteuid())
    number = attempts = 0
    while attempts < MOST_ATTEMPTS:
        address = b"\0rushlight-" + sha256(b"%d %s" % (number, family)).hexdigest()[:32].encode()
        answer, _ = _ask(address, HOLD, key, NO_TICKET, [descriptor])
        if answer == DONE:
            return address
        if answer == FULL:
            number, attempts = number + 1, 0
        else:
            time.sleep(0.001 * (2**attempts - 1))  # Another process may be half way through starting it.
            _start_keeper(address, root)
            attempts += 1
    raise RuntimeError("the process that keeps shared memory does not answer")


def release(address: bytes, key: bytes, ticket: bytes = NO_TICKET) -> None:
    """Say that a mapping has gone, or that a ticket is not needed. Left unsaid, the first is noticed later."""
    with suppress(OSError):
        _ask(address, RELEASE, key, ticket)


def _outgoing_pipe() -> list[int]:
    """The descriptor of the pipe that the message being pickled is for, if it can be told.

    A reducer is not given it. Without it, a message that is never read holds its memory until the program ends.
    """
    frame: Any = sys._getframe()
    while frame and frame.f_globals.get("__name__") not in ("multiprocessing.queues", "multiprocessing.connection"):
        frame = frame.f_back
    if frame is None:
        return []
    # The locals of a queue's feeder are left alone, since reading them would keep its last message alive.
    is_feeder = frame.f_code.co_name == "_feed"
    for each in getattr(threading.current_thread(), "_args", ()) if is_feeder else [frame.f_locals.get("self")]:
        connection = getattr(each, "__self__", None) or getattr(each, "_writer", each)
        with suppress(AttributeError, OSError):
            return [connection.fileno()] if stat.S_ISFIFO(os.fstat(connection.fileno()).st_mode) else []
    return []


class Ticket(NamedTuple):
    """Keeps a file alive for as long as a message that names it is under way."""

    address: bytes
    key: bytes
    number: bytes

    def redeem(self) -> int:
        """A descriptor of the file."""
        _, received = _ask(self.address, REDEEM, self.key, self.number)
        if received:
            return received[0]
        raise ConnectionError(
            "the shared memory of a tensor that was sent is gone, or on another machine. "
            "To send a copy of the elements, send pickle.dumps(tensor)"
        )

    def cancel(self) -> None:
        release(*self)


def issue(address: bytes, key: bytes) -> Ticket:
    ticket = Ticket(address, key, os.urandom(16))
    if _ask(address, ISSUE, key, ticket.number, _outgoing_pipe())[0] != DONE:
        raise RuntimeError("the process that kept this tensor's shared memory has been killed; send a clone() of it")
    if (child := get_spawning_popen()) is not None:  # It may end before it has read its arguments.
        Finalize(child, ticket.cancel)
    return ticket
