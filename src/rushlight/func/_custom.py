"""Runs a user's `autograd.Function` on batched tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .._core import Tensor
from .._kinds.batched import batch, levels_of, unbatch
from .._kinds.batching.levels import Level, only_levels, open_levels
from .._kinds.batching.routes import TAKEN_OVER
from ..autograd.function import Function, FunctionCtx
from ..utils._pytree import tree_flatten, tree_leaves, tree_map
from ._vmap import dim_of_each_leaf


class VmapInfo(NamedTuple):
    """What a `Function`'s `vmap` method learns of the call."""

    batch_size: int
    randomness: str


def _shown(values: Sequence[Any], level: Level) -> tuple[list[Any], list[bool]]:
    """The values with the batch shown in those that vary with it, and which those are."""
    varies = [level in levels_of([each]) for each in values]
    return [unbatch(each, level) if flag else each for each, flag in zip(values, varies, strict=True)], varies


def _hidden(values: Sequence[Any], varies: Sequence[bool], level: Level) -> tuple[Any, ...]:
    pairs = zip(values, varies, strict=True)
    return tuple(batch(each, level) if flag and each is not None else each for each, flag in pairs)


def _all_shown(returned: Any, level: Level) -> Any:
    if isinstance(returned, tuple):
        return tuple(_all_shown(each, level) for each in returned)
    return unbatch(returned, level) if isinstance(returned, Tensor) else returned


class _Mapped(Function):
    """A function whose three methods each run under `vmap`. Its inputs follow three that say how."""

    generate_vmap_rule = True

    @staticmethod
    def forward(ctx: Any, function: type[Function], level: Level, varies: list[bool], *inputs: Any) -> Any:
        inner = ctx.inner = function._node_type()
        inner.needs_input_grad, ctx.level, ctx.varies = ctx.needs_input_grad[3:], level, varies
        with level:
            returned = function._run_forward(inner, _hidden(inputs, varies, level))
            results = _all_shown(returned, level)
        # The node knows its results by their identity.
        pairs = zip(*((returned, results) if isinstance(returned, tuple) else ((returned,), (results,))), strict=True)
        as_result = {id(output): result for output, result in pairs if isinstance(output, Tensor)}

        def kept(tensors: Sequence[Any]) -> tuple[list[Any], list[bool]]:
            shown, flags = _shown(tensors, level)
            return (
                [as_result.get(id(each), own) for each, own in zip(tensors, shown, strict=True)],
                [flag or id(each) in as_result for each, flag in zip(tensors, flags, strict=True)],
            )

        for_backward, ctx.varies_for_backward = kept(inner.to_save)
        for_forward, ctx.varies_for_forward = kept(inner.saved_for_forward)
        ctx.save_for_backward(*for_backward)
        ctx.save_for_forward(*for_forward)
        ctx.mark_dirty(*kept(inner.dirty_tensors)[0])
        ctx.mark_non_differentiable(*kept(inner.non_differentiable)[0])
        ctx.set_materialize_grads(inner.materialize_grads)
        inner._forget_marks()
        return results

    @staticmethod
    def _run(ctx: Any, method: Callable[..., Any], vectors: Any, varies: Any, saved_varies: list[bool]) -> Any:
        level: Level = ctx.level
        inner: FunctionCtx = ctx.inner
        with level:
            saved = _hidden(ctx.saved_tensors, saved_varies, level)
            return _all_shown(inner._call_with(saved, method, _hidden(vectors, varies, level)), level)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        # The walk sums the gradient of an input that all samples share.
        found = _Mapped._run(ctx, ctx.inner._forward_cls.backward, grads, [True] * len(grads), ctx.varies_for_backward)
        return None, None, None, *(found if isinstance(found, tuple) else (found,))

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        return _Mapped._run(ctx, ctx.inner._forward_cls.jvp, tangents[3:], ctx.varies, ctx.varies_for_forward)


def _by_own_rule(function: type[Function], inputs: tuple[Any, ...], level: Level) -> Any:
    leaves, form = tree_flatten(inputs)
    shown, varies = _shown(leaves, level)
    in_dims = form.unflatten(0 if flag else None for flag in varies)
    with only_levels(each for each in open_levels() if each < level):
        returned = function.vmap(VmapInfo(level.size, level.randomness), in_dims, *form.unflatten(shown))
    if not isinstance(returned, tuple) or len(returned) != 2:
        raise RuntimeError(f"{function.__name__}.vmap() must return a pair: the outputs, and their out_dims")
    outputs, form = tree_flatten(returned[0])
    try:
        dims = dim_of_each_leaf(returned[1], form, "out_dims")
    except ValueError as error:
        raise RuntimeError(f"{function.__name__}.{error}") from None
    pairs = zip(outputs, dims, strict=True)
    return form.unflatten(each if dim is None else batch(each.movedim(dim, 0), level) for each, dim in pairs)


def apply_batched(function: type[Function], inputs: tuple[Any, ...]) -> Any:
    level = levels_of(tree_leaves(inputs))[-1]
    if function.generate_vmap_rule == (function.vmap is not None):
        raise RuntimeError(
            f"vmap: {function.__name__} must either set generate_vmap_rule = True or define a static method "
            "vmap(info, in_dims, *args), and not both"
        )
    if function.vmap is not None:
        return _by_own_rule(function, inputs, level)
    shown, varies = _shown(inputs, level)
    with only_levels(each for each in open_levels() if each is not level):
        returned = _Mapped.apply(function, level, varies, *shown)
    return tree_map(lambda each: batch(each, level) if isinstance(each, Tensor) else each, returned)


TAKEN_OVER[Function] = apply_batched
