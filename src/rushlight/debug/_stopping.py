"""Stops a program at its first NaN or infinity."""

from __future__ import annotations

from contextlib import ContextDecorator
from functools import cache
from math import inf, nan
from typing import Any

from .._core import Node, Scope, Tensor
from .._dispatch.definitions import Role
from .._dispatch.watching import Run, own_watchers
from .._tensor.wrappers import stored_values
from ..autograd._walk import AccumulateGrad
from ._faults import FINITE, INFINITY, NAN, leaves, worst
from ._origin import Origin
from ._reports import OriginWatcher, around
from ._summary import unnoticed

# These only move elements about. What they pass on may be a mask, missing data or memory that is yet to be written.
MOVING = """
    bfloat16 block_diag cat cdouble cfloat chalf clone column_stack contiguous copy cpu cuda detach diag diag_embed
    diagflat diagonal_scatter double dstack fill fill_diagonal flatten flip fliplr flipud float gather getitem half
    hstack index_copy index_fill index_put index_select masked_fill masked_scatter masked_select pad pin_memory put
    ravel repeat repeat_interleave requires_grad reshape reshape_as roll rot90 scatter select_scatter set setitem
    slice_scatter stack take take_along_dim tile to tril triu type type_as vstack where
    sparse_bsc_tensor sparse_bsr_tensor sparse_compressed_tensor sparse_coo_tensor sparse_csc_tensor sparse_csr_tensor
    to_dense to_sparse to_sparse_bsc to_sparse_bsr to_sparse_coo to_sparse_csc to_sparse_csr values
"""
# Like the factories, these make what they are told to.
CREATING = "as_tensor", "asarray", "frombuffer", "resize_", "resize_as_"


class NonFiniteError(FloatingPointError, RuntimeError):
    """`stop_at_nan` met a NaN or an infinity."""

    __module__ = "rushlight.debug"


@cache
def _is_moving(name: str) -> bool:
    return name.strip("_") in MOVING.split()


@cache
def _parameter_names(op: Any) -> list[str]:
    return [each.name for each in op._definition.parameters() if not each.is_keyword_only]


def _by_name(op: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
    names = _parameter_names(op)
    if len(arguments) > len(names) > 0:  # As in `einsum(equation, a, b)`.
        arguments = *arguments[: len(names) - 1], arguments[len(names) - 1 :]
    return dict(zip(names, arguments, strict=False)) | keywords


def _storages(value: Any) -> set[int]:
    return {
        id(Tensor.untyped_storage(stored_values(each._all_samples)))
        for _, each in leaves(value)
        if isinstance(each, Tensor)
    }


class NanWatcher(OriginWatcher):
    def __init__(self) -> None:
        super().__init__()
        self.mildest = INFINITY  # The least that counts. Above `NAN`, nothing does.
        self.is_scaled = False  # A `GradScaler` is in use, so gradients may overflow and are dealt with.

    def here(self, action: str) -> Origin:
        origin = super().here(action)
        self.is_scaled |= origin.is_in_scaler
        return origin

    def verdict(self, results: Any, inputs: Any, may_pass: int) -> str:
        """What is wrong with the results, if anything. It is right to pass on from the inputs up to `may_pass`."""
        found = worst(results) if self.mildest <= NAN else FINITE
        if found < self.mildest:
            return ""
        noun = "NaN" if found == NAN else "an infinity"
        if found > worst(inputs):
            return f"made {noun}"
        return f"was given {noun}, and passed it on" if found > may_pass else ""

    def check_forward(self, action: str, results: Any, inputs: dict[str, Any], may_pass: int) -> None:
        if verdict := self.verdict(results, inputs, may_pass):
            origin = self.here(action)
            may_be_clipping = self.is_scaled and not origin.is_in_forward and worst(inputs) > FINITE
            if not (origin.is_in_scaler or may_be_clipping):
                heading = f"{action}{origin.module(self.models.values())} {verdict}"
                raise self.report(NonFiniteError, heading, [*inputs.items(), ("result", results)])

    def operator(self, run: Run, op: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        name, is_factory = op.__name__, op._definition.extra_parameters
        if op._role == Role.VIEW or is_factory or name in CREATING:
            return super().operator(run, op, arguments, keywords)
        inputs, is_moving = _by_name(op, arguments, keywords), _is_moving(name)
        target = inputs.pop("out", None)
        if inputs.get("inplace") or (name.endswith("_") and not name.endswith("__")):
            target = next(iter(inputs.values()), None)
        if isinstance(target, Tensor) and not is_moving:
            with unnoticed():
                inputs = {key: each.clone() if each is target else each for key, each in inputs.items()}
        elif name == "copy_":  # It may overflow, and nothing of its target is left.
            inputs = {key: each for key, each in inputs.items() if each is not target}
        result = super().operator(run, op, arguments, keywords)
        with unnoticed():
            if name == "__setitem__":
                written, key, value = arguments
                if written.dtype._is_inexact:  # Integers hold no NaN, and may have overwritten their own key.
                    self.check_forward("__setitem__()", written[key], {"value": value}, NAN)
            elif target is not None or not _storages(result) <= _storages(inputs):
                self.check_forward(f"{name}()", result, inputs, NAN if is_moving else INFINITY)
        return result

    def custom(self, run: Run, op: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        result = run()
        with unnoticed():
            self.check_forward(f"{op}()", result, {"inputs": arguments, **keywords}, NAN)
        return result

    def function(self, run: Run, ctx: Any, inputs: tuple[Any, ...]) -> Any:
        result = super().function(run, ctx, inputs)
        with unnoticed():
            self.check_forward(ctx.metadata["_origin"].action, result, {"inputs": inputs}, NAN)
        return result

    def check_gradients(self, node: Node, grads: list[Any], results: list[Any]) -> None:
        if self.is_scaled and (worst(results) < NAN or worst(grads) > FINITE):
            return
        if isinstance(node, AccumulateGrad):
            leaf = node.variable
            if verdict := self.verdict(leaf.grad, grads, FINITE):
                values = ("leaf", leaf), ("incoming gradient", grads[0]), ("its grad", leaf.grad)
                raise self.report(NonFiniteError, f"Adding to the grad of a leaf {verdict}", values, node)
        elif verdict := self.verdict(results, grads, FINITE):
            role = self.role_of(node)
            heading = f"{node.name()}{role and f'{role},'} {verdict}"
            raise self.report(NonFiniteError, heading, around(node, grads, results), node)

    def update(self, run: Run, optimizer: Any) -> Any:
        """Optimizers call their kernels directly, so their work is checked when it is done."""
        params = [each for group in optimizer.param_groups for each in group["params"] if each.requires_grad]
        with unnoticed():
            # A number stands for each parameter's old values, which are not kept.
            before = [(0.0, inf, nan)[worst(each)] for each in params]
        result = run()
        with unnoticed():
            for param, old in zip(params, before, strict=True):
                state = [pair for pair in leaves(optimizer.state.get(param), "state") if isinstance(pair[1], Tensor)]
                if verdict := self.verdict([param, state], [old, param.grad], INFINITY):
                    values = ("gradient", param.grad), *state, ("parameter", param)
                    raise self.report(NonFiniteError, f"{type(optimizer).__name__}.step() {verdict}", values)
        return result


class stop_at_nan(Scope, ContextDecorator):
    """In this block or decorated function, raise `NonFiniteError` at the first step that gives NaN or an infinity.

    It checks this thread's operators, backward steps and optimizer steps. The error names the step, its module and its
    line, and summarises its inputs. An infinity that an operator is given, such as a mask, is taken as meant, and so is
    whatever is only created, copied or selected. `allow_inf` stops at NaN alone. An inner block overrides an outer one,
    so `stop_at_nan(False)` exempts a passage.
    """

    def __init__(self, enabled: bool = True, *, allow_inf: bool = False) -> None:
        if callable(enabled):
            raise TypeError("stop_at_nan() needs its parentheses as a decorator")
        self._enabled, self._allows_inf = enabled, allow_inf

    def _outer_state(self) -> tuple[NanWatcher, int] | None:
        outer = own_watchers(NanWatcher)
        return (outer[0], outer[0].mildest) if outer else None

    def _begin_scope(self) -> None:
        if self._enabled and not own_watchers(NanWatcher):
            NanWatcher().start()
        for watcher in own_watchers(NanWatcher):
            watcher.mildest = (NAN if self._allows_inf else INFINITY) if self._enabled else NAN + 1

    def _restore_state(self, saved: tuple[NanWatcher, int] | None) -> None:
        if saved:
            watcher, watcher.mildest = saved
        else:
            for watcher in own_watchers(NanWatcher):
                watcher.stop()
