"""The names in generated code: those of variables, and those by which functions are reached."""

from __future__ import annotations

import builtins
import keyword
import re
import sys
from typing import Any

from .._core import Operator
from ._spelling import defined_name

# What generated code may mention without making a global of its own.
RESERVED = frozenset(
    (*keyword.kwlist, *vars(builtins), "inf", "nan", "NoneType", "torch", "device", "fx_pytree", "pytree")
)


class Namespace:
    """Hands out identifiers, each once."""

    def __init__(self) -> None:
        self._used: set[str] = set()
        self._counts: dict[str, int] = {}

    def create_name(self, candidate: str, obj: Any = None) -> str:
        name = re.sub(r"[^0-9a-zA-Z_]+", "_", candidate) or "_unnamed"
        name = f"_{name}" if name[0].isdigit() else name
        base, number = parts.groups() if (parts := re.fullmatch(r"(.+)_(\d{1,9})", name)) else (name, None)
        count = self._counts.get(base, 0) if number is None or name in self._used else int(number)
        while name in self._used or name in RESERVED:
            count += 1
            name = f"{base}_{count}"
        self._used.add(name)
        self._counts[base] = count
        return name

    def reserve(self, name: str) -> None:
        self._used.add(name)


def suggested_name(target: Any) -> str:
    """What a node is called if it is given no name."""
    name = getattr(target, "__name__", type(target).__name__) if callable(target) else target
    name = defined_name(target).rpartition(".")[2] if isinstance(target, Operator) else name
    name = name[2:-2] if name.startswith("__") and name.endswith("__") else name
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()


def is_name(text: Any) -> bool:
    """Whether it may stand in code as it is. Python would normalise some letters beyond ASCII."""
    return isinstance(text, str) and text.isidentifier() and text.isascii() and not keyword.iskeyword(text)


def qualified_name(value: Any) -> str | None:
    """The dotted name of a function or class, with `torch` for this package. None for anything else."""
    if isinstance(value, Operator):
        return defined_name(value)
    module, name = getattr(value, "__module__", None), getattr(value, "__name__", None)
    if not isinstance(module, str) or not isinstance(name, str) or hasattr(value, "__origin__"):
        return None
    if module == "builtins":
        return name
    if getattr(value, "__qualname__", "") == f"Tensor.{name}":
        name = value.__qualname__
    module = re.sub(r"^(rushlight|torch)\b", "torch", "operator" if module == "_operator" else module)
    public = sys.modules.get(module.replace("torch", "rushlight", 1).partition("._")[0])
    if module.startswith("torch.") and getattr(public, name, None) is value:
        module = module.partition("._")[0]
    is_by_schema = hasattr(value, "namespace") or hasattr(value, "overloads")
    return f"{module.replace('torch._ops.', 'torch.ops.') if is_by_schema else module}.{name}"


def path_in_package(value: Any) -> str | None:
    """Its qualified name, if generated code reaches it that way from the global `torch`."""
    root, *parts = (name := qualified_name(value) or "").split(".")
    if root != "torch" or not all(map(is_name, parts)):
        return None
    found: Any = sys.modules["rushlight"]
    for part in parts:
        found = getattr(found, part, None)
    return name if found is value else None
