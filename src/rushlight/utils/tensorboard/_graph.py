"""Records a model's operators as a TensorBoard graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

from tensorboardX.proto.graph_pb2 import GraphDef
from tensorboardX.proto.tensor_shape_pb2 import TensorShapeProto

from ..._core import Tensor
from ..._tensor.nested import tensors_in
from ...autograd.grad_mode import no_grad
from ...nn import Module
from ...overrides import TorchFunctionMode


def shape_proto(shape: Sequence[int]) -> Any:
    return TensorShapeProto(dim=[{"size": size} for size in shape])


class Recorder(TorchFunctionMode):
    """Adds a node for each operator, named after the modules that are running."""

    def __init__(self) -> None:
        self.graph = GraphDef(versions={"producer": 22})
        self.scopes: list[str] = []
        # Holding each tensor keeps its id from being used again.
        self.makers: dict[int, tuple[Tensor, str]] = {}

    def add(self, op: str, inputs: Any, outputs: Any) -> None:
        if not (made := tensors_in(outputs)):
            return
        name = "/".join((*self.scopes, f"{op}_{len(self.graph.node)}"))
        sources = [self.makers[id(each)][1] for each in tensors_in(inputs) if id(each) in self.makers]
        node = self.graph.node.add(name=name, op=op, input=sources)
        node.attr["_output_shapes"].list.shape.extend(shape_proto(each.shape) for each in made)
        self.makers.update({id(each): (each, name) for each in made})

    def __torch_function__(
        self, func: Callable[..., Any], types: Sequence[type], args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        self.add(func.__name__.strip("_"), (args, kwargs), result)
        return result

    def leave(self, *call: Any) -> None:
        self.scopes.pop()


def trace(model: Module, inputs: Sequence[Any]) -> Any:
    """Run `model` in eval mode, so that its statistics stay as they are."""
    recorder = Recorder()
    with ExitStack() as stack:
        for name, module in model.named_modules():
            scope = type(module).__name__ + (name and f"[{name.rpartition('.')[2]}]")
            stack.enter_context(module.register_forward_pre_hook(lambda *_, at=scope: recorder.scopes.append(at)))
            stack.enter_context(module.register_forward_hook(recorder.leave))
            stack.callback(setattr, module, "training", module.training)
            module.training = False
        for tensor in tensors_in(inputs):
            recorder.add("input", (), tensor)
        with no_grad(), recorder:
            outputs = model(*inputs)
        recorder.add("output", outputs, outputs)
    return recorder.graph
