"""What the passes over a graph share: reading a node's call, adding one, and knowing which values are written."""

from __future__ import annotations

import operator
from collections.abc import Callable, Container, Iterator
from typing import Any

from ..._aten.namespace import aten
from ..._core import Tensor
from ..._dispatch.overloads import Tag
from ...fx.graph import Graph
from ...fx.graph_module import GraphModule
from ...fx.node import Node, map_aggregate

# These may return an argument, or a view of one, though their schemas do not say so.
_PASSING = (
    "alpha_dropout", "atleast_", "broadcast_tensors", "cartesian_prod", "conj_physical", "dropout", "einsum",
    "feature_", "meshgrid", "sum_to_size", "to_dense", "type_as", "unsafe_", "_unsafe_view",
)  # fmt: skip


def name_of(node: Any) -> str:
    """ATen's name for what a node calls, or ""."""
    is_aten = isinstance(node, Node) and getattr(node.target, "namespace", "") == "aten"
    return node.target._opname if is_aten else ""


def call_of(node: Any, *names: str) -> dict[str, Any] | None:
    """All its arguments by name, if it calls one of these operators."""
    return node.target._schema.bind(node.args, node.kwargs) if (name := name_of(node)) and name in names else None


def form_of(value: Any) -> Any:
    """Something with the dtype and the dimensions of a node or a constant."""
    return value.meta.get("val") if isinstance(value, Node) else value


def is_tensor(value: Any) -> bool:
    return isinstance(form_of(value), Tensor)


def number_of(value: Any) -> float | None:
    """For a number, or a constant that has one element and no dimension."""
    if isinstance(value, Tensor) and not value.ndim and not value.dtype.is_complex:
        return float(value)
    return value if type(value) in (int, float) else None


def readers_of(node: Node) -> list[Node]:
    """The users of its elements, rather than of its sizes."""
    return [user for user in node.users if user.target is not aten.sym_size.int]


def only_user(node: Node) -> Node | None:
    return next(iter(node.users)) if len(node.users) == 1 else None


def draws(node: Node) -> bool:
    if Tag["nondeterministic_seeded"] not in getattr(node.target, "tags", ()):
        return False
    values = node.target._schema.bind(node.args, node.kwargs)
    return all(values.get(name, True) for name in ("dropout_p", "dropout", "train", "training"))


def targets_of(node: Node, attributes: dict[str, Any]) -> list[Node]:
    """The arguments that it may write."""
    if node.op != "call_function":
        return []
    if not hasattr(node.target, "_schema"):
        inner = (attributes.get(each.target) for each in node.all_input_nodes if each.op == "get_attr")
        graphs = [each for module in inner if isinstance(module, GraphModule) for each in module.modules()]
        return node.all_input_nodes if any(targets_of(step, {}) for each in graphs for step in each.graph.nodes) else []
    values = node.target._schema.bind(node.args, node.kwargs)
    found: list[Node] = []
    updates = values.get("training", values.get("use_input_stats"))
    for each in node.target._schema.arguments:
        if each.is_write or (updates and each.name.startswith("running_")):
            map_aggregate(values[each.name], found.append)
    return [each for each in found if isinstance(each, Node)]


def _may_alias(node: Node) -> bool:
    if node.op != "call_function" or not isinstance(form_of(node), Tensor | tuple | list):
        return False
    if not hasattr(node.target, "_schema"):
        return True
    return any(each.alias_info for each in node.target._schema.arguments) or name_of(node).startswith(_PASSING)


def decided_by_sizes(graph: Graph, written: Container[Node] = ()) -> set[Node]:
    """The nodes whose values follow from constants and from sizes, and from no input's elements."""
    found: set[Node] = set()
    for node in graph.nodes:
        is_size = node.target is aten.sym_size.int
        if is_size or (node.op != "placeholder" and found.issuperset(node.all_input_nodes)):
            found.update(() if node in written or draws(node) else (node,))
    return found


class Rewriter:
    """A graph being rewritten. If it `is_frozen`, a weight stands in it as the tensor itself, and calls on those fold.

    `shared` keeps packed weights for the other graphs of the same module.
    """

    def __init__(self, graph: Graph, attributes: dict[str, Any], is_frozen: bool, shared: dict[Any, Any]) -> None:
        self.graph, self.attributes, self.is_frozen, self._shared = graph, attributes, is_frozen, shared
        self.survey()

    def survey(self) -> None:
        """Number the nodes, and find those whose memory is written, or returned."""
        groups: dict[Node, list[Node]] = {}
        targets: list[Node] = []
        self.order: dict[Node, int] = {}
        self.writes_before: dict[Node, int] = {}
        for node in self.graph.nodes:
            self.order[node], self.writes_before[node] = len(self.order), len(targets)
            written = targets_of(node, self.attributes)
            targets += written
            group = groups[node] = [node]
            sources = node.all_input_nodes if _may_alias(node) else ()
            is_plain_view = name_of(node) and not name_of(node).startswith(_PASSING)
            for source in sources[:1] if is_plain_view else sources:
                if (other := groups[source]) is not group and not isinstance(form_of(source), int | float):
                    other += group
                    groups.update(dict.fromkeys(group, other))
                    group = other
        self.written = {each for target in targets for each in groups[target]}
        self.returned = {each for result in self.graph.output_node().all_input_nodes for each in groups[result]}

    def calls(self, *names: str) -> Iterator[tuple[Node, dict[str, Any]]]:
        return ((node, values) for node in self.graph.nodes if (values := call_of(node, *names)) is not None)

    def are_together(self, first: Node, last: Node) -> bool:
        """Whether nothing is written between them, so that what one reads may be read at the other."""
        return self.writes_before[first] == self.writes_before[last]

    def emit(self, at: Node, target: Callable[..., Any], *arguments: Any, like: Any = None, **keywords: Any) -> Any:
        """A call just before `at`, whose result is `like` another value. If it takes only constants, it is made now."""
        leaves: list[Any] = []
        map_aggregate((arguments, keywords), leaves.append)
        if not any(isinstance(each, Node) for each in leaves):
            return self.fold(target, arguments, keywords)
        with self.graph.inserting_before(at):
            node = self.graph.call_function(target, arguments, keywords)
        node.meta["val"] = form_of(like)
        self.order[node], self.writes_before[node] = self.order[at], self.writes_before[at]
        return node

    def fold(self, target: Callable[..., Any], arguments: Any, keywords: Any) -> Any:
        """The result remembers how it was made, so that a weight which two graphs prepare alike is packed once."""
        recipe, result = _recipe_of((target, arguments, keywords)), target(*arguments, **keywords)
        if isinstance(result, Tensor):
            vars(result).setdefault("_recipe", recipe)
        return result

    def prepare(self, pack: Callable[..., Any], *arguments: Any) -> Any:
        if (recipe := _recipe_of((pack, arguments))) not in self._shared:
            self._shared[recipe] = pack(*arguments)
        return self._shared[recipe]

    def replace(self, node: Node, value: Any) -> None:
        """Have the node's users take `value`, and erase it."""
        for user in list(node.users):
            user._update_args_kwargs(
                *map_aggregate((user.args, user.kwargs), lambda leaf: value if leaf is node else leaf)
            )
        for group in self.written, self.returned:
            if node in group and isinstance(value, Node):
                group.add(value)
        self.graph.erase_node(node)

    def clean(self) -> None:
        """Erase what nothing needs."""

        def is_needed(node: Node) -> bool:
            is_ours = name_of(node) or node.target is operator.getitem or isinstance(form_of(node), int | float)
            return node.op != "get_attr" and (not is_ours or node.is_impure(draws(node)) or bool(targets_of(node, {})))

        self.graph.eliminate_dead_code(is_needed)


def _recipe_of(call: Any) -> Any:
    return map_aggregate(
        call, lambda leaf: vars(leaf).setdefault("_recipe", object()) if isinstance(leaf, Tensor) else leaf
    )
