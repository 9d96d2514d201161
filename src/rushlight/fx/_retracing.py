"""Recovers a graph from the code that PyTorch wrote for it, which is all that its pickles keep."""

from __future__ import annotations

from collections.abc import Sequence
from types import FunctionType
from typing import Any

from ..nn.modules.module import Module
from ..overrides import TorchFunctionMode
from ._symbolic_trace import Tracer
from .graph import Graph
from .proxy import record_call


class _Flat(Tracer):
    def is_leaf_module(self, m: Module, module_qualified_name: str) -> bool:
        return True


class _EveryCall(TorchFunctionMode):
    """Each call in the code was a node, even one without a traced input, such as a random draw."""

    def __init__(self, tracer: Tracer) -> None:
        self.tracer = tracer

    def __torch_function__(self, func: Any, types: Sequence[type], args: Any = (), kwargs: Any = None) -> Any:
        return record_call(self.tracer, func, args, kwargs or {})


def retraced(state: dict[str, Any], forward: FunctionType) -> Graph:
    root = type("Pickled", (Module,), {"forward": forward})()
    root.__setstate__(state)
    tracer = _Flat(autowrap_functions=[each for each in forward.__globals__.values() if callable(each)])
    tracer.proxy_buffer_attributes = True
    with _EveryCall(tracer):
        return tracer.trace(root)
