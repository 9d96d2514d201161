"""Operators that treat each element alike, so that the batch is one more dimension to broadcast."""

from __future__ import annotations

from typing import Any

from .... import _core
from ...._base import dtypes as _dtypes
from ...._core import Tensor
from ...._dispatch.rules import BROADCASTS, LOOKS_UP, POINTWISE, SAMPLE_BY_SAMPLE
from ..call import Call, rule


def _promoted(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """A 0-d tensor counts for little in promotion, but would count fully once it had the batch's dimension."""
    dtype = _core.result_type(tuple(tensors.values()))
    return {name: each if each.ndim or each.dtype is _dtypes.bool else each.to(dtype) for name, each in tensors.items()}


def _run_broadcast(call: Call, tensors: dict[str, Tensor]) -> Any:
    ndims = [each.ndim for each in tensors.values()]
    ndim = max(ndims)
    if call.writes and ndims[0] < ndim:
        return NotImplemented
    return call.run(**{name: call.operand(each, ndim) for name, each in tensors.items()})


@rule(POINTWISE)
def _pointwise(call: Call) -> Any:
    """It also serves every operator that is defined by a formula."""
    tensors = call.tensors()
    promotes = len(tensors) > 1 and not call.writes and not all(each.ndim for each in tensors.values())
    return _run_broadcast(call, _promoted(tensors) if promotes else tensors)


@rule(BROADCASTS)
def _without_promotion(call: Call) -> Any:
    return _run_broadcast(call, call.tensors())


@rule(LOOKS_UP)
def _look_up(call: Call, sought: str) -> Any:
    """The table must be the same for all samples."""
    if any(call.varies(each) for other, each in call.tensors().items() if other != sought):
        return NotImplemented
    return call.run(**{sought: call.rows(call.arguments[sought])})


rule(SAMPLE_BY_SAMPLE)(Call.run_each)
