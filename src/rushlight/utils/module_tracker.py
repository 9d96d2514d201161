"""Follows which modules are running, in the forward and the backward pass."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any, Self
from weakref import WeakKeyDictionary

from .._core import Tensor, is_grad_enabled
from ..autograd import graph
from ..autograd._ending import ending, queue_callback
from ..nn.modules.module import Module, register_module_forward_hook, register_module_forward_pre_hook
from ._pytree import tree_leaves

__all__ = ["ModuleTracker"]


class ModuleTracker:
    """Inside its `with` block, `parents` names the running modules: by their paths from the outermost one's class."""

    def __init__(self) -> None:
        self._names: WeakKeyDictionary[Module, str] = WeakKeyDictionary()
        self._forward, self._backward = Counter[str](), set[str]()
        self._handles: list[Any] = []

    @property
    def parents(self) -> set[str]:
        """Their names, and "Global"."""
        return {"Global", *+self._forward, *self._backward}

    @property
    def is_bw(self) -> bool:
        """Whether a backward pass is running."""
        return ending.callbacks is not None

    def _name(self, module: Module) -> str:
        if module not in self._names:
            self._names.update({each: name for name, each in module.named_modules(prefix=type(module).__name__)})
        return self._names[module]

    def _after_gradients(self, values: Any, action: Callable[[], None]) -> None:
        tensors = [each for each in tree_leaves(values) if isinstance(each, Tensor) and each.requires_grad]
        if tensors and is_grad_enabled():
            self._handles.append(graph.register_multi_grad_hook(tensors, lambda grads: action()))

    def _before_call(self, module: Module, inputs: Any) -> None:
        name = self._name(module)
        self._forward[name] += 1
        self._after_gradients(inputs, lambda: self._backward.discard(name))

    def _after_call(self, module: Module, inputs: Any, outputs: Any) -> None:
        name = self._name(module)
        self._forward -= Counter([name])

        def enter_backward() -> None:
            # No gradient marks the end of a module whose inputs need none.
            if not self._backward:
                queue_callback(self._backward.clear)
            self._backward.add(name)

        self._after_gradients(outputs, enter_backward)

    def __enter__(self) -> Self:
        self._handles += [
            register_module_forward_pre_hook(self._before_call),
            register_module_forward_hook(self._after_call, always_call=True),
        ]
        return self

    def __exit__(self, *exception: object) -> None:
        while self._handles:
            self._handles.pop().remove()
