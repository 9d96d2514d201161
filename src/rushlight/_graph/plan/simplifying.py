"""The first passes: calls that do nothing go, in-place ones become plain, constants fold, and equal calls merge."""

from __future__ import annotations

import operator
from typing import Any

from ..._aten.namespace import aten
from ..._core import Tensor
from ..._dispatch.overloads import Tag
from ...fx.node import Node, map_aggregate
from .rewriter import Rewriter, call_of, draws, form_of, name_of, readers_of

_MAKING = ("addmm", "batch_norm", "bmm", "conv", "_convolution", "group_norm", "layer_norm", "linear", "matmul", "mm")
# A constant that is made, such as a table of zeros, is kept only up to this size, or that of what it is made of.
FOLDED_ELEMENTS = 2**16


def _does_nothing(node: Node) -> bool:
    name = name_of(node)
    if name.removesuffix("_").endswith("dropout") and not name.startswith("native"):
        return not draws(node)
    if name in ("to", "type_as"):
        values: Any = call_of(node, name)
        before, after = form_of(node.args[0]), form_of(node)
        is_plain = not values.get("copy") and values.get("memory_format") is None
        return bool(is_plain and before.dtype is after.dtype and before.device is after.device)
    return name in ("alias", "detach", "detach_")


def drop_idle_calls(rewriter: Rewriter) -> None:
    for node in rewriter.graph.nodes:
        if _does_nothing(node):
            rewriter.replace(node, node.args[0])
        elif name_of(node) == "_assert_tensor_metadata":  # The plan checks the dtypes of its inputs.
            rewriter.graph.erase_node(node)


def _is_pointwise(node: Any) -> bool:
    return bool(name_of(node)) and Tag["pointwise"] in node.target.tags and not node.target._schema.is_mutable


def _types_of(overload: Any) -> list[str]:
    return [each.type for each in overload._schema.arguments]


def undo_writes(rewriter: Rewriter) -> None:
    """A write to a new tensor that nothing else reads, as in `relu_(x)` and `x += y`, needs no name for its target."""
    for node in rewriter.graph.nodes:
        name, source = name_of(node), node.args[0] if node.args else None
        is_new = name_of(source).startswith(_MAKING) or _is_pointwise(source)
        if not name.endswith("_") or not is_new or readers_of(source) != [node]:  # type: ignore[arg-type]
            continue
        plain: Any = getattr(getattr(aten, name[:-1], None), node.target._overloadname, None)
        dtypes = {form_of(each).dtype for each in node.args if isinstance(form_of(each), Tensor)}
        is_elementwise = plain and (Tag["pointwise"] in plain.tags or name in ("hardswish_", "relu6_"))
        # The same name of an overload may stand for other operands, as in `pow.Scalar`.
        is_elementwise = is_elementwise and _types_of(plain) == _types_of(node.target)
        if is_elementwise and len(dtypes) == 1 and dtypes.pop().is_floating_point and not draws(node):
            node.target = plain
    rewriter.survey()


def _size(value: Any) -> int:
    leaves: list[Any] = []
    map_aggregate(value, leaves.append)
    return sum(each.untyped_storage().nbytes() // each.itemsize for each in leaves if isinstance(each, Tensor))


def _is_pure(rewriter: Rewriter, node: Node) -> bool:
    """Whether its value is the same wherever it is computed, and nobody could tell if it were shared."""
    is_number = isinstance(form_of(node), int | float) and not name_of(node) and node.op == "call_function"
    if not (name_of(node) or is_number or node.target is operator.getitem) or node.is_impure(draws(node)):
        return False
    is_seen = node in rewriter.written or (node in rewriter.returned and not isinstance(form_of(node), int | float))
    return not is_seen and rewriter.written.isdisjoint(node.all_input_nodes) and not name_of(node).startswith("empty")


def fold_and_merge(rewriter: Rewriter) -> None:
    """Constant folding, and the elimination of common subexpressions."""
    known: dict[Any, Node] = {}
    for node in rewriter.graph.nodes:
        if not _is_pure(rewriter, node):
            continue
        if not node.all_input_nodes:
            value = rewriter.fold(node.target, node.args, node.kwargs)
            if _size(value) <= max(FOLDED_ELEMENTS, _size((node.args, node.kwargs))):
                rewriter.replace(node, value)
                continue
        arguments = map_aggregate(
            (node.args, node.kwargs), lambda leaf: id(leaf) if isinstance(leaf, Tensor) else (type(leaf), repr(leaf))
        )
        if (same := known.setdefault((node.target, arguments), node)) is not node:
            rewriter.replace(node, same)
