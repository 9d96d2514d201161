"""Collectives and messages on any objects, which travel pickled. Unpickling runs code, so ranks must trust each other.

A pickled tensor carries its own device, so `device` has nothing to decide.
"""

from __future__ import annotations

import pickle
from array import array
from collections.abc import Mapping
from typing import Any

from .. import _core
from .._base.dtypes import int64, uint8
from .._core import Tensor
from ._collectives import Group, _exchange, broadcast
from ._groups import ProcessGroup, for_members
from ._messages import recv, send


def _packed(value: Any) -> Tensor:
    return _core.from_buffer(pickle.dumps(value), uint8)


def _unpacked(packed: Tensor) -> Any:
    return pickle.loads(packed.untyped_storage())


def _count(number: int = 0) -> Tensor:
    return _core.from_buffer(array("q", [number]), int64)


def _room(count: Tensor) -> Tensor:
    return _core.empty((count.item(),), uint8, "cpu")


def _trade(name: str, sent: Mapping[int, Tensor], senders: range | list[int], group: ProcessGroup) -> list[Any]:
    counts = {peer: _count() for peer in senders}
    _exchange(name, {peer: _count(len(packed)) for peer, packed in sent.items()}, counts, group, False)
    received = {peer: _room(count) for peer, count in counts.items()}
    _exchange(name, sent, received, group, False)
    return list(map(_unpacked, received.values()))


def _check_list(name: str, given: Any, count: int) -> None:
    if not isinstance(given, list) or len(given) < count:
        raise ValueError(f"{name}(): expected a list with {count} places, not {given!r:.60}")


@for_members
def all_gather_object(object_list: list[Any], obj: Any, group: Group = None) -> None:
    """Fill `object_list` with every rank's `obj`."""
    ranks = range(group.size())
    _check_list("all_gather_object", object_list, len(ranks))
    object_list[: len(ranks)] = _trade("all_gather_object", dict.fromkeys(ranks, _packed(obj)), ranks, group)


@for_members
def gather_object(
    obj: Any, object_gather_list: Any = None, dst: int | None = None, group: Group = None, group_dst: int | None = None
) -> None:
    """Fill `object_gather_list` on the rank `dst`, by default the first, with every rank's `obj`."""
    root = group._place("dst", dst, group_dst, default=0)
    senders = range(group.size() if root == group.rank() else 0)
    if senders:
        _check_list("gather_object", object_gather_list, len(senders))
    for rank, value in enumerate(_trade("gather_object", {root: _packed(obj)}, senders, group)):
        object_gather_list[rank] = value


@for_members
def scatter_object_list(
    scatter_object_output_list: list[Any],
    scatter_object_input_list: Any = None,
    src: int | None = None,
    group: Group = None,
    group_src: int | None = None,
) -> None:
    """Put each rank's item of the input list of the rank `src`, by default the first, at the head of its output."""
    name, root = "scatter_object_list", group._place("src", src, group_src, default=0)
    receivers = range(group.size() if root == group.rank() else 0)
    _check_list(name, scatter_object_output_list, 1)
    if receivers:
        _check_list(name, scatter_object_input_list, len(receivers))
    sent = {rank: _packed(scatter_object_input_list[rank]) for rank in receivers}
    scatter_object_output_list[:1] = _trade(name, sent, [root], group)


def _refill(name: str, object_list: list[Any], packed: Tensor) -> None:
    objects = _unpacked(packed)
    if len(objects) != len(object_list):
        raise RuntimeError(f"{name}(): {len(objects)} objects came for a list of {len(object_list)}")
    object_list[:] = objects


@for_members
def broadcast_object_list(
    object_list: list[Any],
    src: int | None = None,
    group: Group = None,
    device: Any = None,
    group_src: int | None = None,
) -> None:
    """Copy the items of `object_list` from the rank `src`, by default the first, to the others."""
    root = group._place("src", src, group_src, default=0)
    is_root = root == group.rank()
    packed = _packed(list(object_list) if is_root else None)
    count = _count(len(packed))
    broadcast(count, group=group, group_src=root)
    if not is_root:
        packed = _room(count)
    broadcast(packed, group=group, group_src=root)
    if not is_root:
        _refill("broadcast_object_list", object_list, packed)


@for_members
def send_object_list(
    object_list: list[Any],
    dst: int | None = None,
    group: Group = None,
    device: Any = None,
    group_dst: int | None = None,
    use_batch: bool = False,
) -> None:
    """Send the items of `object_list` to the rank `dst`."""
    packed = _packed(list(object_list))
    for message in _count(len(packed)), packed:
        send(message, dst, group, group_dst=group_dst)


@for_members
def recv_object_list(
    object_list: list[Any],
    src: int | None = None,
    group: Group = None,
    device: Any = None,
    group_src: int | None = None,
    use_batch: bool = False,
) -> int:
    """Fill `object_list` from the rank `src`, or from any, and return the sender."""
    sender = recv(count := _count(), src, group, group_src=group_src)
    recv(packed := _room(count), sender, group)
    _refill("recv_object_list", object_list, packed)
    return sender
