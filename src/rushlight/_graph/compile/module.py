"""What `compile` makes of a module."""

from __future__ import annotations

from functools import partial, update_wrapper
from typing import Any

from ...nn.modules.module import Module
from . import run


class OptimizedModule(Module):
    """Calls `_orig_mod` under `compile`, and hands it every attribute that a bare module lacks."""

    _orig_mod: Module

    def __init__(self, module: Module, defers: Any = True) -> None:
        super().__init__()
        del vars(self)["training"]
        self.__setstate__({"_modules": {"_orig_mod": module}, "_defers": defers})

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "forward"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        module = self._orig_mod
        # Libraries read a model's inputs from the signature of its `forward`.
        vars(self)["forward"] = update_wrapper(partial(run, self._defers, module), module.forward, updated=())

    def __getattr__(self, name: str) -> Any:
        if "_modules" not in vars(self) or (name.startswith("__") and name.endswith("__")):
            raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")
        module = self._modules["_orig_mod"]
        return module if name == "_orig_mod" else getattr(module, name)

    def _owns(self, name: str) -> bool:
        return name in vars(self) or hasattr(type(self), name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "_orig_mod":
            self.__setstate__({"_modules": {name: value}})
        elif self._owns(name):
            super().__setattr__(name, value)
        else:
            setattr(self._orig_mod, name, value)

    def __delattr__(self, name: str) -> None:
        if self._owns(name):
            super().__delattr__(name)
        else:
            delattr(self._orig_mod, name)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *dir(self._orig_mod)})

    def __len__(self) -> int:
        return len(self._orig_mod)

    def __bool__(self) -> bool:
        return bool(self._orig_mod)
