"""Python's `multiprocessing`, and `spawn`. With either, a tensor that is sent shares its memory with the sender's."""

from multiprocessing import *

from .._base.shared_memory import storages as _storages
from .spawn import ProcessContext, ProcessExitedException, ProcessRaisedException, spawn, start_processes


def get_all_sharing_strategies() -> set[str]:
    """The names that `set_sharing_strategy` takes."""
    return {"file_descriptor", "file_system"}


def get_sharing_strategy() -> str:
    """The name last given to `set_sharing_strategy`."""
    return _storages.strategy


def set_sharing_strategy(new_strategy: str) -> None:
    """Under "file_system" a shared storage holds no descriptor. Otherwise it may hold one, until it is first sent."""
    if new_strategy not in get_all_sharing_strategies():
        raise AssertionError(f"expected one of {sorted(get_all_sharing_strategies())}, got {new_strategy!r}")
    _storages.strategy = new_strategy
