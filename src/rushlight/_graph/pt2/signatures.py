"""Saves and loads a graph's signature, and those of the modules that its program called."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...export.exported_program import ModuleCallEntry, ModuleCallSignature
from ...export.graph_signature import (
    ArgumentSpec,
    ConstantArgument,
    InputKind,
    InputSpec,
    OutputKind,
    OutputSpec,
    SymBoolArgument,
    SymFloatArgument,
    SymIntArgument,
    TensorArgument,
)
from ...fx.node import Node
from .graph_reading import name_in
from .trees import read_spec, write_spec
from .values import Damage, Json, brief, checked, each_of, read_constant, variant, write_constant

_ARGUMENTS: dict[str, Any] = {
    "as_tensor": TensorArgument, "as_sym_int": SymIntArgument, "as_sym_float": SymFloatArgument,
    "as_sym_bool": SymBoolArgument,
}  # fmt: skip
# By its tag, each kind of spec with the key of its target.
_INPUTS = {
    "user_input": (InputKind.USER_INPUT, None),
    "parameter": (InputKind.PARAMETER, "parameter_name"),
    "buffer": (InputKind.BUFFER, "buffer_name"),
    "tensor_constant": (InputKind.CONSTANT_TENSOR, "tensor_constant_name"),
}
_OUTPUTS = {
    "user_output": (OutputKind.USER_OUTPUT, None),
    "loss_output": (OutputKind.LOSS_OUTPUT, None),
    "buffer_mutation": (OutputKind.BUFFER_MUTATION, "buffer_name"),
    "parameter_mutation": (OutputKind.PARAMETER_MUTATION, "parameter_name"),
    "gradient_to_parameter": (OutputKind.GRADIENT_TO_PARAMETER, "parameter_name"),
    "gradient_to_user_input": (OutputKind.GRADIENT_TO_USER_INPUT, "user_input_name"),
    "user_input_mutation": (OutputKind.USER_INPUT_MUTATION, "user_input_name"),
}
_TAGS = {kind: (tag, key) for table in (_INPUTS, _OUTPUTS) for tag, (kind, key) in table.items()}
MOST_NAME_PARTS = 100


def _read_argument(union: Any, nodes: dict[str, Node]) -> ArgumentSpec:
    tag, saved = variant(union)
    if (name := name_in(tag, saved)) is None:
        return ConstantArgument("", read_constant(saved if tag in _ARGUMENTS else union))
    return _ARGUMENTS[tag](nodes[name].name if name in nodes else name)


def _read_spec(union: Any, table: dict[str, Any], nodes: dict[str, Node]) -> tuple[Any, ArgumentSpec, str | None]:
    tag, saved = variant(union)
    if tag not in table:
        raise NotImplementedError(f"load(): an input or a result of the kind {brief(tag)} is not supported")
    kind, key = table[tag]
    if tag in ("user_input", "user_output"):
        return kind, _read_argument(saved["arg"], nodes), None
    target = key and checked(saved[key], str)
    if target and target.count(".") > MOST_NAME_PARTS:
        raise Damage(f"the name {brief(target)} has over {MOST_NAME_PARTS} parts")
    argument = TensorArgument(nodes[saved["arg"]["name"]].name)
    return kind, argument, nodes[target].name if key == "user_input_name" else target


def read_input_spec(union: Any, placeholder: Node, nodes: dict[str, Node]) -> InputSpec:
    tag, saved = variant(union)
    if tag == "constant_input":
        return InputSpec(InputKind.USER_INPUT, ConstantArgument(placeholder.name, read_constant(saved["value"])), None)
    persistent = checked(saved["persistent"], bool) if tag == "buffer" else None
    spec = InputSpec(*_read_spec(union, _INPUTS, nodes), persistent)
    if isinstance(spec.arg, ConstantArgument):
        spec.arg.name = placeholder.name
    if spec.arg.name != placeholder.name:
        raise Damage(f"its signature has {brief(spec.arg.name)} where its graph has the input {placeholder.name}")
    return spec


def read_output_spec(union: Any, nodes: dict[str, Node]) -> OutputSpec:
    return OutputSpec(*_read_spec(union, _OUTPUTS, nodes))


def write_signature_spec(spec: InputSpec | OutputSpec, argument: Json) -> Json:
    """`argument` is what the graph has in its place."""
    if isinstance(spec, InputSpec) and isinstance(spec.arg, ConstantArgument):
        return {"constant_input": {"name": spec.arg.name, "value": argument}}
    tag, key = _TAGS[spec.kind]
    saved: Json = {"arg": argument if tag in ("user_input", "user_output") else argument["as_tensor"]}
    saved |= {key: spec.target} if key else {}
    return {tag: saved | ({"persistent": spec.persistent} if tag == "buffer" else {})}  # type: ignore[union-attr]


def read_call(saved: Json, named_tuples: Json, nodes: dict[str, Node]) -> ModuleCallEntry:
    entry = ModuleCallEntry(checked(saved["fqn"], str))
    if (signature := saved.get("signature")) is not None:
        arguments, names = each_of(lambda each: _read_argument(each, nodes)), signature.get("forward_arg_names")
        entry.signature = ModuleCallSignature(
            arguments(signature["inputs"]),
            arguments(signature["outputs"]),
            read_spec(signature["in_spec"], named_tuples),
            read_spec(signature["out_spec"], named_tuples),
            None if names is None else each_of(lambda name: checked(name, str))(names),
        )
    return entry


def write_call(entry: ModuleCallEntry, named_tuples: Json, refer: Callable[[str], Json]) -> Json:
    """`refer` gives the argument that stands for the node of a name."""

    def arguments(specs: list[ArgumentSpec]) -> list[Json]:
        return [
            write_constant(each.value) if isinstance(each, ConstantArgument) else refer(each.name) for each in specs
        ]

    if (signature := entry.signature) is None:
        return {"fqn": entry.fqn, "signature": None}
    # PyTorch writes these names into code.
    names = signature.forward_arg_names
    saved = {
        "inputs": arguments(signature.inputs),
        "outputs": arguments(signature.outputs),
        "in_spec": write_spec(signature.in_spec, named_tuples),
        "out_spec": write_spec(signature.out_spec, named_tuples),
        "forward_arg_names": names if names and all(map(str.isidentifier, names)) else None,
    }
    return {"fqn": entry.fqn, "signature": saved}
