"""Captures a module as a graph of ATen's operators, to save, load and run without its Python."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._names.loading import submodule_loader
from ..nn import Module
from ..utils._pytree import register_dataclass
from ._files import load, save
from .dynamic_shapes import AdditionalInputs, Dim, ShapesCollection, dims
from .exported_program import ExportedProgram, ModuleCallEntry, ModuleCallSignature
from .graph_signature import ExportBackwardSignature, ExportGraphSignature

__getattr__ = submodule_loader(__name__, {"default_decompositions": "_decomposing"})


def export(
    mod: Module,
    args: tuple[Any, ...],
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    strict: bool = False,
    preserve_module_call_signature: tuple[str, ...] = (),
    prefer_deferred_runtime_asserts_over_guards: bool = False,
) -> ExportedProgram:
    """Run `mod` on an example, and return what it does as a graph. The module and the example are left as they were.

    `dynamic_shapes` mirrors the arguments, with `{dimension: Dim}` for each tensor whose sizes may vary. A program that
    branches on data, or fixes a dynamic size, is refused. There is one way to capture, whatever `strict` is.
    """
    from ._capture import capture_program

    if not isinstance(mod, Module):
        raise ValueError(f"export(): expected a module, got a {type(mod).__name__}")
    if not isinstance(args, tuple):
        raise ValueError(f"export(): args must be a tuple of the example's arguments, not a {type(args).__name__}")
    if preserve_module_call_signature:
        raise NotImplementedError("export(): preserve_module_call_signature is not supported")
    return capture_program(mod, args, kwargs or {}, dynamic_shapes, narrows=prefer_deferred_runtime_asserts_over_guards)
