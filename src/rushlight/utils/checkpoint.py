"""Trades time for memory: a function's intermediate results are dropped, and computed again in the backward pass."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import partial, reduce
from types import SimpleNamespace
from typing import Any

from .. import _core
from .._base.generators import remember_generators, vmapped
from .._base.scopes import Setting
from .._core import Node, Tensor
from .._tensor.nested import tensors_in
from ..autograd import Function, backward, enable_grad
from ..autograd._recompute import CheckpointError, Region, overwritten
from ._selective import CheckpointPolicy, SelectiveCheckpointContext, create_selective_checkpoint_contexts

__all__ = ["CheckpointError", "CheckpointFunction", "checkpoint", "checkpoint_sequential", "noop_context_fn"]
__all__ += ["detach_variable", "set_checkpoint_debug_enabled", "set_checkpoint_early_stop"]
__all__ += ["CheckpointPolicy", "SelectiveCheckpointContext", "create_selective_checkpoint_contexts"]

_Contexts = tuple[AbstractContextManager[Any], AbstractContextManager[Any]]


_overrides = SimpleNamespace(early_stop=None, debug=None)


def set_checkpoint_early_stop(enable: bool) -> Setting:
    """In this block, `checkpoint` takes `enable` for its `early_stop`."""
    return Setting(_overrides, early_stop=enable)


def set_checkpoint_debug_enabled(enabled: bool | None) -> Setting:
    """In this block, `checkpoint` takes `enabled` for its `debug`, unless that is None."""
    return Setting(_overrides, debug=enabled)


def detach_variable(inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    """The inputs, with each tensor as a new leaf that requires gradients if the tensor does."""
    if not isinstance(inputs, tuple):
        raise RuntimeError(f"detach_variable(): expected a tuple, got {type(inputs).__name__}")
    return tuple(
        each.detach().requires_grad_(each.requires_grad) if isinstance(each, Tensor) else each for each in inputs
    )


def noop_context_fn() -> _Contexts:
    """The default `context_fn`: two contexts that do nothing."""
    return nullcontext(), nullcontext()


def get_device_states(*args: Any) -> tuple[list[int], list[Tensor]]:
    """The GPUs that hold any of these tensors, and the states of their generators."""
    from .. import cuda

    devices = sorted({each.device.index or 0 for each in tensors_in(args) if each.device.type == "cuda"})
    return devices, [cuda.get_rng_state(each) for each in devices]


def set_device_states(devices: list[int], states: list[Tensor], *, device_type: str | None = None) -> None:
    """Put back what `get_device_states` returned."""
    from .. import cuda

    if devices and device_type not in (None, "cuda"):
        raise ValueError(f"set_device_states(): only CUDA devices have states, not those of type {device_type!r}")
    for device, state in zip(devices, states, strict=True):
        cuda.set_rng_state(state, device)


def _repeatable(function: Callable[..., Any], preserves_rng: bool) -> Callable[..., Any]:
    """`function`, to be run later and recorded, with autocast, `vmap` and the random numbers as they are now."""
    stack, levels = _core.thread_state.modes, vmapped.levels
    rewind = remember_generators() if preserves_rng else None

    @enable_grad()
    def run(*arguments: Any, **keywords: Any) -> Any:
        resume = remember_generators() if preserves_rng else None
        try:
            if rewind:
                rewind()
            modes = Setting(_core.thread_state, modes=stack, overrides_enabled=True)
            with ExitStack() as scopes:
                for scope in modes, Setting(vmapped, levels=()), *levels:
                    scopes.enter_context(scope)
                return function(*arguments, **keywords)
        finally:
            if resume:
                resume()

    return run


class CheckpointFunction(Function):
    """The reentrant form: the first run records nothing, and the second has a backward pass of its own."""

    @staticmethod
    def forward(ctx: Any, run_function: Callable[..., Any], preserve_rng_state: bool, *args: Any) -> Any:
        """Run the function, and keep only its arguments."""
        ctx.run_again = _repeatable(run_function, preserve_rng_state)
        ctx.others = [None if isinstance(each, Tensor) else each for each in args]
        ctx.save_for_backward(*(each if isinstance(each, Tensor) else None for each in args))
        return run_function(*args)

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        """Run it again, recorded, and differentiate that run."""
        inputs = detach_variable(ctx.saved_tensors)
        returned = ctx.run_again(
            *(other if each is None else each for each, other in zip(inputs, ctx.others, strict=True))
        )
        outputs = returned if isinstance(returned, tuple) else (returned,)
        live = [at for at, each in enumerate(outputs) if isinstance(each, Tensor) and each.requires_grad]
        if not live:
            raise RuntimeError("none of the checkpointed function's results requires gradients")
        backward([outputs[at] for at in live], [grad_outputs[at] for at in live])
        return None, None, *(each if each is None else each.grad for each in inputs)


def _differentiate_whole(node: Node, grads: list[Any], wanted: set[Node] | None) -> list[Any]:
    # The inner pass adds to the `grad` of every leaf that it reaches, which these calls promise not to do.
    if wanted is not None:
        raise RuntimeError("autograd.grad() and backward(inputs=...) need a checkpoint with use_reentrant=False")
    return Node._differentiate(node, grads, wanted)


CheckpointFunction._node_type._differentiate = _differentiate_whole  # type: ignore[method-assign]


class Checkpoint(Node):
    """A call's arguments. It saves the tensors as any node would, so an enclosing checkpoint or hook gets them."""

    def __init__(self, args: tuple[Any, ...]) -> None:
        self.others = list(args)
        # A tensor that is given twice comes back as one, since attention asks whether its query is its key.
        places: dict[int, list[int]] = {}
        for at, each in enumerate(args):
            if isinstance(each, Tensor) and not each._is_batched:
                places.setdefault(id(each), []).append(at)
                self.others[at] = None
        self.places = list(places.values())
        for first, *_ in self.places:
            self._save(args[first], -1)

    def arguments(self) -> list[Any]:
        tensors = {at: each for each, places in zip(self._saved(), self.places, strict=True) for at in places}
        return [tensors.get(at, other) for at, other in enumerate(self.others)]


def _run_in_region(
    function: Callable[..., Any], args: Any, kwargs: Any, preserves_rng: bool, contexts: _Contexts, **options: bool
) -> Any:
    if not _core.is_grad_enabled():
        with contexts[0]:
            return function(*args, **kwargs)
    inputs = Checkpoint(args)
    nested = [(each, each._version) for each in tensors_in([inputs.others, kwargs]) if each.requires_grad]

    def run_again() -> None:
        for tensor, version in nested:
            if tensor._version != version:
                raise overwritten(tensor)
        arguments = inputs.arguments()
        with contexts[1]:
            function(*arguments, **kwargs)

    region = Region(_repeatable(run_again, preserves_rng), **options)
    with region.first_run(), contexts[0]:
        results = function(*args, **kwargs)
    region.has_returned = True
    # What the function itself writes is a cache.
    nested = [(each, version) for each, version in nested if each._version == version]
    return results


def checkpoint(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: bool | None = None,
    context_fn: Callable[[], _Contexts] = noop_context_fn,
    determinism_check: str = "default",
    debug: bool = False,
    early_stop: bool = True,
    preserve_rng_state: bool = True,
    **kwargs: Any,
) -> Any:
    """`function(*args, **kwargs)`, keeping only its inputs for the backward pass, which runs it again.

    Prefer `use_reentrant=False`, which also serves keyword arguments, nested results, `autograd.grad` and higher
    derivatives. There `context_fn` gives a context for each of the two runs, and `determinism_check="none"` skips
    comparing their shapes. With `early_stop` the second run ends at the last tensor that the gradient needs. With
    `debug` an error lists the steps of both runs.
    """
    if determinism_check not in ("default", "none"):
        raise ValueError(f"checkpoint(): determinism_check must be 'default' or 'none', not {determinism_check!r}")
    if use_reentrant is None:
        warnings.warn("checkpoint(): use_reentrant was not given, and is taken as True; prefer False", stacklevel=2)
    elif not use_reentrant:
        return _run_in_region(
            function,
            args,
            kwargs,
            preserve_rng_state,
            context_fn(),
            stops_early=early_stop if _overrides.early_stop is None else _overrides.early_stop,
            checks_forms=determinism_check == "default",
            debugs=debug if _overrides.debug is None else _overrides.debug,
        )
    if kwargs or debug or context_fn is not noop_context_fn:
        raise ValueError("checkpoint(): keyword arguments, context_fn and debug need use_reentrant=False")
    if _core.is_grad_enabled() and not any(isinstance(each, Tensor) and each.requires_grad for each in args):
        warnings.warn(
            "checkpoint(): no input requires gradients, so none will reach the function's parameters", stacklevel=2
        )
    return CheckpointFunction.apply(function, preserve_rng_state, *args)


def checkpoint_sequential(
    functions: Iterable[Callable[..., Any]],
    segments: int,
    input: Any,
    use_reentrant: bool | None = None,
    *,
    preserve_rng_state: bool = True,
) -> Any:
    """Apply `functions` one after another, in `segments` runs of which all but the last are checkpointed."""
    steps = list(functions)
    if segments < 1:
        raise ValueError(f"checkpoint_sequential(): expected at least one segment, got {segments}")
    size = max(len(steps) // segments, 1)
    last = size * (min(segments, len(steps)) - 1)
    for start in range(0, last, size):
        run = partial(_in_turn, steps[start : start + size])
        input = checkpoint(run, input, use_reentrant=use_reentrant, preserve_rng_state=preserve_rng_state)
    return _in_turn(steps[last:], input)


def _in_turn(functions: list[Callable[..., Any]], input: Any) -> Any:
    return reduce(lambda value, function: function(value), functions, input)
