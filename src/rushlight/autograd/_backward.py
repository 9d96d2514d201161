"""`backward` and `grad`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from .. import _core
from .._base.errors import refuse_foreign
from .._base.generators import vmapped
from .._base.scopes import Setting
from .._core import Node, Tensor
from .._names.publish import overridable
from ._ending import ending, preparations
from ._seeds import edges_of, seed_for
from ._walk import Edge, walk_back

Tensors = Tensor | Edge | Sequence[Tensor | Edge]
Inputs = Tensors | Mapping[str, Tensor]
MaybeTensors = Tensor | Sequence[Tensor | None] | None


def _as_tuple(tensors: Any) -> tuple[Any, ...]:
    if isinstance(tensors, Tensor):
        return (tensors,)
    if hasattr(tensors, "ownership_token"):
        tensors = (tensors,)
    if not isinstance(tensors, tuple | list):
        refuse_foreign(tensors)
    return tuple(tensors.values() if hasattr(tensors, "keys") else tensors)


def _as_tensors(tensors: Any) -> tuple[Any, ...]:
    """Each `GradientEdge` becomes a tensor of one cell that has its form and its history."""
    if isinstance(tensors, Tensor):
        return (tensors,)
    return tuple([_at_edge(*each[:2]) if hasattr(each, "ownership_token") else each for each in _as_tuple(tensors)])


def _at_edge(node: Node, index: int) -> Tensor:
    if not isinstance(node, Node):
        raise TypeError(f"a GradientEdge must hold a node, not {type(node).__name__}")
    shape, dtype, device = node._output_form(index)
    return _core.with_history(_core.expand(_core.empty((), dtype, device), shape), node, index)


def _is_batched(value: Any) -> bool:
    return isinstance(value, Tensor) and value._is_batched


def _run(
    outputs: Tensors,
    grads: MaybeTensors,
    retain_graph: bool | None,
    create_graph: bool,
    targets: list[Edge] | None,
    accumulates: bool,
) -> dict[Edge, Tensor]:
    outputs = _as_tensors(outputs)
    given = (None,) * len(outputs) if grads is None else _as_tuple(grads)
    if len(given) != len(outputs):
        raise RuntimeError(f"got {len(given)} gradients for {len(outputs)} outputs")
    if targets == []:
        raise RuntimeError("the list of inputs is empty")
    roots = edges_of(outputs, "output")
    retains = create_graph if retain_graph is None else retain_graph
    outer = ending.callbacks, ending.own_callbacks, ending.accumulates
    own: list[Any] = []
    ending.callbacks, ending.own_callbacks, ending.accumulates = own if outer[0] is None else outer[0], own, accumulates
    try:
        for prepare in preparations:
            prepare()
        found = _walk(roots, outputs, given, retains, create_graph, targets, accumulates)
        for callback in own:
            with Setting(_core.thread_state, grad_enabled=create_graph):
                callback()
        return found
    finally:
        ending.callbacks, ending.own_callbacks, ending.accumulates = outer


def _walk(
    roots: list[Edge],
    outputs: Sequence[Tensor],
    given: Sequence[Tensor | None],
    retain_graph: bool,
    create_graph: bool,
    targets: list[Edge] | None,
    accumulates: bool,
) -> dict[Edge, Tensor]:
    state = _core.thread_state
    outer, was_deferring = (state.grad_enabled, state.overrides_enabled, state.modes), state.defers
    state.grad_enabled, state.overrides_enabled, state.modes, state.defers = create_graph, False, None, False
    try:
        firsts = list(map(seed_for, outputs, given))
        return walk_back(roots, firsts, retain_graph, targets, accumulates, may_defer=True)
    finally:
        state.grad_enabled, state.overrides_enabled, state.modes = outer
        has_deferred, state.defers = state.defers, was_deferring
        if has_deferred and not was_deferring:
            _core.materialize(())


def backward(
    tensors: Tensors,
    grad_tensors: MaybeTensors = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    inputs: Inputs | None = None,
) -> None:
    """Add the gradients of `tensors` to the `grad` of every leaf that they depend on, or only of `inputs`.

    `grad_tensors` weighs each element; a single number needs none. Saved tensors are freed on the way unless
    `retain_graph` is set. `create_graph` records the pass itself, for higher derivatives.
    """
    if _core.thread_state.modes:
        keywords = {"grad_tensors": grad_tensors, "retain_graph": retain_graph, "create_graph": create_graph}
        if _core.offer(backward, [], (_as_tuple(tensors),), {**keywords, "inputs": inputs}) is not NotImplemented:
            return
    targets = None
    if inputs is not None:
        inputs = _as_tuple(inputs)
        targets = edges_of(_as_tensors(inputs), "input")
        for each in inputs:
            if isinstance(each, Tensor):
                each.retain_grad()
    _run(tensors, grad_tensors, retain_graph, create_graph, targets, True)


def _tensor_backward(
    self: Tensor,
    gradient: Tensor | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Inputs | None = None,
) -> None:
    """Add this tensor's gradient to the `grad` of every leaf that it depends on. See `autograd.backward`."""
    backward(self, gradient, retain_graph, create_graph, inputs=inputs)


_tensor_backward.__name__ = "backward"
overridable(_tensor_backward)


def grad(
    outputs: Tensors,
    inputs: Inputs,
    grad_outputs: MaybeTensors = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> Any:
    """The gradient of `outputs` with respect to each of `inputs`: a tuple, or for a dict a dict. No `grad` changes.

    An input that the outputs do not depend on is an error, unless `allow_unused` (None) or `materialize_grads` (zeros).
    With `is_grads_batched`, each row of `grad_outputs` has its own results, which are stacked.
    """
    if _core.thread_state.modes:
        given = outputs, inputs, grad_outputs, retain_graph, create_graph, only_inputs, allow_unused, is_grads_batched
        if (answer := _core.offer(grad, [], given, {"materialize_grads": materialize_grads})) is not NotImplemented:
            return answer
    if not only_inputs:
        raise NotImplementedError("grad(): only_inputs=False is not supported")
    if materialize_grads and allow_unused is False:
        raise ValueError("grad(): materialize_grads=True contradicts allow_unused=False")
    names, inputs = list(inputs) if hasattr(inputs, "keys") else None, _as_tensors(inputs)
    outputs, retains = _as_tensors(outputs), create_graph if retain_graph is None else retain_graph
    seeds = (None,) * len(outputs) if grad_outputs is None else _as_tuple(grad_outputs)
    call = outputs, inputs, seeds, retains, create_graph
    if is_grads_batched or (vmapped.levels and any(_is_batched(each) for each in (*outputs, *inputs, *seeds))):
        from ._batched_grad import grad_for_each_row, grad_under_vmap

        results = (grad_for_each_row if is_grads_batched else grad_under_vmap)(*call)
    else:
        targets = edges_of(inputs, "input")
        found = _run(outputs, seeds, retains, create_graph, targets, False)
        results = [found.get(edge) for edge in targets]
    for position, input in enumerate(inputs):
        if results[position] is None and materialize_grads:
            results[position] = input.new_zeros(input.shape, requires_grad=create_graph)
        elif results[position] is None and not allow_unused:
            raise RuntimeError(
                f"grad(): the outputs do not depend on input {position}; pass allow_unused=True to get None for it"
            )
    return tuple(results) if names is None else dict(zip(names, results, strict=True))
