"""Reads the list of ATen's schemas, each when its operator is first named."""

from __future__ import annotations

from collections import defaultdict
from functools import cache
from pathlib import Path

from .._dispatch.schema import FunctionSchema


@cache
def lines() -> dict[str, list[str]]:
    """By operator, its overloads. A line holds a schema, a bar, and tags."""
    found = defaultdict(list)
    for line in Path(__file__).with_name("schemas.txt").read_text(encoding="ascii").splitlines():
        if not line.startswith("#"):
            found[line.partition("(")[0].partition(".")[0]].append(line)
    return dict(found)


@cache
def overloads_of(name: str) -> dict[FunctionSchema, list[str]]:
    """Each schema of that name, with its tags."""
    parts = (line.rpartition(" |") for line in lines().get(name, ()))
    return {FunctionSchema(f"aten::{text}"): tags.split() for text, _, tags in parts}
