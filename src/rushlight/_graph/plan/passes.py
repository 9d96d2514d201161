"""The order of the passes that rewrite a graph for inference."""

from __future__ import annotations

from functools import partial
from typing import Any

from ..._aten.namespace import aten
from ..._base.scopes import Setting
from ..._core import Tensor, cpu, thread_state
from ...fx.node import Node
from . import fused
from .chains import fuse_chains
from .patterns import fuse_attention, fuse_norms
from .products import expand_batch_norms, fuse_products
from .rewriter import Rewriter, decided_by_sizes, form_of, is_tensor, name_of
from .simplifying import drop_idle_calls, fold_and_merge, undo_writes

_READS_LAYOUT = ("as_strided", "sym_stride", "sym_storage_offset", "resize", "set_", "view_as_complex", "view_as_real")


def _may_change_layouts(rewriter: Rewriter) -> bool:
    """Views become reshapes, which may copy. That is harmless unless the graph writes through one or reads strides."""
    for node in rewriter.graph.nodes:
        if name_of(node).startswith(_READS_LAYOUT) or node.target is aten.view.dtype:
            return False
    roots = (node for node in rewriter.written if not name_of(node) or not node.target.is_view)
    views = [
        node for node in rewriter.written if name_of(node) in ("view", "view_as", "reshape", "flatten", "contiguous")
    ]
    return not views or all(node.op != "call_function" or node.target._schema.is_mutable for node in roots)


def _loosen_views(rewriter: Rewriter) -> None:
    looser = {aten.view.default: aten.reshape.default, aten._unsafe_view.default: aten.reshape.default}
    looser[aten.view_as.default] = aten.reshape_as.default
    for node in rewriter.graph.nodes:
        if node.target in looser and node not in rewriter.written:
            node.target = looser[node.target]


def _restore_layouts(rewriter: Rewriter) -> None:
    output, graph = rewriter.graph.output_node(), rewriter.graph
    relaid: set[Node] = set()
    for node in graph.nodes:
        if node.target in (fused.attend, fused.convolve, fused.standardize) or not relaid.isdisjoint(
            node.all_input_nodes
        ):
            relaid.add(node)
    images = [node for node in graph.find_nodes(op="placeholder") if getattr(form_of(node), "ndim", 0) == 4]
    for node in relaid.intersection(output.all_input_nodes):
        if is_tensor(node) and form_of(node).ndim > 1:
            output.replace_input_with(node, rewriter.emit(output, fused.in_layout_of, node, images, like=node))


def _unrecorded(target: Any, /, *arguments: Any, **keywords: Any) -> Any:
    with Setting(thread_state, defers=False):
        return cpu.unrecorded(partial(target, *arguments, **keywords))


def _hide_size_arithmetic(rewriter: Rewriter) -> None:
    """PyTorch's traces compute sizes in tensors. Reading those must not spoil a tape, whose sizes are fixed."""
    state = set(rewriter.graph.find_nodes(op="get_attr"))
    decided, hidden = decided_by_sizes(rewriter.graph, rewriter.written | state), set[Node]()
    for node in reversed(rewriter.graph.nodes):
        is_read = name_of(node) in ("item", "_local_scalar_dense") or not hidden.isdisjoint(node.users)
        if is_read and node in decided and name_of(node) not in ("", "sym_size"):
            hidden.add(node)
            node.target, node.args = _unrecorded, (node.target, *node.args)


def rewrite(rewriter: Rewriter) -> None:
    drop_idle_calls(rewriter)
    undo_writes(rewriter)
    for node in rewriter.graph.find_nodes(op="get_attr") if rewriter.is_frozen else ():
        if isinstance(rewriter.attributes[node.target], Tensor) and node not in rewriter.written:
            rewriter.replace(node, rewriter.attributes[node.target])
    fold_and_merge(rewriter)
    rewriter.clean()
    if may_change_layouts := _may_change_layouts(rewriter):
        fuse_norms(rewriter)
        fuse_attention(rewriter)
        rewriter.clean()
    fuse_products(rewriter, may_change_layouts)
    expand_batch_norms(rewriter)
    rewriter.clean()
    if may_change_layouts:
        _loosen_views(rewriter)
        _restore_layouts(rewriter)
        fuse_chains(rewriter)
    _hide_size_arithmetic(rewriter)
