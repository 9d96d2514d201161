"""Hooks on tensors and on nodes, `retain_grad`, and calling a node."""

from __future__ import annotations

import weakref
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

from .. import _core
from .._core import Node, Tensor
from .._dispatch.callbacks import hook
from .._names.publish import attribute, method
from ..utils.hooks import RemovableHandle
from ._walk import AccumulateGrad, Grads

Table = OrderedDict[int, Callable[..., Any]]


class Arrival(partial[None]):
    """A tensor's hook that is also called if the pass brings the tensor no gradient."""


class Hooks:
    """Everything that hangs on one node. A leaf keeps its own, since its node lives only as long as a graph does."""

    def __init__(self) -> None:
        self.on_results: dict[int, Table] = {}
        self.retained: dict[int, weakref.ref[Tensor]] = {}
        self.before: Table = OrderedDict()
        self.after: Table = OrderedDict()
        self.after_accumulation: Table | None = None

    def on_arrival(self, grads: Grads) -> None:
        for index, table in tuple(self.on_results.items()):
            for function in tuple(table.values()):
                if grads[index] is None and type(function) is not Arrival:
                    continue
                replaced = function(grads[index])
                grads[index] = grads[index] if replaced is None else _checked(replaced, grads[index])
        for index, reference in tuple(self.retained.items()):
            if grads[index] is not None and (tensor := reference()) is not None:
                tensor.grad = grads[index].clone() if tensor.grad is None else tensor.grad + grads[index]

    def around(self, node: Node, grads: Grads, wanted: set[Node] | None) -> Grads:
        for function in tuple(self.before.values()):
            grads = _replaced(function(tuple(grads)), grads)
        # A node may write to a gradient that nothing else holds.
        incoming = tuple(grads) if (after := tuple(self.after.values())) else ()
        results = node._differentiate(grads, wanted)
        if self.after_accumulation and isinstance(node, AccumulateGrad):
            for function in tuple(self.after_accumulation.values()):
                function(node.variable)
        for function in after:
            results = [_as_tensor(result, *edge) for result, edge in zip(results, node.next_functions, strict=True)]
            results = _replaced(function(tuple(results), incoming), results)
        return results


def _as_tensor(grad: Any, node: Any, index: int) -> Tensor | None:
    if grad is None or isinstance(grad, Tensor):
        return grad
    total = _core.empty(*node._output_form(index)).zero_()
    grad.add_into(total)
    return total


def _checked(new: Any, old: Tensor | None) -> Any:
    if new is not None and not isinstance(new, Tensor):
        raise TypeError(f"a hook must return tensors or None, not {type(new).__name__}")
    if new is not None and old is not None and (new.shape, new.dtype, new.device) != (old.shape, old.dtype, old.device):
        raise RuntimeError(
            f"a hook turned a gradient of shape {list(old.shape)} and {old.dtype} into one of shape "
            f"{list(new.shape)} and {new.dtype}"
        )
    return new


def _replaced(new: Any, old: Grads) -> Grads:
    if new is not None and len(new) != len(old):
        raise RuntimeError(f"a hook returned {len(new)} gradients in place of {len(old)}")
    return old if new is None else [_checked(*pair) for pair in zip(new, old, strict=True)]


def _hooks_of(node: Any) -> Hooks:
    if type(node) is AccumulateGrad:
        return _hooks_of_leaf(node.variable)
    if node._hooks is None:
        node._hooks = Hooks()
    return node._hooks


def _hooks_of_leaf(leaf: Tensor) -> Hooks:
    hooks = vars(leaf).setdefault("_leaf_hooks", Hooks())
    _core.update_accumulator(leaf)
    return hooks


def _target_of(tensor: Tensor, action: str) -> Node:
    node = _core.gradient_target(tensor)
    if node is None:
        raise RuntimeError(f"{action}(): the tensor does not require gradients")
    return node


def _add(table: Table, function: Callable[..., Any]) -> RemovableHandle:
    handle = RemovableHandle(table)
    table[handle.id] = function
    return handle


@method
def register_hook(self: Tensor, hook: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
    """Call `hook` with this tensor's gradient whenever it is computed. What the hook returns replaces it."""
    return _add(_hooks_of(_target_of(self, "register_hook")).on_results.setdefault(self.output_nr, OrderedDict()), hook)


@method
def register_post_accumulate_grad_hook(self: Tensor, hook: Callable[[Tensor], None]) -> RemovableHandle:
    """Call `hook` with this leaf whenever its `grad` has been updated."""
    if not self.is_leaf:
        raise RuntimeError("register_post_accumulate_grad_hook(): the tensor is not a leaf")
    hooks = _hooks_of(_target_of(self, "register_post_accumulate_grad_hook"))
    if hooks.after_accumulation is None:
        hooks.after_accumulation = OrderedDict()
    return _add(hooks.after_accumulation, hook)


def _existing_hooks(tensor: Tensor) -> Hooks | None:
    return tensor.grad_fn._hooks if tensor.grad_fn else vars(tensor).get("_leaf_hooks")


def _hooks_for_table(tensor: Tensor, table: Table | None) -> Hooks | None:
    """Where a table of hooks goes that is assigned to a tensor, which need not require gradients yet."""
    if table is None:
        return _existing_hooks(tensor)
    if not isinstance(table, dict):
        raise TypeError(f"expected a dict of hooks or None, not {type(table).__name__}")
    return _hooks_of(tensor.grad_fn) if tensor.grad_fn else _hooks_of_leaf(tensor)


def _get_backward_hooks(self: Tensor) -> Table | None:
    """The hooks of `register_hook`, by their handles' ids."""
    hooks = _existing_hooks(self)
    return hooks.on_results.get(self.output_nr) if hooks else None


def _set_backward_hooks(self: Tensor, table: Table | None) -> None:
    if hooks := _hooks_for_table(self, table):
        hooks.on_results.pop(self.output_nr, None)
        if table is not None:
            hooks.on_results[self.output_nr] = table


def _get_accumulation_hooks(self: Tensor) -> Table | None:
    """The hooks of `register_post_accumulate_grad_hook`, by their handles' ids."""
    hooks = _existing_hooks(self)
    return hooks.after_accumulation if hooks else None


def _set_accumulation_hooks(self: Tensor, table: Table | None) -> None:
    if table and not self.is_leaf:
        raise RuntimeError("only a leaf can have hooks that follow the accumulation of its gradient")
    if hooks := _hooks_for_table(self, table):
        hooks.after_accumulation = table


Tensor._backward_hooks = property(_get_backward_hooks, _set_backward_hooks)
Tensor._post_accumulate_grad_hooks = property(_get_accumulation_hooks, _set_accumulation_hooks)


@method
def retain_grad(self: Tensor) -> None:
    """Keep this tensor's gradient in `grad`, although it is not a leaf."""
    node = _target_of(self, "retain_grad")
    if not self.is_leaf:
        _hooks_of(node).retained[self.output_nr] = weakref.ref(self)


@attribute
def retains_grad(self: Tensor) -> bool:
    """Whether `retain_grad` is in force."""
    hooks = self.grad_fn and self.grad_fn._hooks
    return bool(hooks) and self.output_nr in hooks.retained  # type: ignore[union-attr]


@hook
def explain_missing_grad(tensor: Tensor) -> None:
    if not tensor.retains_grad:
        import warnings

        warnings.warn(
            "The .grad attribute of a Tensor that is not a leaf stays None: backward() fills only those of leaves. "
            "Call retain_grad() on this tensor first, or read the gradient of the leaf that it was computed from",
            stacklevel=2,
        )


@hook
def history_changed(tensor: Tensor, old_node: Node, old_index: int) -> None:
    """After a write, the gradient to retain is that of the new value."""
    if reference := old_node._hooks.retained.pop(old_index, None):
        _hooks_of(tensor.grad_fn).retained[tensor.output_nr] = reference


@hook
def first_recorded(op: Any) -> None:
    from ._saved import declare_attributes

    declare_attributes(op)


def _register_after(self: Node, fn: Callable[..., Any]) -> RemovableHandle:
    """Call `fn(input gradients, output gradients)` after the node runs. It may return new input gradients."""
    return _add(_hooks_of(self).after, fn)


def _register_before(self: Node, fn: Callable[..., Any]) -> RemovableHandle:
    """Call `fn(output gradients)` before the node runs. It may return new ones."""
    return _add(_hooks_of(self).before, fn)


def _call(self: Node, *grads: Tensor | None) -> Any:
    """The gradients of the node's inputs, from those of its results. No hook runs, and nothing is freed."""
    if len(grads) != self._output_count or not all(isinstance(each, Tensor | None) for each in grads):
        raise TypeError(f"{self.name()} takes a tensor or None for each of its {self._output_count} results")
    results = zip(self._differentiate(list(grads), None), self.next_functions, strict=True)
    found = tuple(_as_tensor(result, *edge) for result, edge in results)
    return found[0] if len(found) == 1 else found


def _input_metadata(self: Node) -> tuple[SimpleNamespace, ...]:
    """The form of each gradient that the node takes."""
    return tuple(
        SimpleNamespace(shape=list(shape), dtype=dtype, device=device, is_nested_tensor=False)
        for shape, dtype, device in map(self._output_form, range(self._output_count))
    )


Node.__call__ = _call  # type: ignore[method-assign]
Node._input_metadata = property(_input_metadata)  # type: ignore[assignment]
Node.requires_grad = True
Node.register_hook = _register_after  # type: ignore[method-assign]
Node.register_prehook = _register_before  # type: ignore[method-assign]
