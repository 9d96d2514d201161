"""Draws an autograd graph, through Graphviz."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping
from html import escape
from typing import Any

from .. import _core
from .._core import Node, Tensor
from .._tensor.nested import tensors_in
from ..autograd._walk import AccumulateGrad
from ._drawing import Drawing
from ._summary import format_form

STEP, LEAF, RESULT = "#f1f3f5", "#d3e5f8", "#d5efd9"
MOST_LISTED = 4
STYLE = """\
  graph [ranksep=0.28, nodesep=0.25, pad=0.15];
  node [shape=box, style="rounded,filled", color="#9aa3ad", fontname="Helvetica", fontsize=11, margin="0.12,0.05"];
  edge [color="#6b747e", arrowsize=0.6, fontname="Helvetica", fontsize=9];"""


def _box(key: str, colour: str, title: str, *details: str) -> str:
    small = "".join(f'<br/><font point-size="9" color="#49515a">{escape(each)}</font>' for each in details)
    return f'  {key} [fillcolor="{colour}", label=<{escape(title)}{small}>];'


def _few(lines: list[str]) -> list[str]:
    if len(lines) <= MOST_LISTED:
        return lines
    shown = lines[: MOST_LISTED - 1]
    return [*shown, f"and {len(lines) - len(shown)} more"]


def _form(tensor: Tensor) -> str:
    return format_form(tensor.shape, tensor.dtype)


def _node_box(key: str, node: Node, names: dict[int, str]) -> str:
    if isinstance(node, AccumulateGrad):
        return _box(key, LEAF, names.get(id(node.variable), "leaf"), _form(node.variable))
    results = [format_form(*node._output_form(at)[:2]) for at in range(node._output_count)]
    try:
        saved = [f"saved {names.get(id(each)) or _form(each)}" for each in dict.fromkeys(tensors_in(node._saved()))]
    except RuntimeError:
        saved = ["saved tensors freed or overwritten"]
    return _box(key, STEP, node.name(), *_few(results), *_few(saved))


def _statements(results: list[tuple[str, Tensor]], names: dict[int, str], max_nodes: int) -> Iterator[str]:
    """Breadth first, so that what `max_nodes` leaves out is the farthest from the results."""
    keys: dict[Node, str] = {}
    waiting: deque[Node] = deque()
    is_cut = False

    def edge(source: Node, output: int, target: str) -> str:
        nonlocal is_cut
        if source not in keys and len(keys) >= max_nodes:
            is_cut = True
            return f"  more -> {target} [style=dashed];"
        if source not in keys:
            keys[source] = f"n{len(keys)}"
            waiting.append(source)
        label = f' [label=" {output}"]' if source._output_count > 1 else ""
        return f"  {keys[source]} -> {target}{label};"

    for number, (name, result) in enumerate(results):
        yield _box(f"result{number}", RESULT, name, _form(result))
        if root := _core.gradient_target(result):
            yield edge(root, result.output_nr, f"result{number}")
    while waiting:
        node = waiting.popleft()
        yield _node_box(keys[node], node, names)
        yield from (edge(source, output, keys[node]) for source, output in node.next_functions if source)
    if is_cut:
        yield _box("more", "white", "earlier steps", f"beyond max_nodes={max_nodes}")


def _render(dot: str) -> str:
    import subprocess

    try:
        done = subprocess.run(["dot", "-Tsvg"], input=dot, capture_output=True, encoding="utf-8")
    except FileNotFoundError:
        raise RuntimeError(
            "drawing a graph needs Graphviz's `dot` on the PATH. Install the system's package graphviz, or print the "
            "drawing for its DOT text"
        ) from None
    if done.returncode:
        raise RuntimeError(f"Graphviz could not draw the graph: {done.stderr.strip()}")
    return done.stdout[done.stdout.index("<svg") :]


def draw_graph(results: Any, names: Any = None, *, max_nodes: int = 500) -> Drawing:
    """The steps that led to a tensor, or to a list or dict of them, with their shapes and what each has saved.

    `names` is a module or a dict of tensors, by which leaves are labelled. Only the `max_nodes` nearest the results are
    drawn. The drawing's text is DOT, which needs nothing installed; its picture needs Graphviz.
    """
    parts = results.items() if isinstance(results, Mapping) else [("result", results)]
    found = [(str(name), tensor) for name, part in parts for tensor in tensors_in(part)]
    if not any(tensor.requires_grad for _, tensor in found):
        raise ValueError("draw_graph(): expected a tensor that requires gradients, since only those have a graph")
    if hasattr(names, "named_parameters"):
        names = dict(names.named_parameters()) | dict(names.named_buffers())
    known = {id(tensor): str(name) for name, tensor in dict(names or {}).items()}
    dot = "\n".join(("digraph autograd {", STYLE, *_statements(found, known, max_nodes), "}"))
    return Drawing(dot, lambda: _render(dot))
