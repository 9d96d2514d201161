"""The names that libraries look up in PyTorch, though Rushlight has nothing behind them.

`table.py` lists them all. A hint does nothing, and any other name raises when it is called. A real module or name
always wins over the table, and a module that exists only there is made on import.
"""

from __future__ import annotations

import sys
from functools import cache, partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from pkgutil import resolve_name
from types import ModuleType
from typing import Any, NoReturn

from .former import FORMER_MODULES
from .table import ALIASES, FORWARDS, HINTS, UNSUPPORTED

# Every listed module, and every package above one.
MODULES = {
    f"rushlight.{listed.rsplit('.', levels)[0]}"
    for listed in (*ALIASES, *FORMER_MODULES, *FORWARDS, *HINTS, *UNSUPPORTED)
    for levels in range(listed.count(".") + 1)
}


def _refusal(module: str, name: str) -> str:
    return f"torch{module.removeprefix('rushlight')}.{name} is not supported by Rushlight; see docs/libraries.md"


def _unsupported(module: str, name: str) -> Any:
    """Raises when called. It is a class even in place of a function, so it suits `isinstance` and can be a base."""

    def refuse(*arguments: Any, **keywords: Any) -> NoReturn:
        raise NotImplementedError(_refusal(module, name))

    if name.endswith(("Error", "Warning")):
        return type(name, (RuntimeError if name.endswith("Error") else Warning,), {"__module__": module})
    return type(name, (), {"__module__": module, "__new__": refuse, "__class_getitem__": lambda cls, key: cls})


@cache
def member(module: str, name: str) -> Any:
    """What the table puts in a module, which is named in full. None if it has no such name."""
    listed = module.partition(".")[2]
    if name in ALIASES.get(listed, ()):
        return resolve_name(f"rushlight{ALIASES[listed][name]}")
    if listed in FORMER_MODULES:
        return getattr(import_module(f"rushlight.{FORMER_MODULES[listed]}"), name, None)
    if listed in FORWARDS:
        public, prefix = FORWARDS[listed]
        is_public = name.startswith(prefix) and not name.removeprefix(prefix).startswith("_")
        return getattr(import_module(f"rushlight{public}"), name.removeprefix(prefix), None) if is_public else None
    if name in UNSUPPORTED.get(listed, "").split():
        return _unsupported(module, name)
    return HINTS.get(listed, {}).get(name)


def _attribute(module: str, name: str) -> Any:
    found = import_module(f"{module}.{name}") if f"{module}.{name}" in MODULES else member(module, name)
    if found is None:
        raise AttributeError(_refusal(module, name))
    setattr(sys.modules[module], name, found)
    return found


class _Loader:
    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(__getattr__=partial(_attribute, module.__name__))


def find_spec(name: str) -> ModuleSpec | None:
    loader: Any = _Loader()
    return ModuleSpec(name, loader, is_package=True) if name in MODULES else None
