"""Many tensors as one message."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import chain, repeat
from typing import Any

from .. import _core
from .._base.dtypes import int64
from .._core import Tensor
from .._ops.sparse.constructors import sparse_coo_tensor
from ._collectives import Group, broadcast
from ._groups import get_rank
from ._staging import bare, check_tensors

MEBIBYTE = 1 << 20


def in_runs(tensors: Iterable[Tensor], limits: Sequence[float]) -> list[list[Tensor]]:
    """Lists of one dtype and device, each ending once it has its limit in bytes. The last limit holds for the rest."""
    limit_of_next = chain(limits, repeat(limits[-1]))
    full: list[list[Tensor]] = []
    filling: dict[Any, tuple[list[Tensor], float]] = {}  # For each kind, a run and the bytes that it has room for.
    for tensor in tensors:
        kind = tensor.dtype, tensor.device
        run, room = filling.pop(kind) if kind in filling else ([], next(limit_of_next))
        run.append(tensor)
        room -= tensor.nbytes
        if room > 0:
            filling[kind] = run, room
        else:
            full.append(run)
    return full + [run for run, _ in filling.values()]


def room_for(run: Sequence[Tensor]) -> Tensor:
    return _core.empty((sum(tensor.numel() for tensor in run),), run[0].dtype, run[0].device)


def carve(vector: Tensor, run: Sequence[Tensor]) -> list[Tensor]:
    """Parts of `vector` in the shapes of `run`."""
    parts = vector.split([tensor.numel() for tensor in run])
    return [bare(part.view(tensor.shape)) for part, tensor in zip(parts, run, strict=True)]


def broadcast_all(tensors: Sequence[Tensor], root: int, group: Group) -> None:
    """Copy tensors from a rank, counted within the group. The small ones travel together."""
    check_tensors("broadcast", tensors)
    small: list[Tensor] = []
    for tensor in map(bare, tensors):
        if tensor.nbytes < MEBIBYTE // 4:
            small.append(tensor)
        else:
            broadcast(tensor, group=group, group_src=root)
    is_root = get_rank(group) == root
    for run in in_runs(small, [16 * MEBIBYTE]):
        vector = room_for(run)
        pairs = zip(carve(vector, run), run, strict=True)
        if is_root:
            for part, tensor in pairs:
                part.copy_(tensor)
        broadcast(vector, group=group, group_src=root)
        if not is_root:
            for part, tensor in pairs:
                tensor.copy_(part)


class GradBucket:
    """The gradients of some parameters in one vector, as a communication hook gets them."""

    def __init__(self, index: int, parameters: list[Tensor], is_last: bool) -> None:
        self._index, self._parameters, self._is_last = index, parameters, is_last
        self._make_room()

    def _make_room(self) -> None:
        self._buffer = self._home = room_for(self._parameters)
        self._parts: list[Any] = carve(self._home, self._parameters)

    def _check(self, grad: Tensor) -> None:
        if grad._is_sparse_layout:
            raise RuntimeError(
                f"the gradient of a parameter of shape {list(grad.shape)} is sparse, which DistributedDataParallel "
                "expects only of an Embedding or an EmbeddingBag that had sparse=True when it was wrapped"
            )

    def _collect(self, is_absent: bool) -> None:
        """Take this rank's gradients. One that is absent has none."""
        for parameter, part in zip(self._parameters, self._parts, strict=True):
            if (grad := parameter.grad) is None or is_absent:
                part.zero_()
            elif grad is not part:
                self._check(grad)
                part.copy_(grad)

    def _deliver(self, used: set[Tensor], shares_memory: bool) -> None:
        """Give the averages to the parameters that any rank used."""
        for parameter, part in zip(self._parameters, self._parts, strict=True):
            grad = parameter.grad
            if parameter not in used or grad is part:
                continue
            if shares_memory:
                parameter.grad = part
            elif grad is None:
                parameter.grad = _core.empty_like(parameter, parameter.dtype, parameter.device).copy_(part)
            else:
                bare(grad).copy_(part)

    def index(self) -> int:
        """Its place in the order of sending."""
        return self._index

    def is_last(self) -> bool:
        """Whether it is sent last."""
        return self._is_last

    def buffer(self) -> Tensor:
        """The vector."""
        return self._buffer

    def set_buffer(self, buffer: Tensor) -> None:
        """Replace the vector, for the rest of this pass."""
        self._buffer = buffer

    def parameters(self) -> list[Tensor]:
        """The parameters."""
        return list(self._parameters)

    def gradients(self) -> list[Tensor]:
        """The parts of the vector, in the parameters' shapes."""
        return carve(self._buffer, self._parameters)


class SparseBucket(GradBucket):
    """The sparse gradient of one table, which is its own buffer and takes no room between passes."""

    def _make_room(self) -> None:
        self._parts = [None]

    def _check(self, grad: Tensor) -> None:
        if not grad.is_sparse or grad.sparse_dim() != 1:
            raise RuntimeError(
                f"a table of shape {list(grad.shape)} has sparse=True, but its gradient is not made of sparse rows; "
                "if another layer shares its weight, pass sparse=False"
            )

    def _collect(self, is_absent: bool) -> None:
        (table,) = self._parameters
        if (grad := table.grad) is None or is_absent:
            rows, values = table.new_empty((1, 0), dtype=int64), table.new_empty((0, *table.shape[1:]))
            grad = sparse_coo_tensor(rows, values, table.shape)
        self._check(grad)
        self._buffer = self._home = grad.clone()

    def _deliver(self, used: set[Tensor], shares_memory: bool) -> None:
        if self._parameters[0] in used:
            self._parameters[0].grad = self._home

    def gradients(self) -> list[Tensor]:
        """The gradient."""
        return [self._buffer]
