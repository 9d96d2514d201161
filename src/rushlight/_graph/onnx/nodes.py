"""Adds nodes to a graph. Equal ones are shared, and ONNX's own inference gives their types and shapes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from onnx import helper, shape_inference
from onnx.checker import ValidationError

from ..._base import dtypes
from ..._base.typing import DType, Tensor
from ..._ops.memory.data import tensor
from .types import DTYPES, code_of, schema_of, working_dtype
from .values import Node, Subgraph, Unsupported, Value
from .writing import attribute_of, tensor_proto

SMALL = 64  # The constants up to so many elements are shared, and shown to shape inference.
DRAWS = ("Dropout", "RandomNormalLike", "RandomUniformLike")


class Nodes:
    """`g.Relu(x)` adds that operator. What is an attribute in one opset and an input in another goes by keyword."""

    def __init__(self, opset: int) -> None:
        self.opset = opset
        self._shared: dict[Any, Any] = {}
        self._origins: dict[str, tuple[Value, int]] = {}  # For each label, the first tensor with that size.
        self._sizes: dict[str, Value] = {}
        self._labels: dict[tuple[int, int], str] = {}

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if not name[0].isupper():
            raise AttributeError(name)
        return partial(self.op, name)

    def value(self, node: Node, dtype: DType, dims: Sequence[int | str | None], place: int = 0) -> Value:
        """Each unknown size gets a label of its own."""
        known = tuple(f"{node.serial}.{place}.{at}" if each is None else each for at, each in enumerate(dims))
        made = Value(self, node, dtype, known, place)
        for at, each in enumerate(known):
            if isinstance(each, str):
                self._origins.setdefault(each, (made, at))
        return made

    def size_of(self, label: int | str) -> Any:
        if isinstance(label, str) and label not in self._sizes:
            origin, dim = self._origins[label]
            has_bounds = self.opset >= 15
            vector = (
                self.Shape(origin, start=dim, end=dim + 1) if has_bounds else self.Gather(self.Shape(origin), [dim])
            )
            size = self._sizes[label] = replace(self.Squeeze(vector), is_number=True)
            self._labels[size.key] = label
        return self._sizes[label] if isinstance(label, str) else label

    def label_of(self, size: Any) -> int | str:
        if not isinstance(size, Value):
            return size
        label = self._labels.setdefault(size.key, str(size.key))
        self._sizes.setdefault(label, replace(size, is_number=True))
        return label

    def is_size(self, number: Any) -> bool:
        """Whether it is known to be that of some tensor, and so not negative."""
        return number.key in self._labels if isinstance(number, Value) else number >= 0

    def sized(self, value: Value, sizes: Sequence[Any]) -> Value:
        """`value`, which is known to have these sizes, but for those that are -1."""
        labels = enumerate(map(self.label_of, sizes))
        unknown = self.value(value.node, value.dtype, [None] * len(sizes), value.place).dims
        known = value.dims if value.ndim == len(sizes) else unknown
        return replace(value, dims=tuple(known[at] if each == -1 else each for at, each in labels))

    def constant(self, data: Any, dtype: DType | None = None) -> Value:
        """A number, a list of them, a tensor or a value, as a value of `dtype`."""
        if isinstance(data, Value):
            return data.to(dtype)
        if type(data) is complex and dtype and not dtype.is_complex:
            raise Unsupported("for complex numbers")
        if not isinstance(data, Tensor):
            wraps = dtype and not dtype._is_inexact and type(data) is not float
            exact = dtypes.int64 if wraps else dtypes.complex128 if type(data) is complex else dtypes.float64
            data = tensor(data, dtype=exact if dtype else None, device="cpu").to(dtype=dtype)
        key = (data.dtype, data.shape, repr(data.tolist())) if data.numel() <= SMALL else id(data)
        if key not in self._shared:
            self._shared[key] = self.value(Node("constant", held=data), data.dtype, data.shape)
        return self._shared[key]

    def ints(self, numbers: Sequence[Any]) -> Value:
        """The int64 vector of these integers and 0-d values."""
        parts: list[Any] = []
        for each in numbers:
            if isinstance(each, Value):
                source: Any = each.node.inputs[0] if each.node.op == "Squeeze" else None
                is_whole = source is not None and source.dims == (1,)
                parts.append((source if is_whole else self.Unsqueeze(each, axes=[0])).to(dtypes.int64))
            else:
                parts.append([*(parts.pop() if parts and type(parts[-1]) is list else ()), each])
        vectors = [self.constant(each, dtypes.int64) for each in parts or [[]]]
        return vectors[0] if len(vectors) == 1 else self.Concat(*vectors, axis=0)

    def op(self, name: str, *given: Any, outputs: int = 1, **attributes: Any) -> Any:
        """Lists become int64 vectors, and numbers take the dtype of the tensors beside them."""
        schema, inputs = schema_of(name, self.opset), list(given)
        formals = [(each.name, each.type_str) for each in schema.inputs]
        for at, (formal, _) in enumerate(formals):
            if formal in attributes:
                inputs += [*[None] * (at - len(inputs)), attributes.pop(formal)]
        while inputs and inputs[-1] is None:
            inputs.pop()
        kinds = [formals[min(at, len(formals) - 1)][1] for at in range(len(inputs))]
        own = {kind: each.dtype for kind, each in [*zip(kinds, inputs, strict=True)][::-1] if isinstance(each, Value)}
        working = {kind: working_dtype(name, self.opset, kind, dtype) for kind, dtype in own.items()}
        for at, (kind, each) in enumerate(zip(kinds, inputs, strict=True)):
            if each is not None:
                each = self.ints(each) if isinstance(each, list | tuple) else self.constant(each, own.get(kind))
                inputs[at] = each.to(working.get(kind))
        attributes = {key: each for key, each in attributes.items() if each is not None}
        if not attributes.keys() <= schema.attributes.keys() or len(inputs) > schema.max_input:
            raise Unsupported(f"in opset {self.opset}")
        made = self._add(Node(name, inputs, attributes, outputs))
        kinds = [each.type_str for each in schema.outputs]
        results = [each.to(own.get(kinds[min(at, len(kinds) - 1)])) for at, each in enumerate(made)]
        return results[0] if outputs == 1 and name != "Split" else results

    def _add(self, node: Node) -> list[Value]:
        settings = [
            each for value in node.attributes.values() for each in (value if type(value) in (list, tuple) else [value])
        ]
        if any(isinstance(each, Value) for each in settings):
            raise Unsupported("for an argument or a size that varies")
        key = (
            node.op,
            node.output_count,
            tuple(each if each is None else each.key for each in node.inputs),
            repr(node.attributes),
        )
        if key not in self._shared or node.op in DRAWS:
            self._shared[key] = [self.value(node, *each, at) for at, each in enumerate(self._infer(node))]
        return self._shared[key]

    def _infer(self, node: Node) -> list[tuple[DType, list[Any]]]:
        schema = schema_of(node.op, self.opset)
        given = {f"in{at}": each for at, each in enumerate(node.inputs) if each is not None}
        inputs = ["" if each is None else f"in{at}" for at, each in enumerate(node.inputs)]
        proto = helper.make_node(node.op, inputs, [f"out{at}" for at in range(node.output_count)])
        proto.attribute.extend(attribute_of(schema, *each) for each in node.attributes.items())
        types = {name: helper.make_tensor_type_proto(code_of(each.dtype), each.dims) for name, each in given.items()}
        data = {
            name: tensor_proto(name, each.constant)
            for name, each in given.items()
            if each.constant is not None and each.constant.numel() <= SMALL
        }
        try:
            found = shape_inference.infer_node_outputs(
                schema, proto, types, data, None, [helper.make_opsetid("", self.opset)]
            )
        except (shape_inference.InferenceError, ValidationError) as error:
            raise Unsupported(f"for these arguments ({error})") from None

        labels = {label: label for each in given.values() for label in each.dims}

        def described(result: Any) -> tuple[DType, list[Any]]:
            dims = [
                dim.dim_value if dim.HasField("dim_value") else labels.get(dim.dim_param) for dim in result.shape.dim
            ]
            # Where inference gives up, the operators that rules use keep the rank.
            return DTYPES[result.elem_type], dims if result.HasField("shape") else [None] * given["in0"].ndim

        return [described(found[name].tensor_type) for name in proto.output]

    def branch(self, condition: Value, firsts: list[Value], seconds: list[Value], used: Sequence[Value]) -> list[Value]:
        """`firsts if condition else seconds`. Only the values that are `used` by both are computed beforehand."""
        branches = {"then_branch": Subgraph((), firsts), "else_branch": Subgraph((), seconds)}
        node = Node("If", [condition], branches, len(firsts), held=used)
        return [self.value(node, each.dtype, [None] * each.ndim, at) for at, each in enumerate(firsts)]

    def loop(
        self, test: Callable[..., Value], body: Callable[..., Any], starts: list[Value], used: Sequence[Value] = ()
    ) -> list[Value]:
        """Replace `starts` by what `body` makes of them, in the same shapes, for as long as `test` of them is true."""
        forms = [(dtypes.int64, ()), (dtypes.bool, ()), *((each.dtype, each.dims) for each in starts)]
        inputs = [self.value(Node("input"), *each) for each in forms]
        updated = [new.to(old.dtype) for new, old in zip(body(*inputs[2:]), starts, strict=True)]
        operands, graph = [None, test(*starts), *starts], Subgraph(inputs, [test(*updated), *updated])
        node = Node("Loop", operands, {"body": graph}, len(starts), held=used)
        return [self.value(node, each.dtype, each.dims, at) for at, each in enumerate(starts)]
