"""Modules that learn the shapes of their parameters from their first input."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..parameter import UninitializedBuffer, UninitializedParameter, is_lazy

if TYPE_CHECKING:
    from .module import Module as _Base
else:
    _Base = object


class LazyModuleMixin(_Base):
    """List it before a module's class, and define `initialize_parameters`, which gets the first call's arguments.

    After that call the module's class is `cls_to_become`, unless that is None.
    """

    cls_to_become: type | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # PyTorch's pickles name these two methods and their handles, and it needs them in ours.
        self._load_hook = self._register_load_state_dict_pre_hook(self._lazy_load_hook)
        self._initialize_hook = self.register_forward_pre_hook(self._infer_parameters, with_kwargs=True)

    def _lazy_load_hook(self, *arguments: Any) -> None:
        """Loading a state gives each tensor its shape by itself."""

    def _infer_parameters(self, module: Any, args: tuple[Any, ...], kwargs: dict[str, Any] | None = None) -> None:
        _finish(module, args, kwargs or {})

    def initialize_parameters(self, *args: Any, **kwargs: Any) -> None:
        """Call `materialize` on each uninitialized tensor, and fill it."""
        raise NotImplementedError(f"{type(self).__name__} defines no initialize_parameters()")

    def has_uninitialized_params(self) -> bool:
        """Whether a parameter or buffer of this module itself still lacks its shape."""
        return any(map(is_lazy, [*self._parameters.values(), *self._buffers.values()]))

    def reset_parameters(self) -> None:
        """Fill the parameters afresh, once they have shapes."""
        if not self.has_uninitialized_params():
            super().reset_parameters()  # type: ignore[misc]

    def _add_parameter(self, name: str, shape: Any, device: Any, dtype: Any, is_wanted: bool = True) -> None:
        self.register_parameter(name, UninitializedParameter(True, device, dtype) if is_wanted else None)

    def _add_buffer(self, name: str, shape: Any, device: Any, dtype: Any, is_wanted: bool = True) -> None:
        self.register_buffer(name, UninitializedBuffer(False, device, dtype) if is_wanted else None)

    def _materialize(self, **shapes: tuple[int, ...]) -> None:
        """Give these tensors their shapes and first values, unless a checkpoint already has."""
        waiting = {name: shape for name, shape in shapes.items() if is_lazy(getattr(self, name))}
        for name, shape in waiting.items():
            getattr(self, name).materialize(shape)
        if waiting:
            self.reset_parameters()


def _finish(module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """Pickles name this function, so its place and its parameters are fixed."""
    module.initialize_parameters(*args, **kwargs)
    if module.has_uninitialized_params():
        raise RuntimeError(f"{type(module).__name__}.initialize_parameters() left a tensor without a shape")
    for name in vars(module).keys() & {"_initialize_hook", "_load_hook"}:
        vars(module).pop(name).remove()
    module.__class__ = module.cls_to_become or type(module)
