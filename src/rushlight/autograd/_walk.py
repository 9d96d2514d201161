"""The backward walk.

Nodes run from the newest to the oldest. A node is newer than everything that it feeds, so when its turn comes, all of
its gradients have arrived. A leaf gets its gradient as soon as the last node that feeds it has run.
"""

from __future__ import annotations

import os
from _thread import RLock
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from .. import _core
from .._core import Node, Tensor, holds_alone
from .._dispatch.callbacks import hook, watched, watchers
from .._dispatch.definitions import IndexedGrad
from .._dispatch.shown import showing
from ._ending import ending

Edge = tuple[Node, int]
Grads = list[Any]
# After so many additions a 16-bit gradient is summed in float32, as for a weight that every step of a loop uses.
# The few of a residual connection are not worth the casts.
MOST_SHORT_ADDITIONS = 3
# Large additions release the GIL, and threads may share a leaf.
_accumulation = RLock()
os.register_at_fork(after_in_child=_accumulation._at_fork_reinit)  # type: ignore[attr-defined]


@hook
def conform_gradient(grad: Tensor, shape: _core.Size, dtype: Any, device: Any) -> Tensor:
    """Undo the broadcasting, promotion and move that the forward pass applied to an input."""
    if grad.shape != shape:
        # The sum of short floats may need the range of a wider input.
        grad = (grad if grad.dtype is dtype else grad.to(grad.dtype._computed_as)).sum_to_size(shape)
    if grad.dtype is dtype and grad.device is device:
        return grad
    return (grad if dtype.is_complex else grad.real).to(device=device, dtype=dtype)


@hook
class AccumulateGrad(Node):
    """The end of the graph at a leaf."""

    __slots__ = ()

    @property
    def variable(self) -> Tensor:
        """The leaf."""
        return self._saved()[0]

    def _sequence_nr(self) -> int:
        """As in PyTorch the largest there is, since a leaf takes its gradient as soon as it can."""
        return 2**64 - 1

    def _backward(self, grads: Grads) -> tuple[()]:
        leaf = self._saved()[0]
        if grads[0] is not None and leaf.requires_grad:
            add_to_grad(leaf, grads, 0)
        return ()


def present_moment() -> Node:
    """A node that all later ones sort before."""
    moment = Node()
    moment._connect([])
    return moment


def add_to_grad(tensor: Tensor, grads: Grads, index: int) -> None:
    """Add `grads[index]` to `tensor.grad`, which is laid out as the tensor is and shares memory with nothing."""
    if tensor.grad is None and _core.would_dispatch([tensor, grads[index]]):
        tensor.grad = _own_copy(grads[index], tensor)
        return
    if tensor.grad is None:
        if holds_alone(grads, index) and grads[index].stride() == tensor.stride() and not grads[index].requires_grad:
            tensor.grad = _core.detach(grads[index])
            return
        first = _core.empty_like(tensor, tensor.grad_dtype or grads[index].dtype, tensor.device).copy_(grads[index])
        if tensor.grad is None:  # Another thread may have got there during the copy.
            tensor.grad = first
            return
    if _core.is_grad_enabled() or (tensor.grad._is_sparse_layout and not grads[index]._is_sparse_layout):
        tensor.grad = tensor.grad + grads[index]
    else:
        with _accumulation:
            # If it stayed deferred, every leaf would hold on to two gradients.
            _core.compute(tensor.grad.add_(grads[index]))


def _own_copy(grad: Tensor, tensor: Tensor) -> Tensor:
    """The gradient makes the copy, so that a wrapper stays one and a plain tensor does not become one."""
    if grad._is_sparse_layout:
        return grad._cloned()  # type: ignore[attr-defined]
    if tensor._is_sparse_layout or grad.stride() == tensor.stride() or not _core.is_dense(tensor):
        return grad.clone()
    return grad.new_empty_strided(tensor.shape, tensor.stride()).copy_(grad)


class Walk:
    """The nodes from `roots` to `targets` or to every leaf, and the gradients that have reached them."""

    remaining: Iterator[Node]  # Those whose turn has not come.

    def __init__(self, roots: Sequence[Edge], targets: Sequence[Edge] | None) -> None:
        self.arrived: dict[Node, Grads] = {}
        self.short_additions: dict[Node, int] = {}
        self.has_sparse = False
        # The nodes that must get gradients, and those of them that must run. None stands for all.
        self.wanted: set[Node] | None = None
        self.running: set[Node] = set()
        starts = [node for node, _ in roots]
        if targets is None:
            self.order: Sequence[Node] = _core.backward_order(starts, None)
            return
        wanted = self.wanted = {node for node, _ in targets}
        reached = _core.backward_order(starts, max(wanted))
        for node in reversed(reached):
            if any(after in wanted for after, _ in node.next_functions):
                wanted.add(node)
                self.running.add(node)
        self.order = [node for node in reached if node in wanted]

    def deliver(self, edges: Sequence[tuple[Any, int]], grads: Grads, sources: Grads) -> None:
        """`sources` are the gradients from which `grads` were made."""
        wanted = self.wanted
        for (node, index), grad in zip(edges, grads, strict=True):
            if node is None or (wanted is not None and node not in wanted):
                continue
            totals = self.arrived.get(node)
            if totals is None:
                totals = self.arrived[node] = [None] * node._output_count
            elif totals[index] is not None and (wide := totals[index].dtype._computed_as) is not totals[index].dtype:
                additions = self.short_additions[node] = self.short_additions.get(node, 0) + 1
                if additions > MOST_SHORT_ADDITIONS:
                    totals[index] = totals[index].to(wide)
            if type(grad) is IndexedGrad:
                _add_indexed_grad(totals, index, grad, node, sources)
                continue
            if type(grad) is not Tensor and getattr(grad, "_is_sparse_layout", False):
                self.has_sparse = True
            if totals[index] is None:
                totals[index] = grad
            elif grad is not None:
                totals[index] = totals[index].add_(grad) if _is_reusable(totals, index) else totals[index] + grad

    def take(self, node: Node) -> Grads:
        """The gradients of the node's results, once all have arrived."""
        grads = self.arrived.pop(node)
        if self.short_additions and self.short_additions.pop(node, 0) > MOST_SHORT_ADDITIONS:
            return [grad if grad is None else grad.to(node._output_form(at)[1]) for at, grad in enumerate(grads)]
        return grads


def _is_reusable(totals: Grads, index: int) -> bool:
    return holds_alone(totals, index) and not _core.is_grad_enabled()


def _add_indexed_grad(totals: Grads, index: int, indexed: IndexedGrad, node: Node, sources: Grads) -> None:
    if _core.would_dispatch([*sources, totals[index]]):
        whole = _whole_gradient(indexed, next(each for each in sources if each is not None), *node._output_form(index))
        totals[index] = whole if totals[index] is None else totals[index] + whole
        return
    if _is_reusable(totals, index):
        indexed.add_into(totals[index])
        return
    shape, dtype, device = node._output_form(index)
    total = _core.empty(shape, dtype if totals[index] is None else totals[index].dtype, device).zero_()
    indexed.add_into(total)
    totals[index] = total if totals[index] is None else total.add_(totals[index])


def _whole_gradient(indexed: IndexedGrad, source: Tensor, shape: _core.Size, dtype: Any, device: Any) -> Tensor:
    """The source makes the zeros, so that they are a wrapper if it is one."""
    if indexed.shown and (aten := showing(source)):
        return conform_gradient(indexed.shown(aten, shape), shape, dtype, device)
    total = source.new_zeros(shape, dtype=dtype, device=device)
    indexed.add_into(total)
    return total


def walk_back(
    roots: Sequence[Edge],
    grads: Grads,
    retain_graph: bool,
    targets: Sequence[Edge] | None,
    accumulates: bool,
    may_defer: bool = False,
) -> dict[Edge, Tensor]:
    """Send `grads` back from `roots`, and return what reaches `targets`. Without targets, every leaf accumulates.

    With `may_defer`, the first node that was made under `compile` turns deferral on, and the caller must turn it off.
    """
    walk, outer = Walk(roots, targets), ending.walk
    walk.remaining = iter(walk.order)
    try:
        ending.walk = walk
        walk.deliver(roots, grads, grads)
        return _run_nodes(walk, retain_graph, targets, accumulates, may_defer)
    finally:
        ending.walk = outer


def _run_nodes(
    walk: Walk, retain_graph: bool, targets: Sequence[Edge] | None, accumulates: bool, may_defer: bool
) -> dict[Edge, Tensor]:
    wanted, running = walk.wanted, walk.running
    found: dict[Edge, Tensor] = {}
    if targets is not None:
        ends, last_nodes = set(targets), {node for node, _ in targets}
        running |= {node for node in last_nodes if accumulates and type(node) is AccumulateGrad}
    for node in walk.remaining:
        grads = walk.take(node)
        if node._was_compiled and may_defer:
            _core.thread_state.defers = True
        hooks = node._hooks
        if hooks is not None:
            hooks.on_arrival(grads)
        if wanted is not None:
            if not accumulates and node in last_nodes:
                found.update({(node, index): grad for index, grad in enumerate(grads) if (node, index) in ends})
            if node not in running:
                continue
        if walk.has_sparse:
            grads[:] = [each._for_node(node) if each is not None and each._is_sparse_layout else each for each in grads]
        if hooks is None and not watchers:
            results = node._differentiate(grads, wanted)
        else:
            step = node._differentiate if hooks is None else partial(hooks.around, node)
            results = watched("derivative", partial(step, grads, wanted), node, grads)
        walk.deliver(node.next_functions, results, grads)
        del results  # A gradient that nothing else holds can be added to in place.
        if not retain_graph:
            node._release()
    return found
