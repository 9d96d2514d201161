"""Looking up the rows of a table."""

from __future__ import annotations

from .. import _core
from .._core import kernels
from .._devices.interface import Selection
from .._operator import Patch, composite, operator, with_node_name
from .._typing import Ints, Tensor
from .checks import as_indices, check_ndim
from .norms import vector_norm


@operator
def embedding(
    weight: Tensor, indices: Tensor, padding_idx: int = -1, scale_grad_by_freq: bool = False, sparse: bool = False
) -> Tensor:
    """The rows of `weight` that `indices` names. The row `padding_idx` gets no gradient.

    With `sparse=True` the lookup works, but asking for its gradient raises.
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


def table_gradient(
    grad: Tensor, weight_shape: Ints, indices: Tensor, padding_idx: int, scale_grad_by_freq: bool, sparse: bool
) -> Patch:
    if sparse:
        raise NotImplementedError("sparse gradients are not supported; pass sparse=False")
    indices = indices.reshape(-1)
    rows = grad.reshape(len(indices), weight_shape[1])
    if scale_grad_by_freq:
        rows = rows / _frequencies(indices, weight_shape[0])[:, None]
    if padding_idx >= 0:
        rows = rows.masked_fill((indices == padding_idx)[:, None], 0)
    if rows.is_cuda and rows.dtype.itemsize == 2:
        # In 16 bits the sum of a frequent row stops growing, and threads queue to add to it.
        rows = rows.float()
        return Patch(lambda total: total.add_(rows.new_zeros(weight_shape).index_add_(0, indices, rows)))
    return Patch(lambda total: total.index_add_(0, indices, rows))


embedding.derivatives(weight=table_gradient, indices=None)


@composite(method=False, function=True)
def embedding_renorm_(input: Tensor, indices: Tensor, max_norm: float, norm_type: float) -> Tensor:
    """Shrink each row that `indices` names until its norm is at most `max_norm`."""
    indices = indices.reshape(-1)
    rows = embedding(input, indices)
    norms = vector_norm(rows, norm_type, 1, True)
    input.index_put_((indices,), rows * (max_norm / (norms + 1e-7)).where(norms > max_norm, 1))
    return with_node_name(input, "EmbeddingRenormBackward0")
