"""Messages from one rank to another. Those with one tag arrive in the order of sending."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from datetime import timedelta

from .._core import Tensor
from ._collectives import Group
from ._groups import ProcessGroup, for_members, get_global_rank, resolve
from ._staging import check_tensors
from ._work import Steps, Work, launch


def _start(name: str, tensor: Tensor, group: ProcessGroup, peer: int | None, tag: int, async_op: bool) -> Work:
    """With `peer` None, a message from any rank will do."""
    check_tensors(name, (tensor,))
    if not 0 <= tag <= group._channel.largest_tag:
        raise ValueError(f"{name}(): the tag must lie between 0 and {group._channel.largest_tag}, not {tag}")
    stage, is_sent = group._stage(name), name == "send"
    vector = stage.for_reading(tensor) if is_sent else stage.for_writing(tensor)

    def steps() -> Steps:
        sender = yield from (group._channel.send if is_sent else group._channel.receive)(vector, peer, tag)  # type: ignore[arg-type]
        stage.store()
        return sender

    def describe() -> str:
        other = "any rank" if peer is None else f"rank {group._ranks[peer]}"
        return f"on rank {group._job.rank}, {name} {'to' if is_sent else 'from'} {other} with the tag {tag}"

    def absent() -> Collection[int]:
        peers = set(group._ranks) - {group._job.rank} if peer is None else {group._ranks[peer]}
        return peers if peers <= group._job.departed() else ()

    work = Work(steps(), [tensor], group._timeout, describe, absent)
    return launch(work, work, async_op)


def _sender(group: ProcessGroup, src: int | None, group_src: int | None) -> int | None:
    return None if src is None and group_src is None else group._place("src", src, group_src)


@for_members
def isend(
    tensor: Tensor, dst: int | None = None, group: Group = None, tag: int = 0, group_dst: int | None = None
) -> Work:
    """Start to send `tensor` to the rank `dst`."""
    return _start("send", tensor, group, group._place("dst", dst, group_dst), tag, True)


@for_members
def irecv(
    tensor: Tensor, src: int | None = None, group: Group = None, tag: int = 0, group_src: int | None = None
) -> Work:
    """Start to fill `tensor` from the rank `src`, or from any."""
    return _start("recv", tensor, group, _sender(group, src, group_src), tag, True)


@for_members
def send(
    tensor: Tensor, dst: int | None = None, group: Group = None, tag: int = 0, group_dst: int | None = None
) -> None:
    """Send `tensor` to the rank `dst`, and return when it may be written again."""
    peer = group._place("dst", dst, group_dst)
    if peer == group.rank():
        raise ValueError("send(): a rank cannot wait on a message to itself; use isend()")
    _start("send", tensor, group, peer, tag, False)


@for_members
def recv(
    tensor: Tensor, src: int | None = None, group: Group = None, tag: int = 0, group_src: int | None = None
) -> int:
    """Fill `tensor` from the rank `src`, or from any, and return the sender."""
    work = _start("recv", tensor, group, _sender(group, src, group_src), tag, False)
    return get_global_rank(group, work.source_rank())


class P2POp:
    """A call of `isend` or `irecv`, for `batch_isend_irecv` to make."""

    def __init__(
        self,
        op: Callable[..., Work],
        tensor: Tensor,
        peer: int | None = None,
        group: Group = None,
        tag: int = 0,
        group_peer: int | None = None,
    ) -> None:
        if op not in (isend, irecv):
            raise ValueError(f"P2POp(): op must be isend or irecv, not {op!r}")
        self.op, self.tensor, self.group, self.tag = op, tensor, resolve(group), tag
        self.group_peer = self.group._place("peer", peer, group_peer)
        self.peer = get_global_rank(self.group, self.group_peer)


def batch_isend_irecv(p2p_op_list: Sequence[P2POp]) -> list[Work]:
    """Start several messages."""
    return [each.op(each.tensor, each.peer, each.group, each.tag) for each in p2p_op_list]


@for_members
def monitored_barrier(
    group: Group = None, timeout: timedelta | float | None = None, wait_all_ranks: bool = False
) -> None:
    """A barrier whose error, on the group's first rank, names all the ranks that have not come."""
    limit = timedelta(seconds=timeout) if isinstance(timeout, int | float) else timeout
    group._job.roll_call("monitored_barrier", group._ranks, limit or group._timeout)
