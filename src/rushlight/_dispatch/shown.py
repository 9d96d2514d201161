"""Tells a composite or a derivative rule whether to call the operator that ATen has for it."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from .. import _core


def aten_namespace() -> Any:
    return import_module("rushlight._aten.namespace").aten


def note_escape(tensor: _core.Tensor, method: str) -> None:
    """The elements are about to leave by a way that no mode sees. A graph that is being captured cannot follow them."""
    if capture := _core.thread_state.capture:
        capture.read(method, tensor, lambda: None)


def are_ordinary(*values: Any) -> bool:
    """Whether no tensor is dual, conjugated or batched. Only our own operators have rules for those."""
    return not any(each._flags or each._is_batched for each in values if isinstance(each, _core.Tensor))


def is_shown(*values: Any) -> bool:
    """Whether a mode or a wrapper would be shown a call of ATen's on these values."""
    return _core.would_dispatch(values) and are_ordinary(*values)


def showing(*values: Any) -> Any:
    """`ops.aten`, if a call on these values is shown and nothing records it. Otherwise None."""
    if _core.would_dispatch(values) and are_ordinary(*values) and not _core.is_grad_enabled():
        return aten_namespace()
    return None
