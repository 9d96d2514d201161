"""Lets a stand-in for a value, such as a proxy of `fx`, take over a function that is not an operator."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from .._core import Tensor, offer
from .errors import is_foreign

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def is_proxy(value: object) -> bool:
    if isinstance(value, Tensor | int | float | str):
        return False
    return hasattr(type(value), "__torch_function__") and not is_foreign(value)


def offered_to_proxies(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Modes and subclasses of `Tensor` see only what the function calls."""

    @wraps(function)
    def offered(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        for each in (*arguments, *keywords.values()):
            first = each[0] if isinstance(each, list | tuple) and each else each
            if is_proxy(first) and (answer := offer(offered, [first], arguments, keywords)) is not NotImplemented:
                return answer
        return function(*arguments, **keywords)

    return offered
