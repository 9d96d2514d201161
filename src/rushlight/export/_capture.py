"""Captures a module, and makes an `ExportedProgram` of the graph."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .._core import Tensor
from .._graph.abstract import FakeTensor
from .._graph.capture.capture import Capture
from .._graph.capture.guards import Exporting, Tracing
from .._graph.capture.probes import Probes
from .._graph.expressions import interval_of
from .._graph.symbols import SymBool, SymFloat, SymInt, is_symbolic
from .._names.importing import WithoutCollection
from ..fx.node import Node
from ..nn import Module
from ..utils._pytree import TreeSpec, tree_flatten, tree_unflatten
from ._inputs import CONSTANTS, Input, Inputs
from ._size_one import admit_size_one
from .dynamic_shapes import named_arguments
from .exported_program import ExportedProgram, ModuleCallEntry, ModuleCallSignature, ValueRanges
from .graph_signature import (
    ConstantArgument,
    ExportGraphSignature,
    InputKind,
    InputSpec,
    OutputKind,
    OutputSpec,
    SymBoolArgument,
    SymFloatArgument,
    SymIntArgument,
    TensorArgument,
)

_ARGUMENTS = {SymInt: SymIntArgument, SymFloat: SymFloatArgument, SymBool: SymBoolArgument}


def capture_program(
    mod: Module,
    args: tuple[Any, ...],
    kwargs: Mapping[str, Any],
    dynamic_shapes: Any = None,
    *,
    narrows: bool = False,
    as_trace: bool = False,
    **options: Any,
) -> ExportedProgram:
    """`export`. With `narrows` a named `Dim` need not keep its whole range, and `as_trace` warns in place of refusing.

    The `options` are those of `Capture`.
    """
    example, static = (tuple(args), dict(kwargs)), set[tuple[str, int]]()
    in_spec = tree_flatten(example)[1]

    def call(leaves: Sequence[Any]) -> tuple[list[Any], TreeSpec]:
        args, kwargs = tree_unflatten(leaves, in_spec)
        return tree_flatten(mod(*args, **kwargs))

    skips_products = not as_trace
    while True:
        inputs = Inputs(mod, args, kwargs, dynamic_shapes, static)
        probes = Probes(inputs.example, {symbol: dim for symbol, (_, dim) in inputs.places.items()})
        whole = set() if narrows else set(inputs.named.values())
        capture: Any = (
            Tracing(mod, probes, **options) if as_trace else Exporting(mod, probes, inputs.required, whole, **options)
        )
        capture.skips_products = skips_products
        try:
            with WithoutCollection():
                out_spec = _run(capture, call, inputs.leaves)
            if probes.from_data:
                capture.needs_values()
        except Exception:
            if not skips_products or not capture.has_skipped:
                raise
            skips_products = False
            continue
        if not (fixed := [inputs.places[each] for each in probes.fixed_inputs() if each not in inputs.required]):
            break
        static.update(fixed)  # Capturing again leaves no trace of their symbols.
    if isinstance(capture, Exporting):
        admit_size_one(capture, lambda leaves: call(leaves)[0], inputs.leaves)
    names = list(named_arguments(mod.forward, args, kwargs))
    signature = ModuleCallSignature([], [], in_spec, out_spec, names if len(names) == len(args) + len(kwargs) else None)
    return _program(capture, mod, inputs, signature, example)


def _run(capture: Capture, call: Callable[..., Any], inputs: Sequence[Input]) -> TreeSpec:
    def add(name: str, value: Any, sizes: list[Any]) -> Any:
        if isinstance(value, Tensor):
            return capture.add_input(name, value, sizes)
        if sizes:
            return capture.add_number(name, sizes[0], value)
        capture.scope.placeholder(name, value)
        return value

    leaves = [add(*each) for each in inputs]
    try:
        with capture.running():
            results, spec = call(leaves)
            _store_assigned(capture)
        if strange := [each for each in results if not isinstance(each, (Tensor, *CONSTANTS))]:
            raise TypeError(
                f"export(): the result holds a {type(strange[0]).__name__}. It may hold tensors, numbers, strings and "
                "None, in containers that are registered, as by export.register_dataclass"
            )
        capture.finish(results)
    finally:
        capture.undo.restore()
    return spec


def _store_assigned(capture: Capture) -> None:
    """A buffer that the program replaces is written instead, since a graph has no other way to keep state."""
    assigned = list(capture.undo.assigned_buffers())
    for path, old, new in assigned:
        if old is None or new is None or old.dtype is not new.dtype or old.shape != new.shape:
            capture.refuse(f"the buffer {path} is replaced by a value of another shape or dtype")
    for old, new in [(old, new.detach().clone()) for _, old, new in assigned]:
        old.copy_(new)
    if lost := [path for path, _, value in capture.undo.assigned_attributes() if isinstance(value, Tensor)]:
        warnings.warn(
            f"export: the graph does not keep what is assigned to {', '.join(lost)}; only buffers hold state",
            stacklevel=5,
        )


def _argument(value: Any) -> Any:
    if not isinstance(value, Node):
        return ConstantArgument("", value)
    known = value.meta["val"]
    if isinstance(known, Tensor):
        return TensorArgument(value.name)
    return _ARGUMENTS[type(known)](value.name) if is_symbolic(known) else ConstantArgument(value.name, known)


def _program(capture: Capture, mod: Module, inputs: Inputs, call: ModuleCallSignature, example: Any) -> ExportedProgram:
    graph, attributes = capture.graph, capture.attributes
    given = graph.find_nodes(op="placeholder")
    reads = {node.target: node for node in graph.find_nodes(op="get_attr")}
    parameters = dict(mod.named_parameters(remove_duplicate=False))
    buffers = dict(mod.named_buffers(remove_duplicate=False))
    tensors = {path: each for path, each in attributes.items() if isinstance(each, Tensor)}
    constants = {path: each for path, each in tensors.items() if path not in parameters and path not in buffers}
    unsaved = {
        f"{prefix}.{name}".removeprefix(".")
        for prefix, module in mod.named_modules(remove_duplicate=False)
        for name in module._non_persistent_buffers_set
    }
    specs, first = [], next(iter(graph.nodes))
    lifted: dict[InputKind, Mapping[str, Tensor]] = {
        InputKind.PARAMETER: parameters,
        InputKind.BUFFER: buffers,
        InputKind.CONSTANT_TENSOR: constants,
    }
    for kind, members in lifted.items():
        for path, tensor in members.items():
            with graph.inserting_before(first):
                node = graph.placeholder(f"{kind.name[0]}_{path}".lower())
            node.target, node.meta["val"] = node.name, FakeTensor.like(tensor)
            if read := reads.pop(path, None):
                read.replace_all_uses_with(node)
                first = first.next if first is read else first
                graph.erase_node(read)
            specs.append(
                InputSpec(kind, TensorArgument(node.name), path, path not in unsaved if members is buffers else None)
            )
    specs += [InputSpec(InputKind.USER_INPUT, _argument(node), None) for node in given]
    outputs = [OutputSpec(OutputKind.USER_OUTPUT, _argument(each), None) for each in graph.output_node().args[0]]
    return ExportedProgram(
        attributes,
        graph,
        ExportGraphSignature(specs, outputs),
        {path: each for path, each in (parameters | buffers).items() if path not in unsaved},
        _ranges(inputs),
        [ModuleCallEntry(name, None if name else call) for name, _ in mod.named_modules(remove_duplicate=False)],
        example,
        constants | {path: each for path, each in buffers.items() if path in unsaved},
    )


def _ranges(inputs: Inputs) -> dict[Any, ValueRanges]:
    sizes = [size for each in inputs.leaves for size in each.sizes if not isinstance(size, int)]
    return {size: ValueRanges(*interval_of(size)) for size in (*inputs.example, *sizes)}
