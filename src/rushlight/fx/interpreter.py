"""Runs a graph node by node, with a method to override for each kind."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..nn.modules.module import Module
from ._codegen import last_uses
from ._symbolic_trace import Tracer
from .graph import Graph
from .graph_module import GraphModule, _get_attr
from .node import Argument, Node, map_arg
from .proxy import Proxy
from .traceback import preserve_node_meta, set_current_meta

Args = tuple[Argument, ...]
Kwargs = dict[str, Argument]


class Interpreter:
    """Runs the graph of `module`, or `graph` with its attributes. Values are freed after their last use by default."""

    def __init__(self, module: Module, garbage_collect_values: bool = True, graph: Graph | None = None) -> None:
        self.module, self.garbage_collect_values = module, garbage_collect_values
        self.graph: Graph = module.graph if graph is None else graph
        self.submodules = dict(module.named_modules())
        self.env: dict[Node, Any] = {}
        self.name = "Interpreter"
        self.extra_traceback = True
        freed = last_uses(list(self.graph.nodes))
        self.user_to_last_uses = {user: [each for each in freed[user] if each is not user] for user in freed}

    def run(self, *args: Any, initial_env: dict[Node, Any] | None = None, enable_io_processing: bool = True) -> Any:
        """The graph's result. The nodes in `initial_env` have their values already, and are not run."""
        self.env = {} if initial_env is None else initial_env
        self.args_iter: Iterator[Any] = iter(self.graph.process_inputs(*args) if enable_io_processing else args)
        for node in self.graph.nodes:
            if node not in self.env:
                try:
                    self.env[node] = self.run_node(node)
                except Exception as error:
                    if self.extra_traceback:
                        error.add_note(f"While executing {node.format_node()}\n{node.stack_trace or ''}".rstrip())
                    raise
            for each in self.user_to_last_uses.get(node, ()) if self.garbage_collect_values else ():
                del self.env[each]
            if node.op == "output":
                return self.graph.process_outputs(self.env[node]) if enable_io_processing else self.env[node]
        return None

    def boxed_run(self, args_list: list[Any]) -> Any:
        """`run`, but it empties the list, so that each input is freed after its last use."""
        inputs = self.graph.find_nodes(op="placeholder")
        if len(inputs) != len(args_list):
            raise RuntimeError(f"the graph takes {len(inputs)} inputs, but got {len(args_list)}")
        env = dict(zip(inputs, args_list, strict=True))
        args_list.clear()
        return self.run(initial_env=env)

    _set_current_node = staticmethod(set_current_meta)  # Overrides of `run_node` call it.

    def run_node(self, n: Node) -> Any:
        """The value of a node, from the method that its `op` names."""
        with self._set_current_node(n):
            return getattr(self, n.op)(n.target, *self.fetch_args_kwargs_from_env(n))

    def placeholder(self, target: str, args: Args, kwargs: Kwargs) -> Any:
        """The next argument of `run`, or else the default."""
        if target.startswith("*"):
            return {} if target.startswith("**") else list(self.args_iter)
        for value in self.args_iter:
            return value
        if not args:
            raise RuntimeError(f"the graph's input {target!r} was not given, and has no default")
        return args[0]

    def get_attr(self, target: str, args: Args, kwargs: Kwargs) -> Any:
        """The module's attribute."""
        return self.fetch_attr(target)

    def call_function(self, target: Any, args: Args, kwargs: Kwargs) -> Any:
        """The function's result."""
        return target(*args, **kwargs)

    def call_method(self, target: str, args: Args, kwargs: Kwargs) -> Any:
        """The result of a method of `args[0]`."""
        return getattr(args[0], target)(*args[1:], **kwargs)

    def call_module(self, target: str, args: Args, kwargs: Kwargs) -> Any:
        """The submodule's result."""
        return self.fetch_attr(target)(*args, **kwargs)

    def output(self, target: str, args: Args, kwargs: Kwargs) -> Any:
        """What the graph returns."""
        return args[0]

    def fetch_attr(self, target: str) -> Any:
        """The module's attribute at a dotted path."""
        try:
            return _get_attr(self.module, target)
        except AttributeError as error:
            raise RuntimeError(f"the graph refers to {target!r}, which the module lacks") from error

    def fetch_args_kwargs_from_env(self, n: Node) -> tuple[Args, Kwargs]:
        """The values of a node's arguments."""
        return self.map_nodes_to_values(n.args, n), self.map_nodes_to_values(n.kwargs, n)

    def map_nodes_to_values(self, args: Argument, n: Node) -> Argument:
        """`args`, which belong to `n`, with a value in place of each node."""

        def value_of(node: Node) -> Any:
            if node not in self.env:
                raise RuntimeError(f"{n} uses {node}, which has no value; Graph.lint() may tell why")
            return self.env[node]

        return map_arg(args, value_of)


class _Copier(Tracer):
    def is_leaf_module(self, m: Module, module_qualified_name: str) -> bool:
        return True


class Transformer(Interpreter):
    """Runs a graph on proxies, so that what its methods compute becomes a new graph. By default that is a copy."""

    def __init__(self, module: GraphModule) -> None:
        super().__init__(module)
        self.new_graph = Graph()
        self.new_graph.set_codegen(module.graph._codegen)
        self.tracer = _Copier()
        self.tracer.graph, self.tracer.root = self.new_graph, module

    def placeholder(self, target: str, args: Args, kwargs: Kwargs) -> Proxy:
        """A new input, with the same default."""
        return self.tracer.proxy(self.tracer.create_node("placeholder", target, args, kwargs))

    def get_attr(self, target: str, args: Args, kwargs: Kwargs) -> Proxy:
        """A new read of the attribute."""
        return self.tracer.create_proxy("get_attr", target, args, kwargs)

    def call_module(self, target: str, args: Args, kwargs: Kwargs) -> Any:
        """A new call of the submodule."""
        module = self.fetch_attr(target)
        return self.tracer.call_module(module, module.forward, args, kwargs)

    def call_function(self, target: Any, args: Args, kwargs: Kwargs) -> Any:
        """A new call of the function, which is not traced through."""
        return self.tracer.create_proxy("call_function", target, args, kwargs)

    def transform(self) -> GraphModule:
        """The new graph, as a module that shares the old one's members."""
        with preserve_node_meta():
            result = self.run(enable_io_processing=False)
        self.new_graph.output(self.tracer.create_arg(result)).meta.update(self.graph.output_node().meta)
        return GraphModule(self.module, self.new_graph)
