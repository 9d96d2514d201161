"""`autograd.grad` where batches are involved."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._core import Tensor
from .._kinds.batched import batch, batch_all, levels_of, unbatch, unbatch_all
from .._kinds.batching import routes as routes  # It gives batched tensors their rules.
from .._kinds.batching.levels import Level, only_levels, open_levels
from .._ops.memory.create import ones
from ._batched_walk import send_back
from ._seeds import edges_of, seed_for


def grad_under_vmap(
    outputs: Sequence[Tensor], inputs: Sequence[Tensor], grads: Sequence[Any], retain_graph: bool, create_graph: bool
) -> list[Tensor | None]:
    """The inputs must vary wherever the outputs do, since their gradients would otherwise be summed over samples."""
    levels = levels_of(outputs)
    if any(levels_of([each]) != levels for each in inputs):
        raise RuntimeError(
            "vmap: autograd.grad() needs inputs that are batched as the outputs are; use torch.func.grad"
        )
    if len(grads) != len(outputs):
        raise RuntimeError(f"got {len(grads)} gradients for {len(outputs)} outputs")
    edges_of(tuple(each._all_samples for each in outputs), "output")
    seeds = []
    for output, seed in zip(outputs, grads, strict=True):
        if seed is None and output.numel() == 1 and output.dtype.is_floating_point:
            seed = ones(output.shape, dtype=output.dtype, device=output.device)
        seeds.append(unbatch_all(seed_for(output, seed), levels))
    rows, targets = (
        [unbatch_all(each, levels) for each in outputs],
        edges_of(tuple(each._all_samples for each in inputs), "input"),
    )
    with only_levels(level for level in open_levels() if level not in levels):
        found = send_back(rows, seeds, targets, retain_graph, create_graph)
    return [each if each is None else batch_all(each, levels) for each in found]


def grad_for_each_row(
    outputs: Sequence[Tensor], inputs: Sequence[Tensor], grads: Sequence[Any], retain_graph: bool, create_graph: bool
) -> list[Tensor | None]:
    sizes = [len(each) if isinstance(each, Tensor) and each.ndim else 0 for each in grads]
    if len(set(sizes)) != 1 or not sizes[0]:
        raise RuntimeError(f"batched gradients must be tensors with one first size above 0, but the sizes are {sizes}")
    level = Level(sizes[0], "same")
    with level:
        found = grad_under_vmap(outputs, inputs, [batch(each, level) for each in grads], retain_graph, create_graph)
        return [each if each is None else unbatch(each, level) for each in found]
