"""Exchanging two tensors in place, and the switches of `__future__` that have modules do so."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from .. import _core
from .._core import Tensor
from .._tensor.state import set_attributes
from .._tensor.wrappers import memory_of

conversion = SimpleNamespace(swaps=False, overwrites=False)


def _slots(tensor: Tensor) -> dict[str, Any]:
    state: Any = object.__getstate__(tensor)
    return state[1] if isinstance(state, tuple) else {}


def swap_tensors(t1: Tensor, t2: Tensor) -> None:
    """Give each of two leaves the elements, gradient, type and attributes of the other. Their identities stay."""
    if not (t1.is_leaf and t2.is_leaf):
        raise RuntimeError("swap_tensors(): only leaves can be swapped, since a history cannot; use detach()")
    states = [(memory_of(each), each.requires_grad, each.grad, vars(each), _slots(each)) for each in (t2, t1)]
    for data, _, grad, *_ in states:
        data.grad = grad  # It raises now, and not half way, if `data =` has left a gradient that no longer suits.
    t1.__class__, t2.__class__ = type(t2), type(t1)
    for tensor, (data, requires_grad, grad, attributes, slots) in zip((t1, t2), states, strict=True):
        for name in _slots(tensor):
            delattr(tensor, name)
        tensor.__dict__ = attributes
        set_attributes(tensor, (None, slots))
        tensor.requires_grad, tensor.grad = False, None
        _core.assign(tensor, data)
        tensor.requires_grad, tensor.grad = requires_grad, grad


def set_swap_module_params_on_conversion(value: bool) -> None:
    """Choose whether `Module.to` and `load_state_dict` change every parameter by `swap_tensors`."""
    conversion.swaps = value


def get_swap_module_params_on_conversion() -> bool:
    """Whether modules change their parameters by `swap_tensors`."""
    return conversion.swaps


def set_overwrite_module_params_on_conversion(value: bool) -> None:
    """Choose whether `Module.to` makes new parameters, and leaves the old ones as they are."""
    conversion.overwrites = value


def get_overwrite_module_params_on_conversion() -> bool:
    """Whether `Module.to` makes new parameters."""
    return conversion.overwrites
