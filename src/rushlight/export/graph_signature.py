"""Says what each input and output of an exported graph stands for."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, TypeAlias

__all__ = [
    "ConstantArgument", "CustomObjArgument", "ExportBackwardSignature", "ExportGraphSignature", "InputKind",
    "InputSpec", "OutputKind", "OutputSpec", "SymBoolArgument", "SymFloatArgument", "SymIntArgument", "TensorArgument",
]  # fmt: skip


@dataclass
class TensorArgument:
    """A node whose value is a tensor."""

    name: str


@dataclass
class SymIntArgument:
    """A node whose value is an integer that may differ between calls."""

    name: str


@dataclass
class SymFloatArgument:
    """A node whose value is a float that may differ between calls."""

    name: str


@dataclass
class SymBoolArgument:
    """A node whose value is a truth value that may differ between calls."""

    name: str


@dataclass
class ConstantArgument:
    """A value that is the same in every call."""

    name: str
    value: int | float | bool | str | None


@dataclass
class TokenArgument:
    """A node that only keeps operators with side effects in order."""

    name: str


@dataclass
class CustomObjArgument:
    """An object of a C++ class. No graph here has one."""

    name: str
    class_fqn: str
    fake_val: Any = None


ArgumentSpec: TypeAlias = (
    TensorArgument | SymIntArgument | SymFloatArgument | SymBoolArgument | ConstantArgument | TokenArgument
)


class InputKind(Enum):
    """Where a placeholder's value comes from."""

    USER_INPUT = auto()
    PARAMETER = auto()
    BUFFER = auto()
    CONSTANT_TENSOR = auto()
    CUSTOM_OBJ = auto()
    TOKEN = auto()


class OutputKind(Enum):
    """Where a result of the graph goes."""

    USER_OUTPUT = auto()
    LOSS_OUTPUT = auto()
    BUFFER_MUTATION = auto()
    PARAMETER_MUTATION = auto()
    GRADIENT_TO_PARAMETER = auto()
    GRADIENT_TO_USER_INPUT = auto()
    USER_INPUT_MUTATION = auto()
    TOKEN = auto()


def _line(spec: InputSpec | OutputSpec) -> str:
    return f"{spec.arg.name}: {spec.kind.name}" + ("" if spec.target is None else f" target={spec.target!r}")


@dataclass
class InputSpec:
    """One placeholder. `target` is the name that a parameter, a buffer or a constant has in the module."""

    kind: InputKind
    arg: ArgumentSpec
    target: str | None
    persistent: bool | None = None

    def __post_init__(self) -> None:
        if self.kind is InputKind.BUFFER and self.persistent is None:
            raise ValueError(f"InputSpec(): say whether the buffer {self.target} is persistent")

    def __str__(self) -> str:
        return _line(self) + ("" if self.persistent is None else f" persistent={self.persistent}")


@dataclass
class OutputSpec:
    """One result. `target` is the name of what it is written to, or of what it is the gradient for."""

    kind: OutputKind
    arg: ArgumentSpec
    target: str | None

    def __str__(self) -> str:
        return _line(self)


@dataclass
class ExportBackwardSignature:
    """The results of a graph that computes gradients too."""

    gradients_to_parameters: dict[str, str]
    gradients_to_user_inputs: dict[str, str]
    loss_output: str


def _name_or_value(argument: ArgumentSpec) -> Any:
    return argument.value if isinstance(argument, ConstantArgument) else argument.name


@dataclass
class ExportGraphSignature:
    """A spec for each of the graph's placeholders, and for each of its results."""

    input_specs: list[InputSpec]
    output_specs: list[OutputSpec]

    def _of_kind(self, kind: InputKind | OutputKind) -> list[Any]:
        specs = self.input_specs if isinstance(kind, InputKind) else self.output_specs
        return [spec for spec in specs if spec.kind is kind]

    def _targets(self, kind: InputKind | OutputKind) -> dict[str, str]:
        return {spec.arg.name: spec.target for spec in self._of_kind(kind)}

    @property
    def inputs_to_parameters(self) -> dict[str, str]:
        """The name of each parameter, by its placeholder's."""
        return self._targets(InputKind.PARAMETER)

    @property
    def inputs_to_buffers(self) -> dict[str, str]:
        """The name of each buffer, by its placeholder's."""
        return self._targets(InputKind.BUFFER)

    @property
    def inputs_to_lifted_tensor_constants(self) -> dict[str, str]:
        """The name of each constant, by its placeholder's."""
        return self._targets(InputKind.CONSTANT_TENSOR)

    @property
    def inputs_to_lifted_custom_objs(self) -> dict[str, str]:
        """The name of each C++ object, by its placeholder's."""
        return self._targets(InputKind.CUSTOM_OBJ)

    @property
    def buffers_to_mutate(self) -> dict[str, str]:
        """The name of each buffer that is written, by that of the node with its new value."""
        return self._targets(OutputKind.BUFFER_MUTATION)

    @property
    def parameters_to_mutate(self) -> dict[str, str]:
        """The name of each parameter that is written, by that of the node with its new value."""
        return self._targets(OutputKind.PARAMETER_MUTATION)

    @property
    def user_inputs_to_mutate(self) -> dict[str, str]:
        """The name of each input that is written, by that of the node with its new value."""
        return self._targets(OutputKind.USER_INPUT_MUTATION)

    @property
    def parameters(self) -> tuple[str, ...]:
        """The names of the parameters."""
        return tuple(self.inputs_to_parameters.values())

    @property
    def buffers(self) -> tuple[str, ...]:
        """The names of the buffers."""
        return tuple(self.inputs_to_buffers.values())

    @property
    def non_persistent_buffers(self) -> tuple[str, ...]:
        """The names of the buffers that a state dict leaves out."""
        return tuple(spec.target for spec in self._of_kind(InputKind.BUFFER) if not spec.persistent)

    @property
    def lifted_tensor_constants(self) -> tuple[str, ...]:
        """The names of the other tensors that the program holds."""
        return tuple(self.inputs_to_lifted_tensor_constants.values())

    @property
    def lifted_custom_objs(self) -> tuple[str, ...]:
        """The names of the C++ objects."""
        return tuple(self.inputs_to_lifted_custom_objs.values())

    @property
    def user_inputs(self) -> tuple[Any, ...]:
        """For each input that a caller gives, its placeholder's name, or its value if that is fixed."""
        return tuple(_name_or_value(spec.arg) for spec in self._of_kind(InputKind.USER_INPUT))

    @property
    def user_outputs(self) -> tuple[Any, ...]:
        """For each result that a caller gets, its node's name, or its value if that is fixed."""
        return tuple(_name_or_value(spec.arg) for spec in self._of_kind(OutputKind.USER_OUTPUT))

    @property
    def input_tokens(self) -> tuple[str, ...]:
        """The names of the tokens that go in."""
        return tuple(self._targets(InputKind.TOKEN))

    @property
    def output_tokens(self) -> tuple[str, ...]:
        """The names of the tokens that come out."""
        return tuple(self._targets(OutputKind.TOKEN))

    @property
    def backward_signature(self) -> ExportBackwardSignature | None:
        """Which results are the loss and its gradients, if there are any."""
        if not (losses := list(self._targets(OutputKind.LOSS_OUTPUT))):
            return None
        kinds = OutputKind.GRADIENT_TO_PARAMETER, OutputKind.GRADIENT_TO_USER_INPUT
        return ExportBackwardSignature(self._targets(kinds[0]), self._targets(kinds[1]), losses[0])

    def replace_all_uses(self, old: str, new: str) -> None:
        """Follow a node's change of name."""
        for argument in [spec.arg for spec in self.input_specs] + [spec.arg for spec in self.output_specs]:
            if argument.name == old:
                argument.name = new

    def get_replace_hook(self, replace_inputs: bool = False) -> Callable[[Any, str, Any], None]:
        """A hook for a graph module, which keeps this signature true as the nodes of its results are replaced."""

        def follow(old: Any, new: str, user: Any) -> None:
            if user.op == "output" or (replace_inputs and old.op == "placeholder"):
                self.replace_all_uses(old.name, new)

        return follow

    def __str__(self) -> str:
        return "\n".join(
            ["", "# inputs", *map(str, self.input_specs), "", "# outputs", *map(str, self.output_specs), ""]
        )
