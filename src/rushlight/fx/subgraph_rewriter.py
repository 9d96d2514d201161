"""Find and replace, on graphs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

from ..nn.modules.module import Module
from ._symbolic_trace import symbolic_trace
from .graph import Graph
from .graph_module import GraphModule, _assign_attr, _get_attr, _has_attr
from .node import Node, map_arg
from .passes.utils.matcher_utils import InternalMatch, SubgraphMatcher, computed_nodes

Pattern = Callable[..., Any] | Graph


class Match(NamedTuple):
    """An occurrence that was replaced. `nodes_map` gives the old node for each of the pattern's, such as `anchor`."""

    anchor: Node
    nodes_map: dict[Node, Node]


@dataclass
class ReplacedPatterns:
    """A `Match`, with the nodes that took its place."""

    anchor: Node
    nodes_map: dict[Node, Node]
    replacements: list[Node]


def _graph_of(pattern: Pattern) -> Graph:
    if isinstance(pattern, Graph):
        return pattern
    return (pattern if isinstance(pattern, GraphModule) else symbolic_trace(pattern)).graph


def _bring_attribute(gm: GraphModule, source: Module | None, node: Node) -> None:
    """A member that `gm` has keeps its meaning. But the tracer numbers each module's constants from 0."""
    if source is not None and _has_attr(source, node.target):
        value = _get_attr(source, node.target)
        if node.target.startswith("_tensor_constant"):
            names = (f"_tensor_constant{number}" for number in count())
            node.target = next(name for name in names if getattr(gm, name, value) is value)
        if not _has_attr(gm, node.target):
            _assign_attr(value, gm, node.target)
    elif not _has_attr(gm, node.target):
        raise RuntimeError(f"the replacement refers to {node.target!r}, which neither it nor the module has")


def _insertion_point(graph: Graph, old: set[Node], inputs: Sequence[Any]) -> Node:
    """The first node that uses the match. Its users that come before one of its inputs are moved behind that."""
    needed: set[Node] = set()
    map_arg(inputs, needed.add)
    order = list(graph.nodes)
    last_input = max((at for at, node in enumerate(order) if node in needed), default=-1)
    late = set(old)
    for node in order[: last_input + 1]:
        if node not in old and not late.isdisjoint(node.all_input_nodes):
            late.add(node)
            order[last_input + 1].prepend(node)
    users = {user for node in old for user in node.users} - old
    return next((node for node in graph.nodes if node in users), order[last_input + 1])


def _splice(gm: GraphModule, replacement: Graph, match: InternalMatch) -> tuple[list[Node], list[Node]]:
    """Put a copy of the replacement in place of the match. Return its results, and all its nodes."""
    graph, placeholders, returned = gm.graph, replacement.find_nodes(op="placeholder"), list[Node]()
    map_arg(replacement.output_node().args, returned.append)
    if (len(placeholders), len(returned)) != (len(match.placeholder_nodes), len(match.returning_nodes)):
        raise AssertionError(
            f"the pattern has {len(match.placeholder_nodes)} inputs and {len(match.returning_nodes)} results, but the "
            f"replacement has {len(placeholders)} and {len(returned)}"
        )
    old = computed_nodes(match.nodes_map)
    copies = dict(zip(placeholders, match.placeholder_nodes, strict=True))
    with graph.inserting_before(_insertion_point(graph, old, match.placeholder_nodes)):
        graph.graph_copy(replacement, copies)
    results, added = [copies[each] for each in returned], list(copies.values())[len(placeholders) :]
    for node in added:
        if node.op in ("get_attr", "call_module"):
            _bring_attribute(gm, replacement.owning_module, node)
    for before, after in zip(match.returning_nodes, results, strict=True):
        before.replace_all_uses_with(after)
    for node in reversed(graph.nodes):
        if node in old:
            graph.erase_node(node)
    return results, added


def replace_pattern_with_filters(
    gm: GraphModule,
    pattern: Pattern,
    replacement: Pattern | None = None,
    match_filters: Sequence[Callable[[InternalMatch, Graph, Graph], bool]] | None = None,
    ignore_literals: bool = False,
    replacement_callback: Callable[[InternalMatch, Graph, Graph], Graph] | None = None,
) -> list[ReplacedPatterns]:
    """`replace_pattern`, where every filter agrees. A callback may give each match a replacement of its own.

    Both get the match, the module's graph and the pattern's.
    """
    if (replacement is None) == (replacement_callback is None):
        raise AssertionError("give either a replacement or a replacement_callback")
    graph, wanted = gm.graph, _graph_of(pattern)
    common = None if replacement is None else _graph_of(replacement)
    matches = SubgraphMatcher(wanted, ignore_literals=ignore_literals).match(graph)
    matches = [match for match in matches if all(agrees(match, graph, wanted) for agrees in match_filters or ())]
    successors: dict[Node, Node] = {}
    replaced = []
    for match in matches:
        # The result of an earlier match may be an input of this one.
        for part in wanted.find_nodes(op="placeholder"):
            if part in match.nodes_map:
                match.nodes_map[part] = map_arg(match.nodes_map[part], lambda node: successors.get(node, node))
        match.placeholder_nodes = [match.nodes_map.get(part) for part in wanted.find_nodes(op="placeholder")]
        new = replacement_callback(match, graph, wanted) if replacement_callback else common
        results, added = _splice(gm, new, match)  # type: ignore[arg-type]
        successors.update(zip(match.returning_nodes, results, strict=True))
        replaced.append(ReplacedPatterns(match.anchors[0], match.nodes_map, added))
    gm.recompile()
    return replaced


def replace_pattern(gm: GraphModule, pattern: Pattern, replacement: Pattern) -> list[Match]:
    """Replace each occurrence of `pattern` in `gm`, in place. Both are functions of the same inputs, or graphs."""
    return [Match(each.anchor, each.nodes_map) for each in replace_pattern_with_filters(gm, pattern, replacement)]
