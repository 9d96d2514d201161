"""One run of a function, recorded so that it can be differentiated in reverse mode.

There is only the ordinary graph. A transform marks its inputs with nodes of its own, so nested transforms cannot
confuse their derivatives. Under `vmap` it repeats the inputs for each sample, without copying, and so one ordinary
backward pass gives every sample's gradient.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .. import _core
from .._core import Node, Tensor
from .._kinds.batched import batch_all, unbatch_all
from .._kinds.batching.levels import only_levels, open_levels
from .._kinds.dual import with_tangents
from .._ops.memory.create import zeros_like
from ..autograd._batched_walk import pruned, send_back
from ..autograd._walk import AccumulateGrad
from ..autograd.grad_mode import enable_grad


class Gate(Node):
    """Stands between a transform's input and the alias that the function gets."""

    is_watched = True  # Whether the transform is still running.

    def alias(self, tensor: Tensor) -> Tensor:
        alias = _core.without_history(tensor)
        self._connect([tensor if _core.is_grad_enabled() else None])
        self._add_output(alias, True, False)
        return alias

    def _backward(self, grads: list[Any]) -> list[Any]:
        return grads


class Tape:
    """Watch the inputs, run the function, close the tape, and then ask for derivatives."""

    def __init__(self) -> None:
        self.levels = [level for level in open_levels() if level.is_mapped]
        self.inputs: list[Tensor] = []
        self.gates: list[Gate] = []
        self._watched_outside: list[tuple[Tensor, int]] = []
        self._inside: set[Node] = set()

    def watch(self, tensor: Tensor) -> Tensor:
        """The alias of an input that the function is to get."""
        rows, gate = unbatch_all(tensor, self.levels), Gate()
        if rows.requires_grad and _core.is_grad_enabled():
            self._watched_outside.append((rows, rows._version))
        self.gates.append(gate)
        self.inputs.append(gate.alias(rows))
        return batch_all(self.inputs[-1], self.levels)

    def close(self) -> None:
        for gate in self.gates:
            gate.is_watched = False
        if any(rows._version != version for rows, version in self._watched_outside):
            raise RuntimeError("a transformed function wrote in place to an input that has a history; clone() it first")

    def _leads_outside(self, tensor: Tensor) -> bool:
        """Whether ordinary autograd, or a transform around this one, could ask for the tensor's derivative."""
        reached: set[Node] = set()
        unvisited = [_core.gradient_target(tensor._all_samples)]
        while unvisited:
            node = unvisited.pop()
            if node is None or node in reached or node in self._inside:
                continue
            if type(node) is AccumulateGrad or (type(node) is Gate and node.is_watched and node not in self.gates):
                return True
            reached.add(node)
            unvisited += [after for after, _ in node.next_functions]
        self._inside |= reached
        return False

    def is_wanted(self, tensors: Sequence[Tensor]) -> bool:
        """Whether what is derived from the tensors needs a history."""
        return _core.is_grad_enabled() and any(
            self._leads_outside(each) for tensor in tensors for each in with_tangents(tensor)
        )

    def released(self, value: Any) -> Any:
        """A result, without the history that only this transform needed."""
        if not isinstance(value, Tensor):
            return value
        return pruned(value, lambda each: _core.is_grad_enabled() and self._leads_outside(each))

    def pull_back(
        self, outputs: Sequence[Tensor], cotangents: Sequence[Tensor], retain_graph: bool, create_graph: bool
    ) -> list[Tensor]:
        """The product of the cotangents and the Jacobian: one gradient for each input."""
        with enable_grad():
            rows = [unbatch_all(each, self.levels) for each in outputs]
        pairs = zip(cotangents, rows, strict=True)
        seeds = [unbatch_all(each, self.levels).to(model.device, model.dtype) for each, model in pairs]
        with only_levels(level for level in open_levels() if level not in self.levels):
            found = send_back(rows, seeds, [(gate, 0) for gate in self.gates], retain_graph, create_graph)
        filled = [zeros_like(input) if each is None else each for each, input in zip(found, self.inputs, strict=True)]
        results = [batch_all(each, self.levels) for each in filled]
        return list(map(self.released, results)) if create_graph else results
