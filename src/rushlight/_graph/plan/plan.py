"""A rewritten graph with its tapes: one for each set of shapes that it has met lately."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..._aten.namespace import aten
from ..._base.layouts import strided
from ..._base.scopes import Setting
from ..._core import Tensor, cpu, thread_state
from ..._tensor.subclasses import has_dispatch
from ...fx.graph import CodeGen, Graph
from ...fx.graph_module import GraphModule
from ...fx.node import Node
from ..compile import run
from ..interpreting import InterpretedModule
from ..symbols import is_symbolic
from .passes import rewrite
from .rewriter import Rewriter, draws, form_of

KEPT_TAPES = 64


class OtherPath(Exception):
    """The inputs are not those for which the graph was made."""


def _require(condition: Any, message: str) -> None:
    if not condition:
        raise OtherPath(message)


def _is_replayable(node: Node) -> bool:
    """A tape would repeat a random draw, and leave out whatever Python a custom operator runs."""
    return node.op != "call_function" or (
        getattr(node.target, "namespace", "aten") in ("aten", "higher_order") and not draws(node)
    )


def _fits(value: Any, form: Any) -> bool:
    if not isinstance(form, Tensor):
        return not isinstance(value, Tensor)
    if not isinstance(value, Tensor) or not value.is_cpu or has_dispatch(value) or value.layout is not strided:
        return False
    sizes = zip(value.shape, form.shape, strict=False)
    return (value.dtype, value.ndim) == (form.dtype, form.ndim) and all(
        is_symbolic(own) or own == size for size, own in sizes
    )


def signature_of(inputs: Sequence[Any]) -> tuple[Any, ...]:
    return tuple([(each.shape, each.stride()) if isinstance(each, Tensor) else (type(each), each) for each in inputs])


class _Tape(NamedTuple):
    native: Any  # None where the graph needs Python between its kernels.
    others: dict[int, Any]  # The results that are no tensors, by place.


class Plan:
    """`attributes` are what the graph's `get_attr` nodes read. Unless it `is_frozen`, those tensors are inputs too.

    With `has_guards` a failed assertion on sizes raises `OtherPath`, as do inputs of other dtypes or ranks.
    """

    def __init__(
        self,
        graph: Graph,
        attributes: dict[str, Any],
        is_frozen: bool,
        shared: dict[Any, Any],
        has_guards: bool = False,
    ) -> None:
        graph = copy.deepcopy(graph)
        graph.set_codegen(CodeGen())
        inner = [each for module in attributes.values() if isinstance(module, GraphModule) for each in module.modules()]
        self._is_replayable = all(
            _is_replayable(node) for each in (graph, *(each.graph for each in inner)) for node in each.nodes
        )
        with Setting(thread_state, grad_enabled=False, defers=False):
            rewrite(rewriter := Rewriter(graph, attributes, is_frozen, shared))
        # What is left of the tensors among the attributes comes after the inputs.
        self.paths: list[str] = []
        first = next(node for node in graph.nodes if node.op != "placeholder")
        for node in graph.find_nodes(op="get_attr"):
            if isinstance(attributes[node.target], Tensor):
                self.paths.append(node.target)
                node.op, node.target = "placeholder", node.name
                first = first.next if first is node else first
                first.prepend(node)
        for node in graph.find_nodes(op="call_function", target=aten._assert_scalar.default) if has_guards else ():
            node.target = _require
        placeholders = graph.find_nodes(op="placeholder")
        tensors = [node for node in placeholders if isinstance(form_of(node), Tensor)]
        self.written = [at for at, node in enumerate(tensors) if node in rewriter.written]
        self._forms = [form_of(node) for node in placeholders]
        self.module = InterpretedModule(attributes, graph)
        self.tapes: dict[Any, _Tape] = {}

    def __call__(self, signature: Any, inputs: Sequence[Any], state: Sequence[Tensor]) -> list[Any]:
        """`state` has the tensor at each of `paths`."""
        tensors = [*(each for each in inputs if isinstance(each, Tensor)), *state]
        tape = self.tapes.pop(signature, None)
        if tape and tape.native and (replayed := cpu.replay(tape.native, tensors)) is not None:
            results = list(replayed)
        else:
            tape, results = self._record([*inputs, *state], tensors, self._is_replayable and (not tape or tape.native))
        self.tapes[signature] = tape
        for stale in list(self.tapes)[:-KEPT_TAPES] if len(self.tapes) > KEPT_TAPES else ():
            self.tapes.pop(stale, None)
        for at, value in tape.others.items():
            results.insert(at, value)
        return results

    def _record(self, inputs: list[Any], tensors: list[Tensor], may_tape: Any) -> tuple[_Tape, list[Any]]:
        def compute() -> list[Tensor]:
            results = run(True, self.module._run, inputs)
            others.update((at, each) for at, each in enumerate(results) if not isinstance(each, Tensor))
            return [each for each in results if isinstance(each, Tensor)]

        _require(all(map(_fits, inputs, self._forms)), "the inputs have other dtypes, ranks or devices")
        others: dict[int, Any] = {}
        with Setting(thread_state, grad_enabled=False, defers=False):
            results, native = cpu.record_tape(compute, tensors, self.written) if may_tape else (compute(), None)
        return _Tape(native, others), list(results)
