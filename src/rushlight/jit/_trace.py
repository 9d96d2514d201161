"""Tracing: a model is run on example inputs, and what it did becomes TorchScript."""

from __future__ import annotations

import difflib
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from .._core import Tensor, thread_state
from .._graph.capture.guards import TracerWarning as TracerWarning
from .._graph.scripting.classes import Classes, PlaceholderModule
from .._graph.scripting.nested import leaves_of, map_leaves
from .._graph.scripting.tracing import Trace
from .._graph.torchscript.modules import ScriptFunction, ScriptModule
from ..nn.modules.module import Module


class TracingCheckError(Exception):
    """Running the program again gave another trace."""

    __module__ = "rushlight.jit"


def trace(
    func: Any,
    example_inputs: Any = None,
    optimize: Any = None,
    check_trace: bool = True,
    check_inputs: Sequence[Any] | None = None,
    check_tolerance: float = 1e-5,
    strict: bool = True,
    _force_outplace: bool = False,
    _module_class: Any = None,
    _compilation_unit: Any = None,
    example_kwarg_inputs: Mapping[str, Any] | None = None,
    _store_inputs: bool = True,
) -> Any:
    """Run a function, a module or its `forward` on an example, and return a script of the operators that it called.

    The script serves other sizes and shares the module's parameters, but keeps the branches that were taken and the
    mode. A `TracerWarning` names each line whose Python depends on a size or on data.

    `check_trace` runs the program again on each of `check_inputs`, or on the example. Another trace is an error, and
    results that differ by more than `check_tolerance` give a warning. `strict` refuses a dict among the results.
    """
    owner, name = getattr(func, "__self__", None), getattr(func, "__name__", type(func).__name__)
    if not callable(func):
        raise TypeError(f"jit.trace(): expected a function or a module, got a {type(func).__name__}")
    if isinstance(owner, Module) and func != getattr(owner, "forward", None):
        raise AttributeError(f"jit.trace(): of a module's methods it takes only forward; use trace_module for {name}")
    if isinstance(func, ScriptModule):
        warnings.warn("jit.trace() returns a ScriptModule as it is", stacklevel=2)
    if isinstance(func, ScriptModule) or thread_state.capture:
        return func
    if (is_named := example_inputs is None) and not isinstance(example_inputs := example_kwarg_inputs, dict):
        raise RuntimeError("jit.trace(): give example_inputs, or a dict as example_kwarg_inputs")
    module = func if isinstance(func, Module) else owner if isinstance(owner, Module) else PlaceholderModule(func)
    checks = None if check_inputs is None else [{"forward": each} for each in check_inputs]
    options = optimize, check_trace, checks, check_tolerance, strict, _force_outplace, _module_class, _compilation_unit
    traced = trace_module(module, {"forward": example_inputs}, *options, is_named)
    return ScriptFunction(traced, name) if type(module) is PlaceholderModule else traced


def trace_module(
    mod: Module,
    inputs: Mapping[str, Any],
    optimize: Any = None,
    check_trace: bool = True,
    check_inputs: Sequence[Mapping[str, Any]] | None = None,
    check_tolerance: float = 1e-5,
    strict: bool = True,
    _force_outplace: bool = False,
    _module_class: Any = None,
    _compilation_unit: Any = None,
    example_inputs_is_kwarg: bool = False,
    _store_inputs: bool = True,
) -> Any:
    """`trace` for several methods of a module. `inputs`, and each of `check_inputs`, has an example for each name."""
    if not isinstance(mod, Module) or not isinstance(inputs, Mapping):
        raise AttributeError("jit.trace_module(): expected a module, and a dict from its methods' names to examples")
    if _force_outplace or _module_class or _compilation_unit:
        raise NotImplementedError("jit.trace(): _force_outplace, _module_class and _compilation_unit are not supported")
    if optimize is not None:
        warnings.warn("jit.trace(): `optimize` is deprecated, and has no effect", FutureWarning, stacklevel=2)
    # The program may write to its inputs.
    checks = [map_leaves(_copy, each) for each in (check_inputs or [inputs]) if check_trace]
    classes, written = Classes(), dict[str, Classes]()
    for name, example in inputs.items():
        program = Trace(mod, name, *_call_of(example, example_inputs_is_kwarg), strict)
        program.run()
        program.write(classes)
        if checks:
            written[name] = program.write(Classes())
    traced = classes.module(mod)
    for name, example in (pair for each in checks for pair in each.items()):
        program = Trace(mod, name, *(call := _call_of(example, example_inputs_is_kwarg)), strict)
        try:  # The check leaves the model's state, and the random generator, as it found them.
            program.run()
            _compare_code(written[name], program.write(Classes()), mod, name)
            expected = map_leaves(_copy, program.results)
            program.capture.undo.restore()
            _compare_results(getattr(traced, name)(*call[0], **call[1]), expected, check_tolerance)
        finally:
            program.capture.undo.restore()
    return traced


def _call_of(example: Any, is_named: bool) -> tuple[Any, Any]:
    if is_named:
        return (), example
    return (example,) if isinstance(example, Tensor | Mapping) else tuple(example), {}


def _copy(leaf: Any) -> Any:
    return leaf.clone() if isinstance(leaf, Tensor) else leaf


def _are_close(a: Tensor, b: Tensor, tolerance: float) -> bool:
    if (a.shape, a.dtype) != (b.shape, b.dtype) or a.is_meta:
        return a.is_meta
    a, b = (each.dequantize() if each.is_quantized else each.to_dense() for each in (a, b))
    return a.allclose(b, tolerance, tolerance, True) if a.dtype._is_inexact else a.equal(b)


def _compare_code(first: Classes, second: Classes, module: Module, name: str) -> None:
    before, after = (each.methods[id(module)][name] for each in (first, second))
    if before != after:
        changes = "\n".join(list(difflib.unified_diff(before, after, "first", "second", lineterm=""))[:40])
        raise TracingCheckError(f"Tracing failed sanity checks: the graphs differed across invocations.\n{changes}")
    for number, (a, b) in enumerate(zip(first.constants, second.constants, strict=True)):
        if a is not b and not _are_close(a, b, 0):
            raise TracingCheckError(
                f"Tracing failed sanity checks: CONSTANTS.c{number} differed across invocations, so the program makes "
                "a tensor in a way that the trace cannot follow"
            )


def _compare_results(found: Any, expected: Any, tolerance: float) -> None:
    for number, (a, b) in enumerate(zip(leaves_of(found), leaves_of(expected), strict=True), 1):
        if not _are_close(a, b, tolerance):
            message = f"Output {number} of the traced function does not match that of the Python function."
            warnings.warn(message, TracerWarning, stacklevel=3)
