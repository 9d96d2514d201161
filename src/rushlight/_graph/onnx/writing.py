"""Turns the nodes that some results need into ONNX's messages, and saves a model with its weights."""

from __future__ import annotations

import os
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import Any

import onnx
from onnx import helper

from ..._base import dtypes
from ..._base.typing import DType, Tensor
from .types import code_of
from .values import Node, Subgraph, Value

LARGEST_MESSAGE = 2**31 - 1  # Protobuf's limit.
SMALLEST_EXTERNAL = 1024  # Shapes and the like stay in the model, where shape inference can read them.
ALIGNMENT = 1 << 12  # A runtime can map a tensor that starts on a page.


def bytes_of(tensor: Tensor) -> Any:
    plain = tensor.detach().to("cpu").resolve_neg().reshape(-1).contiguous()
    return plain.view(dtypes.uint8).numpy().data if plain.numel() else b""


def tensor_proto(name: str, tensor: Tensor, is_filled: bool = True) -> Any:
    data = bytes(bytes_of(tensor)) if is_filled else None
    return onnx.TensorProto(name=name, data_type=code_of(tensor.dtype), dims=tensor.shape, raw_data=data)


def value_info(name: str, dtype: DType, dims: Sequence[int | str | None]) -> Any:
    return helper.make_tensor_value_info(name, code_of(dtype), dims)


def attribute_of(schema: Any, name: str, value: Any) -> Any:
    kind = schema.attributes[name].type
    value = code_of(value) if isinstance(value, DType) else value
    return helper.make_attribute(
        name, {"FLOAT": float, "INT": int}.get(kind.name, lambda same: same)(value), None, kind.value
    )


def needed_by(values: Iterable[Value | None], known: Mapping[Any, str], is_deep: bool = False) -> list[Node]:
    """The nodes that are not yet `known`, in the order of their making. With `is_deep`, those in subgraphs too."""
    found: dict[int, Node] = {}
    waiting = list(values)
    while waiting:
        if (value := waiting.pop()) is not None and value.key not in known and value.node.serial not in found:
            node = found[value.node.serial] = value.node
            inner = [each for each in node.attributes.values() if isinstance(each, Subgraph)]
            waiting += [*node.inputs, *(node.held if inner else ())]
            waiting += [each for graph in inner for each in graph.outputs if is_deep]
    return [found[serial] for serial in sorted(found)]


class Writer:
    """`tensors` gets the weights and the constants that are used, by name. No other name is one of `taken`."""

    def __init__(self, opset: int, taken: Iterable[str]) -> None:
        self.opset, self.tensors = opset, dict[str, Tensor]()
        self._taken, self._numbers = set(taken), count()

    def _name(self, stem: str) -> str:
        return next(name for number in self._numbers if (name := f"{stem.lower()}_{number}") not in self._taken)

    def nodes(self, outputs: Sequence[tuple[str, Value]], names: ChainMap[Any, str]) -> list[Any]:
        """`names` has those of the values that exist already. An output that cannot have its own name is copied."""
        wanted, protos = {value.key: name for name, value in reversed(outputs)}, []
        for node in needed_by((value for _, value in outputs), names):
            keys = [(node.serial, place) for place in range(node.output_count)]
            if node.op == "failure":
                raise node.held
            if node.op in ("weight", "constant"):
                name = names.maps[-1][keys[0]] = node.name or self._name("constant")
                self.tensors[name] = node.held
                continue
            inputs = ["" if each is None else names[each.key] for each in node.inputs]
            attributes = [self._attribute(node, *each, names) for each in node.attributes.items()]
            names.update({key: wanted.get(key) or self._name(node.op) for key in keys})
            name = f"{self._name(node.op)}: {node.name}".removesuffix(": ")
            protos.append(helper.make_node(node.op, inputs, [names[key] for key in keys], name))
            protos[-1].attribute.extend(attributes)
        copies = [(names[value.key], name) for name, value in outputs if names[value.key] != name]
        return protos + [helper.make_node("Identity", [old], [new], self._name("Identity")) for old, new in copies]

    def _attribute(self, node: Node, name: str, value: Any, names: ChainMap[Any, str]) -> Any:
        if isinstance(value, Subgraph):
            inputs, outputs = ([(self._name("inner"), each) for each in values] for values in value)
            nodes = self.nodes(outputs, names.new_child({each.key: own for own, each in inputs}))
            ends = ([value_info(own, each.dtype, [None] * each.ndim) for own, each in end] for end in (inputs, outputs))
            value = helper.make_graph(nodes, self._name(name), *ends)
        return attribute_of(onnx.defs.get_schema(node.op, self.opset), name, value)


def with_tensors(model: Any, tensors: Mapping[str, Tensor], inputs: Iterable[Any], external: Mapping[str, Any]) -> Any:
    """A copy of a model that has no initializers yet. `external` says where those of its names are stored."""
    whole = onnx.ModelProto()
    whole.CopyFrom(model)
    whole.graph.input.extend(inputs)
    for name, tensor in tensors.items():
        whole.graph.initializer.append(tensor_proto(name, tensor, name not in external))
        for key, value in external.get(name, {}).items():
            whole.graph.initializer[-1].external_data.add(key=key, value=str(value))
            whole.graph.initializer[-1].data_location = onnx.TensorProto.EXTERNAL
    return whole


def is_too_large(model: Any, tensors: Mapping[str, Tensor]) -> bool:
    sizes = (each.nbytes + len(name.encode()) + 256 for name, each in tensors.items())
    return bool(model.ByteSize() + sum(sizes) > LARGEST_MESSAGE)


def external_layout(tensors: Mapping[str, Tensor], path: str) -> dict[str, dict[str, Any]]:
    places, end = {}, 0
    for name, tensor in tensors.items():
        if tensor.nbytes >= SMALLEST_EXTERNAL:
            offset = end + -end % (ALIGNMENT if tensor.nbytes >= 16 * ALIGNMENT else 64)
            places[name] = {"location": os.path.basename(path), "offset": offset, "length": tensor.nbytes}
            end = offset + tensor.nbytes
    return places
