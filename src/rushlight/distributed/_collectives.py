"""Operations on tensors that every rank of a group calls.

Each returns a `Work` if `async_op` is set. On a rank outside the group, it warns and does nothing.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

from .._core import Tensor
from . import _reductions
from ._groups import ProcessGroup, for_members
from ._reductions import ReduceOp, check_op
from ._staging import Stage, bare, check_tensors
from ._work import Steps

Group = Any  # A `ProcessGroup`, or None for all ranks.
ByRank = Mapping[int, Tensor]


def _contents(tensor: Tensor) -> str:
    return f"{tensor.numel()} elements of {tensor.dtype}"


def _reduce(name: str, tensor: Tensor, op: ReduceOp, group: ProcessGroup, root: int | None, async_op: bool) -> Any:
    check_tensors(name, (tensor,))
    check_op(name, op, tensor.dtype)
    stage = group._stage(name)
    vector = stage.for_writing(tensor if root in (None, group.rank()) else bare(tensor).clone(), is_read=True)
    call = f"{name}({op.name}) of {_contents(tensor)}" + ("" if root is None else f" to rank {root}")
    return group._collective(call, _reductions.all_reduce(group._channel, vector, op), stage, [tensor], async_op)


def _reduce_sparse(tensor: Tensor, op: ReduceOp, group: ProcessGroup, async_op: bool) -> Any:
    check_tensors("all_reduce", (tensor._values(),))
    check_op("all_reduce", op, tensor.dtype)
    if op not in (ReduceOp.SUM, ReduceOp.AVG):
        raise ValueError(f"all_reduce(): a sparse tensor takes SUM or AVG, not {op.name}")
    form = f"{list(tensor.shape)} of {tensor.dtype} with {tensor.sparse_dim()} sparse dimensions"
    stage = group._stage("all_reduce")
    steps = _reductions.all_reduce_sparse(group._channel, tensor, op, stage)
    return group._collective(f"all_reduce({op.name}) of {form}", steps, stage, [tensor], async_op)


@for_members
def all_reduce(tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: Group = None, async_op: bool = False) -> Any:
    """Replace `tensor` on every rank by the combination of all of them. A COO tensor takes `SUM` and `AVG`."""
    if isinstance(tensor, Tensor) and tensor.is_sparse:
        return _reduce_sparse(tensor, op, group, async_op)
    return _reduce("all_reduce", tensor, op, group, None, async_op)


@for_members
def reduce(
    tensor: Tensor,
    dst: int | None = None,
    op: ReduceOp = ReduceOp.SUM,
    group: Group = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Any:
    """Like `all_reduce`, but only the tensor of the rank `dst` changes."""
    return _reduce("reduce", tensor, op, group, group._place("dst", dst, group_dst), async_op)


@for_members
def broadcast(
    tensor: Tensor, src: int | None = None, group: Group = None, async_op: bool = False, group_src: int | None = None
) -> Any:
    """Copy `tensor` from the rank `src` to the others."""
    check_tensors("broadcast", (tensor,))
    root, stage = group._place("src", src, group_src), group._stage("broadcast")
    vector = stage.for_reading(tensor) if root == group.rank() else stage.for_writing(tensor)
    call = f"broadcast of {_contents(tensor)} from rank {root}"
    return group._collective(call, group._channel.broadcast(vector, root), stage, [tensor], async_op)


@for_members
def barrier(
    group: Group = None,
    async_op: bool = False,
    device_ids: Sequence[int] | None = None,
    timeout: timedelta | None = None,
) -> Any:
    """Wait until every rank has come here. It needs no device, whichever `device_ids` names."""
    return group._collective("barrier", (), group._stage("barrier"), [], async_op, timeout=timeout)


def _by_rank(name: str, tensors: Sequence[Tensor] | None, group: ProcessGroup, root: int | None = None) -> ByRank:
    """One tensor for each rank. If there is a `root`, it alone has them."""
    if root not in (None, group.rank()):
        if tensors:
            raise ValueError(f"{name}(): only the rank {root} may give a list of tensors")
        return {}
    if not isinstance(tensors, list | tuple):
        error = ValueError if tensors is None else TypeError
        raise error(f"{name}(): expected a list of tensors, not {type(tensors).__name__}")
    if len(tensors) != group.size():
        raise RuntimeError(f"{name}(): the list has {len(tensors)} tensors, but the group has {group.size()} ranks")
    return dict(enumerate(tensors))


def _check_dtypes(name: str, tensors: Sequence[Tensor]) -> None:
    check_tensors(name, tensors)
    if len(dtypes := {tensor.dtype for tensor in tensors}) > 1:
        raise ValueError(f"{name}(): the tensors must have one dtype, not {' and '.join(sorted(map(str, dtypes)))}")


def _route(
    call: str,
    group: ProcessGroup,
    stage: Stage,
    sent: ByRank,
    received: ByRank,
    steps: Steps,
    results: list[Tensor],
    async_op: bool,
) -> Any:
    """Start a collective in which `sent[b]` of the rank `a` must be as long as `received[a]` of the rank `b`."""
    rank = group.rank()
    # Over all ranks, each message is counted once for and once against.
    balance = sum(hash((rank, peer, each.numel())) for peer, each in sent.items())
    balance -= sum(hash((peer, rank, each.numel())) for peer, each in received.items())

    def details() -> str:
        sizes = [{peer: each.numel() for peer, each in side.items()} for side in (sent, received)]
        return f", in which it sends {sizes[0]} and receives {sizes[1]} elements, by rank"

    return group._collective(call, steps, stage, results, async_op, balance, details)


def _exchange(
    name: str, sent: ByRank, received: ByRank, group: ProcessGroup, async_op: bool, whole: Tensor | None = None
) -> Any:
    """Every collective that only moves tensors. `whole` is the result, if `received` holds its parts."""
    tensors = [*sent.values(), *received.values()]
    _check_dtypes(name, tensors)
    stage, results = group._stage(name), list(received.values()) if whole is None else [whole]
    incoming = {peer: stage.for_writing(each) for peer, each in received.items()}
    staged = {each: stage.for_reading(each) for each in set(sent.values())}
    outgoing = {peer: staged[each] for peer, each in sent.items()}
    steps = group._channel.exchange(outgoing, incoming)
    return _route(f"{name} of {tensors[0].dtype}", group, stage, sent, received, steps, results, async_op)


def _to_all(tensor: Tensor, group: ProcessGroup) -> ByRank:
    return dict.fromkeys(range(group.size()), tensor)


def _parts(name: str, whole: Tensor, group: ProcessGroup, sizes: Sequence[int] | None = None) -> ByRank:
    """One part for each rank, cut along the first dimension."""
    check_tensors(name, (whole,))
    whole, count = bare(whole), group.size()
    if not whole.ndim or (name != "all_to_all" and whole.is_contiguous()):
        whole = whole.view(-1)
    if sizes is None or not len(sizes):
        if len(whole) % count:
            raise RuntimeError(f"{name}(): the shape {list(whole.shape)} cannot be cut evenly among {count} ranks")
        sizes = [len(whole) // count] * count
    if len(sizes) != count or sum(sizes) != len(whole):
        raise RuntimeError(
            f"{name}(): the sizes {list(sizes)} do not cut the shape {list(whole.shape)} among {count} ranks"
        )
    return dict(enumerate(whole.split([int(size) for size in sizes])))


@for_members
def all_gather(tensor_list: Sequence[Tensor], tensor: Tensor, group: Group = None, async_op: bool = False) -> Any:
    """Fill `tensor_list` with every rank's `tensor`. Their sizes may differ."""
    return _exchange("all_gather", _to_all(tensor, group), _by_rank("all_gather", tensor_list, group), group, async_op)


@for_members
def all_gather_single(output_tensor: Tensor, input_tensor: Tensor, group: Group = None, async_op: bool = False) -> Any:
    """Fill `output_tensor` with every rank's `input_tensor`, joined or stacked along the first dimension."""
    received = _parts("all_gather", output_tensor, group)
    return _exchange("all_gather", _to_all(input_tensor, group), received, group, async_op, output_tensor)


@for_members
def gather(
    tensor: Tensor,
    gather_list: Sequence[Tensor] | None = None,
    dst: int | None = None,
    group: Group = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Any:
    """Fill `gather_list` on the rank `dst`, by default the first, with every rank's `tensor`."""
    root = group._place("dst", dst, group_dst, default=0)
    return _exchange("gather", {root: tensor}, _by_rank("gather", gather_list, group, root), group, async_op)


@for_members
def scatter(
    tensor: Tensor,
    scatter_list: Sequence[Tensor] | None = None,
    src: int | None = None,
    group: Group = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> Any:
    """Fill each rank's `tensor` from its place in `scatter_list` on the rank `src`, by default the first."""
    root = group._place("src", src, group_src, default=0)
    return _exchange("scatter", _by_rank("scatter", scatter_list, group, root), {root: tensor}, group, async_op)


@for_members
def all_to_all(
    output_tensor_list: Sequence[Tensor],
    input_tensor_list: Sequence[Tensor],
    group: Group = None,
    async_op: bool = False,
) -> Any:
    """Send one tensor to each rank, and receive one from each."""
    sent, received = (_by_rank("all_to_all", each, group) for each in (input_tensor_list, output_tensor_list))
    return _exchange("all_to_all", sent, received, group, async_op)


@for_members
def all_to_all_single(
    output: Tensor,
    input: Tensor,
    output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None,
    group: Group = None,
    async_op: bool = False,
) -> Any:
    """`all_to_all` between parts of the first dimension, which are equal unless their sizes are given."""
    sent = _parts("all_to_all", input, group, input_split_sizes)
    received = _parts("all_to_all", output, group, output_split_sizes)
    return _exchange("all_to_all", sent, received, group, async_op, output)


def _reduce_scatter(output: Tensor, sent: ByRank, op: ReduceOp, group: ProcessGroup, async_op: bool) -> Any:
    name = "reduce_scatter"
    _check_dtypes(name, [output, *sent.values()])
    check_op(name, op, output.dtype)
    stage = group._stage(name)
    out = stage.for_writing(output)
    steps = _reductions.reduce_scatter(group._channel, out, list(map(stage.for_reading, sent.values())), op)
    call = f"{name}({op.name}) of {output.dtype}"
    return _route(call, group, stage, sent, _to_all(output, group), steps, [output], async_op)


@for_members
def reduce_scatter(
    output: Tensor,
    input_list: Sequence[Tensor],
    op: ReduceOp = ReduceOp.SUM,
    group: Group = None,
    async_op: bool = False,
) -> Any:
    """Fill each rank's `output` with the combination of what all ranks have at its place in `input_list`."""
    return _reduce_scatter(output, _by_rank("reduce_scatter", input_list, group), op, group, async_op)


@for_members
def reduce_scatter_single(
    output: Tensor, input: Tensor, op: ReduceOp = ReduceOp.SUM, group: Group = None, async_op: bool = False
) -> Any:
    """`reduce_scatter` from equal parts of the first dimension of `input`."""
    return _reduce_scatter(output, _parts("reduce_scatter", input, group), op, group, async_op)


all_gather_into_tensor, reduce_scatter_tensor = all_gather_single, reduce_scatter_single
