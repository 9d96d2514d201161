"""Traces a fault back to the forward pass, and words the error, for `stop_at_nan` and `autograd.detect_anomaly`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any
from weakref import WeakValueDictionary

from .._core import Node, Tensor
from .._dispatch.watching import Run, Watcher
from ..autograd._walk import AccumulateGrad, present_moment
from ._faults import NAN, dense_gradients, leaves, worst
from ._origin import Origin, name_in
from ._summary import summary, unnoticed

MOST_LINES = 12  # Of the inputs in one report.
Named = Iterable[tuple[str, Any]]


def origin_of(node: Node) -> Origin | None:
    return node.metadata.get("_origin")


class OriginWatcher(Watcher):
    """Notes on each node where it was made, and adds that to any error in its backward step."""

    def __init__(self) -> None:
        # The outermost modules that have run. They name what no running module holds, as in a backward pass.
        self.models: WeakValueDictionary[int, Any] = WeakValueDictionary()

    def here(self, action: str) -> Origin:
        origin = Origin(action)
        if origin.modules:
            self.models[id(origin.modules[-1])] = origin.modules[-1]
        return origin

    def operator(self, run: Run, op: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        start, result = present_moment(), run()
        made = leaves(arguments[0] if op.__name__ == "__setitem__" else result)
        nodes = [each._all_samples.grad_fn for _, each in made if isinstance(each, Tensor)]
        origin = None
        while nodes:
            node = nodes.pop()
            if node and node < start and type(node) is not AccumulateGrad and not origin_of(node):
                origin = node.metadata["_origin"] = origin or self.here(f"{op.__name__}()")
                nodes += [after for after, _ in node.next_functions]
        return result

    def function(self, run: Run, ctx: Any, inputs: tuple[Any, ...]) -> Any:
        ctx.metadata["_origin"] = self.here(f"{ctx._forward_cls.__name__}.apply()")
        return run()

    def derivative(self, run: Run, node: Node, grads: list[Any]) -> Any:
        grads = grads.copy()  # A node may write to a gradient that nothing else holds.
        try:
            results = run()
        except Exception as error:
            if origin_of(node) and "_is_placed" not in vars(error):
                vars(error)["_is_placed"] = True
                error.add_note("\n".join([f"Error detected in {node.name()}{self.role_of(node)}", *_forward(node)]))
            raise
        with unnoticed():
            self.check_gradients(node, grads, dense_gradients(node, results))
        return results

    def check_gradients(self, node: Node, grads: list[Any], results: list[Any]) -> None:
        raise NotImplementedError

    def role_of(self, node: Node) -> str:
        origin = origin_of(node)
        return f", the derivative of {origin.action}{origin.module(self.models.values())}" if origin else ""

    def report(self, kind: type[Exception], heading: str, values: Named, node: Node | None = None) -> Exception:
        """The error to raise. `values` are the inputs and results by name, and `node` is that of a backward step."""
        lines = [heading, *(_forward(node) if node else ()), *Origin("").sources("backward" if node else "at")]
        flat = [(name, each) for name, value in values for name, each in leaves(value, name)]
        shown = [(name, each) for name, each in flat if isinstance(each, Tensor | float | complex)]
        if len(shown) > MOST_LINES:
            shown = sorted(shown, key=lambda pair: -worst(pair[1]))[:MOST_LINES]
        for name, value in shown:
            known = name_in(self.models.values(), value)
            lines.append(f"  {name}{known and f' ({known})'}: {summary(value) if isinstance(value, Tensor) else value}")
        error = kind("\n".join(lines))
        vars(error)["_is_placed"] = True
        return error


def _forward(node: Node) -> Iterable[str]:
    origin = origin_of(node)
    return origin.sources("forward") if origin else ()


def around(node: Node, grads: list[Any], results: list[Any]) -> Named:
    """What a backward step took and gave."""
    try:
        saved = [each for _, each in leaves(node._saved()) if isinstance(each, Tensor)]
    except RuntimeError:  # A checkpoint has freed them.
        saved = []
    yield from (("incoming gradient", each) for each in grads)
    yield from (("saved", each) for each in saved)
    yield from ((f"gradient of input {position}", each) for position, each in enumerate(results))


class AnomalyWatcher(OriginWatcher):
    """Only NaN counts, and only among the results of a backward step."""

    checks_nan = True

    def check_gradients(self, node: Node, grads: list[Any], results: list[Any]) -> None:
        for position, result in enumerate(results if self.checks_nan else ()):
            if worst(result) == NAN:
                heading = f"Function '{node.name()}' returned nan values in its {position}th output."
                role = self.role_of(node).replace(",", " It is", 1)
                raise self.report(RuntimeError, heading + role, around(node, grads, results), node)
