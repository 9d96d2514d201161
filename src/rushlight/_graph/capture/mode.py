"""The mode that sees each call of a captured program, and has it recorded whole or runs its parts."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from ... import _core
from ..._aten.showing import route_of
from ..._base.layouts import strided
from ..._base.scopes import Setting
from ..._core import Tensor, thread_state
from ..._devices import resolve_device
from ..._dispatch.definitions import Role, full_name, result_type
from ..._dispatch.modes import SHOW_PARTS, Rank, Stack
from ..._dispatch.overloads import OpOverload, OpOverloadPacket
from ..._dispatch.signatures import Kind, Parameter, is_variadic
from ..._tensor.nested import tensors_in
from ..._tensor.subclasses import has_dispatch, no_override
from ..symbols import is_symbolic
from . import literals as literals  # These two give operators their rules.
from . import subscripts as subscripts
from .translation import Call, has_symbols, hints_of, standard_call, translate

if TYPE_CHECKING:
    from .capture import Capture

NUMBER_KINDS = (Kind.NUMBER, Kind.INT, Kind.INTS, Kind.FLOAT)
TENSOR_KINDS = (Kind.TENSOR, Kind.TENSORS)
READS_DATA = ("allclose", "equal", "is_nonzero", "item", "_local_scalar_dense")
PRINTS = ("__format__", "__repr__", "__str__")


def _has_own_handler(tensor: Tensor) -> bool:
    """Whether the calls to capture are those that its `__torch_function__` makes."""
    if type(tensor) is Tensor or tensor._is_batched:
        return tensor._is_batched
    is_operand = tensor.is_quantized or tensor.layout is not strided or has_dispatch(tensor)
    return thread_state.overrides_enabled and type(tensor).__torch_function__ is not no_override and not is_operand


class CaptureMode:
    _rank = Rank.CAPTURE

    def __init__(self, capture: Capture) -> None:
        self.capture, self.stack = capture, Stack(self, None)
        self.opened: list[Any] = []  # The operators whose rules or bodies are running.
        self.given: set[int] = set()  # The ids of the outermost call's tensors. Its parts may use no other.
        self._rules_running: set[tuple[Any, str]] = set()

    def _handle(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        tensors = tensors_in((arguments, keywords))
        if any(map(_has_own_handler, tensors)):
            return SHOW_PARTS
        if not self.opened:
            self.given = {id(each) for each in tensors}
        if hasattr(op := getattr(function, "_operator", function), "_definition"):
            return self._operator(op, arguments[::-1] if getattr(function, "_is_reflected", 0) else arguments, keywords)
        if isinstance(function, OpOverloadPacket):
            function = function._choose(*hints_of((arguments, keywords)))
        if isinstance(function, OpOverload):
            return self._overload(function, arguments, keywords)
        return self._other(function, arguments, keywords)

    def _open(self, op: Any, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        """Run what stands for `op`, and see its calls."""
        with Setting(thread_state, modes=self.stack), Setting(self, opened=[*self.opened, op]):
            return function(*arguments, **keywords)

    def _other(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        capture, name = self.capture, getattr(function, "__name__", "")
        if function == Tensor.data.__get__:  # type: ignore[attr-defined]
            return self._open(function, Tensor.detach, *arguments)
        if name in ("item", "tolist", "numpy", "__array__"):
            return capture.read(name, arguments[0], partial(function, *arguments, **keywords))
        if name in ("backward", "grad"):
            capture.refuse(f"{name}() cannot be captured")
        return function(*arguments, **keywords) if name in PRINTS else SHOW_PARTS

    def _overload(self, overload: OpOverload, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        schema, name = overload._schema, overload._opname
        if name == "_assert_scalar":
            condition, message = schema.bind(arguments, keywords).values()
            overload(hints_of(condition), message)
            if is_symbolic(condition) and not self.capture.holds(condition.expression):
                self.capture.assume(condition, str(message))
            return None
        gives_tensors = not schema.returns or any("Tensor" in each.type for each in schema.returns)
        writes_out = any(each.is_out for each in schema.arguments) and overload.namespace == "aten"
        is_kept = gives_tensors and not writes_out and (self.capture.keeps(overload) or overload in self.opened)
        if not is_kept and name not in READS_DATA:
            return self._open(overload, overload._kernel, *arguments, **keywords)
        call = standard_call(schema, schema.bind(arguments, keywords))
        return self._record(overload, call, partial(overload, *hints_of(arguments), **hints_of(keywords)))

    def _record(self, overload: OpOverload, call: Call, run: Callable[[], Any]) -> Any:
        if overload._opname in READS_DATA:
            return self.capture.read_number(overload, call, run)
        return self.capture.record(overload, call, run)

    def _given(self, parameter: Parameter, placed: Any, bound: Any) -> Any:
        """What the body would get, but with symbols, also for the tensors that stand for numbers."""
        if parameter.kind in NUMBER_KINDS and tensors_in(placed, only_sequences=True):
            placed = (
                [*map(subscripts.number_in, placed)]
                if isinstance(placed, tuple | list)
                else subscripts.number_in(placed)
            )
        if not has_symbols(placed):
            return bound
        if parameter.kind == Kind.INTS:
            given = placed if isinstance(placed, tuple | list) else (placed,)
            return tuple(own if is_symbolic(own) else plain for own, plain in zip(given, bound, strict=True))
        return bool(placed) if parameter.kind == Kind.BOOL else placed

    def _bind(self, op: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
        parameters, placed = op._definition.parameters(), list(_core.placed_arguments(op, arguments, keywords))
        wanted = [at for at, each in enumerate(parameters) if each.kind in TENSOR_KINDS and has_symbols(placed[at])]
        for at in wanted:
            placed[at] = self._open(op, self._as_tensors, placed[at])
        if wanted:
            arguments, keywords = _spread(op, {each.name: placed[at] for at, each in enumerate(parameters)})
        bound = _core.bound_arguments(op, *hints_of((arguments, keywords)))
        with Setting(thread_state, modes=self.stack):
            return {each[0].name: self._given(*each) for each in zip(parameters, placed, bound, strict=True)}

    def _as_tensors(self, value: Any) -> Any:
        """Code that is written for `jit.trace` passes sizes where tensors belong."""
        if isinstance(value, tuple | list):
            return [self._as_tensors(each) for each in value]
        tensor = self.capture.as_tensor(value) if is_symbolic(value) else None
        return value if tensor is None else tensor

    def _operator(self, op: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        definition = op._definition
        if keywords.get("out") is not None:
            return self._open(op, self._writing_out, op, arguments, dict(keywords))
        try:
            named = self._bind(op, arguments, keywords)
        except TypeError:
            if overload := definition.option("overload"):
                return self._open(op, overload, *arguments, **keywords)
            # A size that never varies is a plain number, and code for `jit.trace` takes that for a tensor too.
            is_number = arguments and type(arguments[0]) in (int, float)
            wants_tensor = is_number and definition.parameters()[0].kind == Kind.TENSOR
            if wants_tensor and (first := self._open(op, self.capture.as_tensor, arguments[0])) is not None:
                return self._operator(op, (first, *arguments[1:]), keywords)
            op(*hints_of(arguments), **hints_of(keywords))  # Its own error names it.
            raise
        results = self._by_rule(op, named, "graph")
        if results is NotImplemented:
            results = self._by_name(op, named)
        if results is NotImplemented:
            results = self._by_rule(op, named, "aten")
        if results is NotImplemented and op._role == Role.COMPOSITE:
            results = self._open(op, op._body, *(call := _spread(op, named))[0], **call[1])
            with Setting(self, opened=[*self.opened, op]):
                for each in tensors_in(results):
                    self.capture.value_of(each)
        if results is NotImplemented:
            name = [*self.opened, op][0].__name__.lstrip("_")
            self.capture.refuse(f"{name}() cannot be captured: ATen has no operator for this call of it")
        if named.get("requires_grad") and definition.extra_parameters:
            results.requires_grad = True
        fields = definition.option("returns")
        is_named = fields and isinstance(results, tuple | list)
        return result_type(full_name(op), fields)(results) if is_named else results

    def _by_rule(self, op: Any, named: dict[str, Any], option: str) -> Any:
        definition, route = op._definition, route_of(op)
        rule = definition.option(option)
        # ATen's kernel may lead back to the operator, if the graph is not to keep it.
        if not rule or isinstance(rule, str) or (op, option) in self._rules_running:
            return NotImplemented
        with Setting(self, _rules_running={*self._rules_running, (op, option)}):
            if rule is True:
                return self._open(op, definition.function, **named)
            if definition.extra_parameters:
                results = self._open(op, rule, route.namespace, **_placed(named))
            else:
                results = self._open(op, rule, route.namespace, *named.values())
        return tuple(results) if type(results) is list else results

    def _by_name(self, op: Any, named: dict[str, Any]) -> Any:
        given = _placed(named) if op._definition.extra_parameters else named
        if not (found := translate(op, given)) and op._role != Role.COMPOSITE:
            found = translate(op, given | self._open(op, route_of(op).numbers_as_tensors, given))
        if not found:
            return NotImplemented
        overload, returns = found[0], found[0]._schema.returns
        if overload._opname not in READS_DATA:
            is_query = returns and not any("Tensor" in each.type for each in returns)
            if is_query or (op._role == Role.COMPOSITE and not self.capture.keeps(overload)):
                return NotImplemented
        arguments, keywords = _spread(op, hints_of(named))
        return self._record(*found, partial(op, *arguments, **keywords))

    def _writing_out(self, op: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        out = keywords.pop("out")
        follows = op._definition.option("follows_out") and any(
            each.name == "dtype" for each in op._definition.parameters()
        )
        if follows and isinstance(out, Tensor) and keywords.get("dtype") is None:
            keywords["dtype"] = out.dtype
        results = op(*arguments, **keywords)
        for target, result in zip(tensors_in(out), tensors_in(results), strict=True):
            is_sized = hints_of(target.shape) == hints_of(result.shape)
            (target if is_sized else target.resize_(result.shape)).copy_(result)
        return out if isinstance(results, Tensor) else type(results)(out)


def _placed(named: dict[str, Any]) -> dict[str, Any]:
    """A factory's arguments as ATen takes them. The default device is part of what is captured."""
    given = {name: value for name, value in named.items() if name != "requires_grad"}
    if "device" in given and ("input" not in given or given["device"] is not None):
        given["device"] = resolve_device(given["device"])
    return given | {"pin_memory": given["pin_memory"] or None}


def _spread(op: Any, named: dict[str, Any]) -> Call:
    """The call that binds to these values."""
    parameters = op._definition.parameters()
    arguments = [named[each.name] for each in parameters if not each.is_keyword_only]
    rest = arguments.pop() if is_variadic(op._definition.function) else ()
    return (*arguments, *rest), {each.name: named[each.name] for each in parameters if each.is_keyword_only}
