"""Upgraders: the meaning that an operator had in the older versions of the format."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...._core import Tensor

Operator = Callable[..., Any]


def _is_integral(value: Any) -> bool:
    return not value.dtype._is_inexact if isinstance(value, Tensor) else isinstance(value, int)


def _divide(divide: Operator, *operands: Any, **options: Any) -> Any:
    """Integer tensors gave integers."""
    if isinstance(operands[0], Tensor):
        options.setdefault("rounding_mode", "trunc" if all(map(_is_integral, operands)) else None)
    return divide(*operands, **options)


def _fill(full: Operator, size: list[int], value: Any, **options: Any) -> Tensor:
    """An integer gave floats."""
    return full(size, float(value) if isinstance(value, int) and options.get("dtype") is None else value, **options)


def _space(space: Operator, start: Any, end: Any, steps: int | None = None, *rest: Any, **options: Any) -> Tensor:
    """The count was optional."""
    return space(start, end, 100 if steps is None else steps, *rest, **options)


def _transform(stft: Operator, input: Tensor, *rest: Any) -> Tensor:
    """There were no complex tensors."""
    is_old = len(rest) <= 6 and not input.is_complex()
    return stft(input, *rest, return_complex=False) if is_old else stft(input, *rest)


# By operator, the first version in which it has today's meaning, and what gives the earlier one.
UPGRADERS: dict[str, tuple[int, Operator]] = {
    "aten::div": (4, _divide), "aten::div_": (4, _divide), "aten::full": (5, _fill), "aten::linspace": (8, _space),
    "aten::logspace": (9, _space), "aten::stft": (10, _transform),
}  # fmt: skip
