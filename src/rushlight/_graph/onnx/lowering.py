"""Walks a captured graph, and has each call's rule add its nodes. Writes are functionalized on the way."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from ..._base import dtypes
from ..._base.layouts import contiguous_format
from ..._base.typing import DType, Tensor
from ..._dispatch.overloads import OpOverload, Tag
from ...fx.graph_module import GraphModule
from ...fx.node import Node as Call
from ...fx.node import map_aggregate
from .. import symbols
from ..control_flow import HigherOrderOperator
from ..symbols import hint_of, is_symbolic
from . import rules
from .builder import Builder
from .errors import UnsupportedOperatorError
from .types import code_of
from .values import Node, Unsupported, Value

STATISTICS = ("running_mean", "running_var")  # The schemas of the norm layers do not declare these writes.
LARGEST_FOLDED = 4096  # The elements of a constant that is stored where it might be computed.
FOLLOW_MEMORY = ("empty", "strided", "resize", "set_")  # A constant's elements do not decide what these give.
GIVE_THEIR_INPUT = ("to", "contiguous", "flatten", "dropout")  # And no view of it, when they have nothing to do.
RANDOM, RESHAPES = Tag["nondeterministic_seeded"], Tag["inplace_view"]
NUMBER_DTYPES = {bool: dtypes.bool, int: dtypes.int64, float: dtypes.float64}
# The functions of sizes that have no sign.
ON_NUMBERS: dict[Any, Callable[..., Any]] = {
    **{each: lambda g, x, name=each.__name__: getattr(x, name)() for each in (math.floor, math.ceil, math.trunc)},
    **dict.fromkeys((symbols.sym_float, operator.pos), lambda g, x: x),
    operator.abs: lambda g, x: x.abs(), round: lambda g, x, digits=0: x.round(decimals=digits),
    symbols.sym_max: Builder.maximum, symbols.sym_min: Builder.minimum, symbols.sym_ite: Builder.where,
    symbols.sym_not: lambda g, x: x.logical_not(), symbols.sym_sqrt: lambda g, x: x.sqrt(),
}  # fmt: skip


@dataclass(eq=False)
class Memory:
    """What a tensor and its views share. `writer` is the last call that wrote to it."""

    value: Any
    writer: Call | None = None


@dataclass(eq=False)
class Alias:
    """A tensor of the program: the views that lead to it from its memory, and what it held when last read."""

    memory: Memory
    views: list[Callable[[Value], Value]] = field(default_factory=list)
    last: tuple[Any, Any] = (None, None)

    def through(self, base: Value) -> Value:
        for view in self.views:
            base = view(base)
        return base

    def read(self) -> Any:
        if self.last[0] is not self.memory.value:
            self.last = self.memory.value, self.through(self.memory.value)
        return self.last[1]


def _leaves(value: Any) -> list[Any]:
    leaves: list[Any] = []
    map_aggregate(value, leaves.append)
    return leaves


def _values_in(given: Any) -> list[Value]:
    return [each for each in _leaves(given) if type(each) is Value]


def _failure_among(given: Any) -> Node | None:
    return next((each.node for each in _values_in(given) if each.node.op == "failure"), None)


class Lowering:
    def __init__(self, g: Builder, folds: bool) -> None:
        self.g, self.folds = g, folds

    def run(self, module: GraphModule, inputs: Sequence[Any]) -> Any:
        """The values of a graph's results, given an alias or a number for each placeholder."""
        known = dict(zip(module.graph.find_nodes(op="placeholder"), inputs, strict=True))
        for call in module.graph.nodes:
            if call.op == "get_attr":
                known[call] = operator.attrgetter(call.target)(module)
            elif call.op != "placeholder":
                given = map_aggregate(
                    (call.args, call.kwargs), lambda each: known[each] if type(each) is Call else each
                )
                if call.op == "output":
                    return self._read(given[0][0])
                known[call] = self._call(call, *given)

    def _read(self, given: Any) -> Any:
        return map_aggregate(given, lambda each: each.read() if type(each) is Alias else each)

    def _call(self, call: Call, arguments: Any, keywords: Any) -> Any:
        if call.target is operator.getitem:
            return arguments[0][arguments[1]]
        if isinstance(call.target, OpOverload):
            return self._operator(call, call.target._schema.bind(arguments, keywords))
        if isinstance(call.target, HigherOrderOperator):
            lower = partial(getattr(self, f"_{call.target.__name__}"), *self._read(arguments))
            return self._fresh(self._attempt(call, lower, ()))
        if self.g.is_static(*arguments):
            return call.target(*arguments)
        on_numbers: Any = ON_NUMBERS.get(call.target, lambda g, *numbers: call.target(*numbers))
        return self._attempt(call, lambda: on_numbers(self.g, *arguments), arguments)

    def _fresh(self, results: Any) -> Any:
        return map_aggregate(
            results, lambda each: Alias(Memory(each)) if type(each) is Value and not each.is_number else each
        )

    # What cannot be lowered is an error only if a result needs it.

    def _failure(self, call: Call, reason: str) -> Node:
        name = f"{call.target._opname if isinstance(call.target, OpOverload) else call.target.__name__}()"
        message = f"{name} has no ONNX form {reason}".rstrip() + f"\n  {call.meta.get('stack_trace', '')}".rstrip()
        return Node("failure", held=UnsupportedOperatorError(f"onnx.export: {message}"))

    def _attempt(self, call: Call, compute: Callable[[], Any], operands: Any, dtype: DType | None = None) -> Any:
        failure = _failure_among(operands)
        try:
            if not failure:
                return self._described(call, compute(), call.meta["val"], dtype)
        except Unsupported as error:
            failure = self._failure(call, str(error))
        if call.meta["val"] is None:  # An assertion.
            self.g.checks.append(self.g.value(failure, dtypes.int64, ()))
        return self._described(call, failure, call.meta["val"], dtype)

    def _described(self, call: Call, result: Any, known: Any, dtype: DType | None) -> Any:
        """A rule's result, with what the capture knows of it. The rule gives None for one that it cannot compute."""
        if isinstance(known, tuple | list):
            results = [result] * len(known) if type(result) is Node else result
            return [self._described(call, *pair, dtype) for pair in zip(results, known, strict=False)]
        if not isinstance(known, Tensor) and not is_symbolic(known):
            return known
        dtype, sizes = (NUMBER_DTYPES[known.kind], ()) if is_symbolic(known) else (dtype or known.dtype, known.shape)
        dims = [None if is_symbolic(each) else each for each in sizes]
        if result is None or type(result) is Node:
            result = self.g.value(result or self._failure(call, "for this one of its results"), dtype, dims)
        elif is_symbolic(known) and (not isinstance(result, Value) or result.constant is not None):
            return known.kind(result.constant.item()) if isinstance(result, Value) else result
        result = self.g.constant(result, dtype)
        pairs = list(zip(result.dims, dims, strict=False))
        if result.ndim != len(dims) or any(type(own) is type(size) is int and own != size for own, size in pairs):
            raise Unsupported("for these shapes")
        return replace(
            result,
            dims=tuple(own if size is None else size for own, size in pairs),
            is_number=is_symbolic(known),
            example=tuple(map(hint_of, sizes)),
        )

    # ATen's operators.

    def _lowered(self, call: Call, values: dict[str, Any]) -> Any:
        def compute() -> Any:
            folded = self._folded(call, values)
            if folded is not None:
                return folded
            for each in _leaves((values, call.meta["val"])):
                if isinstance(each, Value | Tensor):
                    code_of(each.dtype.to_real())
            return rules.lower(self.g, call.target, values, call.meta["val"])

        return self._attempt(call, compute, values)

    def _folded(self, call: Call, values: dict[str, Any]) -> Any:
        """The results of a call on constants."""
        target, results = call.target, _leaves(call.meta["val"])
        given = [each.constant for each in _values_in(values)]
        is_arbitrary = RANDOM in target.tags or any(each in target._opname for each in FOLLOW_MEMORY)
        if not self.folds or is_arbitrary or any(each is None for each in (*given, *results)):
            return None
        most = max([LARGEST_FOLDED, *(each.numel() for each in given)]) if rules.has_rule(target) else math.inf
        if not all(isinstance(each, Tensor) and hint_of(each.numel()) <= most for each in results):
            return None

        def real(leaf: Any) -> Any:
            if type(leaf) is not Value:
                return leaf
            return leaf.constant.item() if leaf.is_number else leaf.constant.clone(memory_format=contiguous_format)

        if "device" in values:
            values = values | {"device": "cpu"}
        return map_aggregate(target._kernel(**map_aggregate(values, real)), self.g.constant)

    def _operator(self, call: Call, given: dict[str, Any]) -> Any:
        values, schema = self._read(given), call.target._schema
        if call.target._opname == "sym_size":
            return values["self"].size(values["dim"])
        if call.target._opname == "sym_stride":  # ONNX has only dense tensors, so it must be that of one.
            later = slice(values["dim"] % values["self"].ndim + 1, None)
            if math.prod(values["self"].example[later]) == hint_of(call.meta["val"]):
                return math.prod(values["self"].shape[later])
        results = self._lowered(call, values)
        if values.get("training", values.get("use_input_stats")):
            for each in filter(None, map(given.get, STATISTICS)):
                failure = self._failure(call, "whose running statistics are read after their update")
                each.memory.value = self.g.value(failure, each.memory.value.dtype, each.memory.value.dims)
        written = [each.name for each in schema.arguments if each.is_write]
        if written and RESHAPES not in call.target.tags:
            for name in written:
                is_result = name == schema.arguments[0].name and type(results) is Value
                for each in _leaves(given[name]):
                    self._write(call, each, results if is_result else None)
            return given[written[0]] if written == [schema.arguments[0].name] else self._fresh(results)
        return self._aliased(call, given, values, results)

    def _write(self, call: Call, target: Alias, value: Value | None) -> None:
        memory, base = target.memory, target.memory.value
        failure = self._failure(call, "") if value is None else _failure_among((value, [base] * len(target.views)))
        try:
            whole = self.g.overwritten(base, target.through, value) if target.views and not failure else value
        except Unsupported:
            failure = self._failure(call, "as a write through this view")
        stored: Any = self.g.value(failure, base.dtype, base.dims) if failure else whole
        memory.value, memory.writer = replace(stored, example=base.example), call
        if value is not None:
            target.last = memory.value, value

    def _aliased(self, call: Call, given: dict[str, Any], values: dict[str, Any], results: Any) -> Any:
        """Whether a result is a view, as that of `reshape` may be, is known from the example."""
        tensors = [each for each in _leaves(given) if type(each) is Alias]
        parts = {user.args[1]: user for user in call.users if user.target is operator.getitem}

        def alias(result: Any, node: Call | None, place: int | None) -> Any:
            if not node or (viewed := node.meta.get("viewed", 0 if call.target.is_view else None)) is None:
                return self._fresh(result)

            def view(base: Value) -> Any:
                own = map_aggregate(values, lambda each: base if each is before else each)
                dtype = base.dtype if result.dtype is before.dtype else None
                if not dtype and base.dtype is not before.dtype:
                    raise Unsupported("")
                again = self._attempt(call, lambda: rules.lower(self.g, call.target, own, None), own, dtype)
                return again if place is None else again[place]

            before = (source := tensors[viewed]).read()
            is_same = result.key == before.key
            steps, last = source.views if is_same else [*source.views, view], (source.memory.value, result)
            if RESHAPES in call.target.tags or (is_same and call.target._opname.endswith(GIVE_THEIR_INPUT)):
                source.views, source.last = steps, last
                return source
            return Alias(source.memory, steps, last)

        if isinstance(results, list):
            return [alias(each, parts.get(at), at) for at, each in enumerate(results)]
        return alias(results, call, None)

    # Control flow.

    def _inner(self, module: GraphModule, inputs: Sequence[Any]) -> list[Value]:
        """A graph's own checks must be made inside it."""
        outer, self.g.checks = self.g.checks, []
        try:
            results = self.run(module, self._fresh(list(inputs)))
            return self.g.checked([each if each is None else self.g.constant(each) for each in _leaves(results)])
        finally:
            self.g.checks = outer

    def _cond(self, pred: Any, true: GraphModule, false: GraphModule, operands: Sequence[Any]) -> Any:
        branches = [self._inner(each, operands) for each in (true, false)]
        firsts, seconds = map(_values_in, branches)
        results = iter(self.g.branch(self.g.constant(pred, dtypes.bool), firsts, seconds, _values_in(operands)))
        return [each if each is None else next(results) for each in branches[0]]

    def _while_loop(self, test: GraphModule, body: GraphModule, carried: Sequence[Any], others: Sequence[Any]) -> Any:
        def run(module: GraphModule, state: Sequence[Value]) -> list[Value]:
            pairs = zip(state, carried, strict=True)
            own = [
                replace(new, is_number=getattr(old, "is_number", True), example=getattr(old, "example", ()))
                for new, old in pairs
            ]
            return self._inner(module, [*own, *others])

        def goes_on(*state: Value) -> Value:
            return self.g.reshape(run(test, state)[0].to(dtypes.bool), ())

        starts = [self.g.constant(each) for each in carried]
        return self.g.loop(goes_on, lambda *state: run(body, state), starts, _values_in(others))
