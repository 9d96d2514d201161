"""Makes a module's parameter or buffer a function of other tensors, computed whenever it is read."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from ..._base.scopes import Setting
from ..._core import Tensor
from ...autograd.grad_mode import no_grad
from ..modules.container import ModuleDict, ModuleList
from ..modules.module import Module
from ..parameter import Parameter


class _Cache(threading.local):
    values: dict[Module, Tensor] | None = None


_cache = _Cache()


@contextmanager
def cached() -> Iterator[None]:
    """Within it, each parametrized tensor is computed only once."""
    with Setting(_cache, values={} if _cache.values is None else _cache.values):
        yield


def _check_like(value: Any, model: Tensor, what: str) -> None:
    if not isinstance(value, Tensor) or (value.dtype, value.shape) != (model.dtype, model.shape):
        got = f"{value.dtype} and {list(value.shape)}" if isinstance(value, Tensor) else f"a {type(value).__name__}"
        raise ValueError(f"{what} must keep {model.dtype} and the shape {list(model.shape)}, but gave {got}")


def _preimage(steps: Sequence[Module], value: Any) -> Any:
    """Undo the steps, passing over those that cannot be undone."""
    for step in reversed(steps):
        with no_grad(), suppress(NotImplementedError):
            value = step.right_inverse(value) if hasattr(step, "right_inverse") else value
    return value


def _parts(value: Any) -> list[Tensor]:
    parts = list(value) if isinstance(value, Sequence) else [value]
    if not all(isinstance(each, Tensor) for each in parts):
        raise ValueError(f"right_inverse must return a tensor or a sequence of them, got {value!r}")
    return parts


def _repoint(tensor: Tensor, value: Tensor) -> None:
    """The tensor stays the same object, which optimizers hold."""
    if value.dtype is not tensor.dtype:
        raise ValueError(f"the stored tensor must keep {tensor.dtype}, but would become {value.dtype}")
    with no_grad():
        tensor.set_(value)


def _register(module: Module, name: str, tensor: Tensor) -> None:
    if isinstance(tensor, Parameter):
        module.register_parameter(name, tensor)
    else:
        module.register_buffer(name, tensor)


class ParametrizationList(ModuleList):
    """The functions behind one tensor, and what they start from: `original`, or `original0`, `original1` and so on."""

    def __init__(self, modules: Sequence[Module], original: Tensor, unsafe: bool = False) -> None:
        if not modules:
            raise ValueError("a ParametrizationList needs at least one module")
        super().__init__(modules)
        before, start = original.data, _preimage(modules, original)
        parts = _parts(start)
        self.unsafe, self.is_tensor, self.ntensors = unsafe, isinstance(start, Tensor), len(parts)
        if self.is_tensor:
            _repoint(original, start)
            _register(self, "original", original)
        for at, part in enumerate(() if self.is_tensor else parts):
            is_trained = isinstance(original, Parameter)
            _register(self, f"original{at}", Parameter(part, original.requires_grad) if is_trained else part)
        if not unsafe:
            try:
                _check_like(self(), before, "without unsafe=True, a parametrization")
            except Exception:
                _repoint(original, before)
                raise

    def _originals(self) -> list[Tensor]:
        return [self.original] if self.is_tensor else [getattr(self, f"original{at}") for at in range(self.ntensors)]

    def right_inverse(self, value: Tensor) -> None:
        """Store the originals that give `value`."""
        with no_grad():
            for step in reversed(self):
                if not hasattr(step, "right_inverse"):
                    raise RuntimeError(f"{type(step).__name__} defines no right_inverse(), so nothing can be assigned")
                value = step.right_inverse(value)
        if len(parts := _parts(value)) != self.ntensors:
            raise ValueError(f"right_inverse must return {self.ntensors} tensors, but gave {len(parts)}")
        for original, part in zip(self._originals(), parts, strict=True):
            _repoint(original, part)

    def forward(self) -> Tensor:
        """The tensor: the originals, passed through each function in turn."""
        values = self._originals()
        for step in self:
            values = [step(*values)]
        return values[0]


def _computed(name: str) -> property:
    def read(module: Module) -> Tensor:
        steps, known = module.parametrizations[name], _cache.values
        if known is None:
            return steps()
        if steps not in known:
            known[steps] = steps()
        return known[steps]

    return property(read, lambda module, value: module.parametrizations[name].right_inverse(value))


def _class_with(base: type, names: Sequence[str]) -> type:
    """A subclass in which these attributes are computed. It is never changed afterwards, so copies may share it."""
    members = {name: _computed(name) for name in names}
    return type(f"Parametrized{base.__name__}", (base,), {**members, "__reduce_ex__": _reduce}) if names else base


def _blank(base: type, names: Sequence[str]) -> Any:
    """Pickles name this function, so its place and its parameters are fixed."""
    return object.__new__(_class_with(base, names))


def _reduce(module: Module, protocol: Any) -> tuple[Any, ...]:
    return _blank, (type_before_parametrizations(module), list(module.parametrizations)), module.__getstate__()


def is_parametrized(module: Module, tensor_name: str | None = None) -> bool:
    """Whether this tensor of the module, or by default any, is computed."""
    table = getattr(module, "parametrizations", None)
    return isinstance(table, ModuleDict) and (len(table) > 0 if tensor_name is None else tensor_name in table)


def type_before_parametrizations(module: Module) -> type:
    """The class that the module was built as."""
    return type(module).__bases__[0] if is_parametrized(module) else type(module)


def register_parametrization(
    module: Module, tensor_name: str, parametrization: Module, *, unsafe: bool = False
) -> Module:
    """Pass a tensor through `parametrization` whenever it is read. Only with `unsafe` may its shape or dtype change.

    If `parametrization` has a method `right_inverse`, the tensor keeps its value and can be assigned to.
    """
    parametrization.train(module.training)
    if is_parametrized(module, tensor_name):
        steps = module.parametrizations[tensor_name]
        if not unsafe:
            current = getattr(module, tensor_name)
            _check_like(image := parametrization(current), current, "without unsafe=True, a parametrization")
            _check_like(_preimage([parametrization], image), current, "without unsafe=True, right_inverse")
        steps.append(parametrization).unsafe |= unsafe
        return module
    if module._table_of(tensor_name) not in ("_parameters", "_buffers"):
        raise ValueError(f"{type(module).__name__} has no parameter or buffer named {tensor_name!r}")
    steps = ParametrizationList([parametrization], getattr(module, tensor_name), unsafe)
    base = type_before_parametrizations(module)
    delattr(module, tensor_name)
    if not is_parametrized(module):
        module.parametrizations = ModuleDict()
    module.parametrizations[tensor_name] = steps
    module.__class__ = _class_with(base, list(module.parametrizations))
    return module


def remove_parametrizations(module: Module, tensor_name: str, leave_parametrized: bool = True) -> Module:
    """Make a tensor an ordinary one again, with its computed value or else its original."""
    if not is_parametrized(module, tensor_name):
        raise ValueError(f"{tensor_name!r} of {type(module).__name__} is not parametrized")
    steps, base = module.parametrizations[tensor_name], type_before_parametrizations(module)
    if not steps.is_tensor and not leave_parametrized:
        raise ValueError(f"{tensor_name!r} has several originals, so only its computed value can be left")
    tensor = steps._originals()[0]
    if leave_parametrized:
        with no_grad():
            value = steps()
        if steps.is_tensor:
            _repoint(tensor, value)
        else:
            tensor = Parameter(value, tensor.requires_grad) if isinstance(tensor, Parameter) else value
    del module.parametrizations[tensor_name]
    module.__class__ = _class_with(base, list(module.parametrizations))
    if not module.parametrizations:
        del module.parametrizations
    _register(module, tensor_name, tensor)
    return module


def transfer_parametrizations_and_params(
    from_module: Module, to_module: Module, tensor_name: str | None = None
) -> Module:
    """Give `to_module` the very same functions and originals, for one tensor or for all."""
    for name, steps in from_module.parametrizations.items() if is_parametrized(from_module) else ():
        if tensor_name in (None, name):
            if not hasattr(to_module, name):
                to_module.register_parameter(name, Parameter(steps().detach().clone()))
            for step in steps:
                register_parametrization(to_module, name, step, unsafe=steps.unsafe)
            for key, original in steps._saved_tensors().items():
                setattr(to_module.parametrizations[name], key, original)
    return to_module
