"""Running averages that are stored as short floats, where a small step towards the newest value would round away.

Each has a float32 twin that takes the steps. The twin lasts until the average is freed, or written by anything else.
"""

from __future__ import annotations

import weakref

from ..._base.typing import Tensor

# By the id of the average: a reference that removes the entry, its version when it was stored, and the twin.
_twins: dict[int, tuple[weakref.ref[Tensor], int, Tensor]] = {}


def unrounded(average: Tensor) -> Tensor:
    """A tensor to update in place and hand to `store_rounded`. It is an alias if `average` is wide enough itself."""
    wide = average.detach().to(average.dtype._computed_as)
    _, version, twin = _twins.pop(id(average), (None, None, None))
    if twin is None or version != average._version or (twin.shape, twin.device) != (wide.shape, wide.device):
        return wide
    # A write through `data` leaves the version alone.
    return twin.where(twin.to(average.dtype) == average, wide) if wide.dtype is not average.dtype else wide


def store_rounded(average: Tensor, updated: Tensor) -> None:
    if updated.dtype is not average.dtype:
        average.copy_(updated)
        key, forget = id(average), _twins.pop
        _twins[key] = weakref.ref(average, lambda _: forget(key, None)), average._version, updated


def move_towards(average: Tensor, newest: Tensor, share: float) -> None:
    """`average.lerp_(newest, share)`."""
    if average.dtype._computed_as is average.dtype:
        average.lerp_(newest if newest.dtype is average.dtype else newest.to(average.dtype), share)
    else:
        store_rounded(average, unrounded(average).lerp_(newest, share))
