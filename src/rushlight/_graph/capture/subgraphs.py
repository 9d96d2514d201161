"""Captures the functions of `cond` and `while_loop`. Each runs once, whatever the example would have chosen."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

from ..._base.scopes import Setting
from ..._core import Tensor, thread_state
from ...fx.graph_module import GraphModule
from ...fx.node import Node
from ...utils._pytree import TreeSpec, tree_flatten, tree_unflatten
from ..symbols import expression_of, hint_of, is_symbolic
from .capture import Capture, alias_of
from .probes import Form
from .scopes import Scope


def _run(
    capture: Capture, function: Callable[..., Any], inputs: Callable[[], Any]
) -> tuple[Scope, list[Any], TreeSpec]:
    def own(result: Any) -> Any:
        """A result must not be an input, which the caller would then have under two names."""
        if not isinstance(result, Tensor):
            return result
        node = capture.value_of(result).node
        return result.clone() if node.graph is not scope.graph or node.op == "placeholder" else result

    with Setting(capture, scope=(scope := Scope(capture.scope))):
        leaves, spec = tree_flatten(function(*inputs()))
        capture.finish(leaves := [own(each) for each in leaves])
    return scope, leaves, spec


def _attach(capture: Capture, scopes: dict[str, Scope]) -> tuple[list[Node], tuple[Node, ...]]:
    """The nodes that read these graphs, and the outer values that all of them take after their own inputs."""
    shared = tuple(dict.fromkeys(node for scope in scopes.values() for node in scope.lifted))
    nodes = []
    for stem, scope in scopes.items():
        for node in shared:
            scope.move_last(scope.reach(node))
        path = capture.scope.unused_path(stem, lambda path: hasattr(capture.root, path))
        nodes.append(capture.scope.attribute(path, GraphModule(scope.attributes, scope.graph)))
    return nodes, shared


def _common_form(capture: Capture, name: str, first: Any, second: Any) -> tuple[Form, list[Any] | None] | None:
    """The form and sizes of a tensor that may be either. None for numbers."""
    if not isinstance(first, Tensor) and not isinstance(second, Tensor):
        return None
    if type(first) in (bool, int, float) or is_symbolic(first) or not isinstance(second, Tensor):
        capture.refuse(f"{name}() must not give a tensor on one path and a number on the other")
    if (first.dtype, first.ndim) != (second.dtype, second.ndim):
        shown = " and ".join(f"{each.dtype} of {each.ndim} dimensions" for each in (first, second))
        capture.refuse(f"{name}() must give tensors that are alike on each path, not {shown}")
    sizes = [[*map(expression_of, capture.sizes_of(each))] for each in (first, second)]
    return (capture.value_of(first).form, sizes[0]) if sizes[0] == sizes[1] else (Form(first.dtype, (), True), None)


def _results(capture: Capture, node: Node, values: Sequence[Any], forms: Sequence[Any]) -> list[Any]:
    results: list[Any] = []
    with capture.paused():
        for at, (value, form) in enumerate(zip(values, forms, strict=True)):
            part = capture.add_node(operator.getitem, (node, at))
            if form:
                results.append(alias_of(value))
                capture.bind(results[-1], part, *form)
            else:
                results.append(None if value is None else capture.data_number(part, hint_of(value)))
    node.meta["val"] = tuple(user.meta["val"] for user in node.users)
    return results


def cond(target: Any, pred: Any, true_fn: Any, false_fn: Any, operands: Sequence[Any]) -> Any:
    capture: Capture = thread_state.capture
    if not isinstance(pred, Tensor) and not is_symbolic(pred):
        return (true_fn if pred else false_fn)(*operands)
    (true, firsts, spec), (false, seconds, other) = (
        _run(capture, each, lambda: operands) for each in (true_fn, false_fn)
    )
    if spec != other:
        capture.refuse("the branches of cond() must return the same structure")
    forms = [_common_form(capture, "cond", *pair) for pair in zip(firsts, seconds, strict=True)]
    graphs, shared = _attach(capture, {"true_graph": true, "false_graph": false})
    node = capture.add_node(target, (capture.operands(pred), *graphs, shared))
    with capture.paused():
        taken = firsts if pred else seconds
    return tree_unflatten(_results(capture, node, taken, forms), spec)


def while_loop(target: Any, cond_fn: Any, body_fn: Any, carried: Sequence[Any], others: Sequence[Any]) -> Any:
    capture: Capture = thread_state.capture
    capture.needs_values()
    leaves, spec = tree_flatten(tuple(carried))

    def carry(at: int, leaf: Any) -> Any:
        node = capture.scope.placeholder(f"carried_{at}")
        if not isinstance(leaf, Tensor):
            return capture.data_number(node, hint_of(leaf))
        value = capture.value_of(leaf)
        with capture.paused():
            capture.bind(own := leaf.detach().clone(), node, value.form, [*map(expression_of, value.sizes)])
        return own

    def inputs() -> tuple[Any, ...]:
        return *tree_unflatten([carry(*each) for each in enumerate(leaves)], spec), *others

    test, (body, updated, _) = _run(capture, cond_fn, inputs)[0], _run(capture, body_fn, inputs)
    if len(updated) != len(leaves):
        capture.refuse(f"the body of while_loop() gives {len(updated)} values for {len(leaves)} carried ones")
    forms = [_common_form(capture, "while_loop", *pair) for pair in zip(leaves, updated, strict=True)]
    if any(form and form[1] is None for form in forms) and capture.kind != "trace":  # A trace knows no shapes.
        capture.refuse("the body of while_loop() must keep the shapes of the carried tensors")
    output = test.graph.output_node()
    output.args = output.args[0]
    graphs, shared = _attach(capture, {"while_loop_cond_graph": test, "while_loop_body_graph": body})
    node = capture.add_node(target, (*graphs, capture.operands(tuple(leaves)), shared))
    with capture.paused():
        last = tree_flatten(target(cond_fn, body_fn, carried, others))[0]
    return tree_unflatten(_results(capture, node, last, forms), spec)
