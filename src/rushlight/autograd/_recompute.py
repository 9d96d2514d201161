"""Frees what the nodes of one call saved, and gets it back by running the call again.

The graph stays as it is. A node that has lost its tensors passes its work to its twin in the second run's graph.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from .. import _core
from .._core import Node
from .._tensor.nested import tensors_in
from ._walk import AccumulateGrad, Grads


class CheckpointError(RuntimeError):
    """A checkpointed function did something else when it was run again."""


def present_moment() -> Node:
    """A node that all later ones sort before."""
    moment = Node()
    moment._connect([])
    return moment


def _following(node: Node) -> list[Any]:
    return [after for after, _ in node.next_functions]


def _form(node: Node) -> list[Any]:
    return [node._output_form(index) for index in range(node._output_count)]


def _has_lost_tensors(node: Node) -> bool:
    try:
        node._saved()
    except RuntimeError:
        return True
    return False


class Step(NamedTuple):
    """How to find a node: by an edge of the node of an earlier step, or with `parent` None by a result."""

    parent: int | None
    position: int
    name: str
    form: list[Any] | None
    is_stripped: bool


class Region:
    """It holds none of the first run's nodes, so it dies with them, and with it the call's arguments."""

    def __init__(self, run_again: Callable[[], Any], checks_forms: bool) -> None:
        self.run_again, self.checks_forms = run_again, checks_forms
        self.steps: list[Step] = []
        self.twins: dict[int, Node] = {}
        self.is_recorded = False

    def strip(self, results: Any, start: Node) -> None:
        """Free the tensors of the nodes that lead to `results` and were made after `start`."""
        pending: list[tuple[int | None, int, Any]] = [
            (None, position, each.grad_fn) for position, each in enumerate(tensors_in(results))
        ]
        seen = set()
        while pending:
            parent, position, node = pending.pop()
            if node is None or node in seen or type(node) is AccumulateGrad or not node < start:
                continue
            seen.add(node)
            index, following = len(self.steps), _following(node)
            node._release()
            is_stripped = _has_lost_tensors(node)
            if is_stripped:
                stand_in = StandIn(self, index, following)
                vars(node).update(_differentiate=stand_in.differentiate, _release=stand_in.release)
            self.steps.append(
                Step(parent, position, node.name(), _form(node) if self.checks_forms else None, is_stripped)
            )
            pending += [(index, position, after) for position, after in enumerate(following)]

    def take_twin(self, index: int) -> Node:
        # Twins that a recorded pass left over are part of its graph, so another kind of pass must not free them.
        if index not in self.twins or self.is_recorded != _core.is_grad_enabled():
            self.twins, self.is_recorded = self._find_twins(), _core.is_grad_enabled()
        return self.twins.pop(index)

    def _find_twins(self) -> dict[int, Node]:
        start = present_moment()
        roots = [each.grad_fn for each in tensors_in(self.run_again())]
        found: list[Node] = []
        for step in self.steps:
            choices = roots if step.parent is None else _following(found[step.parent])
            twin = choices[step.position] if step.position < len(choices) else None
            if twin is None or twin.name() != step.name or (step.is_stripped and not twin < start):
                raise CheckpointError(f"the checkpointed function did not repeat its step {step.name} when run again")
            if step.form is not None and step.form != _form(twin):
                raise CheckpointError(
                    f"the checkpointed function's step {step.name} gave {step.form}, but {_form(twin)} when run again"
                )
            found.append(twin)
        return {index: twin for index, twin in enumerate(found) if self.steps[index].is_stripped}


class StandIn:
    """Takes the place of two methods of a node that has lost its tensors."""

    def __init__(self, region: Region, index: int, following: list[Any]) -> None:
        self.region: Region | None = region
        self.index, self.following = index, following

    def differentiate(self, grads: Grads, wanted: set[Node] | None) -> Grads:
        if self.region is None:
            raise RuntimeError(
                "cannot go backward through a checkpoint a second time: its inputs were freed by the first pass. "
                "Give that pass retain_graph=True"
            )
        twin = self.region.take_twin(self.index)
        pairs = list(zip(self.following, _following(twin), strict=False))
        if len(pairs) != len(self.following) or any(ours is not None and theirs is None for ours, theirs in pairs):
            raise CheckpointError(f"an input of {twin.name()} no longer required gradients when it was run again")
        results = twin._differentiate(grads, wanted and {theirs for ours, theirs in pairs if ours in wanted})
        if not _core.is_grad_enabled():
            twin._release()
        return results

    def release(self) -> None:
        self.region = None
