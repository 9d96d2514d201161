"""`compile(backend=function)`: hands that function the graph of a call, and runs what it returns."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..._core import Tensor, thread_state
from ...fx.graph_module import GraphModule
from ...nn.modules.module import Module
from ...utils._pytree import tree_flatten, tree_unflatten
from ..capture.guards import Recording

KEPT_GRAPHS = 64


class Backend:
    """Each call is captured anew, so the graph is right whatever the Python does. Only a new graph is compiled."""

    def __init__(self, compiler: Callable[..., Any], settings: dict[str, Any]) -> None:
        self.compiler, self.settings = compiler, settings
        self._compiled: dict[Any, Callable[..., Any]] = {}

    def __call__(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if thread_state.capture:
            return function(*args, **kwargs)
        leaves, spec = tree_flatten((args, kwargs))
        inputs = list({id(each): each for each in leaves if isinstance(each, Tensor)}.values())
        capture = Recording(function if isinstance(function, Module) else None)
        # The captured run must leave no write, nor the history of one, on the caller's tensors.
        copies = {id(each): capture.add_input(f"arg{at}", each.clone(), each.shape) for at, each in enumerate(inputs)}
        args, kwargs = tree_unflatten([copies.get(id(each), each) for each in leaves], spec)
        try:
            with capture.running():
                results, spec = tree_flatten(function(*args, **kwargs))
        finally:
            capture.undo.restore_values()
        places = [at for at, each in enumerate(results) if isinstance(each, Tensor)]
        capture.finish([results[at] for at in places])
        inputs += capture.outermost.lift_tensors()
        for at, each in zip(
            places, self._compile(GraphModule(capture.attributes, capture.graph), inputs)(*inputs), strict=True
        ):
            results[at] = each
        return tree_unflatten(results, spec)

    def _compile(self, graph: GraphModule, inputs: list[Tensor]) -> Callable[..., Any]:
        codes = [each.code for each in graph.modules() if isinstance(each, GraphModule)]
        forms = [(each.shape, each.stride(), each.dtype, each.device, each.requires_grad) for each in inputs]
        key = *codes, *forms, thread_state.grad_enabled
        compiled = self._compiled.pop(key, None) or self.compiler(graph, inputs, **self.settings)
        if not callable(compiled):
            raise RuntimeError(f"compile(): the backend must return a function, not a {type(compiled).__name__}")
        self._compiled = dict([*self._compiled.items(), (key, compiled)][-KEPT_GRAPHS:])
        return compiled

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_compiled": {}}
