"""Cuts a graph into submodules, as for the stages of a pipeline."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...nn.modules.module import Module
from ..graph import Graph
from ..graph_module import GraphModule, _get_attr
from ..node import Node, map_arg
from ..proxy import Proxy


class Partition:
    """The nodes of one submodule, with the values that enter and leave it. Its dicts serve as ordered sets."""

    def __init__(self, name: str) -> None:
        self.name, self.submod_name = name, f"submod_{name}"
        self.nodes: list[Node] = []
        self.inputs: dict[Node, None] = {}
        self.outputs: dict[Node, None] = {}
        self.dependencies: dict[Partition, None] = {}
        self.dependents: dict[Partition, None] = {}


def _partition(graph: Graph, name_of: Callable[[Node], str]) -> list[Partition]:
    """Inputs and attributes belong to none, but stay in the outer graph."""
    partitions: dict[str, Partition] = {}
    homes: dict[Node, Partition] = {}
    for node in graph.nodes:
        if node.op.startswith("call_"):
            name = name_of(node)
            homes[node] = partitions.setdefault(name, Partition(name))
            homes[node].nodes.append(node)
        user = homes.get(node)
        for value in node.all_input_nodes:
            if (maker := homes.get(value)) is user:
                continue
            if maker:
                maker.outputs[value] = None
            if user:
                user.inputs[value] = None
            if maker and user:
                maker.dependents[user] = user.dependencies[maker] = None
    return list(partitions.values())


def _in_running_order(partitions: list[Partition], keeps_order: bool) -> list[Partition]:
    ordered: dict[Partition, None] = {}
    ready = [each for each in partitions if not each.dependencies]
    while ready:
        ready.remove(chosen := min(ready, key=partitions.index) if keeps_order else ready[-1])
        ordered[chosen] = None
        ready += [each for each in chosen.dependents if each.dependencies.keys() <= ordered.keys()]
    if len(ordered) < len(partitions):
        raise RuntimeError(f"a cycle exists between the partitions {[p.name for p in partitions if p not in ordered]}")
    return list(ordered)


def split_module(
    m: GraphModule,
    root_m: Module,
    split_callback: Callable[[Node], int],
    qualname_map: dict[str, str] | None = None,
    keep_original_order: bool = False,
    keep_original_node_name: bool = False,
    keep_original_input_name: bool = True,
    *,
    partition_affix: str | None = None,
    tuple_return: bool = False,
) -> GraphModule:
    """A module that calls a submodule `submod_N` for each number that `split_callback` gives the calls of `m`.

    Layers move there with `_` for each dot in their path, and `qualname_map` gets the old path for each new one.
    `root_m` is the module that `m` was traced from. With `tuple_return` even one result comes in a tuple.
    """
    prefix = "" if partition_affix is None else f"{partition_affix}_"
    partitions = _partition(m.graph, lambda node: f"{prefix}{split_callback(node)}")

    def extracted(partition: Partition) -> GraphModule:
        graph, members, copies = Graph(), dict[str, Any](), {}
        for at, node in enumerate(partition.inputs):
            copies[node] = graph.placeholder(node.name if keep_original_input_name else f"arg_{at}", node.type)
            copies[node].meta = node.meta.copy()
        for node in partition.nodes:
            target = node.target
            if node.op == "call_module":
                layer, target = _get_attr(m, target), target.replace(".", "_")
                while members.setdefault(target, layer) is not layer:
                    target += "_"
                if qualname_map is not None:
                    qualname_map[f"{partition.submod_name}.{target}"] = node.target
            args, kwargs = map_arg((node.args, node.kwargs), copies.__getitem__)
            name = node.name if keep_original_node_name else None
            copies[node] = graph.create_node(node.op, target, args, kwargs, name, node.type)
            copies[node].meta = node.meta.copy()
        results = tuple(copies[node] for node in partition.outputs)
        graph.output(results[0] if len(results) == 1 and not tuple_return else results)
        return GraphModule(members, graph)

    outer, members, values = Graph(), dict[str, Any](), dict[Node, Node]()
    outer.set_codegen(m.graph._codegen)

    def value_of(node: Node) -> Node:
        if node not in values:
            values[node] = outer.node_copy(node, value_of)
            if node.op == "get_attr":
                members[node.target] = _get_attr(m, node.target)
        return values[node]

    for node in m.graph.nodes:
        if node.op == "placeholder" or (node.op == "get_attr" and not keep_original_order):
            value_of(node)
    for partition in _in_running_order(partitions, keep_original_order):
        members[partition.submod_name] = extracted(partition)
        call = outer.call_module(partition.submod_name, tuple(map(value_of, partition.inputs)))
        is_whole = len(partition.outputs) == 1 and not tuple_return
        values.update({node: call if is_whole else Proxy(call)[at].node for at, node in enumerate(partition.outputs)})
    outer.output(map_arg(m.graph.output_node().args[0], value_of))
    return GraphModule(members, outer)
