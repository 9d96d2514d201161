"""The register of the operators that TorchScript has beside ATen's."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

from ...._core import Tensor

Function = TypeVar("Function", bound=Callable[..., Any])
# By name, each overload with the classes of the first argument that select it.
BUILTINS: dict[str, list[tuple[Any, Callable[..., Any]]]] = defaultdict(list)
# In place of those classes: it takes any call without a tensor among its arguments.
NO_TENSORS: Any = object()
# The longest list or string that one operator makes from a count.
LONGEST = 1 << 24


def qualified(name: str) -> str:
    return name if "::" in name else f"aten::{name}"


def builtin(names: str, first: Any = None) -> Callable[[Function], Function]:
    """Register an overload. Without `first` it takes every call."""

    def register(function: Function) -> Function:
        for name in names.split():
            BUILTINS[qualified(name)].append((first, function))
        return function

    return register


def builtin_for(name: str, arguments: tuple[Any, ...]) -> Callable[..., Any] | None:
    for first, function in BUILTINS.get(name, ()):
        if first is NO_TENSORS:
            if not any(isinstance(each, Tensor) for each in arguments):
                return function
        elif first is None or (arguments and isinstance(arguments[0], first)):
            return function
    return None


def checked_key(key: Any) -> Any:
    """TorchScript has no such keys, and hashing a deep one would overflow the stack."""
    if isinstance(key, tuple):
        raise RuntimeError("a tuple cannot be the key of a script's dict")
    return key


def checked_length(length: int) -> int:
    if length > LONGEST:
        raise RuntimeError(f"a script cannot make a list or a string of {length} elements")
    return length
