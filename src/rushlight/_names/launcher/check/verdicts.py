"""Says what is wrong with one use of a name, by looking the name up in Rushlight."""

from __future__ import annotations

import inspect
from collections.abc import Container, Iterator
from contextlib import suppress
from functools import cache
from importlib import import_module
from pkgutil import resolve_name
from typing import Any

from .... import _core
from ...._base import dtypes as _dtypes
from ...._base import layouts as _layouts
from ...._dispatch.definitions import describe_operator
from ...lookups import member
from ...lookups.table import UNSUPPORTED
from .uses import Use, Way

# Methods of PyTorch's tensors with names so particular that whatever they are called on is surely a tensor.
TENSOR_METHODS = "hash_tensor slice_inverse to_mkldnn to_padded_tensor"
# Besides these and `aten`, the spaces of `torch.ops` are filled by the program as it runs.
ABSENT_SPACES = ("prim", "prims", "profiler", "quantized")
MISSING = object()


@cache
def _look_up(name: str) -> Any:
    """The value of a name, or `MISSING`. It is None where only a run could tell."""
    owner_name, _, last = name.rpartition(".")
    if not owner_name:
        return import_module("rushlight")
    owner = _look_up(owner_name)
    if owner_name == "torch.ops" and last != "aten":
        return MISSING if last in ABSENT_SPACES else None
    if owner is MISSING or owner is None:
        return owner
    with suppress(AttributeError):
        return getattr(owner, last)
    module = f"rushlight{owner_name.removeprefix('torch')}"
    # It may be a module not yet imported, or be in one that a function hides, as `multiprocessing.spawn` does.
    for place in f"{module}.{last}:", f"{module}:{last}":
        try:
            with suppress(AttributeError):
                return resolve_name(place)
        except ModuleNotFoundError as error:
            if not str(error.name).startswith("rushlight"):
                raise
    return MISSING


def _is_refused(name: str, value: Any) -> bool:
    module, _, last = name.removeprefix("torch.").rpartition(".")
    is_listed = last in UNSUPPORTED.get(module, "").split() and not last.endswith(("Error", "Warning"))
    return is_listed and value is member(f"rushlight.{module}".rstrip("."), last)


def _is_only_a_name(value: Any) -> bool:
    if isinstance(value, _dtypes.dtype):
        return value.is_floating_point and value.itemsize == 1
    return isinstance(value, _layouts.layout) and value._name not in _layouts.__all__


def _keywords(value: Any) -> Container[str] | None:
    """The keywords that it takes, or None if it may take any."""
    if isinstance(value, _core.Operator):
        described = describe_operator(value)
        return None if described.overload else described.signature.positions
    try:
        parameters = inspect.signature(value, follow_wrapped=False).parameters
    except (TypeError, ValueError):
        return None
    return None if any(each.kind is each.VAR_KEYWORD for each in parameters.values()) else parameters


def faults_of(use: Use) -> Iterator[str]:
    if use.way is Way.AS_METHOD:
        if use.name in TENSOR_METHODS.split() and not hasattr(_core.Tensor, use.name):
            yield f"torch.Tensor.{use.name} is missing"
        return
    candidates = [f"{module}.{use.name}" for module in reversed(use.starred)] or [use.name]
    try:
        name = min(candidates, key=lambda each: _look_up(each) is MISSING)
    except ModuleNotFoundError as error:
        yield f"{use.name} needs an extra, since {error.name} is not installed"
        return
    value = _look_up(name)
    if value is MISSING:
        yield f"{name} is missing"
    elif use.way is Way.PASSED and _is_only_a_name(value):
        yield f"{name} is only a name: no tensor can be made with it"
    elif use.way is Way.CALLED and _is_refused(name, value):
        yield f"{name} is only a name: calling it raises"
    elif use.keywords and (known := _keywords(value)) is not None:
        yield from (f"{name}() has no keyword {keyword}=" for keyword in use.keywords if keyword not in known)
