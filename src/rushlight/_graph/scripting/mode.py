"""The mode that writes each call of a scripted program as ATen's operators, without running it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ... import _core
from ..._aten.namespace import aten
from ..._aten.showing import route_of
from ..._base import dtypes as _dtypes
from ..._base.scopes import Setting
from ..._core import Tensor, thread_state
from ..._devices.device import device
from ..._dispatch.definitions import Role, full_name, result_type
from ..._dispatch.modes import SHOW_PARTS, Rank, Stack, modes_at
from ..._dispatch.overloads import OpOverload, OpOverloadPacket, Tag
from ..._dispatch.signatures import Kind, Parameter
from ...autograd.function import Function
from ..capture import frames
from ..capture.mode import NUMBER_KINDS, PRINTS, _spread
from ..capture.translation import Call, standard_call, translate
from ..symbols import is_symbolic
from ..torchscript.types import FLOAT, INT, TENSOR, Type
from .paths import Refusal
from .rules import RULES
from .unknowns import UnknownDevice, UnknownDType, UnknownList, UnknownTensor, UnknownText
from .values import is_unknown, new_number

if TYPE_CHECKING:
    from .capture import Scripting

CPU = device("cpu")
MODE_FLAGS = "training", "train", "use_input_stats", "is_causal"  # Any other flag that is not known becomes a branch.
UNFOLLOWED = "tolist", "numpy", "__array__", "__dlpack__", "backward", "grad"
_STAND_INS = {UnknownDType: _dtypes.float32, UnknownDevice: "cpu", UnknownText: ""}


def _mapped(function: Callable[[Any], Any], value: Any) -> Any:
    if type(value) is dict:
        return {name: _mapped(function, each) for name, each in value.items()}
    if is_unknown(value) or not isinstance(value, tuple | list):
        return function(value)
    return (list if isinstance(value, list) else tuple)(_mapped(function, each) for each in value)


def _stand_ins(call: Any, tensor: Tensor) -> Any:
    """Real values, for the binder to check."""

    def stand_in(value: Any) -> Any:
        if type(value) is UnknownList:
            elements: dict[Type, Any] = {TENSOR: tensor, FLOAT: 1.0}
            return [elements.get(value._term.type.parts[0], 1)]
        if is_symbolic(value):
            return value.kind(1)
        return tensor if type(value) is UnknownTensor else _STAND_INS.get(type(value), value)

    return _mapped(stand_in, call)


def _leaves(value: Any) -> list[Any]:
    found: list[Any] = []
    _mapped(found.append, value)
    return found


def as_one_element(value: Any) -> Any:
    """A schema checks each element of a list. One whose length is not known has one, whose term is the whole list's."""
    if type(value) is not UnknownList:
        return value
    values, element = value._values, value._term.type.parts[0]
    return (UnknownTensor(values, value._term) if element is TENSOR else new_number(element, values.capture, value),)


class ScriptMode:
    _rank = Rank.CAPTURE

    def __init__(self, capture: Scripting) -> None:
        self.capture, self.stack = capture, Stack(self, None)
        self._rules_running: set[Any] = set()

    def call(self, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        """The core takes nothing but a tensor for a method's first argument, so stand-ins come here by themselves."""
        self._check_context()
        with Setting(thread_state, modes=None):
            return self._handle(function, arguments, keywords)

    def _check_context(self) -> None:
        if modes_at(Rank.AUTOCAST):
            raise Refusal("a script cannot hold a block under autocast")

    def _handle(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        values, name = self.capture.values, getattr(function, "__name__", "")
        if hasattr(op := getattr(function, "_operator", function), "_definition"):
            arguments = arguments[::-1] if getattr(function, "_is_reflected", False) else arguments
            return values.merged(self._operator, op, arguments, keywords)
        if isinstance(function, OpOverloadPacket):
            function = function._choose(*_stand_ins((arguments, keywords), _core.empty((2,), _dtypes.int64, CPU)))
        if isinstance(function, OpOverload):
            given = function._schema.bind(*_mapped(as_one_element, (arguments, keywords)))
            return self._write(function, standard_call(function._schema, given))
        if function == Tensor.data.__get__ or name == "item":  # type: ignore[attr-defined]
            return self._write(aten.item.default if name == "item" else aten.detach.default, (arguments, {}))
        if name in UNFOLLOWED or name.startswith("__set"):
            raise Refusal(f"{name}() cannot be captured")
        return function(*arguments, **keywords) if name in PRINTS else SHOW_PARTS

    def _open(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        with Setting(thread_state, modes=self.stack):
            return function(*arguments, **keywords)

    def _write(self, overload: OpOverload, call: Call) -> Any:
        values, schema = self.capture.values, overload._schema
        arguments, keywords = call
        if not _core.is_grad_enabled():
            if any(frame.f_code is Function._run_forward.__code__ for frame in frames.frames()):
                raise Refusal("a script cannot hold an autograd.Function")
            arguments, keywords = _mapped(self._detached, call)
        term = values.body.call(overload, arguments, keywords)
        if Tag.inplace_view in overload.tags:  # type: ignore[attr-defined]
            self.capture.reshaped()
        if len(schema.returns) == 1 and schema.returns[0].is_write and schema.arguments[0].is_write:
            return call[0][0]
        result = values.received(term)
        if type(result) is UnknownList:
            vars(result)["_expected"] = _count_of_results(overload._opname, *call[0][:2])
        return result

    def _detached(self, value: Any) -> Any:
        is_single = isinstance(value, Tensor) and self.capture.values.body.term(value).type is TENSOR
        return self.capture.values.compute("torch.detach({})", TENSOR, value) if is_single else value

    def _given(self, parameter: Parameter, placed: Any, bound: Any) -> Any:
        if parameter.kind in NUMBER_KINDS:
            placed = _mapped(lambda each: self._number_in(each, parameter), placed)
        if not any(map(is_unknown, _leaves(placed))):
            return bound
        if parameter.kind == Kind.BOOL and parameter.name not in MODE_FLAGS:
            return bool(placed)
        if parameter.kind != Kind.INTS or type(placed) is UnknownList:
            return placed
        several = tuple(placed) if isinstance(placed, tuple | list) else (placed,)
        return several[0] if type(several[0]) is UnknownList and len(several) == 1 else several

    def _number_in(self, value: Any, parameter: Parameter) -> Any:
        values, is_integer = self.capture.values, parameter.kind in (Kind.INT, Kind.INTS)
        if is_integer and (isinstance(value, Tensor) or (is_symbolic(value) and value.kind is float)):
            return values.compute("int({})", INT, value)
        return self._write(aten.item.default, ((value,), {})) if isinstance(value, Tensor) else value

    def _bind(self, op: Any, call: Call, shape: tuple[int, ...]) -> dict[str, Any]:
        """With tensors of this shape for those that are not known."""
        bound = _core.bound_arguments(op, *_stand_ins(call, _core.empty(shape, _dtypes.int64, CPU)))
        given = zip(op._definition.parameters(), _core.placed_arguments(op, *call), bound, strict=True)
        return {each[0].name: self._given(*each) for each in given}

    def _operator(self, op: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        definition = op._definition
        if keywords.get("out") is not None:
            raise Refusal("out= cannot be captured")
        try:
            named = self._bind(op, (arguments, keywords), (2,))
        except TypeError:
            if overload := definition.option("overload"):
                return self._open(overload, *arguments, **keywords)
            named = self._bind(op, (arguments, keywords), ())  # A tensor may stand for a number.
        if named.get("requires_grad") or named.get("pin_memory"):
            raise Refusal("requires_grad= and pin_memory= cannot be captured")
        if definition.extra_parameters:
            named = {name: each for name, each in named.items() if name != "requires_grad"} | {"pin_memory": None}
        if op in RULES:
            return self._open(RULES[op], **named)
        results = self._by_rule(op, named, "graph")
        if results is NotImplemented:
            results = self._by_name(op, named)
        if results is NotImplemented:
            results = self._by_rule(op, named, "aten")
        if results is NotImplemented and op._role == Role.COMPOSITE:
            results = self._open(op._body, *(call := _spread(op, {"requires_grad": False} | named))[0], **call[1])
        if results is NotImplemented:
            raise Refusal(f"ATen has no operator for this call of {op.__name__.lstrip('_')}()")
        fields = definition.option("returns")
        return result_type(full_name(op), fields)(results) if fields and isinstance(results, tuple) else results

    def _by_rule(self, op: Any, named: dict[str, Any], option: str) -> Any:
        definition, namespace = op._definition, route_of(op).namespace
        if not (rule := definition.option(option)) or isinstance(rule, str) or (op, option) in self._rules_running:
            return NotImplemented
        with Setting(self, _rules_running={*self._rules_running, (op, option)}):
            if rule is True:
                return self._open(definition.function, **named)
            if definition.extra_parameters:
                return self._open(rule, namespace, **named)
            return self._open(rule, namespace, *named.values())

    def _by_name(self, op: Any, named: dict[str, Any]) -> Any:
        given = _mapped(as_one_element, named)
        if not (found := translate(op, given)) and op._role != Role.COMPOSITE:
            found = translate(op, given | self._open(_numbers_as_tensors, op, given))
        if not found:
            return NotImplemented
        results, definition = self._write(*found), op._definition
        if type(results) is not tuple:
            return results
        # ATen's operator may give more than ours.
        if fields := definition.option("returns"):
            return results[: len(fields)]
        return results[0] if definition.function.__annotations__.get("return") == "Tensor" else results


def _count_of_results(name: str, first: Any, second: Any = None) -> int | None:
    """For an operator that gives a list, from its first two arguments."""
    if name.startswith(("atleast_", "broadcast_tensors", "meshgrid")):
        return len(first) if len(first) > 1 else None
    is_by_places = name.endswith("split") and name not in ("split", "unsafe_split")
    if type(second) is list and "split" in name and len(second) > 1:
        return len(second) + is_by_places
    return second if type(second) is int and (is_by_places or name.endswith("chunk")) else None


def _numbers_as_tensors(op: Any, named: dict[str, Any]) -> dict[str, Any]:
    """Where ATen takes no number for an operand, it becomes a 0-d tensor of the dtype that the operands share."""
    operands = {
        each.name: named[each.name] for each in op._definition.parameters() if each.annotation in ("Operand", "Value")
    }
    tensor = next((each for each in operands.values() if isinstance(each, Tensor)), None)
    return {
        name: aten.scalar_tensor.default(each, dtype=aten.result_type.Scalar(tensor, each))
        for name, each in operands.items()
        if tensor is not None and isinstance(each, int | float | complex)
    }
