"""Assertions that libraries write in a form that a compiler can follow."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._base.offering import offered_to_proxies
from .._core import Tensor, thread_state
from .._dispatch.shown import aten_namespace

_Message = Callable[[], str] | None
_FALSE = "a condition that the program checks is false"


def _fails(condition: Any, message: Callable[[], str]) -> bool:
    """While a program is captured, a condition that depends on its inputs is left for the graph to check."""
    if not thread_state.capture or not thread_state.modes or type(condition) in (bool, int):
        return not condition
    if isinstance(condition, Tensor):
        aten_namespace()._assert_async.msg(condition, message())
    elif getattr(condition, "hint", condition):
        aten_namespace()._assert_scalar.default(condition, message())
    else:
        return True
    return False


@offered_to_proxies
def _assert(condition: Any, message: str) -> None:
    if _fails(condition, lambda: message):
        raise AssertionError(message)


def _check_with(error_type: type[Exception], cond: Any, message: _Message = None) -> None:
    if _fails(cond, describe := message or (lambda: _FALSE)):
        raise error_type(describe())


def _check(cond: Any, message: _Message = None) -> None:
    _check_with(RuntimeError, cond, message)


def _check_is_size(i: int, message: _Message = None) -> None:
    _check(i >= 0, message)


def _check_tensor_all_with(error_type: type[Exception], cond: Tensor, message: _Message = None) -> None:
    _check_with(error_type, cond.all(), message)


def _check_tensor_all(cond: Tensor, message: _Message = None) -> None:
    _check_tensor_all_with(RuntimeError, cond, message)


@offered_to_proxies
def _assert_async(input: Tensor, assert_msg: str = "an asserted tensor is zero") -> None:
    _check(input, lambda: assert_msg)
