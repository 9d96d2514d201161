"""The older form of `parametrizations.spectral_norm`."""

from __future__ import annotations

from typing import Any

from ..._core import Tensor
from ..modules.module import Module
from ._norms import as_matrix, check_iterations, output_dim, random_directions, refine, singular_value
from ._recomputed import Recomputed


class SpectralNorm(Recomputed):
    """The hook that computes the weight."""

    suffixes = "_orig", "_u", "_v"

    def __init__(self, name: str = "weight", n_power_iterations: int = 1, dim: int = 0, eps: float = 1e-12) -> None:
        self.name, self.n_power_iterations, self.dim, self.eps = name, check_iterations(n_power_iterations), dim, eps

    def compute_weight(self, module: Module, do_power_iteration: bool = False) -> Tensor:
        weight, left, right = self.parts(module)
        matrix = as_matrix(weight, self.dim)
        refine(matrix.mH, right, left, self.n_power_iterations * do_power_iteration, self.eps)
        return weight / singular_value(matrix, left, right)

    def __call__(self, module: Module, inputs: Any) -> None:
        setattr(module, self.name, self.compute_weight(module, module.training))


def _note_layout(module: Module, state: Any, prefix: str, notes: dict[str, Any]) -> None:
    """Without this note, PyTorch would take the checkpoint for one of an earlier layout."""
    for hook in module._forward_pre_hooks.values():
        if isinstance(hook, SpectralNorm):
            notes.setdefault("spectral_norm", {})[f"{hook.name}.version"] = 1


class SpectralNormLoadStateDictPreHook:
    """Does nothing. The pickles that PyTorch makes hold one, to convert an earlier layout."""

    def __init__(self, fn: SpectralNorm) -> None:
        self.fn = fn

    def __call__(self, *arguments: Any) -> None:
        pass


class SpectralNormStateDictHook:
    """Notes the layout in a `state_dict`'s metadata."""

    def __init__(self, fn: SpectralNorm) -> None:
        self.fn = fn

    __call__ = staticmethod(_note_layout)


def spectral_norm(
    module: Module, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> Module:
    """Divide a weight, kept as `weight_orig`, by a running estimate of its largest singular value."""
    hook = SpectralNorm(name, n_power_iterations, output_dim(module, dim), eps)
    weight = hook.take(module)
    hook.install(module, weight, *random_directions(as_matrix(weight, hook.dim), eps))
    setattr(module, name, weight.data)
    module._register_state_dict_hook(SpectralNormStateDictHook(hook))
    return module


def remove_spectral_norm(module: Module, name: str = "weight") -> Module:
    """Make the weight an ordinary parameter again."""
    SpectralNorm.uninstall(module, name)
    for key, hook in list(module._state_dict_hooks.items()):
        if isinstance(hook, SpectralNormStateDictHook) and hook.fn.name == name:
            del module._state_dict_hooks[key]
    return module
