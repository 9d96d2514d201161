"""Prints a captured graph as statements."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

from ..._aten.namespace import aten
from ..._base.scopes import Setting
from ..._dispatch.overloads import OpOverload
from ...fx.graph import Graph
from ...fx.graph_module import GraphModule
from ...fx.node import Node, map_arg
from ..control_flow import HIGHER_ORDER
from ..symbols import hint_of
from ..torchscript.types import BOOL, type_of
from .body import Body, choice, indented
from .nested import map_leaves
from .nesting import ScriptCall
from .spelling import NUMBER, Term


def print_graph(body: Body, graph: Graph, inputs: Sequence[Term], attribute: Callable[[Any], Any]) -> Any:
    """The terms for the graph's results.

    `attribute` gives the term for a tensor's path, the module for a subgraph's, and the code for a called script.
    """
    values: dict[Node, Any] = dict(zip(graph.find_nodes(op="placeholder"), inputs, strict=True))
    for node in graph.nodes:
        arguments, keywords = map_arg((node.args, node.kwargs), values.__getitem__)
        if node.op == "get_attr":
            values[node] = attribute(str(node.target))
        elif isinstance(call := node.target, ScriptCall):
            texts = "".join(f"{body.term(*pair)}, " for pair in zip(arguments, call.parameters, strict=True))
            values[node] = body.leaves(body.assign(f"({attribute(call)}).forward({texts})", call.result), call.example)
        elif node.op == "call_function":
            values[node] = _print_call(body, node, arguments, keywords)
    return arguments[0]


def _print_call(body: Body, node: Node, arguments: Any, keywords: Any) -> Any:
    target: Any = node.target
    if target is operator.getitem:
        return arguments[0][arguments[1]]
    if target is aten._assert_scalar.default:
        return body.require(body.term(arguments[0], BOOL), arguments[1])
    if target is HIGHER_ORDER["cond"]:
        return _print_cond(body, *arguments)
    if target is HIGHER_ORDER["while_loop"]:
        return _print_loop(body, *arguments)
    if not isinstance(target, OpOverload):
        return body.arithmetic(target.__name__, arguments, type_of(hint_of(node.meta["val"])))
    result = body.call(target, arguments, keywords)
    if isinstance(known := node.meta["val"], tuple | list):
        leaves = iter(body.leaves(result, known))  # The graph has a node for each, so another length must raise.
        return map_leaves(lambda leaf: next(leaves), known)
    if result.type is not NUMBER:
        return result
    kind = type_of(hint_of(known))
    return body.assign(f"{kind}({arguments[0]})", kind)


def _print_subgraph(body: Body, module: GraphModule, inputs: Sequence[Any]) -> Any:
    return print_graph(body, module.graph, inputs, lambda path: getattr(module, path))


def _print_cond(body: Body, pred: Term, true: GraphModule, false: GraphModule, operands: Sequence[Term]) -> list[Term]:
    branches, variables = [], list[Term]()
    for module in true, false:
        with Setting(body, lines=[]):
            results = [body.term(each) for each in _print_subgraph(body, module, operands)]
            variables = variables or [body.variable(each.type) for each in results]
            branches.append([*body.lines, *map("{} = {}".format, variables, results)])
    body.lines += choice(f"bool({pred})" if pred.type is not BOOL else pred, *branches)
    return variables


def _print_loop(body: Body, test: GraphModule, step: GraphModule, first: Sequence[Any], others: Sequence[Term]) -> Any:
    def tested() -> str:
        found = body.term(_print_subgraph(body, test, [*carried, *others]))
        return found.text if found.type is BOOL else f"bool({found})"

    def copied(values: Sequence[Any]) -> list[Term]:
        return [body.assign(each, each.type) for each in map(body.term, values)]

    carried = copied(first)
    goes_on = body.assign(tested(), BOOL)
    with Setting(body, lines=[]):
        updated = copied(_print_subgraph(body, step, [*carried, *others]))  # They may only have changed places.
        body.lines += map("{} = {}".format, carried, updated)
        body.lines.append(f"{goes_on} = {tested()}")
        lines = body.lines
    body.lines += [f"while {goes_on}:", *indented(lines)]
    return carried
