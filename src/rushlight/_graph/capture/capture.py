"""Runs a program on its example inputs, and adds a node to a graph for each call that it makes."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ... import _core
from ..._aten.namespace import aten
from ..._base.scopes import Setting
from ..._core import Tensor, thread_state
from ..._dispatch.modes import Rank, stack_with
from ..._dispatch.overloads import OpOverload, Tag
from ..._tensor.nested import map_tensors, tensors_in
from ...autograd.function import Function
from ...fx.graph import Graph
from ...fx.node import Node, map_aggregate
from ...nn.modules.module import Module
from ..expressions import Expression, interval_of
from ..symbols import Symbolic, expression_of, is_symbolic, sym_not, symbolic
from . import frames
from .extremes import symbolic_extremes
from .limits import guard_limits
from .mode import CaptureMode
from .probes import Form, Probes
from .scopes import Value, description_of, leaves_of
from .translation import Call
from .values import CaptureError as CaptureError
from .values import Values, alias_of

RANDOM, RESHAPES = Tag["nondeterministic_seeded"], Tag["inplace_view"]
_FUNCTION_FORWARD = Function._run_forward.__code__
_STATISTICS = ("running_mean", "running_var")  # The schemas of the norm layers do not declare these writes.


class Capture(Values):
    """Add the inputs, call the program inside `running`, and `finish` with its results.

    `root`'s tensors become `get_attr` nodes under their own paths. A composite operator whose ATen overload `keeps`
    rejects is captured in parts. A subclass says what happens when Python wants the value of a size or of a tensor.
    """

    kind = "capture"

    def __init__(
        self, root: Module | None, probes: Probes, keeps: Callable[[OpOverload], bool] = lambda overload: True
    ) -> None:
        super().__init__(root, probes)
        self.keeps = keeps
        self._mode = CaptureMode(self)
        self._module_stack = frames.ModuleStack(root)
        self._had_grad = _core.is_grad_enabled()

    @property
    def graph(self) -> Graph:
        return self.outermost.graph

    @property
    def attributes(self) -> dict[str, Any]:
        """What the graph's `get_attr` nodes read, by path."""
        return self.outermost.attributes

    # What a subclass decides.

    def guard(self, condition: Any, use: str) -> None:
        """The program goes on as if `condition` held, because it has converted a number to a Python `use`."""
        raise NotImplementedError

    def read(self, method: str, tensor: Tensor, run: Callable[[], Any]) -> Any:
        """The program wants the elements, by a method such as `item` or `numpy`."""
        raise NotImplementedError

    def as_tensor(self, number: Symbolic | float) -> Tensor | None:
        """What stands for a size that the program uses as a tensor."""
        return None

    def compute(self, target: OpOverload, call: Call, run: Callable[[], Any], is_constant: bool) -> Any:
        """The results of a call, for the program to go on with."""
        return run()

    def needs_values(self) -> None:
        """What comes next depends on the elements of the example."""

    def probes_dropped(self) -> None:
        """The program has ruled out some sizes."""

    # Running.

    @contextmanager
    def running(self) -> Iterator[None]:
        modes = stack_with(Rank.CAPTURE, [self._mode])
        state = Setting(thread_state, modes=modes, capture=self, defers=False)
        with symbolic_extremes(), Setting(self, is_running=True), state:
            yield
        if self._failure:  # The program has caught it.
            raise self._failure

    def add_input(self, name: str, tensor: Tensor, sizes: Sequence[Expression] | None) -> Tensor:
        """The tensor to call the program with. Without `sizes` it is opaque."""
        form = Form(tensor.dtype, ()) if sizes is None else self.probes.form_of_input(tensor, sizes)
        own = alias_of(tensor)
        self.undo.watch(tensor)
        self.bind(own, self.scope.placeholder(name), form, sizes)
        return own

    def add_number(self, name: str, expression: Expression, value: Any) -> Any:
        """The number to call the program with."""
        number = symbolic(expression, value, self)
        number.source = self.scope.placeholder(name, description_of(number))
        return number

    def finish(self, results: Sequence[Any]) -> None:
        """End the graph that is being written, with a tuple of these."""
        with self.paused():
            self.scope.graph.output(self.scope.argument(self.operands(tuple(results))))

    # Calls.

    def add_node(self, target: Any, arguments: tuple[Any, ...], keywords: Any = None, name: str | None = None) -> Node:
        args, kwargs = self.scope.argument((arguments, keywords or {}))
        node = self.scope.graph.call_function(target, args, kwargs, name=name)
        node.meta.update(val=None, nn_module_stack=self._module_stack(), stack_trace=frames.users_line())
        return node

    def _is_without_grad(self) -> bool:
        """Whether the program has turned gradients off. In a `Function` they follow `forward`'s operators."""
        if _core.is_grad_enabled() or not self._had_grad:
            return False
        return not any(frame.f_code is _FUNCTION_FORWARD for frame in frames.frames())

    def _detached(self, leaf: Any) -> Any:
        if type(leaf) is not Value or leaf.is_detached or leaf.is_constant or not leaf.form.dtype._is_inexact:
            return leaf
        node = self.add_node(aten.detach.default, (leaf,), name="detach")
        node.meta["val"] = leaf.node.meta["val"]
        return replace(leaf, node=node, is_detached=True)

    def record(self, target: OpOverload, call: Call, run: Callable[[], Any]) -> Any:
        """Add a call to the graph. `run` makes it on the example's values."""
        living = self.probes.living
        with self.paused():
            operands = self.operands(call)
            leaves = [each for each in leaves_of(operands) if type(each) is Value or is_symbolic(each)]
            is_constant = RANDOM not in target.tags and all(type(each) is Value and each.is_constant for each in leaves)
            written = {id(each.tensor): each for each in self._written(target, operands)}
            for value in written.values():
                self.before_write(value, is_constant)
            results = self.compute(target, call, run, is_constant)
        guard_limits(self, target, call, results)
        with self.paused():
            is_detached = self._is_without_grad()
            arguments, keywords = map_aggregate(operands, self._detached) if is_detached else operands
            node = self.add_node(target, arguments, keywords, target._opname)
            # What the program takes for two tensors must not become one, as `x` and `x.contiguous()` may be here.
            given = {id(each.tensor) for each in leaves if type(each) is Value} - written.keys()
            results = map_tensors(lambda each: alias_of(each) if id(each) in given else each, results)
            tensors, nodes = tensors_in(results), self.result_nodes(node, target, results)
            if RESHAPES not in target.tags and all(id(each) in written for each in tensors):
                for tensor, own in zip(tensors, nodes, strict=True):
                    own.meta["val"] = (value := written[id(tensor)]).node.meta["val"]
                    value.node = value.node if is_detached else own
            else:
                described = map_aggregate(operands, lambda leaf: leaf.form if type(leaf) is Value else leaf)
                forms = self.probes.infer(target, described, call, tensors)
                sizes = (size for each in leaves for size in (each.sizes if type(each) is Value else [each]))
                related = [expression_of(size) for size in sizes if is_symbolic(size)]
                sources = [each for each in leaves if type(each) is Value]
                for tensor, own, form in zip(tensors, nodes, forms, strict=True):
                    # Which of the call's tensors it is a view of. A schema only says which it may be.
                    sharers = self.sharers_of(tensor)
                    own.meta["viewed"] = next((at for at, each in enumerate(sources) if each in sharers), None)
                    value = self.bind(tensor, own, form, None, related)
                    value.is_constant, value.is_detached = is_constant, is_detached
            if tensors and node.meta["val"] is None:
                self._describe_results(node, target)
        if self.probes.living is not living:
            self.probes_dropped()
        return results

    def _written(self, target: OpOverload, operands: Any) -> list[Value]:
        schema = target._schema
        names = [each.name for each in schema.arguments if each.is_write or each.name in _STATISTICS]
        values = schema.bind(*operands) if names else {}
        if not schema.is_mutable and not values.get("training", values.get("use_input_stats")):
            return []
        found = [values[name] if isinstance(values[name], list) else [values[name]] for name in names]
        return [each for several in found for each in several if type(each) is Value]

    def before_write(self, value: Value, is_constant: bool) -> None:
        if value.node.graph is not self.scope.graph or (self.scope.outer and value.node.op == "placeholder"):
            self.refuse("a function of cond() or while_loop() must not write to a tensor from outside; clone it")
        self.undo.save(value.tensor)
        for each in () if is_constant else self.sharers_of(value.tensor):
            each.is_constant = False

    def result_nodes(self, node: Node, target: OpOverload | None, results: Any) -> list[Node]:
        """A node for each tensor among a call's results. ATen's operator may give more than ours."""
        returns = target._schema.returns if target else ()
        if len(returns) == 1 and not returns[0].type.endswith("]"):
            return [node]
        picked = []
        for at, each in enumerate(results if isinstance(results, tuple | list) else [results]):
            if isinstance(each, Tensor | tuple | list):
                part = self.add_node(operator.getitem, (node, at))
                picked += [part] if isinstance(each, Tensor) else self.result_nodes(part, None, each)
        return picked

    def _describe_results(self, node: Node, target: OpOverload | None) -> None:
        for user in node.users:
            if user.users and user.meta["val"] is None:
                self._describe_results(user, None)
        parts = {user.args[1]: user.meta["val"] for user in node.users if user.target is operator.getitem}
        count = len(target._schema.returns) if target else 1
        values = [parts.get(at) for at in range(max(count, max(parts, default=-1) + 1))]
        node.meta["val"] = values if count == 1 else tuple(values)

    # Numbers.

    def derive(self, function: Callable[..., Any], operands: tuple[Any, ...], made: Symbolic) -> Any:
        made.owner, made.source = self, (function, self.operands(operands))
        return made

    def fix(self, number: Any, use: str) -> Any:
        self.guard((number if number.hint else sym_not(number)) if number.kind is bool else number == number.hint, use)
        return number.hint

    def data_number(self, node: Node, value: Any) -> Any:
        """The number that `node` gives, which no size determines."""
        number = symbolic(self.probes.data_symbol(value, -math.inf), value, self)
        number.source, node.meta["val"] = node, description_of(number)
        return number

    def read_number(self, target: OpOverload, call: Call, run: Callable[[], Any]) -> Any:
        """The number that an operator such as `item` finds in tensors."""
        with self.paused():
            if all(map(self.is_constant, tensors_in(call))):
                return run()
            self.needs_values()
            value = run()
            if isinstance(value, complex):
                self.refuse("a complex number cannot be read from a tensor")
            arguments, keywords = self.operands(call)
            return self.data_number(self.add_node(target, arguments, keywords, target._opname), value)

    def number_in(self, tensor: Tensor) -> Any:
        """A tensor that stands for a number, as in `x[:n]`, is read on each call."""
        return self.read_number(aten.item.default, ((tensor,), {}), tensor.item)

    def assume(self, condition: Any, message: str) -> Node:
        """Have the graph raise unless `condition` holds."""
        self.scope.facts.add(condition.expression)
        return self.add_node(aten._assert_scalar.default, (condition, message), name="_assert_scalar")

    def holds(self, expression: Expression) -> bool:
        """Whether it is known to be true."""
        return expression in self.scope.facts or interval_of(expression)[0] > 0
