"""Finds the places where one graph occurs in another, by matching backwards from its results."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ...._core import Tensor
from ...graph import Graph
from ...graph_module import _get_attr
from ...node import Node

NodeMap = dict[Node, Any]


@dataclass
class InternalMatch:
    """One occurrence. `nodes_map` gives the graph's node, or its constant, for each node of the pattern."""

    anchors: list[Node]
    nodes_map: NodeMap = field(default_factory=dict)
    placeholder_nodes: list[Any] = field(default_factory=list)
    returning_nodes: list[Node] = field(default_factory=list)


def _arguments(node: Node, like: Node) -> Any:
    """Two calls that are spelled differently are compared by their parameters' names."""
    is_spelled_alike = len(node.args) == len(like.args) and node.kwargs.keys() == like.kwargs.keys()
    if node.op == "call_function" and not is_spelled_alike:
        return node.normalized_arguments(None, normalize_to_only_use_kwargs=True) or (node.args, node.kwargs)
    return node.args, node.kwargs


def computed_nodes(nodes_map: NodeMap) -> set[Node]:
    """The graph's nodes that the match covers. Its inputs lie outside."""
    return {node for part, node in nodes_map.items() if part.op != "placeholder"}


def _feeds_itself(nodes: set[Node]) -> bool:
    """Whether a path leaves these nodes and comes back, so that they could not become one."""
    waiting = [user for node in nodes for user in node.users if user not in nodes]
    seen = set(waiting)
    while waiting:
        users = waiting.pop().users.keys() - seen
        seen |= users
        waiting += users
    return not seen.isdisjoint(nodes)


class SubgraphMatcher:
    """A placeholder of `pattern` matches any value, or with `match_placeholder` only an input of the graph.

    With `match_output` its results must be the graph's, and with `ignore_literals` any constant matches any other.
    """

    def __init__(
        self,
        pattern: Graph,
        match_output: bool = False,
        match_placeholder: bool = False,
        remove_overlapping_matches: bool = True,
        ignore_literals: bool = False,
    ) -> None:
        if not len(pattern.nodes):
            raise ValueError("the pattern is empty")
        if dead := [node for node in pattern.nodes if not node.users and not node.is_impure()]:
            raise AssertionError(f"the pattern has dead code: {dead}")
        self.pattern, self.match_output, self.match_placeholder = pattern, match_output, match_placeholder
        self.remove_overlapping_matches, self.ignore_literals = remove_overlapping_matches, ignore_literals
        output = pattern.output_node()
        self.pattern_placeholder_nodes = pattern.find_nodes(op="placeholder")
        self.pattern_returning_nodes = output.all_input_nodes
        last = [node for node in self.pattern_returning_nodes if len(node.users) == 1]
        self.pattern_anchors = [output] if match_output else last

    def _nodes_are_equal(self, pn: Node, gn: Node) -> bool:
        """Whether they do the same, whatever their arguments. Any tensor attribute is as good as another."""
        if pn.op == "placeholder" and not self.match_placeholder:
            return True
        if pn.op == gn.op == "get_attr" and None not in (pn.graph.owning_module, gn.graph.owning_module):
            wanted, found = (_get_attr(node.graph.owning_module, node.target) for node in (pn, gn))
            return wanted is found or (isinstance(wanted, Tensor) and type(wanted) is type(found))
        return pn.op == gn.op and (pn.op in ("placeholder", "output") or pn.target == gn.target)

    def _unify(self, wanted: Any, found: Any, nodes_map: NodeMap) -> bool:
        """Whether an argument in the pattern can stand for one in the graph. It extends the map on its way."""
        if isinstance(wanted, Node):
            if wanted in nodes_map:
                return bool(nodes_map[wanted] == found)
            if not isinstance(found, Node):
                nodes_map[wanted] = found
                return wanted.op == "placeholder" and not self.match_placeholder
            if any(each is found for each in nodes_map.values()) or not self._nodes_are_equal(wanted, found):
                return False
            nodes_map[wanted] = found
            if wanted.op == "placeholder":
                return True
            return self._unify(_arguments(wanted, found), _arguments(found, wanted), nodes_map)
        if isinstance(wanted, dict) and isinstance(found, dict):
            return wanted.keys() == found.keys() and all(self._unify(wanted[k], found[k], nodes_map) for k in wanted)
        if isinstance(wanted, slice) and isinstance(found, slice):
            wanted, found = ((each.start, each.stop, each.step) for each in (wanted, found))
        if isinstance(wanted, list | tuple) and isinstance(found, list | tuple):
            pairs = zip(wanted, found, strict=False)
            return len(wanted) == len(found) and all(self._unify(*pair, nodes_map) for pair in pairs)
        if isinstance(found, Node):
            return False
        return self.ignore_literals or (type(wanted) is type(found) and bool(wanted == found))

    def _completions(self, anchors: list[Node], graph: Graph, nodes_map: NodeMap) -> Iterator[NodeMap]:
        if not anchors:
            yield nodes_map
            return
        for node in graph.nodes:
            if self._nodes_are_equal(anchors[0], node) and self._unify(anchors[0], node, extended := dict(nodes_map)):
                yield from self._completions(anchors[1:], graph, extended)

    def _stands_apart(self, nodes_map: NodeMap) -> bool:
        """Whether the rest of the graph uses only the pattern's results."""
        inside = computed_nodes(nodes_map)
        inner = inside - {nodes_map[each] for each in self.pattern_returning_nodes}
        is_contained = all(node.users.keys() <= inside for node in inner)
        return is_contained and (len(self.pattern_returning_nodes) == 1 or not _feeds_itself(inside))

    def match(self, graph: Graph) -> list[InternalMatch]:
        """The occurrences, in order. Of two that overlap, by default only the first."""
        matches: list[InternalMatch] = []
        taken: set[Node] = set()
        for found in filter(self._stands_apart, self._completions(self.pattern_anchors, graph, {})):
            covered = {node for node in computed_nodes(found) if node.op != "output"}
            if not self.remove_overlapping_matches or taken.isdisjoint(covered):
                taken |= covered
                inputs = [found.get(each) for each in self.pattern_placeholder_nodes]
                results = [found[each] for each in self.pattern_returning_nodes]
                matches.append(InternalMatch(self.pattern_anchors, found, inputs, results))
        return matches
