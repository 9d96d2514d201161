"""The three answers to a program whose Python depends on a size or on data: refuse, warn, or capture it again."""

from __future__ import annotations

import operator
import warnings
from collections.abc import Callable
from typing import Any

from ... import _core
from ..._aten.namespace import aten
from ..._base import dtypes as _dtypes
from ..._base.layouts import strided
from ..._base.scopes import Setting
from ..._core import Tensor, thread_state
from ..._dispatch.overloads import OpOverload
from ..._tensor.nested import map_tensors, tensors_in
from ..._tensor.subclasses import has_dispatch
from ...fx.node import Node
from ...nn.modules.module import Module
from ..expressions import Applied, Expression, Symbol, interval_of, symbols_in
from ..symbols import Symbolic
from . import frames
from .capture import Capture
from .probes import Probes, static_form
from .scopes import Value
from .translation import Call, hints_of

PRODUCTS = frozenset(
    [
        "addmm",
        "baddbmm",
        "bmm",
        "conv1d",
        "conv2d",
        "conv3d",
        "convolution",
        "einsum",
        "linear",
        "matmul",
        "mm",
        "scaled_dot_product_attention",
    ]
)


class TracerWarning(Warning):
    """A trace holds a value that may differ for other inputs."""

    __module__ = "rushlight.jit"


def _narrow(condition: Expression) -> None:
    """Note the bound that a true condition puts on a symbol."""
    match condition:
        case Applied(function, (Symbol() as symbol, int() as bound)):
            if function in (operator.ge, operator.gt, operator.eq):
                symbol.low = max(symbol.low, bound + (function is operator.gt))
            if function in (operator.le, operator.lt, operator.eq):
                symbol.high = min(symbol.high, bound - (function is operator.lt))


class Exporting(Capture):
    """The graph is right for every input that it accepts.

    `required` names the dimensions that must stay dynamic, and `whole` are those that must keep their whole range.
    """

    kind = "export"
    # Large products give zeros, since a graph seldom depends on the example's values. If this one does, it fails.
    skips_products = False
    has_skipped = False

    def __init__(
        self, root: Module | None, probes: Probes, required: dict[Symbol, str], whole: set[Symbol], **options: Any
    ) -> None:
        super().__init__(root, probes, **options)
        self._required, self._whole = required, whole
        self.for_size_one: dict[Node, Expression] = {}  # The assertions that only a size of 1 can fail.

    def compute(self, target: OpOverload, call: Call, run: Callable[[], Any], is_constant: bool) -> Any:
        tensors = tensors_in(call) if self.skips_products and target._opname in PRODUCTS and not is_constant else []
        is_plain = all(each.layout is strided and not each.is_quantized and not has_dispatch(each) for each in tensors)
        if not is_plain or sum(each.numel() for each in tensors) < 2**16:
            return run()
        arguments, keywords = map_tensors(lambda each: static_form(each).on_meta(0), hints_of(call))
        self.has_skipped = True
        return _core.empty_like(form := target(*arguments, **keywords), form.dtype, tensors[0].device).zero_()

    def needs_values(self) -> None:
        if self.has_skipped:
            self.refuse("the values of the example are needed")

    def assume(self, condition: Any, message: str) -> Node:
        if self.probes.follows_data(condition.expression) and not self.scope.outer:
            _narrow(condition.expression)
        elif values := self.probes.values_of(condition.expression):
            self.probes.excluded.update(probe for probe in self.probes.living[2:] if not values[probe])
            self.probes_dropped()
        return super().assume(condition, message)

    def probes_dropped(self) -> None:
        for symbol in self.probes.fixed_inputs():
            if symbol in self._required:
                size = self.probes.example[symbol]
                self.refuse(f"{self._required[symbol]} is to be dynamic, but the program fixes it at {size}")

    def guard(self, condition: Any, use: str) -> None:
        expression = condition.expression
        if self.holds(expression):
            return
        if self.probes.follows_data(expression):
            self.on_data(use)
            return
        inputs = [each for each in symbols_in(expression) if each in self.probes.inputs]
        if interval_of(expression, 1)[0] > 0:  # Only an empty input takes the other branch.
            for symbol in inputs:
                symbol.low = max(symbol.low, 1)
            return
        values, living = self.probes.values_of(expression), self.probes.living
        node = self.assume(
            condition, f"the graph needs {expression!r}, which held at capture:\n  {frames.users_line()}"
        )
        if interval_of(expression, 2)[0] > 0:
            self.for_size_one[node] = expression
        elif inputs and self._whole.issuperset(inputs) and values and frames.is_asked_by_user():
            for failing in (self.probes.all[probe] for probe in living if not values[probe]):
                sizes = " and ".join(f"{self._required[each]} is {failing[each]}" for each in dict.fromkeys(inputs))
                self.refuse(
                    f"the program takes another path if {sizes}. Narrow the range, or use Dim.DYNAMIC or cond()"
                )

    def before_write(self, value: Value, is_constant: bool) -> None:
        if any(each.is_constant and each.node.op == "get_attr" for each in self.sharers_of(value.tensor)):
            self.refuse("the program writes to a tensor that is no input, parameter or buffer; register it as a buffer")
        super().before_write(value, is_constant)

    def on_data(self, use: str) -> None:
        what = "branches on" if use == "boolean" else f"needs a Python {use} of"
        self.refuse(f"the program {what} a value that depends on data. Use cond(), while_loop(), where() or _check()")

    def read(self, method: str, tensor: Tensor, run: Callable[[], Any]) -> Any:
        if self.is_constant(tensor):
            return run()
        if method == "item":
            return self.number_in(tensor)
        if method != "tolist":
            self.refuse(f"{method}() takes a tensor's elements where the graph cannot follow them")
        with Setting(thread_state, modes=self._mode.stack):
            return [each.tolist() for each in tensor] if tensor.ndim else tensor.item()


class Tracing(Capture):
    """The graph follows the path that the example took, and the user is warned where there might be another."""

    kind = "trace"
    is_in_script = False  # A script promises to keep its control flow, so there the graph checks its path.

    def __init__(self, root: Module | None, probes: Probes | None = None, **options: Any) -> None:
        super().__init__(root, probes or Probes(), **options)

    def _warn(self, use: str) -> None:
        frame = frames.users_frame()
        message = (
            f"Converting a tensor to a Python {use} fixes its value in the trace, which may then be wrong for other "
            "inputs."
        )
        module, registry = frame.f_globals.get("__name__", ""), frame.f_globals.setdefault("__warningregistry__", {})
        warnings.warn_explicit(message, TracerWarning, frame.f_code.co_filename, frame.f_lineno, module, registry)

    def guard(self, condition: Any, use: str) -> None:
        if frames.is_asked_by_user() and not self.is_in_script:
            self._warn(use)
        elif not self.holds(condition.expression) and not interval_of(condition.expression, 1)[0] > 0:
            # The user cannot judge what a layer does with a size, so the graph checks it.
            self.assume(condition, f"the trace does not serve these sizes:\n  {frames.users_line()}")

    def read(self, method: str, tensor: Tensor, run: Callable[[], Any]) -> Any:
        if not self.is_constant(tensor):
            if self.is_in_script and method == "item":
                return self.number_in(tensor)
            callers = {frame.f_code.co_name for frame in frames.frames()}
            uses = (use for name, use in _USES.items() if name in callers)
            self._warn(next(uses, "number") if method == "item" else "list" if method == "tolist" else "array")
        return run()

    def read_number(self, target: OpOverload, call: Call, run: Callable[[], Any]) -> Any:
        return (
            super().read_number(target, call, run)
            if target is aten.item.default
            else self.read("item", call[0][0], run)
        )

    def as_tensor(self, number: Symbolic | float) -> Tensor:
        dtype = {int: _dtypes.int64, float: _dtypes.float32, bool: _dtypes.bool}[type(hints_of(number))]
        return aten.scalar_tensor.default(number, dtype=dtype)


_USES = {"__bool__": "boolean", "__int__": "integer", "__index__": "index", "tensor_to_float": "float"}


class Recording(Tracing):
    """The graph is for one call alone, so whatever Python reads is right."""

    kind = "capture"

    def _warn(self, use: str) -> None:
        pass

    def guard(self, condition: Any, use: str) -> None:
        pass
