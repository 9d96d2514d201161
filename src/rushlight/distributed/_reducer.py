"""Averages gradients over the ranks, bucket by bucket, while the backward pass goes on.

Buckets leave in one order on every rank, each as soon as its gradients have arrived. When the pass ends, the rest
leave as they are, and the ranks tell one another which parameters they used.
"""

from __future__ import annotations

import weakref
from array import array
from collections.abc import Callable, Sequence
from typing import Any

from .. import _core
from .._base.dtypes import int32
from .._core import Tensor
from ..autograd._ending import ending
from ..autograd.grad_mode import no_grad
from ..futures import Future
from ._buckets import GradBucket, SparseBucket, in_runs
from ._collectives import all_reduce
from ._groups import ProcessGroup
from ._objects import broadcast_object_list
from ._reductions import ReduceOp
from ._work import advance


class Pass:
    """What has happened in one backward pass."""

    def __init__(self, buckets: Sequence[GradBucket], callbacks: object = None) -> None:
        self.callbacks = callbacks
        self.awaited = [set(bucket._parameters) for bucket in buckets]
        self.sent: list[Any] = []  # For each bucket, something to wait on.
        self.stale: set[int] = set()  # The buckets to which a gradient was added after they had left.


class Reducer:
    def __init__(self, group: ProcessGroup, limits: Sequence[float], shares_memory: bool, may_use_none: bool) -> None:
        self.group, self.limits = group._twin, limits
        self.shares_memory, self.may_use_none = shares_memory, may_use_none
        self.parameters: list[Tensor] = []
        self.sparse: set[Tensor] = set()  # The parameters whose gradients are sparse.
        self.hook: Callable[[GradBucket], Future[Tensor]] | None = None
        self.is_armed = False  # Whether the backward pass is to communicate.
        self.is_absent = False  # Whether this rank has run out of data, and only keeps the others company.
        self.scale = 1.0
        self.used: dict[Tensor, None] = {}  # Since the last average, in order of arrival.

    def add(self, parameters: list[Tensor]) -> None:
        self.parameters += parameters
        self._arrange(self.parameters[::-1])
        self.has_learnt_order = False
        arrive = weakref.WeakMethod(self._arrive)  # The hooks must end with the wrapper.
        for parameter in parameters:
            handle = parameter.register_post_accumulate_grad_hook(lambda leaf: arrive()(leaf))  # type: ignore[misc]
            weakref.finalize(self, handle.remove)

    def _arrange(self, order: list[Tensor]) -> None:
        runs = in_runs((each for each in order if each not in self.sparse), self.limits)
        runs += [[each] for each in order if each in self.sparse]
        self.buckets = [
            (SparseBucket if run[0] in self.sparse else GradBucket)(index, run, run is runs[-1])
            for index, run in enumerate(runs)
        ]
        self.places = {
            parameter: (bucket._index, part)
            for bucket in self.buckets
            for parameter, part in zip(bucket._parameters, bucket._parts, strict=True)
        }
        self.current = Pass(self.buckets)

    def rearm(self, grad: Tensor) -> None:
        """A hook for the results of a forward pass: every backward pass through them communicates."""
        if ending.accumulates:
            self.is_armed = True
            if self.may_use_none:
                self._enter()

    def _enter(self) -> Pass:
        if self.current.callbacks is not ending.callbacks:
            for sent in self.current.sent:  # Left by a pass that raised.
                sent.wait()
            self.current = Pass(self.buckets, ending.callbacks)
            ending.callbacks.append(self.finish)  # type: ignore[union-attr]
        return self.current

    def _arrive(self, parameter: Tensor) -> None:
        if parameter.grad is None:
            return
        current, (index, part) = self._enter(), self.places[parameter]
        self.used[parameter] = None
        current.awaited[index].discard(parameter)
        if index < len(current.sent):
            if parameter.grad is part:
                raise RuntimeError(
                    "a parameter got a second gradient while its first was being sent; use checkpoints with "
                    "use_reentrant=False, or gradient_as_bucket_view=False"
                )
            current.stale.add(index)
        while self.is_armed and len(current.sent) < len(self.buckets) and not current.awaited[len(current.sent)]:
            current.sent.append(self._send(self.buckets[len(current.sent)]))
        if current.sent:
            advance()

    @no_grad()
    def _send(self, bucket: GradBucket) -> Any:
        bucket._collect(self.is_absent)
        if self.hook is None:
            return all_reduce(bucket._home, ReduceOp.AVG, self.group, async_op=True)
        for earlier in self.current.sent[-1:]:
            earlier.wait()  # Its callbacks may start collectives, whose order must not depend on timing.
        bucket.set_buffer(bucket._home)
        return self.hook(bucket)

    def _receive(self, bucket: GradBucket, sent: Any, used: set[Tensor]) -> None:
        result = sent.wait()
        if self.hook and result is not bucket._home:
            if not isinstance(result, Tensor) or result.shape != bucket._home.shape:
                raise RuntimeError("a communication hook's future must hold one tensor of the shape of the buffer")
            bucket._home.copy_(result)
        if self.scale != 1 and not self.hook:
            bucket._home.mul_(self.scale)
        bucket._deliver(used, self.shares_memory)

    @no_grad()
    def finish(self) -> None:
        current, buckets = self.current, self.buckets
        if self.is_armed:
            for bucket in buckets[len(current.sent) :]:
                current.sent.append(self._send(bucket))
            for last in current.sent[-1:]:
                last.wait()
            used, stale = self._compare_notes()
            for bucket, sent, is_stale in zip(buckets, current.sent, stale, strict=True):
                self._receive(bucket, self._send(bucket) if is_stale else sent, used)
            if not self.has_learnt_order:
                self._learn_order()
            self.is_armed, self.used = False, {}
        self.current = Pass(self.buckets)

    def _compare_notes(self) -> tuple[set[Tensor], Sequence[int]]:
        """The parameters that any rank used, and for each bucket whether any rank must send it again."""
        counts = array("i", [parameter in self.used for parameter in self.parameters])
        counts.extend(index in self.current.stale for index in range(len(self.buckets)))
        all_reduce(_core.from_buffer(counts, int32), group=self.group)
        used = {parameter for parameter, count in zip(self.parameters, counts, strict=False) if count}
        return used, counts[len(self.parameters) :]

    def _learn_order(self) -> None:
        """Fill the buckets in the order in which the first rank's gradients came."""
        positions = {parameter: position for position, parameter in enumerate(self.parameters)}
        order = [positions[parameter] for parameter in self.used | dict.fromkeys(self.parameters[::-1])]
        broadcast_object_list(order, group=self.group, group_src=0)
        self._arrange([self.parameters[position] for position in order])
        self.has_learnt_order = True

    def stand_in(self) -> None:
        """Match the collectives of the other ranks' backward pass, with gradients of zero."""
        self.is_armed = self.is_absent = True
        self.used = {}
        self.finish()
        self.is_absent = False
