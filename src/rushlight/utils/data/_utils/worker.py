"""What runs in a worker process."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any, NamedTuple

from ...._base.generators import manual_seed
from ...._base.threads import set_num_threads
from .fetch import Fetcher

if TYPE_CHECKING:
    from .mailbox import Mailbox

# The pipe carries only these. All else goes through mailboxes, so neither side ever waits to write.
FIRST_TASK, TASK, STOP = b"F", b"T", b"S"
BATCH, ENDED, FAILED = b"B", b"E", b"X"


class WorkerInfo(NamedTuple):
    """A worker's place among the others, its seed, and its copy of the dataset."""

    id: int
    num_workers: int
    seed: int
    dataset: Any


_worker_info: WorkerInfo | None = None


def get_worker_info() -> WorkerInfo | None:
    """Which of a loader's workers this process is, or None if it is not one."""
    return _worker_info


class _Text(str):
    """Keeps its line breaks as the message of a `KeyError`."""

    __repr__ = str.__str__


class Failure:
    """The exception being handled, in a form that can always be sent to the main process."""

    def __init__(self, error: BaseException, worker: int) -> None:
        import pickle
        import traceback

        self.message = (
            f"Caught {type(error).__name__} in DataLoader worker process {worker}.\nOriginal {traceback.format_exc()}"
        )
        try:
            self.kind = pickle.loads(pickle.dumps(type(error)))
        except Exception:
            self.kind = RuntimeError

    def error(self) -> BaseException:
        try:
            # A StopIteration would end the caller's loop in silence.
            return (RuntimeError if issubclass(self.kind, StopIteration) else self.kind)(_Text(self.message))
        except Exception:
            return RuntimeError(self.message)


def _seed(info: WorkerInfo) -> None:
    import numpy

    manual_seed(info.seed)
    random.seed(info.seed)
    high, low = divmod(info.seed - info.id, 1 << 32)
    numpy.random.seed(numpy.random.SeedSequence([info.id, low, high, 0]).generate_state(4))


def serve(
    info: WorkerInfo, fetcher: Fetcher, init: Callable[[int], Any] | None, pipe: Any, boxes: Sequence[Mailbox]
) -> None:
    """Replace the task in each mailbox in turn with its batch, until told to stop."""
    import signal

    from ...._base.processes import end_with_parent

    global _worker_info
    _worker_info = info
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the main process's business.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    end_with_parent()
    set_num_threads(1)
    _seed(info)
    orders: list[bytes] = []
    for box in cycle(boxes):
        try:
            while not orders or pipe.poll():
                orders.append(pipe.recv_bytes())
                if orders[-1] == STOP:
                    return
        except (EOFError, ConnectionError):
            return
        order = orders.pop(0)
        try:
            if init is not None:
                init(info.id)
                init = None
            if order == FIRST_TASK:
                fetcher.restart()
            answer = _answer(fetcher, box)
        except Exception as error:
            box.put(Failure(error, info.id))
            answer = FAILED
        pipe.send_bytes(answer)


def _answer(fetcher: Fetcher, box: Mailbox) -> bytes:
    try:
        box.put(fetcher.fetch(box.get()))
    except StopIteration:
        if fetcher.stream is None:
            raise
        return ENDED
    return BATCH
