"""Copies a script's objects to a unit whose code is that of their own, with some changes."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from ..._core import Tensor
from ..torchscript.modules import RecursiveScriptModule
from ..torchscript.objects import EnumMember, NamedTuple, ScriptObject, attribute
from ..torchscript.unit import Unit


def replaced_in_code(pattern: str, replace: Callable[[str], str], source: str) -> str:
    """Strings are left as they are."""
    either = rf"""("(?:[^"\\\n]|\\.)*")|{pattern}"""
    return re.sub(either, lambda found: found[1] or replace(found[0]), source, flags=re.MULTILINE)


class Copier:
    """`renamed` gives the new name of a class, and `tensor` what a tensor becomes."""

    def __init__(self, old: Unit, new: Unit, renamed: Callable[[str], str], tensor: Callable[[Tensor], Tensor]) -> None:
        self._old, self._new, self._renamed, self._tensor = old, new, renamed, tensor
        self._copies: dict[int, tuple[Any, Any]] = {}  # With the original, whose id must not be used again.

    def copy(self, value: Any) -> Any:
        """What is shared stays so."""
        if id(value) not in self._copies:
            self._copies[id(value)] = self._make(value), value
        return self._copies[id(value)][0]

    def _type_for(self, value: Any) -> Any:
        return self._new.find(self._renamed(value._type.name))

    def _make(self, value: Any) -> Any:
        match value:
            case Tensor():
                return self._tensor(value)
            case ScriptObject():
                return self._instance(value)
            case EnumMember():
                return self._type_for(value).members[value.name]
            case NamedTuple():
                return self._type_for(value).make(*map(self.copy, value))
            case list() | tuple():
                return type(value)(map(self.copy, value))
            case dict():
                return {self.copy(key): self.copy(each) for key, each in value.items()}
        return value

    def _instance(self, value: ScriptObject) -> ScriptObject:
        if value._type.unit is not self._old:
            raise RuntimeError(f"a {value._type.short_name} was assigned from another script, and cannot be copied")
        kind = self._type_for(value)
        made = RecursiveScriptModule(kind) if kind.is_module else ScriptObject(kind)
        copies = (self.copy(attribute(value, name)) for name in value._type.attributes)
        kind.fill(made, dict(zip(kind.attributes, copies, strict=True)), {})
        if isinstance(value, RecursiveScriptModule):
            made._non_persistent_buffers_set.update(value._non_persistent_buffers_set)
        return made
