"""While Rushlight stands in for `torch`, its classes and functions go by names that PyTorch has, in pickles too."""

from __future__ import annotations

import copyreg
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any

from .. import _core

OURS, THEIRS = "rushlight", "torch"
IMMUTABLE_TYPE = 1 << 8
# Private in both libraries, but pickles of tensors name what is in them.
REBUILDERS = "torch._utils"
OF_TENSOR = {"_rebuild_from_type", "_rebuild_from_type_v2"}


def renamed(name: str, package: str = THEIRS) -> str:
    return package + name[len(name.partition(".")[0]) :]


def rename_members(module: ModuleType) -> None:
    """What a private module defines for a public one is said to come from that, since PyTorch has only that."""
    here = renamed(module.__name__)
    for name, value in vars(module).items():
        is_class = isinstance(value, type) and not value.__flags__ & IMMUTABLE_TYPE
        if (is_class or type(value) is FunctionType) and str(value.__module__).partition(".")[0] in (OURS, THEIRS):
            home = renamed(value.__module__)
            if value.__qualname__ == name and home == here == REBUILDERS:
                value.__module__ = "torch._tensor" if name in OF_TENSOR else here
            elif value.__qualname__ == name and home.partition("._")[0] == here and (home == here or name[0] != "_"):
                value.__module__ = here
            elif is_class:
                value.__module__ = home


def _reduce_operator(operator: Any) -> Any:
    """An operator is made on first use, long after its module was renamed."""
    from pkgutil import resolve_name

    name = f"{renamed(operator.__module__)}:{operator.__qualname__}"
    with suppress(AttributeError, ImportError, ValueError):
        if resolve_name(name) is operator:
            return resolve_name, (name,)
    return operator.__reduce__()


def rename_operators() -> None:
    for name, method in vars(_core.Tensor).items():
        if type(method) is FunctionType and name[0] != "_":
            method.__module__, method.__qualname__ = THEIRS, f"Tensor.{name}"
    for kind in _core.Operator, _core.Method:
        copyreg.pickle(kind, _reduce_operator)
