"""Descriptions of how a tensor would lie across ranks. Libraries make them on import, though nothing here takes one."""

from __future__ import annotations

from dataclasses import dataclass


class Placement:
    """The base of the others."""


@dataclass(frozen=True)
class Replicate(Placement):
    """Each rank holds all of it."""


@dataclass(frozen=True)
class Shard(Placement):
    """Each rank holds a part of the dimension `dim`."""

    dim: int


@dataclass(frozen=True)
class Partial(Placement):
    """Each rank holds one term of a reduction."""

    reduce_op: str = "sum"
