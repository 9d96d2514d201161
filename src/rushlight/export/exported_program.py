"""A captured program with its weights, and the conditions on its inputs."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

from .._core import Tensor
from .._graph.interpreting import InterpretedModule
from ..fx.graph import Graph
from ..fx.graph_module import GraphModule
from ..nn.modules.module import Module
from ..utils._pytree import TreeSpec
from ._unlifting import unlift
from .graph_signature import ArgumentSpec, ExportGraphSignature, InputKind, InputSpec

__all__ = ["ExportedProgram", "ModuleCallEntry", "ModuleCallSignature"]


class ValueRanges(NamedTuple):
    """The least and the greatest value of a size. An end that is open is infinite."""

    lower: float = -math.inf
    upper: float = math.inf

    def __repr__(self) -> str:
        return f"VR[{self.lower}, {self.upper}]".replace("inf", "int_oo")


@dataclass
class ModuleCallSignature:
    """How a module was called. `in_spec` is the form of `(args, kwargs)`."""

    inputs: list[ArgumentSpec]
    outputs: list[ArgumentSpec]
    in_spec: TreeSpec
    out_spec: TreeSpec
    forward_arg_names: list[str] | None = None


@dataclass
class ModuleCallEntry:
    """A module of the original program, by its dotted name. The root's is empty, and always has a signature."""

    fqn: str
    signature: ModuleCallSignature | None = None


class CallSpec(NamedTuple):
    """The forms of a program's `(args, kwargs)` and of its result."""

    in_spec: TreeSpec
    out_spec: TreeSpec


class ExportedProgram:
    """A graph of ATen's operators, whose placeholders are the weights and then the inputs. `module()` runs it.

    `state_dict` has the parameters and the persistent buffers, and `constants` the other tensors. `range_constraints`
    bounds the symbols that stand for sizes.
    """

    def __init__(
        self,
        root: Module | dict[str, Any],
        graph: Graph,
        graph_signature: ExportGraphSignature,
        state_dict: dict[str, Tensor],
        range_constraints: dict[Any, ValueRanges],
        module_call_graph: list[ModuleCallEntry],
        example_inputs: tuple[tuple[Any, ...], dict[str, Any]] | None = None,
        constants: dict[str, Tensor] | None = None,
    ) -> None:
        self.graph_module: GraphModule = InterpretedModule(root, graph)
        if isinstance(root, GraphModule):
            self.graph_module.meta.update(root.meta)
        self.graph_signature, self.module_call_graph = graph_signature, module_call_graph
        self.state_dict, self.constants = state_dict, constants or {}
        self.range_constraints = range_constraints
        if example_inputs is not None:
            self.example_inputs = example_inputs
        self._read_examples: Callable[[], Any] | None = None
        self.validate()

    @cached_property
    def example_inputs(self) -> tuple[tuple[Any, ...], dict[str, Any]] | None:
        """The `(args, kwargs)` of the capture. A file's are read on first use, as `load(weights_only=True)` would."""
        return self._read_examples() if self._read_examples else None

    @property
    def graph(self) -> Graph:
        """The graph of `graph_module`."""
        return self.graph_module.graph

    @property
    def tensor_constants(self) -> dict[str, Tensor]:
        """Another name for `constants`."""
        return self.constants

    @property
    def _root_call(self) -> ModuleCallSignature:
        if not self.module_call_graph or self.module_call_graph[0].signature is None:
            raise ValueError("the first entry of a program's module_call_graph must give the root's signature")
        return self.module_call_graph[0].signature

    @property
    def call_spec(self) -> CallSpec:
        """The forms of the arguments and of the result."""
        return CallSpec(self._root_call.in_spec, self._root_call.out_spec)

    def _value_of(self, spec: InputSpec) -> Tensor:
        is_constant = spec.kind is InputKind.CONSTANT_TENSOR or spec.persistent is False
        tensors = self.constants if is_constant else self.state_dict
        if spec.target not in tensors:
            raise ValueError(f"the program has no value for its {spec.kind.name.lower()} {spec.target!r}")
        return tensors[spec.target]

    def _named(self, kind: InputKind) -> Iterator[tuple[str, Tensor]]:
        return ((spec.target, self._value_of(spec)) for spec in self.graph_signature._of_kind(kind))

    def named_parameters(self) -> Iterator[tuple[str, Tensor]]:
        """Each parameter after its name. A tied one comes under each of its names."""
        return self._named(InputKind.PARAMETER)

    def named_buffers(self) -> Iterator[tuple[str, Tensor]]:
        """Each buffer after its name."""
        return self._named(InputKind.BUFFER)

    def parameters(self) -> Iterator[Tensor]:
        """The values of `named_parameters`."""
        return (value for _, value in self.named_parameters())

    def buffers(self) -> Iterator[Tensor]:
        """The values of `named_buffers`."""
        return (value for _, value in self.named_buffers())

    def validate(self) -> None:
        """Raise unless the graph, its signature, the forms of a call and the weights agree."""
        signature, (in_spec, out_spec) = self.graph_signature, self.call_spec
        nodes = list(self.graph.nodes)
        if not nodes or nodes[-1].op != "output" or not isinstance(nodes[-1].args[0], tuple | list):
            raise ValueError("an exported graph must end by returning a tuple")
        counts = {
            "placeholders": (sum(node.op == "placeholder" for node in nodes), len(signature.input_specs)),
            "results": (len(nodes[-1].args[0]), len(signature.output_specs)),
            "inputs for its caller": (in_spec.num_leaves, len(signature.user_inputs)),
            "results for its caller": (out_spec.num_leaves, len(signature.user_outputs)),
        }
        for what, (found, stated) in counts.items():
            if found != stated:
                raise ValueError(f"the program has {found} {what}, but its signature states {stated}")
        if [each.type for each in (in_spec, *in_spec.children())] != [tuple, tuple, dict]:
            raise ValueError(f"the form of a call must be that of (args, kwargs), unlike {in_spec}")
        if not all(type(key) is str for key in in_spec.child(1).context):
            raise ValueError(f"a call's keywords must be strings, unlike {in_spec.child(1).context}")
        for spec in signature.input_specs:
            if spec.target is not None:
                self._value_of(spec)
        held = {spec.target or spec.arg.name for spec in signature.input_specs}
        for output in signature.output_specs:
            if output.kind.name.endswith("_MUTATION") and output.target not in held:
                raise ValueError(f"the program writes to {output.target!r}, which is not among its inputs")

    def module(self, check_guards: bool = True) -> GraphModule:
        """A module that is called as the original was. It shares the program's weights, and checks its inputs.

        Without `check_guards` it checks their forms and sizes, but not the further conditions in a file of PyTorch's.
        """
        return unlift(self, check_guards)

    def run_decompositions(self, decomp_table: Mapping[Any, Callable[..., Any]] | None = None) -> ExportedProgram:
        """A program that writes to nothing, but gives the new values of buffers and inputs among its results.

        Each operator in `decomp_table` is replaced by the calls that its function makes. The default table takes those
        of common networks to Core ATen, and the rest stay.
        """
        from ._decomposing import decompose

        return decompose(self, decomp_table)

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise RuntimeError("an ExportedProgram is not called itself: call its module()")

    def __str__(self) -> str:
        code = textwrap.indent(self.graph_module.print_readable(print_output=False), "    ")
        signature = textwrap.indent(str(self.graph_signature), "    ")
        return f"ExportedProgram:\n{code}\nGraph signature: {signature}\nRange constraints: {self.range_constraints}\n"
