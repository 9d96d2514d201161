"""Backward walks for transforms, whose gradients may be batched."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

from .. import _core
from .._base.scopes import Setting
from .._core import Node, Tensor, set_tangents, tangents_of
from .._dispatch.definitions import IndexedGrad
from .._kinds.batched import batch_all, levels_of, spread, unbatch_all
from .._kinds.batching.levels import Level, only_levels
from .._ops.memory.create import zeros
from .._ops.shape.join import stack
from ._walk import Edge, Grads, Walk, walk_back


def pruned(tensor: Tensor, keeps_history: Callable[[Tensor], bool]) -> Tensor:
    """The tensor with its tangents. Each of them that has a history loses it, unless it `keeps_history`."""
    rows = tensor._all_samples
    tangents, is_cut = tangents_of(rows), rows.requires_grad and not keeps_history(rows)
    if not tangents:
        return tensor.detach() if is_cut else tensor
    alias = rows.detach() if is_cut else rows.view_as(rows)
    kept = {
        level: each if level.is_recorded else each.replaced(pruned(each.value, keeps_history))
        for level, each in tangents.items()
    }
    set_tangents(alias, kept)
    return batch_all(alias, levels_of([tensor]))


def _zeros_at(node: Node, index: int, batches: Sequence[int]) -> Tensor:
    shape, dtype, device = node._output_form(index)
    return zeros((*batches, *shape), dtype=dtype, device=device)


class _BatchedWalk:
    """It records, since only then do all rules keep to operators, and drops the record at once if it is unwanted."""

    def __init__(self, levels: list[Level], create_graph: bool) -> None:
        self.levels, self.sizes, self.create_graph = levels, [level.size for level in levels], create_graph

    def run(self, roots: list[Edge], seeds: Grads, retain_graph: bool, targets: Sequence[Edge]) -> dict[Edge, Tensor]:
        walk, ends, found = Walk(roots, targets), set(targets), {}
        walk.deliver(roots, seeds, seeds)
        for node in walk.order:
            grads = walk.take(node)
            if node._hooks is not None:
                node._hooks.on_arrival(grads)
            found.update({(node, index): grad for index, grad in enumerate(grads) if (node, index) in ends})
            if walk.wanted and node in walk.running:
                walk.deliver(node.next_functions, self.differentiate(node, grads, walk.wanted), grads)
                if not retain_graph:
                    node._release()
        return found

    def differentiate(self, node: Node, grads: Grads, wanted: set[Node]) -> Grads:
        def step(grads: Grads) -> Grads:
            hooks = node._hooks
            return node._differentiate(grads, wanted) if hooks is None else hooks.around(node, grads, wanted)

        if (function := getattr(node, "_forward_cls", None)) is None:
            results = step(grads)
        else:
            # A function of the older form, without `setup_context`, was not written with batches in mind.
            is_older = function.setup_context is None and not function.generate_vmap_rule
            with Setting(_core.thread_state, grad_enabled=self.create_graph):
                results = self._one_by_one(step, grads) if is_older and all(self.sizes) else step(grads)
        return [self._whole(each, *edge) for each, edge in zip(results, node.next_functions, strict=True)]

    def _one_by_one(self, step: Callable[[Grads], Grads], grads: Grads) -> Grads:
        rows = [each if each is None else unbatch_all(each, self.levels) for each in grads]
        with only_levels(()):
            found = [
                step([each if each is None else each[at] for each in rows]) for at in product(*map(range, self.sizes))
            ]
        return [
            None if column[0] is None else batch_all(stack(column).unflatten(0, self.sizes), self.levels)
            for column in zip(*found, strict=True)
        ]

    def _whole(self, grad: Any, node: Any, index: int) -> Any:
        if type(grad) is IndexedGrad:
            indexed, grad = grad, batch_all(_zeros_at(node, index, self.sizes), self.levels)
            indexed.add_into(grad)
        elif grad is not None:
            grad = self.spread(grad)
        return grad if grad is None or self.create_graph else pruned(grad, lambda each: False)

    def spread(self, grad: Tensor) -> Tensor:
        """Rules write one gradient into a tensor modelled on another, so all must have the same levels."""
        return grad if levels_of([grad]) == self.levels else spread(grad, self.levels)


def send_back(
    outputs: Sequence[Tensor | None],
    seeds: Sequence[Tensor | None],
    targets: Sequence[Edge],
    retain_graph: bool,
    create_graph: bool,
) -> list[Tensor | None]:
    """What reaches each target from ordinary tensors `outputs`, whose `seeds` may be batched."""
    pairs = zip(outputs, seeds, strict=True)
    live = [
        (output, seed) for output, seed in pairs if output is not None and seed is not None and output.requires_grad
    ]
    if not live or not targets:
        return [None] * len(targets)
    roots: list[Any] = [(_core.gradient_target(output), output.output_nr) for output, _ in live]
    grads, levels = [seed for _, seed in live], levels_of(seeds)
    records = create_graph or bool(levels)
    with Setting(_core.thread_state, grad_enabled=records, overrides_enabled=bool(levels), modes=None):
        if levels:
            walk = _BatchedWalk(levels, create_graph)
            found = walk.run(roots, list(map(walk.spread, grads)), retain_graph, targets)
        else:
            found = walk_back(roots, grads, retain_graph, targets, False)
    return [found.get(edge) for edge in targets]
