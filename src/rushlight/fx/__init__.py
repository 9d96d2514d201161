"""Programs as graphs, to read and rewrite."""

from typing import TYPE_CHECKING

from .._names.loading import submodule_loader as _submodule_loader

if TYPE_CHECKING:
    from ._symbolic_trace import PH, ProxyableClassMeta, Tracer, symbolic_trace, wrap
    from .graph import CodeGen, Graph
    from .graph_module import GraphModule
    from .interpreter import Interpreter, Transformer
    from .node import Node, has_side_effect, map_arg
    from .proxy import Proxy
    from .subgraph_rewriter import replace_pattern

_NAMES = {
    "_symbolic_trace": "PH ProxyableClassMeta Tracer symbolic_trace wrap",
    "graph": "CodeGen Graph",
    "graph_module": "GraphModule",
    "interpreter": "Interpreter Transformer",
    "node": "Node has_side_effect map_arg",
    "proxy": "Proxy",
    "subgraph_rewriter": "replace_pattern",
}
__all__ = [
    "PH", "CodeGen", "Graph", "GraphModule", "Interpreter", "Node", "Proxy", "ProxyableClassMeta", "Tracer",
    "Transformer", "has_side_effect", "map_arg", "replace_pattern", "symbolic_trace", "wrap",
]  # fmt: skip
__getattr__ = _submodule_loader(__name__, {name: owner for owner, names in _NAMES.items() for name in names.split()})
