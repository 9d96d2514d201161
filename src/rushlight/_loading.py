"""Loads a package's submodules: when they are first named, so that start-up pays only for what is used, or all now."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any


def submodule_loader(package: str, owners: dict[str, str] | None = None) -> Callable[[str], Any]:
    """A module `__getattr__`. `owners` maps further names to the submodules that define them."""

    def load(name: str) -> Any:
        if owners and name in owners:
            return getattr(import_module(f"{package}.{owners[name]}"), name)
        try:
            if name.isidentifier() and not name.startswith("__"):
                return import_module(f"{package}.{name}")
        except ModuleNotFoundError as error:
            if error.name != f"{package}.{name}":
                raise
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return load


def import_submodules(package: str, path: Iterable[str]) -> None:
    """Load every file of a package now. `pkgutil` would cost more than the files do."""
    for file in sorted(file for folder in path for file in os.listdir(folder)):
        if file.endswith(".py") and not file.startswith("_"):
            import_module(f"{package}.{file.removesuffix('.py')}")
