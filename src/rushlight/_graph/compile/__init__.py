"""`compile`: runs a function's Python as written, while the native core defers its element-wise kernels."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial, wraps
from types import SimpleNamespace
from typing import Any

from ..._core import Tensor, materialize, thread_state
from ..._dispatch.callbacks import watched, watchers
from ..._tensor.nested import tensors_in
from . import fusion as fusion  # These three supply what the native core calls back.
from . import products as products
from . import stand_ins as stand_ins

BACKENDS = ("inductor", "cudagraphs", "eager", "aot_eager")
MODES = ("default", "lite", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs")
switches = SimpleNamespace(is_forced_eager=False)


def run(defers: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call `function` with deferral on or off, or else through a `Backend`.

    The call that turned deferral on computes what is pending as it returns.
    """
    if callable(defers) and not switches.is_forced_eager:
        return defers(function, *args, **kwargs)
    result, was_deferring = None, thread_state.defers
    thread_state.defers = defers and not switches.is_forced_eager and not thread_state.capture
    try:
        result = function(*args, **kwargs)
        return result
    finally:
        has_deferred, thread_state.defers = thread_state.defers, was_deferring
        if has_deferred and not was_deferring:
            results = (result,) if type(result) is Tensor else tensors_in(result)
            watched("fused", partial(materialize, results)) if watchers else materialize(results)


def wrap(model: Any, defers: Any) -> Any:
    if not callable(model):
        raise TypeError(f"expected a function or a module, got {type(model).__name__}")
    if hasattr(type(model), "_call_impl"):
        from .module import OptimizedModule  # Not at the top, so that a plain function does not load `nn`.

        return OptimizedModule(model, defers)

    @wraps(model, updated=() if isinstance(model, type) else ("__dict__",))
    def compiled(*args: Any, **kwargs: Any) -> Any:
        return run(defers, model, *args, **kwargs)

    return compiled


def compile(
    model: Any = None,
    *,
    fullgraph: bool = False,
    dynamic: bool | None = None,
    backend: Any = None,
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    name: str | None = None,
    disable: bool = False,
    recompile_limit: int | None = None,
    isolate_recompiles: bool = False,
) -> Any:
    """Make a function or module fuse chains of element-wise operators, with a linear layer before or a reduction after.

    It works as a decorator, with or without arguments. Results and gradients are those of the plain function, whatever
    Python it holds. `backend="eager"` fuses nothing, and `disable=True` returns `model` itself. A function as `backend`
    gets each new graph, its inputs, and any `mode` or `options`, and returns what is to run in its place. The other
    arguments tune a reader of bytecode and a code generator; there is neither, so they change nothing.
    """
    if backend is not None and backend not in BACKENDS and not callable(backend):
        raise RuntimeError(f"compile(): the backend must be one of {BACKENDS}, not {backend!r}")
    if mode is not None and mode not in MODES:
        raise RuntimeError(f"compile(): the mode must be one of {MODES}, not {mode!r}")
    if mode is not None and options is not None:
        raise RuntimeError("compile(): give mode or options, not both")
    if model is None:
        return partial(compile, backend=backend, mode=mode, options=options, disable=disable)
    if callable(backend) and not disable:
        from .backend import Backend

        settings = {name: value for name, value in {"mode": mode, "options": options}.items() if value is not None}
        return wrap(model, Backend(backend, settings))
    return model if disable else wrap(model, backend != "eager")
