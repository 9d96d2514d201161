"""Reducing consecutive runs of slices."""

from __future__ import annotations

import math

from ..._base.typing import Number, Tensor
from ..._core import wrap_dim
from ..._dispatch.definitions import composite
from ..checks import as_indices, check_floating, happens
from ..shape.padding import constant_pad_nd

IDENTITIES = {"sum": 0, "mean": 0, "prod": 1, "max": -math.inf, "amax": -math.inf, "min": math.inf, "amin": math.inf}


def _bounds(data: Tensor, lengths: Tensor | None, offsets: Tensor | None, axis: int, unsafe: bool) -> Tensor:
    """Where each run starts, and the last one ends."""
    given = offsets if offsets is not None else lengths
    if given is None:
        raise RuntimeError("either lengths or offsets must be given")
    if given.ndim != axis + 1 or given.shape[:-1] != data.shape[:axis]:
        raise RuntimeError(f"runs of shape {list(given.shape)} do not fit axis {axis} of the shape {list(data.shape)}")
    bounds = as_indices(given) if offsets is not None else constant_pad_nd(as_indices(given).cumsum(-1), (1, 0))
    if happens(bounds.diff() < 0) or happens((bounds < 0) | (bounds > data.size(axis))):
        raise RuntimeError(f"the runs must follow one another within the {data.size(axis)} slices")
    if offsets is None and not unsafe and happens(bounds[..., -1] != data.size(axis)):
        raise RuntimeError(f"the lengths must add up to {data.size(axis)}")
    return bounds


@composite(method=False)
def segment_reduce(
    data: Tensor,
    reduce: str,
    *,
    lengths: Tensor | None = None,
    indices: Tensor | None = None,
    offsets: Tensor | None = None,
    axis: int = 0,
    unsafe: bool = False,
    initial: Number | None = None,
) -> Tensor:
    """The "sum", "mean", "prod", "max" or "min" of each run along `axis`, starting from `initial`.

    The runs have `lengths`, which must cover the axis unless `unsafe`, or lie between neighbouring `offsets`.
    """
    check_floating(data)
    if reduce not in IDENTITIES or indices is not None:
        raise RuntimeError(f"expected one of {list(IDENTITIES)}, and no indices; got {reduce!r}")
    axis = wrap_dim(axis, data.ndim)
    bounds, size, wide = _bounds(data, lengths, offsets, axis, unsafe), data.size(axis), data.dtype._computed_as
    # The slices before the first run and after the last go to a place of their own at either end.
    starts = bounds.new_zeros((*bounds.shape[:-1], size + 1)).scatter(-1, bounds, 1, reduce="add")
    after, count = (..., *[None] * (data.ndim - axis - 1)), bounds.size(-1) - 1
    places = starts[..., :size].cumsum(-1)[after].expand(data.shape)
    shape = (*data.shape[:axis], count + 2, *data.shape[axis + 1 :])
    result = data.new_full(shape, IDENTITIES[reduce] if initial is None else initial, dtype=wide)
    result = result.scatter_reduce(axis, places, data.to(wide), "sum" if reduce == "mean" else reduce)
    result = result.narrow(axis, 1, count)
    if reduce == "mean":
        result = result / bounds.diff().clamp(min=int(initial is not None))[after]
    return result.to(data.dtype, copy=True)
