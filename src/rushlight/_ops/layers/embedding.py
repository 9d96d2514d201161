"""Looking up the rows of a table."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ... import _core
from ..._base.typing import Call, Size, Tensor
from ..._core import kernels
from ..._devices.interface import Selection
from ..._dispatch.definitions import IndexedGrad, composite, operator
from ..._dispatch.shown import showing
from ..checks import as_indices, check_ndim
from ..pointwise.logic import where
from ..reductions.norms import shortened


@operator(linear="weight", onnx=lambda g, weight, indices: g.Gather(weight, indices))
def embedding(
    weight: Tensor, indices: Tensor, padding_idx: int = -1, scale_grad_by_freq: bool = False, sparse: bool = False
) -> Tensor:
    """The rows of `weight` that `indices` names. The row `padding_idx` gets no gradient.

    With `sparse=True` the gradient is a sparse tensor, which stores a row for each index.
    """
    check_ndim("weight", weight, 2)
    ndim = indices.ndim
    out = _core.empty((*indices.shape, weight.size(1)), weight.dtype, weight.device)
    selection = Selection((0,), (as_indices(indices),), (-1,) * ndim + (1,), ndim, False, IndexError)
    kernels(weight).gather(out, weight, selection)
    return out


def _frequencies(indices: Tensor, rows: int) -> Tensor:
    """How often each element of a vector of indices occurs in it."""
    return indices.new_zeros(rows).index_add_(0, indices, indices.new_ones(indices.shape)).index_select(0, indices)


def sparse_table_gradient(rows: Tensor, indices: Tensor, shape: Size, padding: int, by_frequency: bool) -> Tensor:
    """Stores one of `rows` for each of a vector of `indices` that is not the padding."""
    from ..._kinds.sparse.bridge import sparse_from
    from ..._kinds.sparse.pattern import coo

    if by_frequency:
        raise RuntimeError("scale_grad_by_freq is not supported with sparse gradients")
    if padding >= 0 and not indices.is_meta:
        kept = (indices != padding).nonzero().view(-1)
        rows, indices = rows.index_select(0, kept), indices.index_select(0, kept)
    return sparse_from(coo(indices.long()[None], shape), rows)


def table_gradient(
    rows_of: Callable[[slice], Tensor], runs: list[slice], indices: Tensor, padding: int, by_frequency: bool
) -> IndexedGrad:
    """Adds a row for each of a vector of `indices`. `rows_of` makes those of one of the `runs` that cover it."""

    def add_into(total: Tensor) -> None:
        frequencies = _frequencies(indices, len(total)) if by_frequency else None
        sums, places = total, indices
        wide = total.dtype._computed_as
        if wide is not total.dtype and not total.is_meta:
            # Short floats are rounded only after the last run, so until then the rows in use are kept wide.
            used, places = indices.unique(return_inverse=True)
            sums = total.new_zeros(len(used), total.size(1), dtype=wide)
        for run in runs:
            rows = rows_of(run)
            if frequencies is not None:
                rows = rows.to(wide) / frequencies[run, None]
            if padding >= 0:
                rows = rows.masked_fill((indices[run] == padding)[:, None], 0)
            sums.index_add_(0, places[run], rows.to(sums.dtype))
        if sums is not total:
            total.index_add_(0, used, sums.to(total.dtype))

    return IndexedGrad(add_into)


def _weight_gradient(
    grad: Tensor, weight_shape: Size, indices: Tensor, padding_idx: int, scale_grad_by_freq: bool, sparse: bool
) -> IndexedGrad | Tensor:
    if not sparse and (aten := showing(grad, indices)):
        return aten.embedding_dense_backward.default(grad, indices, weight_shape[0], padding_idx, scale_grad_by_freq)
    indices = indices.reshape(-1)
    rows = grad.reshape(len(indices), grad.size(-1))
    if sparse:
        return sparse_table_gradient(rows, indices, weight_shape, padding_idx, scale_grad_by_freq)
    if scale_grad_by_freq:
        return table_gradient(lambda _: rows, [slice(None)], indices, padding_idx, scale_grad_by_freq)
    if padding_idx >= 0:
        rows = rows.masked_fill((indices == padding_idx)[:, None], 0)
    return IndexedGrad.scattering(rows, lambda total, values: total.index_add_(0, indices, values))


embedding.derivatives(weight=_weight_gradient, indices=None)


@embedding.rule("batching")
def _(call: Call, weight: Tensor, indices: Tensor, padding_idx: int, scale_grad_by_freq: bool, sparse: bool) -> Any:
    if scale_grad_by_freq or sparse or weight.ndim != 2:
        return NotImplemented
    if not call.varies(weight):
        return call.run(indices=call.rows(indices))
    found = weight.index_select(0, indices.reshape(-1)).view(*indices.shape, weight.size(1))
    return found if padding_idx < 0 else where((indices == padding_idx)[..., None], found.detach(), found)


@composite(method=False, function=True)
def embedding_renorm_(input: Tensor, indices: Tensor, max_norm: float, norm_type: float) -> Tensor:
    """Shrink each row that `indices` names until its norm is at most `max_norm`."""
    indices = indices.reshape(-1)
    input.index_put_((indices,), shortened(embedding(input, indices), norm_type, (1,), max_norm))
    return input
