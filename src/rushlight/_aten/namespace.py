"""Makes ATen's operators from the list of their schemas, each when it is first named."""

from __future__ import annotations

from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any

from .._dispatch.overloads import OpOverload, OpOverloadPacket, Tag
from .._dispatch.schema import FunctionSchema
from .kernels import Kernel


@cache
def _lines() -> dict[str, list[str]]:
    """By operator, its overloads. A line holds a schema, a bar, and tags."""
    lines = defaultdict(list)
    for line in Path(__file__).with_name("schemas.txt").read_text(encoding="ascii").splitlines():
        if not line.startswith("#"):
            lines[line.partition("(")[0].partition(".")[0]].append(line)
    return dict(lines)


def _overload(line: str) -> OpOverload:
    text, _, words = line.rpartition(" |")
    schema, tags = FunctionSchema(f"aten::{text}"), words.split()
    return OpOverload(schema, Kernel(schema), [Tag[each] for each in tags if each != "composite"], "composite" in tags)


class _Aten:
    name = __name__ = "aten"

    def __getattr__(self, name: str) -> Any:
        if name not in _lines():
            raise AttributeError(f"ops.aten has no operator {name!r}")
        return vars(self).setdefault(name, OpOverloadPacket(f"aten::{name}", map(_overload, _lines()[name])))

    def __dir__(self) -> list[str]:
        return list(_lines())

    def __iter__(self) -> Any:
        return iter(_lines())


aten: Any = _Aten()
