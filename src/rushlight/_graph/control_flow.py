"""`cond` and `while_loop`: branches and loops that a graph can hold, as graphs of their own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

from .._core import Tensor, thread_state


class HigherOrderOperator:
    """An operator that takes functions."""

    __module__ = "torch._ops.higher_order"
    namespace = "higher_order"

    def __init__(self, run: Callable[..., Any]) -> None:
        self._run, self.__name__ = run, run.__name__.lstrip("_")

    def name(self) -> str:
        return self.__name__

    def __call__(self, /, *arguments: Any) -> Any:
        if thread_state.modes and thread_state.capture:
            return getattr(import_module("rushlight._graph.capture.subgraphs"), self.__name__)(self, *arguments)
        return self._run(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return _find, (self.__name__,)

    def __repr__(self) -> str:
        return self.__name__


def _cond(pred: Any, true_fn: Callable[..., Any], false_fn: Callable[..., Any], operands: Sequence[Any]) -> Any:
    return true_fn(*operands) if pred else false_fn(*operands)


def _while_loop(
    cond_fn: Callable[..., Any], body_fn: Callable[..., Any], carried: Sequence[Any], others: Sequence[Any]
) -> tuple[Any, ...]:
    while cond_fn(*carried, *others):
        results = body_fn(*carried, *others)
        carried = results if isinstance(results, tuple | list) else (results,)
    return tuple(carried)


HIGHER_ORDER = {each.__name__: each for each in (HigherOrderOperator(_cond), HigherOrderOperator(_while_loop))}


def _find(name: str) -> HigherOrderOperator:
    return HIGHER_ORDER[name]


def _check_call(name: str, functions: Sequence[Any], operands: Any) -> None:
    if not all(map(callable, functions)) or not isinstance(operands, tuple | list):
        raise RuntimeError(f"{name}(): expected two functions, and a tuple or list of their arguments")


def cond(pred: Any, true_fn: Callable[..., Any], false_fn: Callable[..., Any], operands: Sequence[Any] = ()) -> Any:
    """`true_fn(*operands) if pred else false_fn(*operands)`. A graph keeps both, so their results must be alike."""
    _check_call("cond", (true_fn, false_fn), operands)
    if not isinstance(pred, bool | int | Tensor) or (isinstance(pred, Tensor) and pred.numel() != 1):
        raise RuntimeError("cond(): pred must be a bool, or a tensor with one element")
    return HIGHER_ORDER["cond"](pred, true_fn, false_fn, operands)


def while_loop(cond_fn: Callable[..., Any], body_fn: Callable[..., Any], carried_inputs: Sequence[Any]) -> Any:
    """Replace `carried_inputs` by what `body_fn` makes of them, for as long as `cond_fn` of them is true."""
    _check_call("while_loop", (cond_fn, body_fn), carried_inputs)
    return HIGHER_ORDER["while_loop"](cond_fn, body_fn, carried_inputs, ())


cond.__module__ = while_loop.__module__ = "rushlight"
