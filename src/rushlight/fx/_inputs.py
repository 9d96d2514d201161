"""Makes the placeholders for a function that is to be traced, and the form of it that takes them."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable
from itertools import count
from types import FunctionType
from typing import Any

from .._top_level.assertions import _assert
from ..utils._pytree import tree_all, tree_flatten, tree_is_leaf, tree_map, tree_unflatten
from ._codegen import _PyTreeCodeGen, _PyTreeInfo
from .proxy import Proxy, TracerBase

_STARS: dict[Any, str] = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}


class PHBase:
    """In `concrete_args`, marks a value that stays an input of the graph."""

    def __repr__(self) -> str:
        return "PH"


PH = PHBase()


class PHWithMeta(PHBase):
    """A `PH` whose node gets the attribute `ph_key`."""

    def __init__(self, ph_key: str | None = None) -> None:
        self.ph_key = ph_key


def _assert_is_none(value: Any, msg: str) -> None:
    _assert(value is None, msg)


_assert_is_none.__module__ = f"{__package__}._symbolic_trace"  # Where generated code finds it.


def _placeholder(tracer: TracerBase, parameter: inspect.Parameter, name: str, annotation: Any = None) -> Proxy:
    default = () if parameter.default is parameter.empty else (parameter.default,)
    # A default is needed before any node runs, so one such as a tensor or a function must stay as it is.
    is_plain = tree_all(lambda leaf: isinstance(leaf, int | float | str | None), default)
    proxy = tracer.create_proxy("placeholder", name, default if is_plain else (), {}, type_expr=annotation)
    proxy.node.args = proxy.node.args if is_plain else default
    return proxy


def _specialized(tracer: TracerBase, parameter: inspect.Parameter, value: Any) -> Any:
    """`value`, with a proxy for each `PH`. Its other leaves are inputs too, which the graph only checks."""
    numbers = count(1)

    def fix(leaf: Any) -> Any:
        proxy: Any = _placeholder(tracer, parameter, f"{parameter.name}_{next(numbers)}")
        if isinstance(leaf, PHBase):
            vars(proxy.node).update(vars(leaf))
            return proxy
        message = f"{parameter.name} has been specialized to have value {{}} but got another value"
        if leaf is None:
            tracer.create_proxy("call_function", _assert_is_none, (proxy, message.format(leaf)), {})
        elif isinstance(leaf, int | float | str):
            _assert(proxy == leaf, message.format(leaf))
        else:
            warnings.warn(
                f"the graph cannot check that {parameter.name} is the {type(leaf).__name__} it was traced with, and "
                "will use that one whatever it is given",
                stacklevel=2,
            )
        return leaf

    return tree_map(fix, value)


def _taking_all_by_position(function: Any, parameters: list[inspect.Parameter]) -> Callable[..., Any]:
    """The function, with one plain parameter for each of these. A `*args` then gets one proxy, as a whole."""
    if not any(each.kind in _STARS for each in parameters):
        named = [each.name for each in parameters if each.kind is each.KEYWORD_ONLY]
        cut = len(parameters) - len(named)
        return lambda *values: function(*values[:cut], **dict(zip(named, values[cut:], strict=True)))
    code = function.__code__
    flags = code.co_flags & ~(inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
    code = code.replace(co_argcount=len(parameters), co_posonlyargcount=0, co_kwonlyargcount=0, co_flags=flags)
    plain = FunctionType(code, function.__globals__, function.__name__, None, function.__closure__)
    order = [[each.name for each in parameters].index(name) for name in code.co_varnames[: len(parameters)]]
    return lambda *values: plain(*(values[at] for at in order))


def _flattening(tracer: TracerBase, function: Any, names: list[str], args: list[Any]) -> tuple[Any, list[Any]]:
    """For arguments that are containers: the graph takes their leaves, and returns those of the result."""
    leaves, in_spec = tree_flatten(tuple(args))
    codegen = _PyTreeCodeGen(_PyTreeInfo(names, in_spec, None))
    tracer.graph.set_codegen(codegen)

    def flat_function(*values: Any) -> list[Any]:
        results, out_spec = tree_flatten(function(*tree_unflatten(values, in_spec)))
        codegen.pytree_info = codegen.pytree_info._replace(out_spec=out_spec)
        return results

    flat_function.__annotations__ = {}  # The tracer takes them for the traced function's.
    return flat_function, leaves


def create_inputs(tracer: TracerBase, function: Any, owner: list[Any], concrete_args: Any) -> tuple[Any, list[Any]]:
    """A function and the values to call it with. `owner` holds its module, if it is a method."""
    # Our own layers' annotations are strings.
    is_ours = getattr(function, "__globals__", {}).get("__name__", "").startswith("rushlight.")
    signature = inspect.signature(function, eval_str=is_ours)
    parameters = list(signature.parameters.values())
    if not isinstance(function, FunctionType) or hasattr(function, "__wrapped__"):
        # A proxy cannot be spread into a decorator, so the graph takes no further arguments.
        parameters = [each for each in parameters if each.kind not in _STARS]
    if owner and not (parameters and parameters[0].kind not in _STARS):
        raise RuntimeError("the traced method must take `self` as a parameter of its own")
    inputs = parameters[len(owner) :]
    if isinstance(concrete_args, tuple):
        if len(concrete_args) != len(inputs):
            raise RuntimeError(f"the function has {len(inputs)} parameters, but concrete_args has {len(concrete_args)}")
        concrete_args = {each.name: value for each, value in zip(inputs, concrete_args, strict=True)}
    fixed = {name.lstrip("*"): value for name, value in (concrete_args or {}).items()}
    if unknown := fixed.keys() - signature.parameters.keys():
        warnings.warn(f"concrete_args names {sorted(unknown)}, which the function does not take", stacklevel=2)

    names = [_STARS.get(each.kind, "") + each.name for each in inputs]
    args = [
        _specialized(tracer, each, fixed[each.name])
        if each.name in fixed
        else _placeholder(tracer, each, name, None if each.annotation is each.empty else each.annotation)
        for each, name in zip(inputs, names, strict=True)
    ]
    plain = _taking_all_by_position(function, parameters)
    if not all(map(tree_is_leaf, args)):
        return _flattening(tracer, plain, ["self"] * len(owner) + names, [*owner, *args])
    if signature.return_annotation is not signature.empty:
        plain.__annotations__ = {"return": signature.return_annotation}
    return plain, [*owner, *args]
