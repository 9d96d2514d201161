"""Bodies that take the place of some operators' own under `compile`, and go on from a deferred input.

Such a body is an operator's `fusion` rule. It gets the arguments by position, and returns None to leave the call
to the usual body.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.typing import DType, Ints, Tensor
from ..._dispatch.callbacks import hook
from ..._dispatch.rules import OPEN_BODY, Token

EXACT_COUNTS = 2**24  # As far as float32 can count.


def _reduce(
    name: str, averages: bool, input: Tensor, dim: Ints | None = None, keepdim: bool = False, dtype: DType | None = None
) -> Tensor | None:
    if not _core.is_pending(input):
        return None
    counts = input.dtype is _dtypes.bool and name == "sum" and not averages and input.numel() <= EXACT_COUNTS
    if dtype is not None or not (input.dtype.is_floating_point or counts) or not input.numel():
        return None
    out = _core.empty_reduced(input, dim, keepdim, _dtypes.int64 if counts else input.dtype)
    _core.reduce_deferred(name, out, input, dim, averages)
    return out


def _reducing(name: Any, averages: Any = False) -> Callable[..., Any]:
    return partial(_reduce, name, averages)


@hook
def find_stand_in(op: Any) -> Callable[..., Any] | None:
    rule = op._definition.option("fusion")
    if rule is OPEN_BODY:
        return op._definition.function
    return _reducing(*rule.parameters) if isinstance(rule, Token) else rule
