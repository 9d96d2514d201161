"""What programs write for PyTorch's compiler. Here their Python runs as it is, so these change nothing in it."""

from __future__ import annotations

import builtins
import typing
from types import UnionType
from typing import Any, TypeVar

Target = TypeVar("Target")


def export(fn: Target) -> Target:
    """Mark a method as one that a script of its module has beside `forward`."""
    if hasattr(fn, "__dict__"):
        vars(fn)["_is_script_export"] = True
    return fn


def script_method(fn: Target) -> Target:
    """`export`, for a method of a subclass of `ScriptModule`."""
    return export(fn)


def ignore(drop: Any = False, **kwargs: Any) -> Any:
    """Mark a function as one that PyTorch's compiler leaves to Python. It may be applied directly or called first."""
    return unused if builtins.isinstance(drop, bool) else drop


def unused(fn: Target) -> Target:
    """Mark a function as one that a script never calls."""
    return fn


def interface(obj: Target) -> Target:
    """Mark a class as a list of the methods that other classes have."""
    return obj


def annotate(the_type: Any, the_value: Target) -> Target:
    """The value. The type is for PyTorch's compiler."""
    return the_value


def Attribute(value: Target, type: Any) -> Target:
    """The value, for an attribute of a module. The type is for PyTorch's compiler."""
    return value


def is_scripting() -> bool:
    """False, as it is for all code that Python runs."""
    return False


def isinstance(obj: Any, target_type: Any) -> bool:
    """Python's `isinstance` for types such as `list[int]` and `Tensor | None`, which also looks at the elements."""
    origin, parts = typing.get_origin(target_type), typing.get_args(target_type)
    if origin in (typing.Union, UnionType) or type(target_type) is tuple:
        return any(isinstance(obj, part) for part in parts or target_type)
    if origin is None:
        return target_type is Any or builtins.isinstance(obj, target_type)
    if not builtins.isinstance(obj, origin):
        return False
    if origin is dict:
        return all(isinstance(key, parts[0]) and isinstance(each, parts[1]) for key, each in obj.items())
    if origin is tuple and ... not in parts:
        return len(obj) == len(parts) and all(map(isinstance, obj, parts))
    return all(isinstance(each, parts[0]) for each in obj)
