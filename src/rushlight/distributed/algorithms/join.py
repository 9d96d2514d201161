"""Training in which some ranks run out of batches before others."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from ..._base.dtypes import int64
from ..._ops.memory.create import zeros
from .._collectives import all_reduce

__all__ = ["Join", "JoinHook", "Joinable"]


class JoinHook:
    """What a rank that has finished does for the others."""

    def main_hook(self) -> None:
        """Match the collectives of one step of the others."""

    def post_hook(self, is_last_joiner: bool) -> None:
        """Run once, when all ranks have finished."""


class Joinable(ABC):
    """Something that communicates in every step, and calls `Join.notify_join_context` before it does."""

    _join: Join | None = None

    @abstractmethod
    def join_hook(self, **kwargs: Any) -> JoinHook:
        """The hook, given the further keywords of `Join`."""

    @property
    @abstractmethod
    def join_device(self) -> Any:
        """The device that it communicates from."""

    @property
    @abstractmethod
    def join_process_group(self) -> Any:
        """The group that it communicates in."""


class Join:
    """A context at whose end a rank keeps matching the collectives of `joinables`, until all ranks have got there.

    With `throw_on_early_termination`, every rank raises as soon as one has.
    """

    def __init__(
        self,
        joinables: Sequence[Joinable],
        enable: bool = True,
        throw_on_early_termination: bool = False,
        **kwargs: Any,
    ) -> None:
        if len({each.join_process_group for each in joinables}) != 1:
            raise ValueError("Join needs one or more joinables, all with one process group")
        self._joinables, self._throws = joinables if enable else (), throw_on_early_termination
        self._hooks = [each.join_hook(**kwargs) for each in self._joinables]

    def __enter__(self) -> None:
        for each in self._joinables:
            each._join = self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        for each in self._joinables:
            each._join = None
        if kind or not self._joinables:
            return
        is_last = True
        while self._count_active(False):
            is_last = False
            for hook in self._hooks:
                hook.main_hook()
        for hook in self._hooks:
            hook.post_hook(is_last)

    def _count_active(self, is_active: bool) -> int:
        counts = zeros(2, dtype=int64, device="cpu")
        counts[int(is_active)] = 1
        all_reduce(counts, group=self._joinables[0].join_process_group)
        finished, active = counts.tolist()
        if self._throws and finished and active:
            raise RuntimeError("at least one rank exhausted its inputs before the others, so all of them stop")
        return active

    @staticmethod
    def notify_join_context(joinable: Joinable) -> None:
        """Tell the ranks that have finished that this one begins another step."""
        if joinable._join and joinable is joinable._join._joinables[0]:
            joinable._join._count_active(True)
