"""Combining the ranks' vectors element by element.

MPI adds the dtypes that it knows. For the rest, each rank folds one part with our own kernels, so short floats are
rounded once, a NaN wins a maximum, and all ranks end with the same bits.
"""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum
from functools import reduce
from typing import TYPE_CHECKING

from .. import _core
from .._base.dtypes import int64
from .._base.scopes import Setting
from .._base.typing import DType
from .._core import Tensor
from .._ops.memory.data import tensor as from_data
from .._ops.sparse.constructors import sparse_coo_tensor
from ._staging import Stage
from ._work import Steps

if TYPE_CHECKING:
    from ._channel import Channel

FOLDED_PIECE = 1 << 20  # Bytes for each rank.


class ReduceOp(Enum):
    """How the ranks' elements are combined. `AVG` rounds integers towards zero."""

    SUM, AVG, PRODUCT, MIN, MAX, BAND, BOR, BXOR = range(8)


ReduceOp.RedOpType = ReduceOp  # type: ignore[attr-defined]

METHODS = {
    "SUM": "add", "AVG": "add", "PRODUCT": "mul", "MIN": "minimum", "MAX": "maximum",
    "BAND": "bitwise_and", "BOR": "bitwise_or", "BXOR": "bitwise_xor",
}  # fmt: skip


def check_op(name: str, op: ReduceOp, dtype: DType) -> None:
    if not isinstance(op, ReduceOp):
        raise TypeError(f"{name}(): op must be a ReduceOp, not {op!r}")
    if (
        (op in (ReduceOp.MIN, ReduceOp.MAX) and dtype.is_complex)
        or (op.name.startswith("B") and dtype._is_inexact)
        or (op is ReduceOp.AVG and not dtype._category)
    ):
        raise (ValueError if dtype.is_complex else RuntimeError)(f"{name}(): {op} cannot be used on {dtype}")


def _averaged(total: Tensor, op: ReduceOp, count: int) -> Tensor:
    if op is not ReduceOp.AVG:
        return total
    return total.div_(count, rounding_mode=None if total.dtype._is_inexact else "trunc")


def reduce_scatter(channel: Channel, out: Tensor, parts: Sequence[Tensor], op: ReduceOp) -> Steps:
    """Fold every rank's `parts[channel.rank]` into `out`, which may be this rank's."""
    received = {peer: _core.empty_like(out, out.dtype, out.device) for peer in range(channel.size)}
    del received[channel.rank]
    yield from channel.exchange(dict(enumerate(parts)), received)
    terms = (received.get(peer, parts[peer]).to(out.dtype._computed_as) for peer in range(channel.size))
    total = reduce(getattr(Tensor, METHODS[op.name]), terms)
    out.copy_(_averaged(total, op, channel.size) if channel.size > 1 else total)


def all_reduce(channel: Channel, vector: Tensor, op: ReduceOp) -> Steps:
    if op in (ReduceOp.SUM, ReduceOp.AVG) and channel.can_sum(vector):
        yield from channel.sum(vector)
        _averaged(vector, op, channel.size)
        return
    for piece in vector.split(FOLDED_PIECE // vector.dtype.itemsize * channel.size):
        parts = dict(enumerate(piece.tensor_split(channel.size)))
        own = parts[channel.rank]
        yield from reduce_scatter(channel, own, list(parts.values()), op)
        del parts[channel.rank]
        yield from channel.exchange(dict.fromkeys(parts, own), parts)


def _join(channel: Channel, own: Tensor, counts: list[int], stage: Stage) -> Steps:
    """Returns every rank's `own`, joined in order along the first dimension, where they have so many slices."""
    sent = stage.for_reading(own)
    whole = sent.new_empty((sum(counts), *own.shape[1:]))
    received = {peer: part.view(-1) for peer, part in enumerate(whole.split(counts))}
    yield from channel.exchange(dict.fromkeys(received, sent), received)
    return whole.to(own.device)


def all_reduce_sparse(channel: Channel, tensor: Tensor, op: ReduceOp, stage: Stage) -> Steps:
    """Every rank gets the stored elements of all, and adds them up in the same order."""
    own = tensor.detach().coalesce()
    count = from_data([own._nnz()], dtype=int64, device="cpu")
    counts = (yield from _join(channel, count, [1] * channel.size, stage)).tolist()
    indices = yield from _join(channel, own._indices().T, counts, stage)
    values = yield from _join(channel, own._values(), counts, stage)
    # Steps run in inference mode, and the tensor must not be left with parts that were made in it.
    with Setting(_core.thread_state, inference=tensor.is_inference(), grad_enabled=False):
        total = sparse_coo_tensor(indices.T, values.to(values.dtype._computed_as), tensor.shape).coalesce()
        tensor.copy_(_averaged(total, op, channel.size).to(tensor.dtype))
