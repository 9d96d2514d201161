"""Reading and writing by index tensors and masks."""

from __future__ import annotations

from typing import Any, NamedTuple, NoReturn

from ...._base.typing import Ints
from ...._core import Tensor, wrap_dim
from ...._dispatch.rules import BY_SLICES, DATA_DEPENDENT_SHAPE, INDEXES, PUTS_AT_INDICES, SCATTERS
from ...._ops.indexing.subscript import MASK_DTYPES, Indices, picked_place
from ...._ops.memory.ranges import arange
from ..call import Call, rule


@rule(DATA_DEPENDENT_SHAPE)
def _refuse(call: Call) -> NoReturn:
    raise RuntimeError(
        "vmap: the shape of a selection by a mask, of nonzero() and of unique() depends on the elements, so it could "
        "differ from sample to sample; use torch.where instead"
    )


class _Subscript(NamedTuple):
    """Indices for the whole batch. What they select has dimensions at `found` that belong at `wanted`."""

    indices: Indices
    found: Ints
    wanted: Ints
    ndim: int  # Of one sample's selection.


def _subscript(call: Call, input: Tensor, indices: Indices, has_rows: bool) -> _Subscript:
    """`has_rows` says whether the tensor that is indexed has the batch as its first dimension."""
    tensors = [each for each in indices if each is not None]
    picked = max((1 if each.dtype in MASK_DTYPES else each.ndim for each in tensors), default=0)
    ndim = input.ndim + picked - sum(each.ndim if each.dtype in MASK_DTYPES else 1 for each in tensors)
    place = picked_place(indices)
    if not any(map(call.varies, tensors)):
        return _Subscript((None, *indices), (picked if place is None else 0,), (0,), ndim)
    place = place or 0
    spread = tuple(each if each is None else call.operand(each, picked) for each in indices)
    if not has_rows:
        return _Subscript(spread, (place,), (0,), ndim)
    samples = arange(call.size, device=input.device).view(-1, *[1] * picked)
    return _Subscript(
        (samples, *spread), tuple(range(1, picked + 1)), tuple(range(place + 1, place + picked + 1)), ndim
    )


def _has_varying_mask(call: Call, indices: Indices) -> bool:
    return any(each is not None and call.varies(each) and each.dtype in MASK_DTYPES for each in indices)


@rule(INDEXES)
def _index(call: Call, input: Tensor, indices: Indices) -> Any:
    if _has_varying_mask(call, indices):
        _refuse(call)
    subscript = _subscript(call, input, indices, call.varies(input))
    result = call.run(input=call.operand(input, 0), indices=subscript.indices)
    if subscript.found == subscript.wanted:
        return result
    return result.movedim(subscript.found, subscript.wanted).contiguous()


@rule(PUTS_AT_INDICES)
def _index_put(call: Call, input: Tensor, indices: Indices, values: Tensor, accumulate: bool) -> Any:
    if _has_varying_mask(call, indices):
        *whole, mask = indices
        if accumulate or values.ndim or mask is None or any(each is not None for each in whole):
            return NotImplemented
        if mask.shape != input.shape[len(whole) : len(whole) + mask.ndim] or values.dtype is not input.dtype:
            return NotImplemented
        mask = mask.bool()[(..., *[None] * (input.ndim - len(whole) - mask.ndim))]
        return (input.masked_fill_ if call.writes else input.masked_fill)(mask, values)
    subscript = _subscript(call, input, indices, True)
    if values.ndim > subscript.ndim:
        return NotImplemented
    rows = call.rows(values, subscript.ndim).movedim(subscript.wanted, subscript.found)
    return call.run(input=call.rows(input), indices=subscript.indices, values=rows)


@rule(SCATTERS)
def _scatter(call: Call, input: Tensor, dim: int) -> Any:
    rows = {name: call.rows(each, 1) for name, each in call.tensors().items()}
    result = call.run(**rows, dim=wrap_dim(dim, input.ndim) + 1)
    return result if input.ndim else result.view(call.size)


@rule(BY_SLICES)
def _by_slices(call: Call, input: Tensor, dim: int, index: Tensor) -> Any:
    source = call.arguments.get("source")
    is_plain = input.ndim and index.ndim <= 1 and (source is None or source.ndim == input.ndim)
    if not is_plain or call.varies(index) or call.varies(call.arguments.get("value")):
        return NotImplemented
    sources = {} if source is None else {"source": call.rows(source)}
    return call.run(input=call.rows(input), dim=wrap_dim(dim, input.ndim) + 1, **sources)
