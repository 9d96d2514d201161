"""The modes of an export, and what a program can ask or register before one."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import IntEnum
from typing import Any

TrainingMode = IntEnum("TrainingMode", "EVAL PRESERVE TRAINING", start=0, module="rushlight.onnx")
OperatorExportTypes = IntEnum(
    "OperatorExportTypes", "ONNX ONNX_ATEN ONNX_ATEN_FALLBACK ONNX_FALLTHROUGH", start=0, module="rushlight.onnx"
)
is_exporting = ContextVar("is_exporting", default=False)
symbolics: dict[str, set[int]] = {}  # For an operator's name, the opsets from which on it has a custom translation.


def is_in_onnx_export() -> bool:
    """Whether `onnx.export` is running the model."""
    return is_exporting.get()


def _qualified(name: str) -> str:
    return f"aten{name}" if name.startswith("::") else name


def register_custom_op_symbolic(symbolic_name: str, symbolic_fn: Callable[..., Any], opset_version: int) -> None:
    """Note that an operator has its own translation. None is run, so `export(dynamo=False)` refuses that operator."""
    symbolics.setdefault(_qualified(symbolic_name), set()).add(opset_version)


def unregister_custom_op_symbolic(symbolic_name: str, opset_version: int) -> None:
    """Undo `register_custom_op_symbolic`."""
    symbolics.get(_qualified(symbolic_name), set()).discard(opset_version)


@contextmanager
def select_model_mode_for_export(model: Any, mode: Any) -> Iterator[None]:
    """Put the model in a `TrainingMode`, and afterwards each of its modules back in its own."""
    if not isinstance(mode, TrainingMode):
        raise TypeError(f"onnx.export: training must be a TrainingMode, not {mode!r}")
    modules = model.modules() if mode is not TrainingMode.PRESERVE and hasattr(model, "modules") else ()
    before = [(each, each.training) for each in modules if hasattr(each, "training")]
    try:
        if any(was != (mode is TrainingMode.TRAINING) for _, was in before):
            model.train(mode is TrainingMode.TRAINING)
        yield
    finally:
        for each, was in before:
            if each.training != was:
                each.training = was
