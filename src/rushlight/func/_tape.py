"""One run of a function, recorded so that it can be differentiated in either mode.

There is only the ordinary graph. A transform marks its inputs with nodes of its own, so nested transforms cannot
confuse their derivatives. Under `vmap` it repeats the inputs for each sample, without copying, and so one ordinary
backward pass gives every sample's gradient.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .. import _core
from .._core import Node, Tensor
from .._dispatch.modes import Rank, modes_at
from .._kinds.batched import batch_all, levels_of, unbatch_all
from .._ops.create import ones_like, zeros_like
from .._tensor.nested import map_tensors
from ..autograd._walk import AccumulateGrad, Edge, present_moment
from ..autograd.grad_mode import enable_grad
from ..overrides import TorchFunctionMode
from ._levels import only_levels, open_levels
from ._walks import Gate, send_back


def gated(tensor: Tensor, *, gradients: bool, tangents: bool) -> Tensor:
    """An alias through which only one kind of derivative passes."""
    gate = Gate()
    gate.passes_gradients, gate.passes_tangents = gradients, tangents
    with enable_grad():
        return batch_all(gate.alias(tensor._all_samples), levels_of([tensor]))


class KeepingTangents(TorchFunctionMode):
    """`no_grad` does not stop the forward mode, so what is computed from newer history than this is still recorded."""

    def __init__(self) -> None:
        self.start = present_moment()

    def _may_have_tangent(self, value: Any) -> bool:
        if type(value) in (tuple, list):
            return any(map(self._may_have_tangent, value))
        node = value._all_samples.grad_fn if isinstance(value, Tensor) else None
        return node is not None and node < self.start

    def __torch_function__(
        self, func: Callable[..., Any], types: Sequence[type], args: Any = (), kwargs: Any = None
    ) -> Any:
        if (
            _core.is_grad_enabled()
            or "out" in kwargs
            or not hasattr(func, "_definition")
            or not self._may_have_tangent((*args, *kwargs.values()))
        ):
            return func(*args, **kwargs)

        def shielded(result: Tensor) -> Tensor:
            is_new = result.requires_grad and not any(result is each for each in args)
            return gated(result, gradients=False, tangents=True) if is_new else result

        with enable_grad():
            return map_tensors(shielded, func(*args, **kwargs))


def _is_in_forward_mode() -> bool:
    return any(isinstance(mode, KeepingTangents) for mode in modes_at(Rank.FUNCTION_MODE))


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
        gate.is_watched = True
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
            if type(node) is Gate and not node.passes_gradients and not _is_in_forward_mode():
                continue
            reached.add(node)
            unvisited += [after for after, _ in node.next_functions]
        self._inside |= reached
        return False

    def is_wanted(self, tensors: Sequence[Tensor]) -> bool:
        """Whether what is derived from the tensors needs a history."""
        return _core.is_grad_enabled() and any(map(self._leads_outside, tensors))

    def released(self, value: Any) -> Any:
        """A result, without the history that only this transform needed."""
        is_private = isinstance(value, Tensor) and value.requires_grad and not self.is_wanted([value])
        return value.detach() if is_private else value

    def _send(
        self,
        outputs: Sequence[Tensor | None],
        seeds: Sequence[Tensor | None],
        targets: Sequence[Edge],
        retain_graph: bool,
        create_graph: bool,
        transposes: bool = False,
    ) -> list[Tensor | None]:
        with only_levels(level for level in open_levels() if level not in self.levels):
            return send_back(outputs, seeds, targets, retain_graph, create_graph, transposes)

    def _rows(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        with enable_grad():
            return [unbatch_all(each, self.levels) for each in tensors]

    def _seeds(self, vectors: Sequence[Tensor], models: Sequence[Tensor]) -> list[Tensor]:
        rows = [unbatch_all(each, self.levels) for each in vectors]
        return [each.to(model.device, model.dtype) for each, model in zip(rows, models, strict=True)]

    def _handed_back(self, found: Sequence[Tensor | None], create_graph: bool) -> list[Tensor | None]:
        results = [each if each is None else batch_all(each, self.levels) for each in found]
        return [self.released(each) if create_graph else each for each in results]

    def pull_back(
        self, outputs: Sequence[Tensor], cotangents: Sequence[Tensor], retain_graph: bool, create_graph: bool
    ) -> list[Tensor]:
        """The product of the cotangents and the Jacobian: one gradient for each input."""
        rows, targets = self._rows(outputs), [(gate, 0) for gate in self.gates]
        found = self._send(rows, self._seeds(cotangents, rows), targets, retain_graph, create_graph)
        filled = [zeros_like(input) if each is None else each for each, input in zip(found, self.inputs, strict=True)]
        return self._handed_back(filled, create_graph)  # type: ignore[return-value]

    def linearized(self, outputs: Sequence[Tensor]) -> Callable[[Sequence[Tensor]], list[Tensor | None]]:
        """The product of the Jacobian and tangents: one for each output, or None if it is independent of the inputs."""
        rows, gates = self._rows(outputs), [Gate() for _ in outputs]
        seeds = [gate.alias(ones_like(each)) for gate, each in zip(gates, rows, strict=True)]
        slopes = self._send(rows, seeds, [(gate, 0) for gate in self.gates], True, True, transposes=True)

        def push_forward(tangents: Sequence[Tensor]) -> list[Tensor | None]:
            create_graph = self.is_wanted([*outputs, *tangents])
            found = self._send(
                slopes, self._seeds(tangents, self.inputs), [(gate, 0) for gate in gates], True, create_graph
            )
            return self._handed_back(found, create_graph)

        return push_forward
