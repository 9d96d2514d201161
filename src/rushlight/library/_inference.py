"""Writes an operator's schema from the annotations of a function."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Sequence
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

import rushlight

from .._base.typing import Device, DType, Tensor

_TYPES = {
    Tensor: "Tensor", int: "SymInt", float: "float", bool: "bool", str: "str", DType: "ScalarType", Device: "Device",
}  # fmt: skip


def _spelled(annotation: Any) -> str:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        kinds = [each for each in parts if each is not NoneType]
        if len(kinds) == 1 or set(kinds) == {int, float, bool}:
            return (_spelled(kinds[0]) if len(kinds) == 1 else "Scalar") + "?" * (NoneType in parts)
    elif origin in (list, Sequence) and parts:
        return f"{_spelled(parts[0])}[]"
    elif isinstance(annotation, type) and annotation in _TYPES:
        return _TYPES[annotation]
    raise ValueError(f"infer_schema(): no type of a schema stands for {annotation!r}; pass a schema instead")


def _resolved(annotation: Any, function: Callable[..., Any], what: str) -> Any:
    if annotation is inspect.Parameter.empty:
        raise ValueError(f"infer_schema(): {what} must have a type annotation")
    if not isinstance(annotation, str):
        return annotation
    # A function that is defined inside another may use names that its module lacks.
    known = {"torch": rushlight, "Tensor": Tensor, **getattr(inspect.unwrap(function), "__globals__", {})}
    try:
        return eval(annotation, known)
    except NameError as error:
        raise ValueError(f"infer_schema(): in the annotation of {what}, {error}") from None


def _default(parameter: inspect.Parameter) -> str:
    value = parameter.default
    if value is parameter.empty:
        return ""
    if isinstance(value, DType):
        return f"={value._name}"
    if isinstance(value, str | Device):
        return '="{}"'.format(str(value).encode("unicode_escape").decode().replace('"', r"\x22"))
    if not isinstance(value, int | float | None):
        raise ValueError(f"infer_schema(): a schema cannot hold {value!r}, the default of {parameter.name}")
    return f"={value}"


def _results(annotation: Any) -> str:
    if annotation is None:
        return "()"
    if get_origin(annotation) is tuple:
        return f"({', '.join(map(_spelled, get_args(annotation)))})"
    return _spelled(annotation)


def infer_schema(
    prototype_function: Callable[..., Any], /, *, mutates_args: str | Iterable[str], op_name: str | None = None
) -> str:
    """The schema of a function that writes to the parameters in `mutates_args`. "unknown" stands for all tensors."""
    if isinstance(mutates_args, str) and mutates_args != "unknown":
        raise ValueError(f"infer_schema(): mutates_args must list names or be 'unknown', not {mutates_args!r}")
    signature = inspect.signature(prototype_function)
    written = set(() if mutates_args == "unknown" else mutates_args)
    if unknown := written - signature.parameters.keys():
        raise ValueError(f"infer_schema(): mutates_args names {sorted(unknown)}, which the function does not take")
    declared: list[str] = []
    for at, (name, parameter) in enumerate(signature.parameters.items()):
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise ValueError(f"infer_schema(): the parameter {name} is {parameter.kind.description}")
        kind = _spelled(_resolved(parameter.annotation, prototype_function, f"the parameter {name}"))
        if name in written and not kind.startswith("Tensor"):
            raise ValueError(f"infer_schema(): mutates_args names {name}, but only tensors can be written to")
        if name in written or mutates_args == "unknown":
            kind = kind.replace("Tensor", f"Tensor(a{at}!)")
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in declared:
            declared.append("*")
        declared.append(f"{kind} {name}{_default(parameter)}")
    results = _results(_resolved(signature.return_annotation, prototype_function, "the result"))
    return f"{op_name or ''}({', '.join(declared)}) -> {results}"
