"""What all optimizers share: groups of parameters, their state, and hooks."""

from __future__ import annotations

import warnings
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable
from functools import partial, wraps
from threading import get_ident
from typing import Any, TypeAlias

from .._base.errors import refuse_foreign
from .._core import Tensor
from .._dispatch.callbacks import watched, watchers
from ..utils.hooks import RemovableHandle, _add_hook

__all__ = ["Optimizer", "register_optimizer_step_post_hook", "register_optimizer_step_pre_hook"]

ParamsT: TypeAlias = Iterable[Tensor] | Iterable[dict[str, Any]] | Iterable[tuple[str, Tensor]]
StateDict: TypeAlias = dict[str, Any]
_Hook: TypeAlias = Callable[..., Any]
_Hooks: TypeAlias = "OrderedDict[int, _Hook]"

_before_every_step: _Hooks = OrderedDict()
_after_every_step: _Hooks = OrderedDict()
# The ids of each optimizer and thread that is inside a hooked step, so that `super().step()` runs no hook again.
_stepping: set[tuple[int, int]] = set()


class _Required:
    def __repr__(self) -> str:
        return "<required parameter>"

    def __reduce__(self) -> str:
        return "required"


# As a default, says that every group must give its own value.
required = _Required()


def register_optimizer_step_pre_hook(hook: _Hook) -> RemovableHandle:
    """As `Optimizer.register_step_pre_hook`, for every optimizer."""
    return _add_hook(_before_every_step, hook)


def register_optimizer_step_post_hook(hook: _Hook) -> RemovableHandle:
    """As `Optimizer.register_step_post_hook`, for every optimizer."""
    return _add_hook(_after_every_step, hook)


def _with_hooks(step: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(step)
    def hooked(self: Optimizer, *arguments: Any, **keywords: Any) -> Any:
        self._opt_called = True
        own_before, own_after = self._optimizer_step_pre_hooks, self._optimizer_step_post_hooks
        if (
            not (own_before or own_after or _before_every_step or _after_every_step or watchers)
            or (id(self), get_ident()) in _stepping
        ):
            return step(self, *arguments, **keywords)
        call = (self, *arguments), keywords
        for hook in (*_before_every_step.values(), *own_before.values()):
            call = hook(self, *call) or call
            if not isinstance(call, tuple) or len(call) != 2:
                raise RuntimeError(f"a hook before step() must return None or (args, kwargs), not {call!r}")
        _stepping.add(entry := (id(self), get_ident()))
        try:
            result = watched("update", partial(step, *call[0], **call[1]), self)
        finally:
            _stepping.discard(entry)
        for hook in (*own_after.values(), *_after_every_step.values()):
            hook(self, *call)
        return result

    vars(hooked)["hooked"] = True
    return hooked


def _passed_through(hooks: _Hooks, optimizer: Optimizer, state: StateDict) -> StateDict:
    for hook in list(hooks.values()):
        if (replacement := hook(optimizer, state)) is not None:
            state = replacement
    return state


def _copied(value: Any, convert: Callable[[Tensor, Any], Tensor], key: Any = None) -> Any:
    """Nested containers anew, with each tensor replaced by `convert(tensor, its key)`."""
    if isinstance(value, Tensor):
        return convert(value, key)
    if isinstance(value, dict):
        return {name: _copied(each, convert, name) for name, each in value.items()}
    if isinstance(value, list | tuple | deque):
        items = [_copied(each, convert, key) for each in value]
        return deque(items, value.maxlen) if isinstance(value, deque) else getattr(value, "_make", type(value))(items)
    return value


def _widen(state: dict[str, Any]) -> None:
    """Make short floats in a parameter's state float32. PyTorch saves them, and programs may put them there."""
    state.update(_copied(state, lambda tensor, _: tensor.to(tensor.dtype._computed_as)))


class Optimizer:
    """The base of all optimizers. `defaults` holds the options of each group that does not give its own."""

    # The entries of a parameter's state that are single numbers, and keep their dtype and device when loaded.
    _counters: tuple[str, ...] = ("step",)
    # The parameters so far, while `__init__` adds groups. Later, programs may have edited the groups themselves.
    _gathered: set[Tensor] | None = None
    _optimizer_step_pre_hooks: _Hooks
    _optimizer_step_post_hooks: _Hooks
    _optimizer_state_dict_pre_hooks: _Hooks
    _optimizer_state_dict_post_hooks: _Hooks
    _optimizer_load_state_dict_pre_hooks: _Hooks
    _optimizer_load_state_dict_post_hooks: _Hooks

    def __init__(self, params: ParamsT, defaults: dict[str, Any]) -> None:
        if isinstance(params, Tensor):
            raise TypeError("an optimizer takes an iterable of tensors or of dicts, not one tensor; put it in a list")
        given: list[Any] = list(params)
        if not given:
            raise ValueError("optimizer got an empty parameter list")
        self.defaults = defaults
        self.state: defaultdict[Tensor, Any] = defaultdict(dict)
        self.param_groups: list[dict[str, Any]] = []
        self._opt_called = False
        self._prepare_hooks()
        self._gathered = set()
        for group in given if isinstance(given[0], dict) else [{"params": given}]:
            self.add_param_group(group)
        del self._gathered

    def _prepare_hooks(self) -> None:
        for event in "step", "state_dict", "load_state_dict":
            for moment in "pre", "post":
                vars(self).setdefault(f"_optimizer_{event}_{moment}_hooks", OrderedDict())
        kind: Any = type(self)
        if not getattr(kind.step, "hooked", False):
            kind.step = _with_hooks(kind.step)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("defaults", "state", "param_groups")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._prepare_hooks()

    def __repr__(self) -> str:
        groups = (
            f"\nParameter Group {at}\n"
            + "".join(f"    {key}: {group[key]}\n" for key in sorted(group.keys() - {"params"}))
            for at, group in enumerate(self.param_groups)
        )
        return f"{type(self).__name__} ({''.join(groups)})"

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Optimize further parameters, listed under "params", with the options beside them."""
        if not isinstance(param_group, dict):
            raise TypeError(f"a parameter group must be a dict, not {type(param_group).__name__}")
        given = param_group["params"]
        if isinstance(given, set):
            raise TypeError("a set of parameters has no fixed order, so its state could not be saved; use a list")
        entries = [given] if isinstance(given, Tensor) else list(given)
        names = [entry[0] for entry in entries if isinstance(entry, tuple)]
        params = [entry[1] if isinstance(entry, tuple) else entry for entry in entries]
        self._check_new(params)
        is_named = bool(names) or "param_names" in param_group
        if 0 < len(names) < len(params) or any(is_named != ("param_names" in old) for old in self.param_groups[:1]):
            raise ValueError("either all of an optimizer's parameters have names, or none")
        for option, default in self.defaults.items():
            if default is required and option not in param_group:
                raise ValueError(f"the parameter group lacks the required option {option!r}")
        param_group["params"] = params
        if names:
            param_group["param_names"] = names
        param_group.update({option: value for option, value in self.defaults.items() if option not in param_group})
        self.param_groups.append(param_group)

    def _check_new(self, params: list[Any]) -> None:
        for param in params:
            if not isinstance(param, Tensor):
                refuse_foreign(param)
                raise TypeError(f"an optimizer can only optimize tensors, not a {type(param).__name__}")
            if not (param.is_leaf or self.defaults.get("differentiable") or param.retains_grad):
                raise ValueError("can't optimize a non-leaf Tensor; detach() it and call requires_grad_()")
        distinct, taken = set(params), self._gathered
        if taken is None:
            taken = {param for group in self.param_groups for param in group["params"]}
        if not distinct.isdisjoint(taken):
            raise ValueError("some parameters appear in more than one parameter group")
        taken |= distinct
        if len(distinct) < len(params):
            warnings.warn("a group has duplicate parameters, which will be updated twice a step", stacklevel=4)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the parameters' gradients, or fill them with zeros."""
        for group in self.param_groups:
            for param in group["params"]:
                if set_to_none:
                    param.grad = None
                elif (grad := param.grad) is not None:
                    (grad.requires_grad_(False) if grad.is_leaf else grad.detach_()).zero_()

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update the parameters once. `closure` computes the gradients and returns the loss, which is passed on."""
        raise NotImplementedError(f"{type(self).__name__} does not define step()")

    def state_dict(self) -> StateDict:
        """The state and the groups, with each parameter replaced by its position. The tensors are not copies."""
        for hook in list(self._optimizer_state_dict_pre_hooks.values()):
            hook(self)
        positions: dict[Tensor, int] = {}
        for at, param in enumerate(param for group in self.param_groups for param in group["params"]):
            positions.setdefault(param, at)
        groups = [
            {key: value for key, value in group.items() if key != "params"}
            | {"params": [positions[param] for param in group["params"]]}
            for group in self.param_groups
        ]
        state = {positions[key] if isinstance(key, Tensor) else key: value for key, value in self.state.items()}
        return _passed_through(self._optimizer_state_dict_post_hooks, self, {"state": state, "param_groups": groups})

    def load_state_dict(self, state_dict: StateDict) -> None:
        """Take a copy of what `state_dict()` gave, on the devices and in the dtypes of these parameters.

        Wider state of a 16-bit parameter becomes float32, so nothing that was accumulated is lost.
        """
        from copy import deepcopy

        saved = _passed_through(self._optimizer_load_state_dict_pre_hooks, self, state_dict.copy())
        groups = deepcopy(saved["param_groups"])
        theirs, ours = ([len(group["params"]) for group in each] for each in (groups, self.param_groups))
        if theirs != ours:
            raise ValueError(f"the loaded parameter groups have the sizes {theirs}, but the optimizer's have {ours}")
        params: dict[Any, Tensor] = {}
        for group, own in zip(groups, self.param_groups, strict=True):
            params.update(zip(group["params"], own["params"], strict=True))
            group["params"] = own["params"]
            if "param_names" in own:
                group.setdefault("param_names", own["param_names"])
        state: defaultdict[Any, Any] = defaultdict(dict)
        for key, value in saved["state"].items():
            state[params.get(key, key)] = self._fitted(value, params[key]) if key in params else deepcopy(value)
        self.__setstate__({"state": state, "param_groups": groups})
        for hook in list(self._optimizer_load_state_dict_post_hooks.values()):
            hook(self)

    def _fitted(self, state: Any, param: Tensor) -> Any:
        def convert(tensor: Tensor, key: Any) -> Tensor:
            if key in self._counters:
                return tensor.detach().clone()
            follows = param.is_floating_point() and tensor.is_floating_point() and tensor.dtype is not param.dtype
            return tensor.detach().to(param.device, param.dtype._computed_as if follows else tensor.dtype, copy=True)

        return _copied(state, convert)

    def register_step_pre_hook(self, hook: _Hook) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` before each step. It may return new `(args, kwargs)`."""
        return _add_hook(self._optimizer_step_pre_hooks, hook)

    def register_step_post_hook(self, hook: _Hook) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` after each step."""
        return _add_hook(self._optimizer_step_post_hooks, hook)

    def register_state_dict_pre_hook(self, hook: _Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer)` before `state_dict()`."""
        return _add_hook(self._optimizer_state_dict_pre_hooks, hook, prepend)

    def register_state_dict_post_hook(self, hook: _Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer, state_dict)` on the result of `state_dict()`. It may return a replacement."""
        return _add_hook(self._optimizer_state_dict_post_hooks, hook, prepend)

    def register_load_state_dict_pre_hook(self, hook: _Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer, state_dict)` before loading. It may return a replacement."""
        return _add_hook(self._optimizer_load_state_dict_pre_hooks, hook, prepend)

    def register_load_state_dict_post_hook(self, hook: _Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer)` after loading."""
        return _add_hook(self._optimizer_load_state_dict_post_hooks, hook, prepend)
