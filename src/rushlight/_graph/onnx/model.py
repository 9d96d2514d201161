"""Makes an ONNX model of an exported program: its inputs, outputs and weights get their names, and its axes theirs."""

from __future__ import annotations

import re
import warnings
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, NamedTuple

from onnx import helper

from ..._base.typing import Tensor
from ..._ops.numbers.complex_views import view_as_complex, view_as_real
from ...torch_version import __version__
from ..symbols import hint_of, is_symbolic
from .builder import Builder
from .errors import OnnxExporterError, OnnxExporterWarning, UnsupportedOperatorError
from .lowering import NUMBER_DTYPES, Alias, Lowering, Memory
from .types import CODES
from .values import Node, Value
from .writing import Writer, needed_by, value_info

Axes = Mapping[int, str]


class Names(NamedTuple):
    """What the user calls things."""

    inputs: Sequence[str | None]  # For each of the caller's leaves.
    input_axes: Sequence[Axes]
    outputs: Sequence[str]  # For the first of the results that are not None.
    output_axes: Mapping[str, Axes]
    weights: Mapping[str, str]  # For those that are not to go by their paths.


class Model(NamedTuple):
    """`proto` lacks the initializers, which are the weights and then the constants in `tensors`."""

    proto: Any
    tensors: dict[str, Tensor]
    weights: list[str]
    fed: list[int]  # For each input, its place among the caller's leaves.


@dataclass
class End:
    """An input, a weight or an output. A complex one is real, with a last dimension for the two parts."""

    name: str
    known: Any  # What the capture knows of it.
    value: Value
    axes: Axes
    memory: Memory | None = None


class Assembly:
    def __init__(self, program: Any, names: Names, opset: int) -> None:
        self.g, self.program, self.names = Builder(opset), program, names
        self.taken = {*filter(None, names.inputs), *names.outputs, *names.weights.values()}
        self.inputs: dict[int, End] = {}  # By their places among the caller's leaves.
        self.weights: dict[Any, End] = {}  # By their memory, so that tied ones are one.
        self._places = count()

    def _unused(self, stem: str) -> str:
        name = next(name for number in count() if (name := f"{stem}_{number}" if number else stem) not in self.taken)
        self.taken.add(name)
        return name

    def _source(self, name: str, node: Node, known: Any, axes: Axes) -> End:
        if is_symbolic(known):
            return End(name, known, replace(self.g.value(node, NUMBER_DTYPES[known.kind], ()), is_number=True), axes)
        dims, is_complex = [repr(each) if is_symbolic(each) else each for each in known.shape], known.dtype.is_complex
        if known.dtype.to_real() not in CODES:
            reason = f"onnx.export: {name} is a tensor of {known.dtype}, which has no ONNX form"
            node = Node("failure", held=UnsupportedOperatorError(reason))
        stored = self.g.value(node, known.dtype.to_real(), dims + [2] * is_complex)
        value = self.g.call(view_as_complex, stored) if is_complex else stored
        return End(name, known, stored, axes, Memory(replace(value, example=tuple(map(hint_of, known.shape)))))

    def argument(self, call: Any, spec: Any) -> Any:
        """What the lowering gets for a placeholder."""
        known = call.meta["val"]
        if spec.target is None:
            at = next(self._places)
            if not isinstance(known, Tensor) and not is_symbolic(known):
                return known
            name = self.names.inputs[at] or self._unused(call.name)
            end = self.inputs[at] = self._source(name, Node("input"), known, self.names.input_axes[at])
            return Alias(end.memory) if end.memory else end.value
        if not call.users:
            return None
        tensor = self.program._value_of(spec)
        key = tensor.data_ptr() or id(tensor), tensor.dtype, tensor.shape, tensor.stride()
        if key not in self.weights and spec.kind.name == "CONSTANT_TENSOR" and not tensor.requires_grad:
            value = replace(self.g.constant(tensor), example=tensor.shape)
            self.weights[key] = End(spec.target, known, value, {}, Memory(value))
        elif key not in self.weights:
            name, held = self.names.weights.get(spec.target) or self._unused(spec.target), tensor.detach()
            held = view_as_real(held.resolve_conj()) if held.is_complex() else held
            self.weights[key] = self._source(name, Node("weight", name=name, held=held), known, {})
        return Alias(self.weights[key].memory)  # type: ignore[arg-type]

    def outputs(self, results: Sequence[Any]) -> list[End]:
        pairs = zip(results, self.program.graph.output_node().args[0], strict=True)
        kept = [(self.g.constant(each), call) for each, call in pairs if each is not None and type(each) is not str]
        if not kept or len(self.names.outputs) > len(kept):
            raise OnnxExporterError(f"onnx.export: there are {len(kept)} outputs, for the names {self.names.outputs}")
        values = [self.g.call(view_as_real, each) if each.dtype.is_complex else each for each, _ in kept]
        ends, given = [], iter(self.names.outputs)
        for value, (_, call) in zip(self.g.checked(values), kept, strict=True):
            name = next(given, None) or self._unused(getattr(call, "name", "output"))
            ends.append(End(name, getattr(call, "meta", {}).get("val"), value, self.names.output_axes.get(name, {})))
        return ends

    def check_writes(self, needed: set[Node]) -> None:
        """An ONNX model keeps no state, and leaves its inputs as they were."""
        for end in *self.inputs.values(), *self.weights.values():
            if call := end.memory and end.memory.writer:
                write, line = f"onnx.export: {call.target._opname}() writes to {end.name}", call.meta["stack_trace"]
                if end.value.node.op == "input":
                    message = f"{write}, but an ONNX model leaves its inputs as they are\n  {line}"
                    warnings.warn(message, OnnxExporterWarning, stacklevel=4)
                elif end.value.node in needed or end.value.constant is not None:  # That may have been folded.
                    raise UnsupportedOperatorError(
                        f"{write}, on which the results depend, and an ONNX model keeps no state from call to call. "
                        f"Make it an input and a result\n  {line}"
                    )

    def spelled(self, text: str) -> str:
        """A size, or a text about sizes, in the user's names for the axes."""
        named = [(end.known.shape[axis], name) for end in self.inputs.values() for axis, name in end.axes.items()]
        spelling = {repr(size): name for size, name in reversed(named) if is_symbolic(size)}
        return spelling.get(text) or re.sub(r"\bs\d+\b", lambda found: spelling.get(found[0], found[0]), text)

    def described(self, end: End) -> Any:
        if end.value.node.op == "failure":
            raise end.value.node.held
        sizes = [self.spelled(repr(each)) if is_symbolic(each) else each for each in getattr(end.known, "shape", ())]
        if sizes and len(sizes) + end.known.dtype.is_complex != end.value.ndim:  # It was reshaped under another name.
            return value_info(end.name, end.value.dtype, [None] * end.value.ndim)
        dims = [end.axes.get(at) or end.axes.get(at - len(sizes)) or size for at, size in enumerate(sizes)]
        return value_info(end.name, end.value.dtype, [*dims, *end.value.dims[len(dims) :]])


def build(program: Any, names: Names, opset: int, folds: bool, prunes: bool) -> Model:
    """With `prunes`, the inputs that no result needs are left out."""
    assembly = Assembly(program, names, opset)
    placeholders = zip(program.graph.find_nodes(op="placeholder"), program.graph_signature.input_specs, strict=True)
    arguments = [assembly.argument(*each) for each in placeholders]
    outputs = assembly.outputs(Lowering(assembly.g, folds).run(program.graph_module, arguments))
    needed = set(needed_by((each.value for each in outputs), {}, is_deep=True))
    assembly.check_writes(needed)
    for node in needed:
        node.name = assembly.spelled(node.name) if node.name and node.op != "weight" else node.name
    inputs = {at: each for at, each in assembly.inputs.items() if not prunes or each.value.node in needed}
    interface = [[*map(assembly.described, ends)] for ends in (inputs.values(), outputs)]
    writer, given = Writer(opset, assembly.taken), ChainMap({each.value.key: each.name for each in inputs.values()})
    graph = helper.make_graph(writer.nodes([(each.name, each.value) for each in outputs], given), "main", *interface)
    opsets = [helper.make_opsetid("", opset)]
    proto = helper.make_model(graph, opset_imports=opsets, producer_name="rushlight", producer_version=__version__)
    proto.ir_version = helper.find_min_ir_version_for(opsets)
    weights = [each.name for each in assembly.weights.values() if each.value.node.name in writer.tensors]
    return Model(proto, {name: writer.tensors[name] for name in (*weights, *writer.tensors)}, weights, list(inputs))
