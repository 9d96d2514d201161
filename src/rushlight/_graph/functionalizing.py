"""Functionalization: rewrites a graph so that it writes to nothing.

An in-place operator becomes its sibling that makes a new tensor. A write through a view is scattered into a new value
of its base, and the base's other views are taken again from that.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn

from .._aten.kernels import _sibling
from .._aten.namespace import aten
from .._base.layouts import contiguous_format
from .._dispatch.overloads import OpOverload, Tag
from ..fx.graph import Graph
from ..fx.node import Node, map_arg
from .symbols import expression_of, is_symbolic

_GIVE_BOOL = ("eq", "ne", "lt", "le", "gt", "ge", "logical_and", "logical_or", "logical_xor", "logical_not")
_SCATTERS = {"slice": "slice_scatter", "select": "select_scatter", "diagonal": "diagonal_scatter"}
_RESHAPES = ("view", "_unsafe_view", "squeeze", "unsqueeze", "alias", "detach", "unflatten", "view_as")
_SPLITS = ("split", "split_with_sizes", "chunk", "unbind")
_NORMS = ("native_batch_norm", "_native_batch_norm_legit", "batch_norm", "instance_norm")


def _refuse(what: str) -> NoReturn:
    raise NotImplementedError(f"run_decompositions(): {what} cannot be made functional")


def _source(node: Node) -> Node | None:
    """The node with which this one shares, or may share, its memory."""
    target = node.target
    if target is operator.getitem:
        return node.args[0] if _source(node.args[0]) else None
    if not isinstance(target, OpOverload) or not node.args or not isinstance(first := node.args[0], Node):
        return None
    is_cast = target._opname in ("to", "type_as") and first.meta["val"].dtype is not node.meta["val"].dtype
    may_alias = any(each.alias_info for each in target._schema.returns) or target._opname.endswith("dropout")
    return first if (may_alias or target._opname in ("type_as", "_unsafe_view")) and not is_cast else None


def _is_write(node: Node) -> bool:
    target = node.target
    return isinstance(target, OpOverload) and target._schema.is_mutable and Tag.inplace_view not in target.tags  # type: ignore[attr-defined]


def _functional(target: OpOverload) -> OpOverload:
    name = target._opname
    stem = f"__{name[3:]}" if name.startswith("__i") else name.removesuffix("_")
    writes_first = [each.is_write for each in target._schema.arguments].count(True) == 1 and stem != name
    for candidate in (stem, f"{stem}_functional") if writes_first and target.namespace == "aten" else ():
        if sibling := _sibling(target._schema, candidate):
            return getattr(getattr(aten, candidate), sibling.schema.overload_name or "default")
    _refuse(str(target))


class Functionalizer:
    """`graph` is the new graph, without its output. `written` has the last value of each placeholder that changes."""

    def __init__(self, source: Graph) -> None:
        self.graph = Graph()
        self.places = {node: at for at, node in enumerate(source.nodes)}
        self.values: dict[Node, Node] = {}  # A view has one only until what it views is written.
        self.same: dict[Node, Node] = {}  # For the result of a write, the tensor that was written.
        self.bases: dict[Node, Node] = {}
        self.views: dict[Node, list[Node]] = {}
        self.uses: dict[Node, int] = {}  # Where each tensor is last used, under any of its names.
        self.arguments: dict[Node, Any] = {}
        self.written: dict[Node, Node] = {}
        for node in source.nodes:
            if _is_write(node) and isinstance(node.args[0], Node):
                self.same[node] = self.same.get(node.args[0], node.args[0])
            self.uses.update({self.same.get(each, each): self.places[node] for each in node.all_input_nodes})
        for self.node in source.nodes:
            self._visit(self.node)

    def _add(self, target: Any, like: Node, *args: Any, **kwargs: Any) -> Node:
        made = self.graph.call_function(target, args, kwargs, name=getattr(target, "_opname", None))
        made.meta = {**self.node.meta, "val": like.meta.get("val")}
        return made

    def _visit(self, node: Node) -> None:
        args, kwargs = self.arguments[node] = map_arg((node.args, node.kwargs), self._read)
        if node.op == "output":
            self.results = args[0]
        elif getattr(node.target, "_opname", None) in _NORMS and self._updates_statistics(node):
            self._normalize(node)
        elif node.target is aten.copy_.default and self._is_last_store(node):
            self._write(self.same[node], args[1])
        elif _is_write(node):
            target = _functional(node.target)
            value, tensor = self._add(target, node, *args, **kwargs), node.args[0]
            dtypes = {getattr(each.meta["val"], "dtype", tensor.meta["val"].dtype) for each in node.all_input_nodes}
            if target._opname in _GIVE_BOOL or (Tag.pointwise in target.tags and len(dtypes) > 1):  # type: ignore[attr-defined]
                value = self._add(aten._to_copy.default, node, value, dtype=tensor.meta["val"].dtype)
            self._write(self.same[node], value)
        else:
            made = self.values[node] = self.graph.node_copy(node, self._read)
            if isinstance(node.target, OpOverload) and node.target._schema.is_mutable:  # It changes only the form.
                tensor = self.same.get(node.args[0]) or node.args[0]
                is_seen = tensor.op == "placeholder" or self._is_used_later([tensor])
                if is_seen and node.target is not aten.detach_.default:
                    _refuse(str(node.target))
                made.target = _functional(node.target)
            self.arguments[node] = args, kwargs, made.target
            if source := _source(node):
                self.bases[node] = self.same.get(source, source)
                self.views.setdefault(self.bases[node], []).append(node)

    def _is_last_store(self, node: Node) -> bool:
        """Whether it gives an input a final value which is of just that form, and no part of an input itself."""
        target, source = self.same[node], self.same.get(node.args[1], node.args[1])
        if target.op != "placeholder" or not isinstance(source, Node) or self._root(source).op == "placeholder":
            return False
        forms = [(each.meta["val"].dtype, *map(expression_of, each.meta["val"].shape)) for each in (target, source)]
        return forms[0] == forms[1] and not self._is_used_later(self._family(target))

    def _updates_statistics(self, node: Node) -> bool:
        given = node.target._schema.bind(node.args, node.kwargs)
        return bool(given.get("running_mean") and given.get("training", given.get("use_input_stats")))

    def _normalize(self, node: Node) -> None:
        if node.target._opname == "instance_norm":
            _refuse("an instance norm that tracks its statistics")
        given = list(node.target._schema.bind(node.args, node.kwargs).values())[:8]
        made = self._add(aten._native_batch_norm_legit_functional.default, node, *map_arg(given, self._read))
        is_whole = isinstance(value := node.meta["val"], tuple)
        made.meta["val"] = *(value if is_whole else (value, None, None)), *(each.meta["val"] for each in given[3:5])
        self.values[node] = made if is_whole else self._add(operator.getitem, node, made, 0)
        for at in 3, 4:
            self._write(self.same.get(given[at], given[at]), self._add(operator.getitem, given[at], made, at))

    def _read(self, node: Node) -> Node:
        node = self.same.get(node, node)
        if node not in self.values:
            args, kwargs, target = self.arguments[node]
            self._inverse(node)  # Only what is surely a view can be taken again.
            self.values[node] = self._add(target, node, self._read(self.bases[node]), *args[1:], **kwargs)
        return self.values[node]

    def _root(self, node: Node) -> Node:
        while node in self.bases:
            node = self.bases[node]
        return node

    def _is_used_later(self, nodes: Iterable[Node]) -> bool:
        return any(self.uses.get(each, 0) > self.places[self.node] for each in nodes)

    def _family(self, node: Node, without: Node | None = None) -> Iterator[Node]:
        """A tensor and its views."""
        waiting = [node]
        while waiting:
            yield (each := waiting.pop())
            waiting += [view for view in self.views.get(each, ()) if view is not without]

    def _write(self, node: Node, value: Node) -> None:
        root = self._root(node)
        if node is not root and root.op != "placeholder" and not self._is_used_later(self._family(root, node)):
            self.views[self.bases.pop(node)].remove(node)  # Nothing else can see the write.
        while node in self.bases:
            node, value = self._inverse(node)(value)
        for each in self._family(node):
            self.values.pop(each, None)
        self.values[node] = value
        if node.op == "placeholder":
            self.written[node] = value

    def _inverse(self, view: Node) -> Callable[[Node], tuple[Node, Node]]:
        """A function from a new value of the view to its base, and the new value of that."""
        args, kwargs, target = self.arguments[view]
        base, name = self.bases[view], getattr(target, "_opname", "")
        if target is operator.getitem:
            return lambda value: self._scatter_part(base, args[1], value)
        if name in _SCATTERS:
            scatter = getattr(aten, _SCATTERS[name]).default
            return lambda value: (base, self._add(scatter, base, self._read(base), value, *args[1:], **kwargs))
        if name in ("t", "transpose"):
            return lambda value: (base, self._add(target, base, value, *args[1:], **kwargs))
        if name == "permute":
            order = sorted(range(len(args[1])), key=lambda at: args[1][at] % len(args[1]))
            return lambda value: (base, self._add(target, base, value, order))
        if name in _SPLITS or (name in _RESHAPES and target is not aten.view.dtype):
            return lambda value: (base, self._reshaped(value, base))
        _refuse(f"a write to memory that {target} may share")

    def _reshaped(self, value: Node, base: Node) -> Node:
        sizes = list(base.meta["val"].shape)
        for dim, size in enumerate(sizes):
            if is_symbolic(size):
                sizes[dim] = self._add(aten.sym_size.int, base, self._read(base), dim)
                sizes[dim].meta["val"] = size
        dense = self._add(aten.clone.default, value, value, memory_format=contiguous_format)
        return self._add(aten.view.default, base, dense, sizes)

    def _scatter_part(self, split: Node, at: int, value: Node) -> tuple[Node, Node]:
        base, (*_, dim) = self.bases[split], split.target._schema.bind(split.args, split.kwargs).values()
        if split.target._opname == "unbind":
            return base, self._add(aten.select_scatter.default, base, self._read(base), value, dim, at)
        sizes = [each.shape[dim] for each in split.meta["val"][: at + 1]]
        if split.target._opname not in _SPLITS or any(map(is_symbolic, sizes)):
            _refuse(f"a write to a part that {split.target} gives")
        ends = sum(sizes[:-1]), sum(sizes)
        return base, self._add(aten.slice_scatter.default, base, self._read(base), value, dim, *ends)
