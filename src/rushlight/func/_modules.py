"""Modules as functions of their parameters and buffers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from .._core import Scope, Tensor
from .._ops.shape.join import stack
from ..autograd.grad_mode import no_grad
from ..nn.modules.batchnorm import _BatchNorm
from ..nn.modules.module import Module

State = dict[str, Tensor]
_ABSENT: Any = object()


def _merged(dicts: Any) -> dict[str, Any]:
    if isinstance(dicts, Mapping):
        return dict(dicts)
    if not isinstance(dicts, tuple | list) or not all(isinstance(each, Mapping) for each in dicts):
        raise ValueError("functional_call(): expected a dictionary of tensors, or a sequence of such dictionaries")
    if repeated := [name for name, count in Counter(name for each in dicts for name in each).items() if count > 1]:
        raise ValueError(f"functional_call(): {repeated} are in more than one of the dictionaries")
    return {name: value for each in dicts for name, value in each.items()}


def _tied(given: dict[str, Any], own: State) -> dict[str, Any]:
    """`given`, with each value also under the other names of the tensor that it replaces."""
    names_of: dict[int, list[str]] = {}
    for name, tensor in own.items():
        names_of.setdefault(id(tensor), []).append(name)
    tied = dict(given)
    for names in names_of.values():
        values = [given[name] for name in names if name in given]
        if any(each is not values[0] for each in values):
            raise ValueError(f"functional_call(): {names} are tied, but got different values; pass tie_weights=False")
        tied.update(dict.fromkeys(names, values[0]) if values else {})
    return tied


class _Replacing(Scope):
    """Puts tensors in the places of a module's members, without the checks and hooks of assignment."""

    def __init__(self, module: Module, values: dict[str, Any]) -> None:
        self.values = values
        owners = {path: module._owner_of(path) for path in values}
        self.places = {path: (owner, owner._table_of(name), name) for path, (owner, name) in owners.items()}

    def members(self) -> dict[str, Any]:
        return {
            path: vars(owner)[table].get(name) if table else getattr(owner, name, _ABSENT)
            for path, (owner, table, name) in self.places.items()
        }

    _outer_state = members

    def _begin_scope(self) -> dict[str, Any]:
        self._restore_state(self.values)
        return self.members()

    def _restore_state(self, saved: dict[str, Any]) -> None:
        for path, (owner, table, name) in self.places.items():
            if table:
                vars(owner)[table][name] = saved[path]
            elif saved[path] is not _ABSENT:
                setattr(owner, name, saved[path])
            elif hasattr(owner, name):
                delattr(owner, name)


def functional_call(
    module: Module,
    parameter_and_buffer_dicts: Mapping[str, Tensor] | Sequence[Mapping[str, Tensor]],
    args: Any = None,
    kwargs: dict[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Call a module with the given tensors in the places of its parameters and buffers of those names.

    `args` is a tuple, or the only argument. With `tie_weights`, a value serves all the names of the tensor that it
    replaces. With `strict`, the names must be exactly the module's.
    """
    given = _merged(parameter_and_buffer_dicts)
    for name, value in given.items():
        if not isinstance(value, Tensor | None):
            raise TypeError(f"functional_call(): {name!r} must be a tensor, not a {type(value).__name__}")
    own = dict(module.named_parameters(remove_duplicate=False)) | dict(module.named_buffers(remove_duplicate=False))
    values = _tied(given, own) if tie_weights else given
    if strict and values.keys() != own.keys():
        raise RuntimeError(
            f"functional_call(): for this {type(module).__name__}, the keys {sorted(own.keys() - values.keys())} are "
            f"missing and {sorted(values.keys() - own.keys())} are unexpected"
        )
    replacing = _Replacing(module, values)
    with replacing as placed:
        try:
            return module(*(() if args is None else args if isinstance(args, tuple) else (args,)), **(kwargs or {}))
        finally:
            # A module may replace a buffer instead of writing to it.
            for name, latest in replacing.members().items():
                if latest is not placed[name] and name in given and isinstance(parameter_and_buffer_dicts, dict):
                    parameter_and_buffer_dicts[name] = latest


def _stacked(states: list[State]) -> State:
    with no_grad():
        stacks = {name: stack([each[name] for each in states]) for name in states[0]}
    for name, tensor in stacks.items():
        if len({each[name].requires_grad for each in states}) > 1:
            raise RuntimeError(f"stack_module_state(): {name!r} requires gradients in only some of the models")
        tensor.requires_grad = states[0][name].requires_grad
    return stacks


def stack_module_state(models: Sequence[Module]) -> tuple[State, State]:
    """The parameters and the buffers of like models, stacked into new leaves, for `vmap` of `functional_call`."""
    if len({(type(each), each.training) for each in models}) != 1:
        raise RuntimeError("stack_module_state(): expected one or more models of one class, all in one training mode")
    parameters, buffers = zip(
        *((dict(each.named_parameters()), dict(each.named_buffers())) for each in models), strict=True
    )
    return _stacked(list(parameters)), _stacked(list(buffers))


def replace_all_batch_norm_modules_(root: Module) -> Module:
    """Have every batch normalisation keep no running statistics, which the samples under `vmap` could not share."""
    for module in root.modules():
        if isinstance(module, _BatchNorm) and module.track_running_stats:
            module.running_mean = module.running_var = module.num_batches_tracked = None
            module.track_running_stats = False
    return root
