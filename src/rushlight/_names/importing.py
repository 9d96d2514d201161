"""Prepares Python's import system for this package. It runs first, and imports no file that is not loaded yet."""

import _imp
import gc
import os
import sys
from _thread import get_ident

# The tables of locks are private to it, and there is no public way to reach them.
_bootstrap = sys.modules["_frozen_importlib"]
_lock_named = _bootstrap._get_module_lock
_lock = _lock_named("rushlight")
# The packages under that lock, each with whether all imports that began with other locks have ended.
_is_settled = {"rushlight": False}
_whole_path: list[str] = []


def _lock_for(name: str) -> object:
    """One lock serves all our modules, since any thread may be the first to need one.

    Python locks a module before its package. With a lock for each, two threads that enter a package at different places
    wait for each other, and one then fails or sees half a module.
    """
    package = name.partition(".")[0]
    if _is_settled.get(package) is False:
        _is_settled[package] = not any(each.startswith(f"{package}.") for each in list(_bootstrap._module_locks))
    return _lock if _is_settled.get(package) else _lock_named(name)


class WithoutCollection:
    """For work that makes many objects and no garbage, such as start-up, where the collector would find nothing."""

    def __enter__(self) -> None:
        self.was_enabled = gc.isenabled()
        gc.disable()

    def __exit__(self, *exception: object) -> None:
        if not gc.get_freeze_count():
            gc.freeze()  # With the next line, this moves them to the oldest generation unexamined.
            gc.unfreeze()
        if self.was_enabled:
            gc.enable()


def share_lock_with(package: str) -> None:
    _is_settled.setdefault(package, False)


def import_from_finder(name: str) -> None:
    """A finder runs under Python's global lock, which the thread that holds ours may need before it lets go."""
    depth = 0
    try:
        while True:
            _imp.release_lock()
            depth += 1
    except RuntimeError:
        pass  # This thread holds it no longer.
    try:
        __import__(name)
    finally:
        for _ in range(depth):
            _imp.acquire_lock()


def is_locked_by_another_thread() -> bool:
    return _lock.owner not in (None, get_ident())


def _free_in_child() -> None:
    global _lock
    if _lock.owner != get_ident():
        _lock = type(_lock)("rushlight")


def hide_working_folder() -> None:
    """Keep a file there, such as `typing.py`, from being run in place of a module that the launcher needs."""
    if not _whole_path:
        try:
            here = "", os.getcwd()
        except FileNotFoundError:
            here = "", ""
        if not sys.flags.safe_path and sys.path[0] in here:
            del sys.path[0]
        _whole_path.extend(sys.path)
        given = len(os.environ["PYTHONPATH"].split(os.pathsep)) if "PYTHONPATH" in os.environ else 0
        sys.path[:given] = [entry for entry in sys.path[:given] if entry not in here]


def restore_path() -> None:
    """Put back what `PYTHONPATH` gave. The entry that Python puts first depends on the program, and stays out."""
    sys.path[:] = [*_whole_path, *(entry for entry in sys.path if entry not in _whole_path)]


def _is_run_with_dash_m() -> bool:
    if getattr(sys, "argv", [])[:1] != ["-m"] or len(sys.argv) >= len(sys.orig_argv):
        return False
    word = sys.orig_argv[-len(sys.argv)]
    return (word.partition("m")[2] if word.startswith("-") else word).partition(".")[0] == "rushlight"


_bootstrap._get_module_lock = _lock_for  # type: ignore[attr-defined]
os.register_at_fork(after_in_child=_free_in_child)
if _is_run_with_dash_m():
    hide_working_folder()
