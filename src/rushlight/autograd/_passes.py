"""Questions about the backward pass that is running, and hooks that wait for several of its gradients."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from itertools import count
from operator import length_hint
from typing import Any

from .. import _core
from .._core import Node, Tensor
from ..utils.hooks import RemovableHandle
from ._ending import ending
from ._hooks import Arrival
from ._walk import Walk

# What is known of a pass is found out only when it is asked for.
_counter = count()
_numbers: weakref.WeakKeyDictionary[Walk, int] = weakref.WeakKeyDictionary()
_reached: weakref.WeakKeyDictionary[Walk, set[Node]] = weakref.WeakKeyDictionary()


def _current_graph_task_id() -> int:
    """A number for the running backward pass, or -1."""
    return -1 if ending.walk is None else _numbers.setdefault(ending.walk, next(_counter))


def _current_autograd_node() -> Node | None:
    """The node whose turn it is, or None outside a backward pass."""
    walk = ending.walk
    return None if walk is None else walk.order[-1 - length_hint(walk.remaining)]


def _will_engine_execute_node(node: Node) -> bool:
    """Whether the running backward pass reaches this node."""
    walk = ending.walk
    if walk is None:
        raise RuntimeError("_will_engine_execute_node(): no backward pass is running")
    if not isinstance(node, Node):
        raise RuntimeError(f"_will_engine_execute_node(): expected a grad_fn, got {type(node).__name__}")
    if walk not in _reached:
        _reached[walk] = set(walk.order)
    return node in _reached[walk]


def _finder_of_node(tensor: Tensor) -> Callable[[], Node | None]:
    """It holds nothing, since the node holds the hook. A leaf has another node in each graph."""
    if tensor.grad_fn is not None:
        return weakref.ref(tensor.grad_fn)
    reference = weakref.ref(tensor)
    return lambda: None if (leaf := reference()) is None else _core.gradient_target(leaf)


class _WaitForAll:
    def __init__(self, tensors: Sequence[Tensor], function: Callable[..., Any]) -> None:
        self.function, self.finders = function, list(map(_finder_of_node, tensors))
        # For each pass that is under way, how many gradients it brings, and those that have come.
        self.passes: weakref.WeakKeyDictionary[Walk, tuple[int, dict[int, Any]]] = weakref.WeakKeyDictionary()

    def __call__(self, position: int, grad: Tensor | None) -> None:
        if (walk := ending.walk) not in self.passes:
            nodes = (find() for find in self.finders)
            self.passes[walk] = sum(node is not None and _will_engine_execute_node(node) for node in nodes), {}
        expected, arrived = self.passes[walk]
        arrived[position] = grad
        if len(arrived) == expected:
            del self.passes[walk]
            self.function([arrived.get(at) for at in range(len(self.finders))])


class _WaitForAny:
    def __init__(self, tensors: Sequence[Tensor], function: Callable[..., Any]) -> None:
        self.function = function
        self.served: weakref.WeakSet[Walk] = weakref.WeakSet()

    def __call__(self, position: int, grad: Tensor | None) -> None:
        if grad is not None and ending.walk not in self.served:
            self.served.add(ending.walk)
            self.function(grad)


class _Handles(RemovableHandle):
    def __init__(self, handles: Sequence[RemovableHandle]) -> None:
        self.handles = tuple(handles)

    def remove(self) -> None:
        for handle in self.handles:
            handle.remove()

    def __getstate__(self) -> tuple[Any, ...]:
        return self.handles

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.handles = state


def register_multi_grad_hook(
    tensors: Sequence[Tensor], fn: Callable[..., Any], *, mode: str = "all"
) -> RemovableHandle:
    """Call `fn` once in each backward pass that reaches one of `tensors`.

    In the mode "all" it gets the list of their gradients, once all have come, with None for those that the pass does
    not compute. In the mode "any" it gets the first that comes, and tensors that require none are left out.
    """
    if mode not in ("all", "any"):
        raise ValueError(f"register_multi_grad_hook(): mode must be 'all' or 'any', not {mode!r}")
    tensors = [each for each in tensors if mode == "all" or each.requires_grad]
    if not all(each.requires_grad for each in tensors):
        raise RuntimeError("register_multi_grad_hook(): one of the tensors does not require gradients")
    waiting = (_WaitForAll if mode == "all" else _WaitForAny)(tensors, fn)
    return _Handles([each.register_hook(Arrival(waiting, at)) for at, each in enumerate(tensors)])
