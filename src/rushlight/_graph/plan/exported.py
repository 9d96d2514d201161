"""Runs an exported program through a plan. Its weights stay where they are, so any change to them is seen."""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from ..._core import Tensor, may_have_tangents, thread_state
from ...fx.graph_module import GraphModule
from .plan import OtherPath, Plan, signature_of


class PlannedProgram:
    def __init__(self, module: GraphModule) -> None:
        attributes = {node.target: attrgetter(node.target)(module) for node in module.graph.find_nodes(op="get_attr")}
        is_plain = all(node.op in ("get_attr", "output") or "val" in node.meta for node in module.graph.nodes)
        self._plan = Plan(module.graph, attributes, False, {}) if is_plain else None
        self._read = attrgetter("training", "training", *self._plan.paths) if self._plan else None

    def __call__(self, module: GraphModule, inputs: Sequence[Any]) -> Any:
        """None if the call is for the graph as it was exported."""
        if not self._plan or not self._read:
            return None
        state = self._read(module)[2:]
        given = [each for each in inputs if isinstance(each, Tensor)]
        if (thread_state.grad_enabled and any(each.requires_grad for each in (*given, *state))) or may_have_tangents(
            given
        ):
            return None
        try:
            return (
                tuple(self._plan(signature_of(inputs), inputs, state))
                if all(type(each) is Tensor for each in given)
                else None
            )
        except OtherPath:
            return None
