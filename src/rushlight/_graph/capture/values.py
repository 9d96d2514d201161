"""What a capture knows of each tensor: its node, its form, and the sizes that Python gets for it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NoReturn, cast
from weakref import ref

from ..._aten.namespace import aten
from ..._base.layouts import strided
from ..._base.scopes import Setting
from ..._core import Size, Tensor, thread_state
from ...fx.node import Node, map_aggregate
from ...nn.modules.module import Module
from ..abstract import FakeTensor
from ..expressions import Expression
from ..symbols import Owner, is_symbolic, symbolic
from . import frames
from .probes import Form, Probes, static_form
from .scopes import Scope, Value, description_of
from .undo import Undo


class CaptureError(RuntimeError):
    """The graph would not do what the program does."""

    within: Sequence[str] = ()  # The operators whose parts were being captured, outermost first.


class _ByIdentity(dict[int, Any]):
    """An entry ends with its object, so a capture keeps no more tensors alive than the program does."""

    def find(self, key: object) -> Any:
        return self.get(id(key), (None, None))[1]

    def put(self, key: object, value: Any) -> Any:
        place = id(key)
        self[place] = ref(key, lambda _: self.pop(place, None)), value
        return value


class Values:
    kind: str
    _mode: Any

    def __init__(self, root: Module | None, probes: Probes) -> None:
        self.root, self.probes, self.undo = root, probes, Undo(root)
        self.scope = self.outermost = Scope()
        self.is_running = False
        self.constants: set[str] = set()  # The paths that `root` does not have.
        self._failure: Exception | None = None
        self._values, self._by_memory = _ByIdentity(), _ByIdentity()
        self._paths: dict[int, str] = {}
        self._state: set[int] = set()
        for prefix, module in root.named_modules() if root is not None else ():
            for name, member in (*module._parameters.items(), *module._buffers.items(), *vars(module).items()):
                if isinstance(member, Tensor):
                    self._paths.setdefault(id(member), f"{prefix}.{name}".removeprefix("."))
            self._state.update(map(id, (*module._parameters.values(), *module._buffers.values())))

    @contextmanager
    def paused(self) -> Iterator[None]:
        with Setting(self, is_running=False), Setting(thread_state, modes=None, capture=None):
            yield

    def refuse(self, reason: str) -> NoReturn:
        self._failure = CaptureError(f"{self.kind}: {reason}\n  {frames.users_line()}")
        self._failure.within = [each.__name__ for each in self._mode.opened]
        raise self._failure

    def add_constant(self, tensor: Tensor) -> Tensor:
        path = self._paths.get(id(tensor))
        if path is None:
            path = self.outermost.unused_path("lifted_tensor", lambda path: hasattr(self.root, path))
            self.constants.add(path)
        with self.paused():
            self.undo.watch(tensor)
            value = self.bind(tensor, self.outermost.attribute(path, tensor), static_form(tensor))
        value.is_constant = id(tensor) not in self._state and not tensor.requires_grad
        return tensor

    def bind(
        self, tensor: Tensor, node: Node, form: Form, sizes: Sequence[Expression] | None = None, related: Any = ()
    ) -> Value:
        """From now on `node` stands for `tensor`."""
        own = [
            size if isinstance(size, int) else self._read_from(node, size, tensor.shape[dim], aten.sym_size.int, dim)
            for dim, size in enumerate(self.probes.sizes_of(form, tensor.ndim, related) if sizes is None else sizes)
        ]
        node.meta["val"] = FakeTensor.like(tensor, [*map(description_of, own)])
        value = self._values.put(tensor, Value(ref(tensor), node, form, Size(own), _cells_of(tensor)))
        memory = _memory_of(tensor)
        (self._by_memory.find(memory) or self._by_memory.put(memory, [])).append(value)
        return value

    def _read_from(self, node: Node, expression: Expression, hint: int, target: Any, *arguments: int) -> Any:
        number = symbolic(expression, hint, cast(Owner, self))  # `Capture` adds the rest of an owner.
        number.source = target, (node, *arguments)
        return number

    def sharers_of(self, tensor: Tensor) -> Sequence[Value]:
        """The values over the same memory."""
        return self._by_memory.find(_memory_of(tensor)) or ()

    def find(self, tensor: Tensor) -> Value | None:
        """None for a tensor that the program has not been given or made by an operator."""
        if value := self._values.find(tensor):
            return value
        sharers = self.sharers_of(tensor) if id(tensor) not in self._paths else ()
        if not sharers or all(each.node.op == "get_attr" for each in sharers):
            return None
        # `Function.apply`, `as_subclass` and `Parameter` make aliases without an operator.
        with self.paused():
            for value in reversed(sharers):
                if value.cells == _cells_of(tensor):
                    sharers.append(alias := replace(value, reference=ref(tensor)))  # type: ignore[attr-defined]
                    return self._values.put(tensor, alias)
        self._refuse_outside("a view that was made without an operator")

    def value_of(self, tensor: Tensor) -> Value:
        if value := self.find(tensor):
            return value
        if self._mode.opened and id(tensor) not in self._paths and id(tensor) not in self._mode.given:
            self._refuse_outside("a tensor that was made without an operator")
        return self._values.find(self.add_constant(tensor))

    def _refuse_outside(self, what: str) -> NoReturn:
        opened = self._mode.opened
        self.refuse(f"{opened[0].__name__}() cannot be captured" if opened else f"{what} cannot be captured")

    def is_constant(self, tensor: Tensor) -> bool:
        return self.value_of(tensor).is_constant

    def operands(self, call: Any) -> Any:
        def operand(leaf: Any) -> Any:
            if isinstance(leaf, Tensor):
                return self.value_of(leaf)
            return leaf.hint if is_symbolic(leaf) and leaf.owner is not self else leaf

        return map_aggregate(call, operand)

    # The native core asks these.

    def sizes_of(self, tensor: Tensor) -> Size:
        if tensor._is_batched:
            return tensor._rows.shape[1:]  # type: ignore[attr-defined]
        if value := self.find(tensor):
            return value.sizes
        with self.paused():
            return tensor.shape

    def length_of(self, tensor: Tensor) -> int:
        size = self.sizes_of(tensor)[0]
        return size._fixed("length") if is_symbolic(size) else size  # type: ignore[attr-defined]

    def numel_of(self, tensor: Tensor) -> int:
        return math.prod(self.sizes_of(tensor))

    def _layout_of(self, tensor: Tensor, plain: Callable[[], Any], target: Any, *arguments: int) -> Any:
        value = self.find(tensor)
        with self.paused():
            if not value or value.form.is_static:
                return plain()
            return self._read_from(value.node, self.probes.new_symbol(), plain(), target, *arguments)

    def strides_of(self, tensor: Tensor) -> tuple[int, ...]:
        read = [lambda dim=dim: tensor.stride(dim) for dim in range(tensor.ndim)]
        return tuple(self._layout_of(tensor, each, aten.sym_stride.int, dim) for dim, each in enumerate(read))

    def offset_of(self, tensor: Tensor) -> int:
        return self._layout_of(tensor, tensor.storage_offset, aten.sym_storage_offset.default)


def _memory_of(tensor: Tensor) -> object:
    return Tensor.untyped_storage(tensor) if tensor.layout is strided and not tensor.is_quantized else tensor


def _cells_of(tensor: Tensor) -> Any:
    return (tensor.dtype, tensor._layout) if _memory_of(tensor) is not tensor else None


def alias_of(tensor: Tensor) -> Tensor:
    return tensor[...] if tensor.layout is strided else tensor.detach()
