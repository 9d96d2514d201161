"""The graph as programs see it: its edges, hooks on several tensors, and how its nodes keep their tensors."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from .. import _core
from .._core import Node, Tensor
from ._mutation import allow_mutation_on_saved_tensors
from ._packing import disable_saved_tensors_hooks, saved_tensors_hooks
from ._passes import register_multi_grad_hook

__all__ = [
    "GradientEdge", "Node", "allow_mutation_on_saved_tensors", "disable_saved_tensors_hooks", "get_gradient_edge",
    "increment_version", "register_multi_grad_hook", "save_on_cpu", "saved_tensors_hooks",
]  # fmt: skip


class GradientEdge(NamedTuple):
    """One result of a node. `backward` and `grad` take it in place of the tensor, which it does not keep alive."""

    node: Node
    output_nr: int
    ownership_token: Node | None = None  # Never needed: holding a node keeps it alive.


def get_gradient_edge(tensor: Tensor) -> GradientEdge:
    """Where the tensor's gradient goes. A later write to the tensor does not move the edge."""
    node = _core.gradient_target(tensor)
    if node is None:
        raise RuntimeError("get_gradient_edge(): the tensor does not require gradients")
    return GradientEdge(node, tensor.output_nr)


class save_on_cpu(saved_tensors_hooks):
    """In this block, nodes keep their tensors in the CPU's memory, which `pin_memory` pins for those on a GPU."""

    def __init__(self, pin_memory: bool = False, device_type: str = "cuda") -> None:
        def pack(tensor: Tensor) -> tuple[Any, Tensor]:
            pins = pin_memory and not tensor.is_cpu and tensor.device.type == device_type
            return tensor.device, tensor.cpu().pin_memory() if pins else tensor.cpu()

        super().__init__(pack, lambda packed: packed[1].to(packed[0]))


def increment_version(tensor: Tensor | Iterable[Tensor]) -> None:
    """Tell the nodes that saved these tensors of a write that no operator made."""
    for each in [tensor] if isinstance(tensor, Tensor) else tensor:
        _core.count_write(each, "increment_version")
