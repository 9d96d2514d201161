"""Carries a node's `meta` over to the nodes that are traced while it runs, as in a `Transformer`."""

from __future__ import annotations

import copy
import threading
import traceback
from collections.abc import Callable
from functools import wraps
from typing import Any

from .._base.scopes import Setting
from .node import Node

# What tells where a node came from. Its shapes and the like may no longer hold after a rewrite.
_INHERITED = ("stack_trace", "nn_module_stack", "source_fn_stack", "torch_fn", "original_aten", "custom")


class _State(threading.local):
    def __init__(self) -> None:
        self.is_preserving = False
        self.meta: dict[str, Any] = {}


_STATE = _State()


def preserve_node_meta(enable: bool = True) -> Setting:
    """In this block, new nodes say that they come from where the current node does."""
    return Setting(_STATE, is_preserving=enable, meta=_STATE.meta)


def has_preserved_node_meta() -> bool:
    """Whether this thread is inside `preserve_node_meta`."""
    return _STATE.is_preserving


def set_current_meta(node: Node) -> Setting:
    """In this block, `node` is the current one."""
    return Setting(_STATE, meta=dict(node.meta) if _STATE.is_preserving else _STATE.meta)


def get_current_meta() -> dict[str, Any]:
    """The `meta` of the current node."""
    return _STATE.meta


def inherited_meta() -> dict[str, Any]:
    return {key: copy.copy(_STATE.meta[key]) for key in _INHERITED if key in _STATE.meta}


def set_stack_trace(stack: list[str]) -> None:
    """Set the `stack_trace` of the nodes to come."""
    if _STATE.is_preserving and stack:
        _STATE.meta = _STATE.meta | {"stack_trace": "".join(stack)}


def format_stack() -> list[str]:
    """The current node's stack trace, or outside `preserve_node_meta` the caller's."""
    return [_STATE.meta.get("stack_trace", "")] if _STATE.is_preserving else traceback.format_stack()[:-1]


def annotate(annotation_dict: dict[str, Any]) -> Setting:
    """Under `preserve_node_meta`, the nodes traced in this block get these entries in `meta["custom"]`."""
    return Setting(_STATE, meta=_STATE.meta | {"custom": _STATE.meta.get("custom", {}) | annotation_dict})


def annotate_fn(annotation_dict: dict[str, Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """`annotate`, as a decorator."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def annotated(*arguments: Any, **keywords: Any) -> Any:
            with annotate(annotation_dict):
                return function(*arguments, **keywords)

        return annotated

    return decorate
