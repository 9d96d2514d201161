"""Operators that take or give lists of tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import rushlight as torch

from ..._base.typing import Tensor
from ..kernels import implements


def _spread(name: str, tensors: Sequence[Tensor]) -> Any:
    return getattr(torch, name)(*tensors)


for _name in "block_diag", "broadcast_tensors", "cartesian_prod", "chain_matmul":
    implements(_name)(partial(_spread, _name))
implements("_stack")(torch.stack)


@implements("_foreach_clone")
def _clones(tensors: Sequence[Tensor], *, memory_format: Any) -> list[Tensor]:
    return [each.clone(memory_format=memory_format) for each in tensors]


@implements("histogramdd")
def _histogramdd(input: Tensor, bins: Any, range: Any, weight: Tensor | None, density: bool) -> tuple[Tensor, Any]:
    counts, edges = torch.histogramdd(input, bins, range=range, weight=weight, density=density)
    return counts, list(edges)


@implements("_histogramdd_bin_edges")
def _bin_edges(input: Tensor, bins: Any, **options: Any) -> Sequence[Tensor]:
    return torch.histogramdd(input, bins, **options)[1]


@implements("_histogramdd_from_bin_cts _histogramdd_from_bin_tensors")
def _bin_counts(input: Tensor, bins: Any, **options: Any) -> Tensor:
    return torch.histogramdd(input, bins, **options)[0]


def _by_position(name: str) -> Callable[..., Any]:
    return lambda *values: getattr(torch, name)(*values)


# The function tells a packed sequence from a padded one by its arguments.
for _name in "gru", "lstm", "rnn_relu", "rnn_tanh":
    implements(f"{_name}.data")(_by_position(_name))


@implements("pad_sequence")
def _pad_sequence(sequences: list[Tensor], batch_first: bool, value: float, side: str) -> Tensor:
    return torch.nn.utils.rnn.pad_sequence(sequences, batch_first, value, side)
