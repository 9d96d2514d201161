"""Reads the parameters of a scripted function, with the types that its annotations give them."""

from __future__ import annotations

import inspect
import typing
from collections import abc
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Any, NamedTuple

from ..._base.dtypes import dtype
from ..._core import Size, Tensor
from ..._devices.device import device
from ...nn.modules.rnn import LSTM, LSTMCell
from ..torchscript import types
from ..torchscript.types import NONE, TENSOR, DictType, ListType, OptionalType, TupleType, Type
from .body import Body
from .spelling import DTYPE, Term, UnspellableError, joined, parameter_names

REQUIRED = inspect.Parameter.empty
_PLAIN = {
    Tensor: TENSOR, NoneType: NONE, bool: types.BOOL, int: types.INT, float: types.FLOAT, str: types.STR,
    device: types.DEVICE, dtype: DTYPE, Size: ListType(types.INT),
}  # fmt: skip


class Parameter(NamedTuple):
    python: inspect.Parameter
    term: Term


def parameters_of(function: Callable[..., Any], body: Body) -> list[Parameter]:
    """As in TorchScript, a parameter without an annotation is a tensor. `*args` and `**kwargs` stay empty."""
    everything = inspect.signature(function).parameters.values()
    named = [each for each in everything if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    if everything and not named:
        raise UnspellableError("a script cannot take any number of arguments; name the parameters")
    namespace = getattr(inspect.unwrap(function), "__globals__", {})
    written = type("Written", (), {"__annotations__": {each.name: each.annotation for each in named}})
    hints = typing.get_type_hints(written, namespace, {})
    if isinstance(getattr(function, "__self__", None), LSTM | LSTMCell) and "hx" in hints:
        hints["hx"] = tuple[Tensor, Tensor]
    found = []
    for each, name in zip(named, parameter_names([each.name for each in named]), strict=True):
        if hints[each.name] in (REQUIRED, Any):
            kind = TENSOR if each.default is None or each.default is REQUIRED else body.term(each.default).type
        else:
            kind = _type_of(hints[each.name], body)
        found.append(Parameter(each, Term(name, joined([kind, NONE]) if each.default is None else kind)))
    return found


def _type_of(annotation: Any, body: Body) -> Type:
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, UnionType):  # What may be a tensor, such as a layer's input, is taken for one.
        return joined([_type_of(each, body) for each in parts if Tensor not in parts or each in (Tensor, NoneType)])
    if origin in (list, abc.Sequence) or (origin is tuple and ... in parts):
        return ListType(_type_of(parts[0], body))
    if origin in (tuple, dict, abc.Mapping):
        return (TupleType if origin is tuple else DictType)(*(_type_of(each, body) for each in parts))
    if hasattr(annotation, "_fields"):
        hints = typing.get_type_hints(annotation)
        kinds = [_type_of(hints.get(name, Tensor), body) for name in annotation._fields]
        return body.classes.named_tuple(annotation, kinds) or TupleType(*kinds)
    if isinstance(annotation, type) and issubclass(annotation, Tensor):
        return TENSOR
    if annotation not in _PLAIN:
        raise UnspellableError(f"a script cannot take an argument of the type {annotation}")
    return _PLAIN[annotation]


def declarations(parameters: list[Parameter], body: Body) -> list[str]:
    texts = [
        f"{term}: {term.type}" + ("" if python.default is REQUIRED else f"={body.term(python.default, term.type)}")
        for python, term in parameters
    ]
    named = [at for at, (python, _) in enumerate(parameters) if python.kind is python.KEYWORD_ONLY]
    return [*texts[: named[0]], "*", *texts[named[0] :]] if named else texts


def count_cases(kind: Type) -> int:
    """How many paths begin with an argument, since nothing can stand in for None, True or False."""
    return 1 + count_cases(kind.parts[0]) if isinstance(kind, OptionalType) else 2 if kind is types.BOOL else 1
