"""Pooling, padding and resampling. The batch joins the one that they already have."""

from __future__ import annotations

from typing import Any

from ...._core import Tensor
from ...._dispatch.rules import FOLDS_ALL, FOLDS_INPUT
from ..call import Call, rule


@rule(FOLDS_INPUT)
def _planes(call: Call, input: Tensor) -> Any:
    is_simple = input.ndim > 1 and not call.varies(call.arguments.get("sizes"))
    return call.folded(("input",)) if is_simple else NotImplemented


@rule(FOLDS_ALL)
def _pairs(call: Call) -> Any:
    return call.folded(tuple(call.tensors()))
