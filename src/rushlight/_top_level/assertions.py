"""Assertions that libraries write in a form that a compiler can follow."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._core import Tensor

_Message = Callable[[], str] | None


def _assert(condition: Any, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def _check_with(error_type: type[Exception], cond: bool, message: _Message = None) -> None:
    if not cond:
        raise error_type(message() if message else "a condition that the program checks is false")


def _check(cond: bool, message: _Message = None) -> None:
    _check_with(RuntimeError, cond, message)


def _check_is_size(i: int, message: _Message = None) -> None:
    _check(i >= 0, message)


def _check_tensor_all_with(error_type: type[Exception], cond: Tensor, message: _Message = None) -> None:
    _check_with(error_type, bool(cond.all()), message)


def _check_tensor_all(cond: Tensor, message: _Message = None) -> None:
    _check_tensor_all_with(RuntimeError, cond, message)


def _assert_async(input: Tensor, assert_msg: str = "an asserted tensor is zero") -> None:
    _check(bool(input), lambda: assert_msg)
