"""What a tensor holds besides its elements: its attributes and slots, or what a subclass's `__getstate__` gives."""

from __future__ import annotations

from typing import Any

from .._core import Tensor

# Autograd keeps these among the attributes. As in PyTorch, no pickle holds them.
UNSAVED = frozenset(("_leaf_hooks", "_grad_dtype"))


def _without_unsaved(attributes: Any) -> Any:
    if type(attributes) is not dict:
        return attributes
    return {name: value for name, value in attributes.items() if name not in UNSAVED}


def is_attributes(state: Any) -> bool:
    """Whether this is the usual state of an object: its attributes, or a pair of them and its slots."""
    parts = state if type(state) is tuple and len(state) == 2 else (state,)
    return all(part is None or (isinstance(part, dict) and all(type(name) is str for name in part)) for part in parts)


def saved_state(tensor: Tensor) -> Any:
    state = tensor.__getstate__()
    if type(tensor).__getstate__ is not object.__getstate__:
        return _without_unsaved(state)
    return (_without_unsaved(state[0]), state[1]) if isinstance(state, tuple) else _without_unsaved(state) or None


def set_attributes(tensor: Tensor, state: Any) -> None:
    attributes, slots = state if isinstance(state, tuple) else (state, None)
    vars(tensor).update(attributes or {})
    for name, value in (slots or {}).items():
        setattr(tensor, name, value)


def set_state(tensor: Tensor, state: Any) -> Tensor:
    if state is not None:
        getattr(type(tensor), "__setstate__", set_attributes)(tensor, state)
    return tensor
