"""Tables and bags of rows, forward and backward."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import rushlight as torch

from ..._base.typing import Tensor
from ..kernels import implements
from .gradients import transposed

MAXIMUM = 2


@implements("embedding_dense_backward embedding_backward")
def _table_backward(
    grad: Tensor, indices: Tensor, rows: int, padding_idx: int, by_frequency: bool, sparse: bool = False
) -> Tensor:
    return transposed(
        lambda table: torch.embedding(table, indices, padding_idx, by_frequency, sparse), grad, (rows, grad.size(-1))
    )


@implements("embedding_sparse_backward")
def _sparse_table_backward(grad: Tensor, indices: Tensor, rows: int, padding_idx: int, by_frequency: bool) -> Tensor:
    return _table_backward(grad, indices, rows, padding_idx, by_frequency, sparse=True)


@implements("_embedding_bag _embedding_bag_forward_only")
def _bags(*values: Any) -> Sequence[Tensor]:
    settings: Any = [*values[:-1], None if values[-1] < 0 else values[-1]]  # The last is the padding row.
    return torch.embedding_bag(*settings)


@implements("_embedding_bag_backward")
def _bags_backward(grad: Tensor, indices: Tensor, offsets: Tensor, *rest: Any) -> Tensor:
    _, sizes, winners, rows, by_frequency, mode, sparse, scales, padding_idx = rest
    shape, has_last = (rows, grad.size(1)), len(offsets) > len(grad)
    if mode == MAXIMUM:
        return grad.new_zeros(shape).scatter_add_(0, winners.long(), grad.masked_fill(sizes[: len(grad), None] == 0, 0))
    settings = by_frequency, mode, sparse, scales, has_last, padding_idx
    return transposed(lambda table: _bags(table, indices, offsets, *settings)[0], grad, shape)


@implements("_embedding_bag_per_sample_weights_backward")
def _scales_backward(grad: Tensor, table: Tensor, indices: Tensor, offsets: Tensor, *rest: Any) -> Tensor:
    _, mode, padding_idx = rest

    def forward(scales: Tensor) -> Tensor:
        return _bags(table, indices, offsets, False, mode, False, scales, len(offsets) > len(grad), padding_idx)[0]

    return transposed(forward, grad, indices.shape)
