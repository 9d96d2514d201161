"""Loads the parts of a package when they are first named, so that start-up pays only for what is used."""

from __future__ import annotations

import os
import sys
import time
from _thread import get_ident
from collections.abc import Callable
from importlib import import_module
from types import FrameType
from typing import Any

from .importing import import_from_finder, is_locked_by_another_thread


def submodule_loader(package: str, owners: dict[str, str] | None = None) -> Callable[[str], Any]:
    """A module `__getattr__`. `owners` maps further names to the submodules that define them.

    The module also gets a `__dir__` that lists what is yet to be loaded, for completion.
    """
    namespace = vars(sys.modules[package])

    def names() -> list[str]:
        from pkgutil import iter_modules

        submodules = (each.name for each in iter_modules(namespace.get("__path__", ())))
        return sorted({*namespace, *(owners or ()), *(name for name in submodules if not name.startswith("_"))})

    namespace["__dir__"] = names

    def load(name: str) -> Any:
        if owners and name in owners:
            found = namespace[name] = getattr(import_module(f"{package}.{owners[name]}"), name)
            return found
        if name.isidentifier() and (not name.startswith("__") or name in ("__config__", "__future__")):
            try:
                return import_module(f"{package}.{name}")
            except ModuleNotFoundError as error:
                if error.name != f"{package}.{name}":
                    # `hasattr` and `inspect.getmembers` must work without the optional packages.
                    raise AttributeError(f"{package}.{name} needs the package {error.name!r}") from error
            from .lookups import member

            if (found := member(package, name)) is not None:
                return found
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return load


def _is_importing_for_us(frame: FrameType | None) -> bool:
    is_importing = False
    while frame:
        module = str(frame.f_globals.get("__name__"))
        if is_importing and module.startswith("rushlight") and not module.startswith("rushlight._names.launcher"):
            return True
        is_importing, frame = is_importing or module.startswith("importlib"), frame.f_back
    return False


def _finish_other_threads_imports() -> None:
    """Any call may import something, and a forked child would wait for ever for an import whose thread it lacks."""
    deadline = time.monotonic() + 10  # That thread may in turn be waiting for this one.
    while time.monotonic() < deadline and (
        is_locked_by_another_thread()
        or any(_is_importing_for_us(frame) for thread, frame in sys._current_frames().items() if thread != get_ident())
    ):
        time.sleep(0.001)


os.register_at_fork(before=_finish_other_threads_imports)


class LookupFinder:
    """Comes last among the finders, and offers the modules that exist only in `lookups`."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> Any:
        if not name.startswith("rushlight."):
            return None
        import_from_finder("rushlight._names.lookups")
        return import_module("rushlight._names.lookups").find_spec(name)


sys.meta_path.append(LookupFinder)
