"""Lets a stand-in for a value, such as a proxy of `fx`, take over a function that is not an operator."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from .._core import Tensor, offer

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def offered_to_proxies(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Modes and subclasses of `Tensor` see only what the function calls."""

    @wraps(function)
    def offered(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        for each in (*arguments, *keywords.values()):
            if not isinstance(each, Tensor) and hasattr(type(each), "__torch_function__"):
                if (answer := offer(offered, [each], arguments, keywords)) is not NotImplemented:
                    return answer  # type: ignore[no-any-return]
        return function(*arguments, **keywords)

    return offered
