"""What is public, as the running package has it. The stubs, the API reference and their tests all start here."""

import pkgutil
import re
from collections.abc import Iterator
from importlib import import_module
from types import ModuleType
from typing import Any

# A formula's words for what callers know by other names.
SYNONYMS = {"Value": "Tensor", "Condition": "Tensor", "Coefficient": "Number"}
NEED_AN_EXTRA = ("rushlight.utils.tensorboard",)


def with_synonyms(text: str) -> str:
    return re.sub(r"\w+", lambda word: SYNONYMS.get(word[0], word[0]), text)


def submodules(package: ModuleType) -> list[str]:
    return [each.name for each in pkgutil.iter_modules(vars(package).get("__path__", ())) if each.name[0] != "_"]


def public_modules(name: str = "rushlight") -> Iterator[ModuleType]:
    """A package, and then everything below it."""
    yield (module := import_module(name))
    for each in submodules(module):
        if f"{name}.{each}" not in NEED_AN_EXTRA:
            yield from public_modules(f"{name}.{each}")


def _is_offered(module: ModuleType, name: str, value: Any) -> bool:
    """Whether a module without `__all__` means to offer a name, rather than imports it for its own use."""
    home = getattr(value, "__module__", None)
    if "__path__" in vars(module):
        return name not in ("TYPE_CHECKING", "submodule_loader") and (home or "rushlight").startswith("rushlight")
    return home == module.__name__


def public_members(module: ModuleType) -> dict[str, Any]:
    """By name, in order, and without submodules."""
    # The top package computes its `__all__`, which would leave out nothing.
    listed = vars(module).get("__all__")
    # A submodule may need an optional package.
    members = {name: getattr(module, name, module) for name in sorted(listed or dir(module)) if name[0] != "_"}
    return {
        name: value
        for name, value in members.items()
        if not isinstance(value, ModuleType) and (listed or _is_offered(module, name, value))
    }
