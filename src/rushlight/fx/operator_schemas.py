"""Puts the arguments of a call into one standard form, by its target's signature."""

from __future__ import annotations

import inspect
from typing import Any, NamedTuple

from .._core import Operator
from .._dispatch.overloads import OpOverload, OpOverloadPacket
from .._dispatch.schema import Mismatch


class ArgsKwargsPair(NamedTuple):
    """The arguments of a call."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]


def _values_by_name(target: Any, args: Any, kwargs: dict[str, Any]) -> dict[str, Any] | None:
    """Every parameter's value, in order. None unless each has a name, and the call fits exactly one signature."""
    if isinstance(target, OpOverloadPacket):
        fitting = [values for each in target.op_overloads() if (values := _values_by_name(each, args, kwargs))]
        return fitting[0] if len(fitting) == 1 else None
    try:
        if isinstance(target, OpOverload):
            values = target._schema.bind(args, kwargs)
            return {"input" if name == "self" else name: value for name, value in values.items()}
        bound = (signature := inspect.signature(target)).bind(*args, **kwargs)
    except (Mismatch, TypeError, ValueError):
        return None
    if any(each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY) for each in signature.parameters.values()):
        return None
    bound.apply_defaults()
    if isinstance(target, Operator) and "out" not in kwargs:
        bound.arguments.pop("out", None)
    return bound.arguments


def normalize_function(
    target: Any,
    args: tuple[Any, ...],
    kwargs: dict[str, Any] | None = None,
    arg_types: Any = None,
    kwarg_types: Any = None,
    normalize_to_only_use_kwargs: bool = False,
) -> ArgsKwargsPair | None:
    """The call with every default filled in, or None if it has no such form.

    The types choose among a function's signatures in PyTorch. Here a function has only one.
    """
    values = _values_by_name(target, args, kwargs or {})
    if values is None:
        return None
    kept = () if normalize_to_only_use_kwargs else tuple(args)
    return ArgsKwargsPair(kept, dict(list(values.items())[len(kept) :]))


def normalize_module(
    root: Any,
    target: str,
    args: tuple[Any, ...],
    kwargs: dict[str, Any] | None = None,
    normalize_to_only_use_kwargs: bool = False,
) -> ArgsKwargsPair | None:
    """`normalize_function` for a call of a submodule."""
    forward = root.get_submodule(target).forward
    return normalize_function(forward, args, kwargs, normalize_to_only_use_kwargs=normalize_to_only_use_kwargs)


def check_for_mutable_operation(target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """Raise if the call of an operator writes to one of its arguments."""
    if isinstance(target, OpOverload):
        writes = target._schema.is_mutable
    else:
        is_operator = isinstance(target, Operator | OpOverloadPacket)
        writes = is_operator and (target.__name__.endswith("_") or kwargs.get("out") is not None)
    if writes:
        raise RuntimeError(
            f"tried to trace the mutable operation {target.__name__}; use a form that returns its result"
        )
