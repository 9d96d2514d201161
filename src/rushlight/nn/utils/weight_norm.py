"""The older form of `parametrizations.weight_norm`."""

from __future__ import annotations

from ..._core import Tensor
from ..modules.module import Module
from ..parameter import Parameter
from ._norms import slice_norms, with_norms
from ._recomputed import Recomputed


class WeightNorm(Recomputed):
    """The hook that computes the weight."""

    suffixes = "_g", "_v"

    def __init__(self, name: str, dim: int | None) -> None:
        self.name, self.dim = name, -1 if dim is None else dim

    def compute_weight(self, module: Module) -> Tensor:
        norms, direction = self.parts(module)
        return with_norms(norms, direction, self.dim)


def weight_norm(module: Module, name: str = "weight", dim: int | None = 0) -> Module:
    """Train a weight as its norms, `weight_g`, and its direction, `weight_v`."""
    hook = WeightNorm(name, dim)
    weight = hook.take(module).detach()
    hook.install(module, Parameter(slice_norms(weight, dim)), Parameter(weight))
    hook(module, ())
    return module


def remove_weight_norm(module: Module, name: str = "weight") -> Module:
    """Make the weight an ordinary parameter again."""
    WeightNorm.uninstall(module, name)
    return module
