"""The common form of a pass."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from ...graph_module import GraphModule


class PassResult(NamedTuple):
    """What a pass returns."""

    graph_module: Any
    modified: bool


class PassBase(ABC):
    """A pass, between checks of what it needs and what it promises."""

    def __call__(self, graph_module: GraphModule) -> PassResult | None:
        self.requires(graph_module)
        result = self.call(graph_module)
        self.ensures(graph_module)
        return result

    @abstractmethod
    def call(self, graph_module: GraphModule) -> PassResult | None:
        """The pass itself."""

    def requires(self, graph_module: GraphModule) -> None:  # noqa: B027
        """Override it to check the module beforehand."""

    def ensures(self, graph_module: GraphModule) -> None:  # noqa: B027
        """Override it to check the module afterwards."""
