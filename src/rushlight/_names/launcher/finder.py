"""Makes `torch` and `torch.*` name the very same modules as `rushlight` and `rushlight.*`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from ..importing import share_lock_with
from ..loading import LookupFinder
from ..their_names import OURS, THEIRS, rename_members, rename_operators, renamed


def _adopt(module: ModuleType) -> None:
    """Register the module under both names, and have what it defines say that it comes from `torch`."""
    sys.modules[renamed(module.__name__)] = module
    rename_members(module)


class AdoptingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _adopt(module)


class AliasLoader:
    """Gives the module itself. Another thread could find a placeholder in `sys.modules`, and keep it."""

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        module = import_module(renamed(spec.name, OURS))
        self.own_spec = module.__spec__
        return module

    def exec_module(self, module: ModuleType) -> None:
        module.__spec__ = self.own_spec  # The import system has put the alias's in its place.

    def get_code(self, name: str) -> Any:
        """Serves `python -m torch.name`."""
        spec: Any = find_spec(renamed(name, OURS))
        return spec.loader.get_code(spec.name)


class Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        package = name.partition(".")[0]
        if package not in (OURS, THEIRS):
            return None
        spec = PathFinder.find_spec(renamed(name, OURS), path) or LookupFinder.find_spec(renamed(name, OURS))
        if spec is None or (package == OURS and not isinstance(spec.loader, SourceFileLoader)):
            return spec
        if package == THEIRS:
            loader: Any = AliasLoader()
            return ModuleSpec(name, loader, origin=spec.origin, is_package=spec.submodule_search_locations is not None)
        spec.loader = AdoptingLoader(name, str(spec.origin))
        return spec


def stand_in() -> None:
    if Finder not in sys.meta_path:
        sys.meta_path.insert(0, Finder)
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == OURS:
            _adopt(module)
    rename_operators()
    share_lock_with(THEIRS)
