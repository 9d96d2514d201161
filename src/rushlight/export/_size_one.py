"""Lets an exported graph serve a size of 1 where the program has a shortcut for it.

Code such as `if length > 1:` mostly skips work that is harmless. The example, cut down to that size, shows whether the
captured path gives the program's results there. If not, the graph keeps its assertion, and raises at that size.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import product
from typing import Any

from .._base.limits import finfo
from .._core import Tensor
from .._graph.capture.guards import Exporting
from .._graph.expressions import evaluate, symbols_in
from .._graph.interpreting import InterpretedModule
from .._graph.symbols import is_symbolic
from ..autograd.grad_mode import no_grad
from ._inputs import Input


def _cut(input: Input, sizes: dict[Any, int]) -> Any:
    wanted = [evaluate(each, sizes) for each in input.sizes]
    if isinstance(input.value, Tensor):
        return input.value.detach()[tuple(map(slice, wanted))].clone()
    return wanted[0] if wanted else input.value


def _outcome(capture: Exporting, function: Callable[[list[Any]], Any], leaves: list[Any]) -> list[Any]:
    """The results, and the state that is left. That is then put back."""
    undo = capture.undo.again()
    try:
        with no_grad():
            results = [*function(leaves), *capture.root.buffers()]  # type: ignore[union-attr]
            return [each.clone() if isinstance(each, Tensor) else each for each in results]
    finally:
        undo.restore()


def _agree(first: Any, second: Any) -> bool:
    if not isinstance(first, Tensor) or not isinstance(second, Tensor):
        return type(first) is type(second) and bool(first == second)
    if (first.shape, first.dtype) != (second.shape, second.dtype) or not first.dtype._is_inexact or not first.numel():
        return first.dtype is second.dtype and first.equal(second)
    rounding = max(4 * finfo(first.dtype).eps, 1e-5)
    return first.allclose(second, rounding, rounding * first.abs().nan_to_num(0, 0).max().item(), equal_nan=True)


def _with_ones(example: dict[Any, int], ones: Sequence[Any]) -> Iterator[dict[Any, Any]]:
    """Sizes to try until the program takes some. Those that go with a length, as a mask's does, must follow it down."""
    yield (alone := example | {each: max(1, each.low) for each in ones})
    lengths = {example[each] for each in ones}
    yield (equal := example | {each: max(1, each.low) for each in example if example[each] in lengths})
    for base, length in product((alone, equal), lengths):
        yield from (base | {each: size + 1 - length} for each, size in example.items() if size > length)


def admit_size_one(capture: Exporting, program: Callable[[list[Any]], Any], inputs: Sequence[Input]) -> None:
    example = {symbol: capture.probes.example[symbol] for symbol in capture.probes.inputs}
    doubtful = {
        node: condition
        for node, condition in capture.for_size_one.items()
        if node.graph is capture.graph and example.keys() >= set(symbols_in(condition))
    }
    involved = [each for each in example if any(each in symbols_in(condition) for condition in doubtful.values())]
    checks, needed = {node: node.args for node in doubtful}, set()
    for node in doubtful:
        node.update_arg(0, True)
    for ones in dict.fromkeys((*((each,) for each in involved), tuple(involved))):
        graph, is_alike = InterpretedModule(capture.attributes, capture.graph), False
        for sizes in _with_ones(example, ones):
            if not (failing := {node for node, condition in doubtful.items() if not evaluate(condition, sizes)}):
                break
            with suppress(Exception):
                outcomes = [
                    _outcome(capture, function, [_cut(each, sizes) for each in inputs])
                    for function in (program, lambda leaves, graph=graph: graph(*leaves))
                ]
                is_alike = all(_agree(*pair) for pair in zip(*outcomes, strict=True))
                break
        needed |= set() if is_alike else failing
    for node, args in checks.items():
        node.args = args
        if node not in needed:
            capture.graph.erase_node(node)
    capture.graph.eliminate_dead_code(lambda node: not is_symbolic(node.meta.get("val")) or node.op == "placeholder")
