"""Copies a tree of modules, but not its tensors."""

from __future__ import annotations

from collections import OrderedDict
from functools import partial
from types import MethodType
from typing import Any

from ...nn.modules.module import Module
from ..torchscript.modules import ScriptModule


def twin_of(root: Module) -> Module:
    """Each module has its own attributes. Those that lead into the tree, as bound methods do, lead to the twins."""
    members, made = {id(each) for each in root.modules()}, dict[int, Any]()

    def copy(value: Any) -> Any:
        kind = type(value)
        if id(value) in made:
            return made[id(value)]
        if id(value) in members:
            python = getattr(value, "_python", value) if isinstance(value, ScriptModule) else value
            twin = made[id(value)] = made[id(python)] = object.__new__(type(python))
            vars(twin).update(copy(vars(python)))
            return twin
        if kind is MethodType:
            return MethodType(value.__func__, copy(value.__self__))
        if kind is partial:
            return partial(copy(value.func), *copy(value.args), **copy(value.keywords))
        if kind in (dict, OrderedDict):
            return kind((key, copy(each)) for key, each in value.items())
        return kind(map(copy, value)) if kind in (list, tuple, set) else value

    return copy(root)
