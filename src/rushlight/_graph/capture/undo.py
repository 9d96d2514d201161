"""Puts back what a captured program has changed: its inputs, its modules, and the random generator."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..._base.generators import default_generator
from ..._base.layouts import strided
from ..._core import Tensor
from ...nn.modules.module import Module
from .translation import has_symbols, hints_of


class Undo:
    def __init__(self, root: Module | None) -> None:
        self._root = root
        self._modules = list(root.named_modules()) if root is not None else []
        tables = [table for _, module in self._modules for table in (vars(module), module._parameters, module._buffers)]
        self._tables: list[tuple[dict[str, Any], dict[str, Any]]] = [(table, dict(table)) for table in tables]
        self._random_state = default_generator.get_state()
        self._watched: dict[Any, list[Tensor]] = {}
        self._saved: list[tuple[Tensor, Tensor]] = []

    def watch(self, tensor: Tensor) -> None:
        """It was there before the program ran."""
        if tensor.layout is strided and not tensor.is_quantized:
            self._watched.setdefault(id(tensor.untyped_storage()), []).append(tensor)

    def save(self, tensor: Tensor) -> None:
        """Its memory is about to be written."""
        for each in self._watched.pop(id(tensor.untyped_storage()), ()) if tensor.layout is strided else ():
            self._saved.append((each, each.detach().clone()))

    def again(self) -> Undo:
        """For a further run, which may write what this one did, and any buffer."""
        undo = Undo(self._root)
        undo._saved = self._saved.copy()
        for buffer in self._root.buffers() if self._root is not None else ():
            undo.watch(buffer)
            undo.save(buffer)
        return undo

    def assigned_buffers(self) -> Iterator[tuple[str, Any, Any]]:
        """The path, the old value and the new one of each buffer that the program has replaced."""
        return self._assigned(self._tables[2::3])

    def assigned_attributes(self) -> Iterator[tuple[str, Any, Any]]:
        return self._assigned(self._tables[::3])

    def _assigned(self, tables: list[Any]) -> Iterator[tuple[str, Any, Any]]:
        for (prefix, _), (table, before) in zip(self._modules, tables, strict=True):
            for name, value in table.items():
                if value is not before.get(name):
                    yield f"{prefix}.{name}".removeprefix("."), before.get(name), value

    def restore_values(self) -> None:
        for tensor, elements in self._saved:
            tensor.data.copy_(elements)
        default_generator.set_state(self._random_state)

    def restore(self) -> None:
        self.restore_values()
        for table, before in self._tables:
            table.clear()
            table.update(before)

    def forget_symbols(self) -> None:
        """In place of `restore`: the changes stay, but the sizes that modules have kept become plain numbers."""
        for table, before in self._tables[::3]:
            changed = {name: value for name, value in table.items() if value is not before.get(name)}
            table.update({name: hints_of(value) for name, value in changed.items() if has_symbols(value)})
