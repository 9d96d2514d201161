"""Runs a frozen module's `forward` through plans: one for each path that its Python takes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any

from ..._aten.namespace import aten
from ..._core import Tensor, without_caching
from ...utils._pytree import TreeSpec, tree_flatten, tree_unflatten
from ..capture.capture import Capture
from ..capture.probes import Probes
from ..capture.translation import hints_of
from ..torchscript.objects import ScriptObject, attribute
from .plan import OtherPath, Plan, signature_of
from .rewriter import decided_by_sizes

MOST_PLANS = 8
_version = attrgetter("_version")


class Planning(Capture):
    """A real call. Each branch becomes a guard, and after elements have left for Python the graph is of no use."""

    is_usable, has_read = True, False

    def guard(self, condition: Any, use: str) -> None:
        if not self.holds(condition.expression):
            self.assume(condition, "the program takes another path")

    def read_number(self, target: Any, call: Any, run: Callable[[], Any]) -> Any:
        self.has_read = True
        return super().read_number(target, call, run)

    def read(self, method: str, tensor: Tensor, run: Callable[[], Any]) -> Any:
        if method == "item":
            return self.number_in(tensor)
        self.is_usable, self.has_read = self.is_usable and self.is_constant(tensor), True
        return run()


def _members(value: Any) -> Iterator[Any]:
    """Whatever a script object holds, however deep."""
    yield value
    if isinstance(value, ScriptObject):
        value = [attribute(value, name) for name in value._type.attributes]
    for each in (
        [*value, *value.values()] if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    ):
        yield from _members(each)


class PlannedMethod:
    def __init__(self, unit: Any) -> None:
        self._unit, self._assignments = unit, unit.assignments
        self._plans: list[tuple[Any, Plan, list[Tensor], TreeSpec]] = []
        self._packed: dict[Any, Any] = {}
        self._attempts = 0 if all("print(" not in text for text in unit.sources.values()) else MOST_PLANS
        self._constants: list[Tensor] = []
        self._versions: list[int] = []

    @property
    def is_stale(self) -> bool:
        """Whether an attribute has been assigned or written, as one among `preserved_attrs` may be."""
        has_changed = self._assignments != self._unit.assignments or [*map(_version, self._constants)] != self._versions
        return has_changed and bool(self._plans)

    def __call__(self, module: Any, method: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        is_flat = not kwargs and all(type(each) is Tensor for each in args)
        leaves, spec = (args, len(args)) if is_flat else tree_flatten((args, kwargs))
        tensors = [each for each in leaves if isinstance(each, Tensor)]
        others = [None if type(each) is Tensor else each for each in leaves]
        is_plain = all(isinstance(each, bool | int | float | str | None) for each in others)
        if not is_plain or any(each._is_differentiated or not each.is_cpu for each in tensors):
            return method(*args, **kwargs)
        call, signature = (
            (spec, signature_of(others), [(each.dtype, each.ndim) for each in tensors]),
            signature_of(tensors),
        )
        fitting = [each for each in self._plans if each[0] == call]
        for _, plan, state, out_spec in sorted(fitting, key=lambda each: signature not in each[1].tapes):
            try:
                return tree_unflatten(plan(signature, tensors, state), out_spec)
            except OtherPath:
                continue
        if self._attempts >= MOST_PLANS:
            return method(*args, **kwargs)
        return without_caching(lambda: self._capture(module, method, call, args, kwargs))

    def _capture(
        self, module: Any, method: Callable[..., Any], call: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        (leaves, spec), capture, before = tree_flatten((args, kwargs)), Planning(None, Probes()), [*_members(module)]
        own = [capture.add_input("input", each, None) if isinstance(each, Tensor) else each for each in leaves]
        try:
            with capture.running():
                given, named = tree_unflatten(own, spec)
                results, out_spec = tree_flatten(method(*given, **named))
            capture.finish(results)
        except Exception:
            # The plain call raises the program's own error, or else the graph could not hold it.
            capture.undo.restore_values()
            answer = method(*args, **kwargs)
            self._attempts = MOST_PLANS
            return answer
        self._attempts += 1
        after = [*_members(module)]
        keeps_state = len(before) == len(after) and all(old is new for old, new in zip(before, after, strict=True))
        is_plain = all(isinstance(each, Tensor | bool | int | float | str | None) for each in results)
        guards = capture.graph.find_nodes(op="call_function", target=aten._assert_scalar.default)
        if capture.is_usable and keeps_state and is_plain and decided_by_sizes(capture.graph).issuperset(guards):
            self._add_plan(call, capture, out_spec)
        else:
            self._attempts = MOST_PLANS
        return tree_unflatten([hints_of(each) for each in results], out_spec)

    def _add_plan(self, call: Any, capture: Planning, out_spec: TreeSpec) -> None:
        plan = Plan(capture.graph, capture.attributes, True, self._packed, has_guards=True)
        # A guard that fails half way would leave the writes behind, and what was read may not stay as it is.
        if plan.written and (capture.outermost.facts or capture.has_read):
            self._attempts = MOST_PLANS
            return
        fixed = [
            each for path, each in capture.attributes.items() if isinstance(each, Tensor) and path not in plan.paths
        ]
        self._versions, self._constants = [*self._versions, *map(_version, fixed)], [*self._constants, *fixed]
        self._assignments = self._unit.assignments
        self._plans.append((call, plan, [capture.attributes[path] for path in plan.paths], out_spec))
