"""Makes a module of an exported program: its weights become attributes again, and new values are written back."""

from __future__ import annotations

from collections.abc import Sequence
from inspect import Parameter, Signature
from typing import TYPE_CHECKING, Any, NoReturn

from .._aten.namespace import aten
from .._core import Tensor, thread_state
from .._graph.interpreting import InterpretedModule
from ..fx.graph import Graph
from ..fx.node import Node
from ..nn.modules.module import Module
from ._calling import Convention
from .graph_signature import ConstantArgument, InputKind, InputSpec, OutputKind

if TYPE_CHECKING:
    from .exported_program import ExportedProgram

# The key in `meta` of the nodes that check a condition which a file states beside its graph.
IS_GUARD = "is_guard"


class ProgramModule(InterpretedModule):
    """What `ExportedProgram.module` gives."""

    @InterpretedModule.graph.setter  # type: ignore[attr-defined, untyped-decorator]
    def graph(self, graph: Graph) -> None:
        InterpretedModule.graph.fset(self, graph)  # type: ignore[attr-defined]
        call: Any = graph._codegen

        def forward(self: ProgramModule, /, *args: Any, **kwargs: Any) -> Any:
            return call.process_outputs(self._run(call.flatten(args, kwargs)))

        type(self).forward = forward if isinstance(call, Convention) else InterpretedModule.forward  # type: ignore[method-assign, assignment]
        if isinstance(call, Convention) and call.has_plain_names:
            kinds: dict[str, Any] = dict.fromkeys(("self", *call.positional), Parameter.POSITIONAL_OR_KEYWORD)
            kinds |= dict.fromkeys(call.keywords, Parameter.KEYWORD_ONLY)
            forward.__signature__ = Signature([Parameter(*each) for each in kinds.items()])  # type: ignore[attr-defined]

    def _run(self, inputs: Sequence[Any]) -> Any:
        """Under `compile` a call that needs no gradient runs through a plan."""
        if thread_state.defers and not (thread_state.modes or thread_state.dispatch_modes):
            from .._graph.plan.exported import PlannedProgram

            runners: dict[Any, Any] = self._tapes
            planned = runners.get(PlannedProgram) or runners.setdefault(PlannedProgram, PlannedProgram(self))
            if (results := planned(self, inputs)) is not None:
                return results
        return super()._run(inputs)

    def train(self, mode: bool = True) -> NoReturn:
        """Raise, since the graph has only the mode in which it was captured."""
        raise NotImplementedError(
            "an exported program keeps the mode in which it was exported; call train() or eval() before export()"
        )


def _attach(root: Module, spec: InputSpec, value: Tensor) -> None:
    """A name may come from a file, so it leads only through children, and replaces nothing."""
    owner, names = root, str(spec.target).split(".")
    for name in names[:-1]:
        if name not in owner._modules:
            _check_free(owner, name, spec)
            owner.add_module(name, Module())
        owner = owner._modules[name]
    _check_free(owner, names[-1], spec)
    if spec.kind is InputKind.PARAMETER:
        owner.register_parameter(names[-1], value)  # type: ignore[arg-type]
    elif spec.kind is InputKind.BUFFER:
        owner.register_buffer(names[-1], value, bool(spec.persistent))
    else:
        vars(owner)[names[-1]] = value


def _check_free(owner: Module, name: str, spec: InputSpec) -> None:
    if not name or name.startswith("__") or hasattr(type(owner), name) or hasattr(owner, name):
        raise ValueError(f"a module cannot hold the program's {spec.target!r}, since the name {name!r} is taken")


def _unlifted_graph(program: ExportedProgram, check_guards: bool) -> Graph:
    graph, signature = Graph(), program.graph_signature
    inputs = list(zip(program.graph.find_nodes(op="placeholder"), signature.input_specs, strict=True))
    copies: dict[Node, Any] = {
        node: graph.node_copy(node) for node, spec in inputs if spec.kind is InputKind.USER_INPUT
    }
    examples = [
        spec.arg.value if isinstance(spec.arg, ConstantArgument) else node.meta["val"]
        for node, spec in inputs
        if node in copies
    ]
    written = {(True, spec.arg.name): copies[node] for node, spec in inputs if node in copies}
    for node, spec in inputs:
        if spec.target is not None:
            written[False, spec.target] = copies[node] = graph.get_attr(spec.target)
            copies[node].meta.update(node.meta)
    if not check_guards:
        copies |= {node: None for node in program.graph.nodes if node.meta.get(IS_GUARD)}
    results = []
    for value, output in zip(graph.graph_copy(program.graph, copies), signature.output_specs, strict=True):
        if output.kind.name.endswith("_MUTATION"):
            target = written[output.kind is OutputKind.USER_INPUT_MUTATION, str(output.target)]
            if output.kind is OutputKind.PARAMETER_MUTATION:
                target = _like(target, graph.call_function(aten.detach.default, (target,)))
            _like(target, graph.call_function(aten.copy_.default, (target, value)))
        else:
            results.append(value)
    graph.output(tuple(results))
    graph.set_codegen(Convention(*program.call_spec, program._root_call.forward_arg_names, examples))
    return graph


def _like(model: Node, node: Node) -> Node:
    node.meta["val"] = model.meta.get("val")
    return node


def unlift(program: ExportedProgram, check_guards: bool) -> ProgramModule:
    module = ProgramModule(program.graph_module, Graph())
    for name, child in program.graph_module.named_children():
        module.add_module(name, child)
    module.graph = _unlifted_graph(program, check_guards)
    module.meta.update(program.graph_module.meta)
    module._in_spec, module._out_spec = program.call_spec
    module.range_constraints = program.range_constraints
    for spec in program.graph_signature.input_specs:
        if spec.target is not None:
            _attach(module, spec, program._value_of(spec))
    return module
