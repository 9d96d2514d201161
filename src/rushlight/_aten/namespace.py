"""`ops.aten` and `ops.prim`, whose operators are made when they are first named."""

from __future__ import annotations

from collections.abc import Iterator
from operator import attrgetter
from types import SimpleNamespace
from typing import Any

from .._dispatch.overloads import OpOverload, OpOverloadPacket, Tag
from .._dispatch.schema import FunctionSchema
from .kernels import Kernel
from .listing import lines, overloads_of


def _overload(schema: FunctionSchema, words: list[str]) -> OpOverload:
    tags = [Tag[each] for each in (*words, "pt2_compliant_tag") if each != "composite"]
    return OpOverload(schema, Kernel(schema), tags, "composite" in words)


class _Aten:
    name = __name__ = "aten"

    def __getattr__(self, name: str) -> Any:
        if name not in lines():
            raise AttributeError(f"ops.aten has no operator {name!r}")
        overloads = (_overload(*each) for each in overloads_of(name).items())
        return vars(self).setdefault(name, OpOverloadPacket(f"aten::{name}", overloads))

    def __dir__(self) -> list[str]:
        return list(lines())

    def __iter__(self) -> Iterator[str]:
        return iter(lines())

    def __repr__(self) -> str:
        return "<module 'torch.ops.aten'>"


def _attribute(name: str, kind: str) -> OpOverloadPacket:
    schema, read = FunctionSchema(f"prim::{name}(Tensor a) -> {kind}"), attrgetter(name)
    return OpOverload(schema, lambda a: read(a), is_composite=True).overloadpacket


aten: Any = _Aten()
# Subclasses name these in their tables of handlers.
prim = SimpleNamespace(device=_attribute("device", "Device"), layout=_attribute("layout", "Layout"))
