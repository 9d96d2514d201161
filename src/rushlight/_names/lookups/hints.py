"""The few ways in which a name can rightly do nothing, because every program here runs eagerly, as written."""

from __future__ import annotations

import typing
from collections.abc import Callable
from contextlib import ContextDecorator
from types import SimpleNamespace, UnionType
from typing import Any, Self


def nothing(*arguments: Any, **keywords: Any) -> None:
    """Do nothing."""


def never(*arguments: Any, **keywords: Any) -> bool:
    """Answer False."""
    return False


def unchanged(value: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """Return the first argument."""
    return value


def decorator(target: Any = None, /, *arguments: Any, **keywords: Any) -> Any:
    """Leave a function or class as it is, whether applied directly or given options first."""
    return unchanged if isinstance(target, bool | None) else target


def annotate(the_type: Any, the_value: Any) -> Any:
    """Return the value."""
    return the_value


def total(*terms: Any) -> Any:
    """The sum of the arguments, or of the one list that holds them."""
    return sum(terms[0] if terms and isinstance(terms[0], list | tuple) else terms)


def conforms(value: Any, kind: Any) -> bool:
    """`isinstance` for types such as `list[int]` and `Tensor | None`, which also looks at the elements."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, UnionType):
        return any(conforms(value, part) for part in parts)
    if origin is None:
        return kind is Any or isinstance(value, kind)
    if not isinstance(value, origin):
        return False
    if origin is dict:
        return all(conforms(key, parts[0]) and conforms(each, parts[1]) for key, each in value.items())
    if origin is tuple and ... not in parts:
        return len(value) == len(parts) and all(map(conforms, value, parts))
    return all(conforms(each, parts[0]) for each in value)


class Finished:
    """Calls a function at once, and holds its result."""

    def __init__(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> None:
        self._result = function(*arguments, **keywords)

    def wait(self) -> Any:
        """The function's result."""
        return self._result


class NullContext(ContextDecorator):
    """A `with` block or decorator that changes nothing."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass


class Settings(SimpleNamespace):
    """Remembers whatever is set. An option that was never set is a further group of options, and false."""

    patch = NullContext

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return vars(self).setdefault(name, Settings())

    def __bool__(self) -> bool:
        return False
