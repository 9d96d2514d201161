"""The older way to compute a weight: a hook sets it as a plain attribute before each call."""

from __future__ import annotations

from typing import Any

from ..._core import Tensor
from ..modules.module import Module
from ..parameter import Parameter, is_lazy


class Recomputed:
    """The hook. A subclass names the tensors that it keeps, and defines `compute_weight`."""

    name: str
    suffixes: tuple[str, ...]  # Of the tensors that stand in for the weight.

    def compute_weight(self, module: Module) -> Tensor:
        """The weight, from the tensors that stand in for it."""
        raise NotImplementedError

    def __call__(self, module: Module, inputs: Any) -> None:
        setattr(module, self.name, self.compute_weight(module))

    def take(self, module: Module) -> Tensor:
        """The parameter that is to be replaced."""
        if self._keys(module, self.name):
            raise RuntimeError(f"{self.name!r} already has a {type(self).__name__} hook")
        if is_lazy(weight := getattr(module, self.name)):
            raise ValueError(f"{self.name!r} has no shape yet; call its lazy module once first")
        return weight

    def install(self, module: Module, *tensors: Tensor) -> None:
        """Put these tensors in the weight's place, and register the hook."""
        delattr(module, self.name)
        for suffix, tensor in zip(self.suffixes, tensors, strict=True):
            register: Any = module.register_parameter if isinstance(tensor, Parameter) else module.register_buffer
            register(self.name + suffix, tensor)
        module.register_forward_pre_hook(self)

    def parts(self, module: Module) -> list[Tensor]:
        """The tensors that stand in for the weight."""
        return [getattr(module, self.name + suffix) for suffix in self.suffixes]

    @classmethod
    def _keys(cls, module: Module, name: str) -> list[int]:
        return [key for key, hook in module._forward_pre_hooks.items() if isinstance(hook, cls) and hook.name == name]

    @classmethod
    def uninstall(cls, module: Module, name: str) -> None:
        """Drop the hook, and leave the weight's present value as a parameter."""
        if not (keys := cls._keys(module, name)):
            raise ValueError(f"{name!r} of {type(module).__name__} has no {cls.__name__} hook")
        weight = module._forward_pre_hooks.pop(keys[0]).compute_weight(module)
        for suffix in "", *cls.suffixes:
            delattr(module, name + suffix)
        module.register_parameter(name, Parameter(weight.detach()))
