"""Reading and writing by index tensors and masks."""

from __future__ import annotations

from typing import Any, NamedTuple, NoReturn

from ... import _core, _dtypes
from ..._core import Tensor, wrap_dim
from ..._ops.ranges import arange
from ..._ops.subscript import MASK_DTYPES, Indices, picked_place
from ..._pointwise.logic import where
from ..._typing import Ints
from .._call import Call, rule


@rule("argwhere unique unique_consecutive")
def _refuse(call: Call) -> NoReturn:
    raise RuntimeError(
        "vmap: the shape of a selection by a mask, of nonzero() and of unique() depends on the elements, so it could "
        "differ from sample to sample; use torch.where instead"
    )


@rule("masked_select")
def _masked_select(call: Call, input: Tensor, mask: Tensor) -> Any:
    if mask.dtype is not _dtypes.bool:
        return NotImplemented
    shape = _core.broadcast_shapes((input.shape, mask.shape))
    return input.expand(shape)[mask.expand(shape)]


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


@rule("_index")
def _index(call: Call, input: Tensor, indices: Indices) -> Any:
    if _has_varying_mask(call, indices):
        _refuse(call)
    subscript = _subscript(call, input, indices, call.varies(input))
    result = call.run(input=call.operand(input, 0), indices=subscript.indices)
    if subscript.found == subscript.wanted:
        return result
    return result.movedim(subscript.found, subscript.wanted).contiguous()


@rule("_index_put _index_put_")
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


@rule("gather scatter scatter_ scatter_add scatter_add_ scatter_reduce scatter_reduce_")
def _by_elements(call: Call, input: Tensor, dim: int, index: Tensor) -> Any:
    if call.op.__name__ == "gather" and not call.varies(input) and index.ndim == input.ndim > 0:
        # One long index reads the shared input, which then gets one gradient.
        dim = wrap_dim(dim, input.ndim)
        found = call.run(index=call.rows(index).movedim(0, dim).flatten(dim, dim + 1))
        return found.unflatten(dim, (call.size, index.size(dim))).movedim(dim, 0).contiguous()
    rows = {name: call.rows(each, 1) for name, each in call.tensors().items()}
    result = call.run(**rows, dim=wrap_dim(dim, input.ndim) + 1)
    model = index if call.op.__name__ == "gather" else input
    return result if model.ndim else result.view(call.size)


def _for_each_element(index: Tensor, dim: int, shape: Ints) -> Tensor:
    """A vector that names slices along `dim`, as an index of their elements."""
    sizes = (*shape[:dim], index.numel(), *shape[dim + 1 :])
    return index.view(index.numel(), *[1] * (len(shape) - dim - 1)).expand(sizes)


@rule("""
    index_select index_add index_add_ index_copy index_copy_ index_fill index_fill_ index_reduce index_reduce_
""")
def _by_slices(call: Call, input: Tensor, dim: int, index: Tensor) -> Any:
    source, name = call.arguments.get("source"), call.op.__name__
    is_plain = input.ndim and index.ndim <= 1 and (source is None or source.ndim == input.ndim)
    if not is_plain or call.varies(call.arguments.get("value")):
        return NotImplemented
    dim = wrap_dim(dim, input.ndim)
    if not call.varies(index):
        return call.run(
            input=call.rows(input), dim=dim + 1, **({} if source is None else {"source": call.rows(source)})
        )
    spread = _for_each_element(index, dim, input.shape)
    if name == "index_select":
        return input.gather(dim, spread)
    if name.startswith("index_add") and source is not None and source.shape == spread.shape:
        alpha = call.arguments["alpha"]
        scaled = source if alpha == 1 else source * source.new_full((), alpha, dtype=source.dtype._computed_as)
        return (input.scatter_add_ if call.writes else input.scatter_add)(dim, spread, scaled)
    return NotImplemented


@rule("embedding")
def _embedding(
    call: Call, weight: Tensor, indices: Tensor, padding_idx: int, scale_grad_by_freq: bool, sparse: bool
) -> Any:
    if scale_grad_by_freq or sparse or weight.ndim != 2:
        return NotImplemented
    if not call.varies(weight):
        return call.run(indices=call.rows(indices))
    found = weight.index_select(0, indices.reshape(-1)).view(*indices.shape, weight.size(1))
    return found if padding_idx < 0 else where((indices == padding_idx)[..., None], found.detach(), found)
