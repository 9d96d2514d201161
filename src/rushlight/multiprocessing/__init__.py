"""Python's `multiprocessing`, except that a tensor sent to another process shares its memory with the sender's."""

from multiprocessing import *

from .. import _shared_memory
from .spawn import ProcessContext, ProcessExitedException, ProcessRaisedException, spawn, start_processes

_shared_memory.shares_when_sent = True
_strategy = "file_descriptor"


def get_all_sharing_strategies() -> set[str]:
    """The names that `set_sharing_strategy` takes."""
    return {"file_descriptor", "file_system"}


def get_sharing_strategy() -> str:
    """The name last given to `set_sharing_strategy`."""
    return _strategy


def set_sharing_strategy(new_strategy: str) -> None:
    """Programs choose "file_system" when a loader runs out of descriptors. Ours holds none for its batches."""
    global _strategy
    if new_strategy not in get_all_sharing_strategies():
        raise AssertionError(f"expected one of {sorted(get_all_sharing_strategies())}, got {new_strategy!r}")
    _strategy = new_strategy
