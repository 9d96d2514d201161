"""Takes a call's arguments apart in the way that they were when the graph was traced."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..utils._pytree import PyTree, TreeSpec


def _by_position(tree: Any, spec: TreeSpec) -> Sequence[Any]:
    return list(tree)


def _dict_flatten_spec(tree: Any, spec: TreeSpec) -> Sequence[Any]:
    return [tree[key] for key in spec.context]


SUPPORTED_NODES: dict[Any, Callable[[Any, TreeSpec], Sequence[Any]]] = {
    dict: _dict_flatten_spec,
    list: _by_position,
    tuple: _by_position,
}


def register_pytree_flatten_spec(cls: type, flatten_fn_spec: Callable[[Any, TreeSpec], Sequence[Any]]) -> None:
    """Say how to get the children of a container of this type, given the form that it had."""
    SUPPORTED_NODES[cls] = flatten_fn_spec


def tree_flatten_spec(pytree: PyTree, spec: TreeSpec) -> list[Any]:
    """The parts of `pytree` that stand where `spec` has its leaves."""
    if spec.is_leaf():
        return [pytree]
    flatten = SUPPORTED_NODES.get(spec.type)
    children = flatten(pytree, spec) if flatten else spec._matching_children(pytree)
    if children is None or len(children) != spec.num_children:
        raise ValueError(f"the graph was traced with an argument of the form {spec}, and this one has another")
    return [leaf for pair in zip(children, spec.children(), strict=True) for leaf in tree_flatten_spec(*pair)]
