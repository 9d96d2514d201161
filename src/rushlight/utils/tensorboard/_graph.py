"""Shows a model's captured graph in TensorBoard."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tensorboardX.proto.graph_pb2 import GraphDef
from tensorboardX.proto.tensor_shape_pb2 import TensorShapeProto

from ..._graph.capture.guards import Recording
from ..._tensor.nested import map_tensors, tensors_in
from ...autograd.grad_mode import no_grad
from ...fx.node import Node
from ...nn import Module


def shape_proto(shape: Sequence[int]) -> Any:
    return TensorShapeProto(dim=[{"size": int(size)} for size in shape])


def _captured(model: Module, inputs: Sequence[Any]) -> list[Node]:
    with no_grad():
        capture = Recording(model)
        try:
            model.eval()
            own = map_tensors(lambda each: capture.add_input("input", each, each.shape), tuple(inputs))
            with capture.running():
                results = model(*own)
            capture.finish(tensors_in(results))
        finally:
            capture.undo.restore()
    return [node for node in capture.graph.nodes if node.op != "get_attr"]


def _name(node: Node) -> str:
    """TensorBoard groups the nodes whose names share a path, so each stands under the modules that ran it."""
    stack = node.meta.get("nn_module_stack", {}).values()
    scopes = (kind.rpartition(".")[2] + (path and f"[{path.rpartition('.')[2]}]") for path, kind in stack)
    return "/".join((*scopes, node.name))


def trace(model: Module, inputs: Sequence[Any]) -> Any:
    """The graph of `model` in eval mode, without its weights."""
    graph = GraphDef(versions={"producer": 22})
    for node in _captured(model, inputs):
        sources = [_name(each) for each in node.all_input_nodes if each.op != "get_attr"]
        operator = getattr(node.target, "_opname", None) or getattr(node.target, "__name__", node.op)
        shapes = graph.node.add(name=_name(node), op=operator, input=sources).attr["_output_shapes"].list.shape
        for each in tensors_in(node.meta.get("val")):
            shapes.append(shape_proto(each.shape))
    return graph
