"""Rewrites that make a model cheaper for inference."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from ... import nn
from ...nn.utils.fusion import fuse_conv_bn_eval
from .._symbolic_trace import symbolic_trace
from ..graph import Graph
from ..graph_module import GraphModule
from ..interpreter import Transformer
from ..node import Node

_FUSIBLE = (
    (nn.Conv1d, nn.BatchNorm1d),
    (nn.Conv2d, nn.BatchNorm2d),
    (nn.Conv3d, nn.BatchNorm3d),
    (nn.Linear, nn.BatchNorm1d),
)


def _parent_name(target: str) -> tuple[str, str]:
    parent, _, name = target.rpartition(".")
    return parent, name


def matches_module_pattern(pattern: Iterable[type], node: Node, modules: dict[str, Any]) -> bool:
    """Whether `node` calls a module of the second type on the result of one of the first."""
    return bool(node.args) and all(
        isinstance(each, Node) and each.op == "call_module" and type(modules.get(each.target)) is kind
        for kind, each in zip(pattern, (node.args[0], node), strict=False)
    )


def replace_node_module(node: Node, modules: dict[str, Any], new_module: nn.Module) -> None:
    """Put another module at the path that `node` calls. `modules` is the dict of `named_modules`."""
    parent, name = _parent_name(node.target)
    modules[node.target] = new_module
    setattr(modules[parent], name, new_module)


def fuse(model: nn.Module, inplace: bool = False, no_trace: bool = False) -> GraphModule:
    """The model, which must be in eval mode, with each batch normalization folded into the layer before it.

    A linear layer's result is taken to be a matrix. With `no_trace`, a `GraphModule` is not traced again.
    """
    model = model if inplace else copy.deepcopy(model)
    traced = model if no_trace and isinstance(model, GraphModule) else symbolic_trace(model)
    graph, modules = copy.deepcopy(traced.graph), dict(traced.named_modules())
    # A layer that is also called elsewhere, or whose weights the graph reads, must stay as it is.
    uses = Counter(node.target for node in graph.find_nodes(op="call_module"))
    uses.update(_parent_name(node.target)[0] for node in graph.find_nodes(op="get_attr"))
    for node in graph.nodes:
        if any(matches_module_pattern(pattern, node, modules) for pattern in _FUSIBLE):
            before = node.args[0]
            layer, norm = modules[before.target], modules[node.target]
            is_private = len(before.users) == uses[before.target] == 1
            if is_private and norm.track_running_stats and norm.num_features == len(layer.weight):
                replace_node_module(before, modules, fuse_conv_bn_eval(layer, norm))
                node.replace_all_uses_with(before)
                graph.erase_node(node)
    return GraphModule(traced, graph)


class _WithoutDropout(Transformer):
    def call_module(self, target: str, args: Any, kwargs: Any) -> Any:
        if isinstance(self.fetch_attr(target), nn.Dropout):
            return args[0] if args else kwargs["input"]
        return super().call_module(target, args, kwargs)


def remove_dropout(model: nn.Module) -> GraphModule:
    """The model without its `nn.Dropout` layers."""
    return _WithoutDropout(symbolic_trace(model)).transform()


def extract_subgraph(
    orig_module: nn.Module, nodes: Sequence[Node], inputs: Sequence[Node], outputs: Sequence[Node]
) -> GraphModule:
    """A module that runs only `nodes`, on the values of `inputs`, and returns those of `outputs` as a list."""
    graph = Graph()
    copies = {node: graph.placeholder(node.name) for node in inputs}
    for node in nodes:
        copies[node] = graph.node_copy(node, copies.__getitem__)
    graph.output([copies[node] for node in outputs])
    return GraphModule(orig_module, graph)
