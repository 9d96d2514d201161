"""Selective activation checkpointing: a policy picks operators whose results the second run takes from the first."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, Self

from .._base.generators import remember_generators
from .._core import Tensor
from .._dispatch.overloads import OpOverload, Tag
from ._python_dispatch import TorchDispatchMode
from ._pytree import tree_flatten


class CheckpointPolicy(Enum):
    """What becomes of an operator's results. No compiler overrules a policy here, so to prefer is to insist."""

    MUST_SAVE, PREFER_SAVE, MUST_RECOMPUTE, PREFER_RECOMPUTE, MUST_CPU_OFFLOAD, PREFER_CPU_OFFLOAD = range(6)


@dataclass(kw_only=True)
class SelectiveCheckpointContext:
    """A policy's first argument. A policy is asked only in the first run, once the operator has given `op_output`."""

    is_recompute: bool
    op_output: Any = None


class _Kept:
    """The results of one call."""

    def __init__(self, op: OpOverload, results: Any, offloads: bool) -> None:
        self.leaves, self.form = tree_flatten(results)
        self.tensors = [(at, each.device) for at, each in enumerate(self.leaves) if isinstance(each, Tensor)]
        for at, _ in self.tensors:
            self.leaves[at] = self.leaves[at].detach().cpu() if offloads else self.leaves[at].detach()
        self.versions = self._versions()
        # The numbers that it drew must be skipped, or the draws after it would differ from the first run's.
        may_draw = Tag["nondeterministic_seeded"] in op.tags or op.namespace != "aten"
        self.skip_draws = remember_generators() if may_draw else None

    def _versions(self) -> list[int]:
        return [self.leaves[at]._version for at, _ in self.tensors]

    def results(self, allows_writes: bool) -> Any:
        if not allows_writes and self._versions() != self.versions:
            raise RuntimeError("a tensor cached during selective activation checkpoint has been mutated")
        if self.skip_draws:
            self.skip_draws()
        for at, device in self.tensors:
            self.leaves[at] = self.leaves[at].to(device)
        return self.form.unflatten(self.leaves)


class _Run(TorchDispatchMode):
    """A call is known by its operator, and by how often that has been called in the run."""

    def __init__(self, kept: dict[tuple[OpOverload, int], _Kept]) -> None:
        self.kept, self.counts = kept, Counter[OpOverload]()

    def _begin_scope(self) -> Self:
        self.counts.clear()
        return super()._begin_scope()

    def _key(self, op: OpOverload) -> tuple[OpOverload, int]:
        self.counts[op] += 1
        return op, self.counts[op]


class _FirstRun(_Run):
    policy: Callable[..., CheckpointPolicy | bool]

    def __torch_dispatch__(self, func: Any, types: Sequence[type], args: Any = (), kwargs: Any = None) -> Any:
        results = func(*args, **kwargs)
        if func.name() == "aten::detach":  # Saving a tensor detaches it, which is none of the function's doing.
            return results
        key = self._key(func)
        policy = self.policy(SelectiveCheckpointContext(is_recompute=False, op_output=results), func, *args, **kwargs)
        if not isinstance(policy, CheckpointPolicy | bool):
            raise TypeError(f"a checkpoint's policy must return a CheckpointPolicy or a bool, not {policy!r}")
        name = policy.name if isinstance(policy, CheckpointPolicy) else "SAVE" if policy else "RECOMPUTE"
        # A view or a write must be made again, of the second run's own tensors.
        if not (name.endswith("RECOMPUTE") or func.is_view or func._schema.is_mutable):
            self.kept[key] = _Kept(func, results, name.endswith("OFFLOAD"))
        return results


class _SecondRun(_Run):
    allows_writes: bool

    def __torch_dispatch__(self, func: Any, types: Sequence[type], args: Any = (), kwargs: Any = None) -> Any:
        kept = self.kept.pop(self._key(func), None)
        return kept.results(self.allows_writes) if kept else func(*args, **kwargs)


def create_selective_checkpoint_contexts(
    policy_fn_or_list: Callable[..., CheckpointPolicy | bool] | list[OpOverload],
    allow_cache_entry_mutation: bool = False,
) -> tuple[TorchDispatchMode, TorchDispatchMode]:
    """The contexts for `checkpoint`'s `context_fn`, given the operators to save or `policy(ctx, op, *args, **kwargs)`.

    A write to a saved result raises in the backward pass, unless `allow_cache_entry_mutation`.
    """
    first = _FirstRun({})
    if isinstance(listed := policy_fn_or_list, list):
        if wrong := [each for each in listed if not isinstance(each, OpOverload)]:
            raise ValueError(f"expected an OpOverload, such as ops.aten.mm.default, got {wrong[0]!r}")
        first.policy = lambda ctx, op, /, *arguments, **keywords: op in listed
    elif callable(policy_fn_or_list):
        first.policy = policy_fn_or_list
    else:
        raise TypeError(f"expected a policy or a list of operators, got {type(policy_fn_or_list).__name__}")
    second = _SecondRun(first.kept)
    second.allows_writes = allow_cache_entry_mutation
    return first, second
