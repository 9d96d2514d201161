"""Runs a call of an ATen operator.

Its kernel is the one registered for it, or else the public function of its name. The `out=`, in-place, functional and
copying forms that have neither are made from a sibling.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from importlib import import_module
from typing import Any, TypeVar

from .._base.layouts import contiguous_format
from .._core import Tensor, thread_state
from .._dispatch.out import store, write_out
from .._dispatch.overloads import is_recorded
from .._dispatch.schema import Argument, FunctionSchema
from .._dispatch.signatures import is_variadic
from .listing import overloads_of
from .naming import PREFIXES, pair_parameters

Function = TypeVar("Function", bound=Callable[..., Any])
# Gets the checked value of each of a schema's parameters, in order.
Runner = Callable[[list[Any]], Any]
# By `name` for all of its overloads, or by `name.overload`. The package `only` fills it.
REGISTERED: dict[str, Callable[..., Any]] = {}
ONNX_RULES: dict[str, Callable[..., Any]] = {}  # Likewise.
# What an `out=` overload lacks, since its target says it.
PLACEMENT = ("dtype", "layout", "device", "pin_memory")


def implements(names: str, table: dict[str, Any] = REGISTERED) -> Callable[[Function], Function]:
    """Register a kernel. It gets the schema's values in order, defaults too, and the keyword-only ones by name."""

    def register(function: Function) -> Function:
        table.update(dict.fromkeys(names.split(), function))
        return function

    return register


def translates(names: str) -> Callable[[Function], Function]:
    """Register the ONNX rule of an operator that only ATen has. See `_graph/onnx/rules.py`."""
    return implements(names, ONNX_RULES)


def _public_function(name: str) -> Any:
    prefix, _, rest = name.partition("_")
    if prefix in PREFIXES:
        return getattr(import_module(f"rushlight.{prefix}"), rest, None)
    package = import_module(__name__.partition(".")[0])
    found = (getattr(owner, name, None) for owner in (package, Tensor, package.nn.functional))
    return next((each for each in found if callable(each) and not isinstance(each, type)), None)


def _inputs(schema: FunctionSchema) -> list[Argument]:
    return [each for each in schema.arguments if not each.is_out]


def _sibling(schema: FunctionSchema, name: str) -> Kernel | None:
    """The overload of `name` that takes the same inputs, and has no `out=`."""
    own = {each.name: each.type for each in _inputs(schema)}
    for other in overloads_of(name):
        types = [each.type for each in other.arguments if each.name in own or each.name not in PLACEMENT]
        if types == list(own.values()) and _inputs(other) == other.arguments:
            return Kernel(other)
    return None


def _each(function: Callable[[Tensor], Tensor], tensors: Any) -> Any:
    return function(tensors) if isinstance(tensors, Tensor) else list(map(function, tensors))


class Kernel:
    def __init__(self, schema: FunctionSchema) -> None:
        self.schema, self.name, self.inputs = schema, schema.name.removeprefix("aten::"), _inputs(schema)
        self.positional = sum(not each.kwarg_only for each in self.inputs)

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self.run(self.schema.check(arguments, keywords))

    @cached_property
    def run(self) -> Runner:
        import_module("rushlight._aten.only")
        returns = self.schema.returns
        run = self._writing_out() if len(self.inputs) < len(self.schema.arguments) else self._computing()
        if len(returns) == 1 and not returns[0].type.endswith("]"):
            return run
        form = tuple if len(returns) > 1 else list if returns else lambda results: None
        return lambda values: form(run(values))

    @property
    def registered(self) -> Any:
        return REGISTERED.get(f"{self.name}.{self.schema.overload_name or 'default'}") or REGISTERED.get(self.name)

    @property
    def is_direct(self) -> bool:
        """Whether it needs no sibling."""
        return bool(self.registered or _public_function(self.name))

    def _computing(self) -> Runner:
        name = self.name
        if self.registered:
            return self._in_order(self.registered)
        functional = _sibling(self.schema, name[:-1]) if name.endswith("_") else None
        function = _public_function(name)
        if functional and not hasattr(Tensor, name) and (functional.registered if function else functional.is_direct):
            return _in_place(functional)
        if hasattr(function, "_definition") and not is_variadic(function._definition.function):
            return self._by_name(function)
        if function:
            return self._without_defaults(function)
        if (mutating := _sibling(self.schema, f"{name}_")) and mutating.is_direct:
            return _on_copy(mutating)
        if name.endswith("_copy") and (view := _sibling(self.schema, name.removesuffix("_copy"))) and view.is_direct:
            return lambda values: _each(lambda each: each.clone(memory_format=contiguous_format), view.run(values))
        raise NotImplementedError(f"Rushlight does not implement {self.schema}")

    def _in_order(self, function: Callable[..., Any]) -> Runner:
        count, names = self.positional, [each.name for each in self.inputs if each.kwarg_only]
        if not names:
            return lambda values: function(*values)
        return lambda values: function(*values[:count], **dict(zip(names, values[count:], strict=True)))

    def _without_defaults(self, function: Callable[..., Any]) -> Runner:
        """For a function whose parameters are not known."""

        def run(values: list[Any]) -> Any:
            count, named = self.positional, zip(self.inputs[self.positional :], values[self.positional :], strict=True)
            while count and self.inputs[count - 1].is_default(values[count - 1]):
                count -= 1
            return function(
                *values[:count], **{each.name: value for each, value in named if not each.is_default(value)}
            )

        return run

    def _by_name(self, op: Any) -> Runner:
        parameters = op._definition.parameters()
        pairs = pair_parameters(self.schema, parameters)
        unpaired = [(at, each) for at, each in enumerate(self.inputs) if each.name not in pairs]
        # The first ones go by position, which is cheaper.
        count = 0
        for argument, parameter in zip(self.inputs, parameters, strict=False):
            may_be_refused = argument.type.endswith("?") and not parameter.is_optional
            if parameter.is_keyword_only or may_be_refused or pairs.get(argument.name) is not parameter:
                break
            count += 1
        rest = [(at, pairs[each.name]) for at, each in enumerate(self.inputs) if at >= count and each.name in pairs]

        def run(values: list[Any]) -> Any:
            for at, argument in unpaired:
                if values[at] is not None and not argument.is_default(values[at]):
                    raise NotImplementedError(
                        f"{self.schema.name} does not support {argument.name}={values[at]!r} here"
                    )
            named = {}
            for at, parameter in rest:
                if values[at] is not None or parameter.is_optional or parameter.is_required:
                    named[parameter.name] = values[at]
            return op(*values[:count], **named)

        return run if rest or unpaired else lambda values: op(*values)

    def _writing_out(self) -> Runner:
        count, names = len(self.inputs), [each.name for each in self.inputs]
        sibling = None if f"{self.name}.{self.schema.overload_name}" in REGISTERED else _sibling(self.schema, self.name)
        compute = sibling.run if sibling else self._computing()
        taken = [each.name for each in (sibling or self).inputs]
        added = [
            (at, name)
            for at, name in enumerate(taken)
            if len(taken) > count and name not in names and name in PLACEMENT
        ]
        op = _public_function(self.name)
        op = op if hasattr(op, "_definition") else None
        follows = "dtype" in taken and (not op or op._definition.option("follows_out"))

        def run(values: list[Any]) -> Any:
            if is_recorded(values):
                raise RuntimeError(f"{self.schema.name}: out= records no history, but an argument requires a gradient")
            given, outs = values[:count], values[count:]
            for at, name in added:
                given.insert(at, outs[0].device if name == "device" else None)
            if follows and given[at := taken.index("dtype")] is None and isinstance(outs[0], Tensor):
                given[at] = outs[0].dtype
            results = compute(given)
            if len(outs) == 1 and isinstance(outs[0], Tensor):
                return write_out(results, outs[0], op)
            return write_out(tuple(results), outs if len(outs) > 1 else outs[0])

        return run


def _in_place(functional: Kernel) -> Runner:
    def run(values: list[Any]) -> Any:
        target = values[0]
        # The kernel may save its input, which the write would then spoil.
        source = target.clone() if thread_state.grad_enabled and is_recorded(values) else target
        return store(target, functional.run([source, *values[1:]]))

    return run


def _on_copy(mutating: Kernel) -> Runner:
    """The results are the copies of the arguments that are written."""
    places = [at for at, each in enumerate(mutating.inputs) if each.is_write]

    def run(values: list[Any]) -> Any:
        values = [_each(Tensor.clone, value) if at in places else value for at, value in enumerate(values)]
        mutating.run(values)
        return [values[at] for at in places] if len(places) > 1 else values[places[0]]

    return run
