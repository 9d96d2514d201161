"""Which precision each operator runs in under autocast.

An operator's `autocast` option is made of tokens, or is a `Rule`. In-place forms are never cast.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

from .._base.dtypes import bfloat16, float16, float32
from .._base.typing import DType, Tensor
from .._dispatch.definitions import Role, works_in_place
from .._dispatch.modes import SHOW_PARTS, Rank
from .._tensor.nested import map_tensors

CASTABLE = frozenset({float16, bfloat16, float32})
# From the kind of device, its short float and a call's arguments to the dtype that they are cast to, if any.
Rule = Callable[[str, DType, tuple[Any, ...], dict[str, Any]], DType | None]


def _widest(kind: str, short: DType, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> DType | None:
    dtypes = {each.dtype for each in (*arguments, *keywords.values()) if isinstance(each, Tensor)}
    return float32 if len(dtypes & CASTABLE) > 1 else None


RULES: dict[str, Rule | None] = {
    "short": lambda kind, short, *call: short,
    "float32": lambda *call: float32,
    "widest": _widest,
    "uncast": lambda *call: None,
    "stepwise": None,
}


@cache
def _rule_for(function: Any, kind: str) -> Rule | None:
    op = getattr(function, "_operator", function)
    if not hasattr(op, "_definition"):
        return None
    given = None if works_in_place(op) else op._definition.option("autocast")
    if callable(given):
        return given
    return RULES[(given or {}).get(kind, "uncast" if op._role == Role.COMPOSITE else "stepwise")]


def cast(value: Any, dtype: DType, kind: str) -> Any:
    """`value` with the floats on this kind of device in it, other than float64, converted."""

    def converted(tensor: Tensor) -> Tensor:
        is_cast = tensor.dtype is not dtype and tensor.dtype in CASTABLE and tensor.device.type == kind
        return tensor.to(dtype) if is_cast else tensor

    return map_tensors(converted, value)


class Caster:
    """Weights are cast at each use. No copy is kept, so none can be stale or cut off from its history."""

    _rank = Rank.AUTOCAST

    def __init__(self, shorts: dict[str, DType]) -> None:
        self.shorts = shorts  # For each kind of device on which it is on.

    def _handle(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        is_one_step = False
        for kind, short in self.shorts.items():
            if rule := _rule_for(function, kind):
                is_one_step = True
                if keywords.get("out") is None and (dtype := rule(kind, short, arguments, keywords)):
                    arguments, keywords = cast(arguments, dtype, kind), keywords and cast(keywords, dtype, kind)
        return function(*arguments, **keywords) if is_one_step else SHOW_PARTS
