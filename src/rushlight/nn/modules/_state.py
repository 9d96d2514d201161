"""A module's state, as a flat dictionary: saving it and loading it."""

from __future__ import annotations

import warnings
import weakref
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..._base.errors import refuse_foreign
from ..._core import Tensor
from ..._tensor.wrappers import stored_values
from ...autograd.grad_mode import no_grad
from ...utils._swap import conversion, swap_tensors
from ...utils.hooks import RemovableHandle, _add_hook
from ..parameter import Parameter, is_lazy, swap_parameter
from ._hooks import Hook, Hooks
from ._members import Members

_EXTRA_STATE_KEY_SUFFIX = "_extra_state"


class _IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not any(self):
            return "<All keys matched successfully>"
        return f"_IncompatibleKeys(missing_keys={self.missing_keys}, unexpected_keys={self.unexpected_keys})"


class _WrappedHook:
    """A hook whose first argument is its own module. The reference is weak, so that the two form no cycle."""

    __module__ = __name__.replace("_state", "module")  # Where PyTorch looks for it in a pickle.

    def __init__(self, hook: Hook, module: Any = None) -> None:
        self.hook, self.module = hook, None if module is None else weakref.ref(module)

    def __call__(self, *arguments: Any) -> Any:
        return self.hook(self.module(), *arguments) if self.module else self.hook(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return _WrappedHook, (self.hook, self.module and self.module())

    def __setstate__(self, state: dict[str, Any]) -> None:
        _WrappedHook.__init__(self, state["hook"], state.get("module"))


_WithModule = _WrappedHook  # Its name in older pickles.


class _InPlace:
    """A hook that must change the state it is given, and not return another."""

    def __init__(self, hook: Hook) -> None:
        self.hook = hook

    def __call__(self, *arguments: Any) -> None:
        if self.hook(*arguments) is not None:
            raise RuntimeError("this hook must change what it is given in place, and return None")


def _has_extra_state(module: Stateful) -> bool:
    return type(module).set_extra_state is not Stateful.set_extra_state


def _loads_plainly(module: Stateful) -> bool:
    is_inherited = getattr(module._load_from_state_dict, "__func__", None) is Stateful._load_from_state_dict
    return is_inherited and not module._load_state_dict_pre_hooks and not _has_extra_state(module)


def _share_out(state: Mapping[str, Any], top: Stateful, prefix: str) -> dict[str, dict[str, Any]]:
    """The entries that the modules below `top` must see, by their prefixes.

    One that loads in a way of its own gets all that lies below it, and may change that before it is shared out in turn.
    """
    shares: dict[str, dict[str, Any]] = {}
    parents = [(top, prefix)]
    for parent, path in parents:
        for name, child in parent._modules.items():
            if child is not None:
                shares[f"{path}{name}."] = {}
                if _loads_plainly(child):
                    parents.append((child, f"{path}{name}."))
    for key, value in state.items():
        path = key[: key.rfind(".") + 1]
        while path and path not in shares:
            path = path[: path.rfind(".", 0, -1) + 1]
        if path:
            shares[path][key] = value
    return shares


class Stateful(Members):
    """The part of `Module` that is saved."""

    # Saved beside the state, so that `_load_from_state_dict` can convert older layouts.
    _version: int = 1
    _state_dict_hooks: Hooks
    _state_dict_pre_hooks: Hooks
    _load_state_dict_pre_hooks: Hooks
    _load_state_dict_post_hooks: Hooks

    def get_extra_state(self) -> Any:
        """Override it, with `set_extra_state`, to save something that is not a tensor."""
        raise RuntimeError(f"{type(self).__name__} defines no get_extra_state()")

    def set_extra_state(self, state: Any) -> None:
        """Override it to restore what `get_extra_state` returned."""
        raise RuntimeError(f"{type(self).__name__} defines no set_extra_state()")

    def register_state_dict_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(module, prefix, keep_vars)` before saving."""
        return _add_hook(self._state_dict_pre_hooks, hook)

    def register_state_dict_post_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(module, state_dict, prefix, local_metadata)` after saving."""
        return _add_hook(self._state_dict_hooks, _InPlace(hook))

    def _register_state_dict_hook(self, hook: Hook) -> RemovableHandle:
        return _add_hook(self._state_dict_hooks, hook)

    def register_load_state_dict_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(module, ...)` with the arguments of `_load_from_state_dict`, before it loads anything."""
        return self._register_load_state_dict_pre_hook(hook, with_module=True)

    def _register_load_state_dict_pre_hook(self, hook: Hook, with_module: bool = False) -> RemovableHandle:
        return _add_hook(self._load_state_dict_pre_hooks, _WrappedHook(hook, self) if with_module else hook)

    def register_load_state_dict_post_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(module, incompatible_keys)` after loading. It may edit the two lists."""
        return _add_hook(self._load_state_dict_post_hooks, _InPlace(hook))

    def _saved_tensors(self) -> dict[str, Tensor]:
        members = {**self._parameters, **self._buffers}
        unsaved = self._non_persistent_buffers_set
        return {name: each for name, each in members.items() if each is not None and name not in unsaved}

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        """Add this module's own state, without its children's."""
        for name, tensor in self._saved_tensors().items():
            destination[prefix + name] = tensor if keep_vars or is_lazy(tensor) else tensor.detach()
        if type(self).get_extra_state is not Stateful.get_extra_state:
            destination[prefix + _EXTRA_STATE_KEY_SUFFIX] = self.get_extra_state()

    def state_dict(self, destination: Any = None, prefix: str = "", keep_vars: bool = False) -> dict[str, Any]:
        """The parameters and persistent buffers by path. They share the module's memory."""
        if destination is None:
            destination = OrderedDict()
            vars(destination)["_metadata"] = OrderedDict()
        notes = getattr(destination, "_metadata", {})[prefix[:-1]] = {"version": self._version}
        for before in list(self._state_dict_pre_hooks.values()):
            before(self, prefix, keep_vars)
        self._save_to_state_dict(destination, prefix, keep_vars)
        for name, child in self._modules.items():
            if child is not None:
                child.state_dict(destination=destination, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        for after in list(self._state_dict_hooks.values()):
            replacement = after(self, destination, prefix, notes)
            destination = destination if replacement is None else replacement
        return destination

    def _load_tensor(self, name: str, own: Tensor, saved: Any, key: str, assign: bool) -> str | None:
        """Load one parameter or buffer, or say what prevents it."""
        if not isinstance(saved, Tensor):
            refuse_foreign(saved)
            return f'"{key}" must be a tensor, but the checkpoint holds a {type(saved).__name__}'
        if is_lazy(saved):
            return None if is_lazy(own) else f'"{key}" is uninitialized in the checkpoint, but not in the model'
        if is_lazy(own):
            own.materialize(saved.shape)  # type: ignore[attr-defined]
        if saved.shape == (1,) and not own.ndim:
            saved = saved[0]
        if saved.shape != own.shape:
            return f"size mismatch for {key}: the checkpoint has {saved.shape}, and the model {own.shape}."
        if own.is_meta and not saved.is_meta and not assign:
            warnings.warn(f"{key} is a meta tensor, so loading leaves it empty; pass assign=True", stacklevel=2)
        try:
            if conversion.swaps:
                loaded = own.module_load(saved, assign=assign)
                if loaded is own or loaded is saved:
                    raise RuntimeError("module_load() must not return one of its arguments; detach it")
                (swap_parameter if name in self._parameters else swap_tensors)(own, loaded)
            elif not assign:
                own.copy_(saved)
            elif name in self._parameters:
                kept = saved if isinstance(saved, Parameter) else Parameter(saved, False)
                setattr(self, name, kept.requires_grad_(own.requires_grad))
            else:
                setattr(self, name, saved)
        except RuntimeError as error:
            return f'"{key}" could not be loaded: {error}'
        return None

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        """Load this module's own state, without its children's, and add to the three lists."""
        for hook in list(self._load_state_dict_pre_hooks.values()):
            hook(state_dict, prefix, local_metadata, strict, missing_keys, unexpected_keys, error_msgs)
        tensors, assign = self._saved_tensors(), local_metadata.get("assign_to_params_buffers", False)
        expected = dict.fromkeys([*tensors, _EXTRA_STATE_KEY_SUFFIX] if _has_extra_state(self) else tensors)
        for name in expected:
            key = prefix + name
            if key not in state_dict:
                if strict:
                    missing_keys.append(key)
            elif name not in tensors:
                self.set_extra_state(state_dict[key])
            else:
                with no_grad():
                    problem = self._load_tensor(name, tensors[name], state_dict[key], key, assign)
                if problem:
                    error_msgs.append(problem)
        for key in state_dict if strict else ():
            head, dot, _ = key.removeprefix(prefix).partition(".")
            is_known = self._modules.get(head) is not None if dot else head in expected
            if key.startswith(prefix) and not is_known:
                unexpected_keys.append(key)

    def _apart(self, state: Mapping[str, Any]) -> dict[str, Any]:
        """`state`, with copies of any of the module's own tensors that stand under other keys."""
        own = dict([*self.named_parameters(remove_duplicate=False), *self.named_buffers(remove_duplicate=False)])
        memory, apart = {stored_values(each).untyped_storage() for each in own.values()}, OrderedDict(state)
        for key, saved in state.items():
            is_own = (
                isinstance(saved, Tensor) and stored_values(saved).untyped_storage() in memory and not is_lazy(saved)
            )
            if is_own and not (key in own and stored_values(saved).is_set_to(stored_values(own[key]))):
                apart[key] = saved.detach().clone()
        return apart

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> _IncompatibleKeys:
        """Copy in what `state_dict()` returned, and report the keys that did not match. With `strict` they raise.

        With `assign` the module takes the given tensors themselves, with their dtypes and devices.
        """
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"load_state_dict(): expected a dictionary, got {type(state_dict).__name__}")
        metadata = getattr(state_dict, "_metadata", None) or {}
        keys = _IncompatibleKeys([], [])
        problems: list[str] = []

        def visit(module: Stateful, prefix: str, shares: dict[str, dict[str, Any]]) -> None:
            state = shares.get(prefix, {})
            notes = {**metadata.get(prefix[:-1], {}), "assign_to_params_buffers": assign}
            module._load_from_state_dict(state, prefix, notes, True, *keys, problems)
            if not prefix or not _loads_plainly(module):
                shares = _share_out(state, module, prefix)
            for name, child in module._modules.items():
                if child is not None:
                    visit(child, f"{prefix}{name}.", shares)
            for hook in list(module._load_state_dict_post_hooks.values()):
                hook(module, keys)

        visit(self, "", {"": OrderedDict(state_dict) if assign else self._apart(state_dict)})
        unmatched = [
            f"{kind} key(s) in state_dict: " + ", ".join(f'"{key}"' for key in names) + ". "
            for kind, names in zip(("Missing", "Unexpected"), keys, strict=True)
            if names and strict
        ]
        if unmatched or problems:
            heading = f"Error(s) in loading state_dict for {type(self).__name__}:"
            raise RuntimeError("\n\t".join([heading, *unmatched, *problems]))
        return keys
