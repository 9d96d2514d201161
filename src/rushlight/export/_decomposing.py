"""`run_decompositions`: captures a program again in smaller operators, and makes it functional."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Mapping
from typing import Any

from .._core import Tensor
from .._dispatch.overloads import OpOverload
from .._graph.expressions import Expression, Symbol, evaluate, symbols_in
from .._graph.functionalizing import Functionalizer
from .._graph.interpreting import InterpretedModule
from .._graph.symbols import expression_of, is_symbolic
from ..fx.graph import CodeGen, Graph
from ..fx.graph_module import GraphModule
from ._capture import _argument, capture_program
from ._core_aten import CORE_ATEN
from .dynamic_shapes import Dim
from .exported_program import ExportedProgram
from .graph_signature import ExportGraphSignature, InputKind, OutputKind, OutputSpec

Table = Mapping[OpOverload, Callable[..., Any]]
MOST_ROUNDS = 8
_MUTATIONS = {
    InputKind.PARAMETER: OutputKind.PARAMETER_MUTATION,
    InputKind.BUFFER: OutputKind.BUFFER_MUTATION,
    InputKind.USER_INPUT: OutputKind.USER_INPUT_MUTATION,
}


def default_decompositions() -> dict[OpOverload, Callable[..., Any]]:
    """By operator, the function with which `run_decompositions` replaces it. Remove one to keep it, or add your own."""
    return dict(CORE_ATEN)


def _dim(size: Expression, dims: dict[Symbol, Dim]) -> Any:
    if not (symbols := list(symbols_in(size))):
        return None
    low, high = (symbol := symbols[0]).low, None if symbol.high == math.inf else int(symbol.high)
    dim = dims.setdefault(symbol, Dim(symbol.name, min=int(max(low, 0)), max=high))
    offset = evaluate(size, {symbol: 0})
    return dim if size is symbol else dim * (evaluate(size, {symbol: 1}) - offset) + offset


def _replace(module: GraphModule, rules: Table) -> bool:
    graphs = [each for each in module.modules() if isinstance(each, GraphModule)]
    found = [node for each in graphs for node in each.graph.find_nodes(op="call_function") if node.target in rules]
    for node in found:
        node.target = rules[node.target]
    return bool(found)


def _flat_module(program: ExportedProgram) -> tuple[GraphModule, Any]:
    """A module that takes and gives leaves, whose graphs are its own, and the convention that it had."""
    module = program.module()
    for name, child in module.named_children():
        if isinstance(child, GraphModule):
            setattr(module, name, copy.deepcopy(child))
    graph, convention = module.graph, module.graph._codegen
    graph.set_codegen(CodeGen())
    module.graph = graph
    return module, convention


def _recaptured(program: ExportedProgram, module: GraphModule, call: Any) -> ExportedProgram:
    dims: dict[Symbol, Dim] = {}
    shapes = tuple(
        [_dim(expression_of(size), dims) for size in each.shape]
        if isinstance(each, Tensor)
        else Dim.DYNAMIC
        if is_symbolic(each)
        else None
        for each in call.examples
    )
    if program.example_inputs is None:
        raise ValueError("run_decompositions(): the program is captured again, so it needs its example_inputs")
    leaves = tuple(call.flatten(*program.example_inputs))
    made = capture_program(module, leaves, {}, (shapes,) if leaves else None, narrows=True)
    made.module_call_graph, made.example_inputs = copy.copy(program.module_call_graph), program.example_inputs
    names = [spec.arg.name for spec in program.graph_signature._of_kind(InputKind.USER_INPUT)]
    for node, name in zip(made.graph.find_nodes(op="placeholder")[::-1], names[::-1], strict=False):
        old = node.name
        node._rename(name)
        node.target = node.name
        made.graph_signature.replace_all_uses(old, node.name)
    return made


def _functional_graph(module: GraphModule) -> tuple[dict[str, Any], Functionalizer]:
    inner = {}
    for name, child in module.named_children():
        attributes, rewritten = _functional_graph(child)  # type: ignore[arg-type]
        inner[name] = InterpretedModule(attributes, _finished(rewritten.graph, rewritten.results))
    return inner, Functionalizer(module.graph)


def _finished(graph: Graph, results: Any) -> Graph:
    graph.output(results)
    graph.eliminate_dead_code()
    return graph


def _check_apart(program: ExportedProgram, written: Mapping[Any, Any]) -> None:
    pairs = zip(program.graph.find_nodes(op="placeholder"), program.graph_signature.input_specs, strict=True)
    used = {node: program._value_of(spec).untyped_storage() for node, spec in pairs if spec.target and node.users}
    for node in written.keys() & used.keys():
        if sum(storage is used[node] for storage in used.values()) > 1:
            raise NotImplementedError(f"run_decompositions(): {node} is written, and shares memory with another weight")


def _functional(program: ExportedProgram) -> ExportedProgram:
    attributes, rewritten = _functional_graph(program.graph_module)
    _check_apart(program, rewritten.written)
    inputs, outputs, values = program.graph_signature.input_specs, [], []
    for node, spec in zip(program.graph.find_nodes(op="placeholder"), inputs, strict=True):
        if value := rewritten.written.get(node):
            if spec.kind not in _MUTATIONS:
                raise NotImplementedError(f"run_decompositions(): {spec.target} is written, so it must be a buffer")
            outputs.append(OutputSpec(_MUTATIONS[spec.kind], _argument(value), spec.target or node.name))
            values.append(value)
    for output, value in zip(program.graph_signature.output_specs, rewritten.results, strict=True):
        outputs.append(OutputSpec(output.kind, _argument(value), output.target))
    return ExportedProgram(
        attributes,
        _finished(rewritten.graph, (*values, *rewritten.results)),
        ExportGraphSignature(inputs, outputs),
        program.state_dict,
        program.range_constraints,
        program.module_call_graph,
        program.example_inputs,
        program.constants,
    )


def decompose(program: ExportedProgram, table: Table | None) -> ExportedProgram:
    for _ in range(MOST_ROUNDS):  # The parts of an operator may have rules of their own.
        program = _functional(program)
        module, call = _flat_module(program)
        if not _replace(module, CORE_ATEN if table is None else table):
            return program
        program = _recaptured(program, module, call)
    raise RuntimeError("run_decompositions(): the table's rules lead back to the operators that they replace")
