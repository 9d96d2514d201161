"""The order of a tensor's dimensions in memory."""

from __future__ import annotations

from typing import Any

from ..._base.layouts import channels_last, channels_last_3d, contiguous_format, memory_format, memory_order
from ..._base.typing import Ints, Tensor
from ..._dispatch.definitions import composite
from ..._dispatch.rules import AS_IT_IS

FORMATS = (contiguous_format, channels_last, channels_last_3d)


@composite(function=False, quantized=AS_IT_IS)
def dim_order(input: Tensor, *, ambiguity_check: Any = False) -> Ints:
    """The dimensions from the outermost in memory to the innermost.

    With `ambiguity_check=True` it raises if the strides allow several orders. With a list of memory formats, it also
    accepts a tensor that is in exactly one of them.
    """
    candidates = [] if isinstance(ambiguity_check, bool) else ambiguity_check
    if not isinstance(candidates, list) or not all(isinstance(each, memory_format) for each in candidates):
        raise TypeError(f"ambiguity_check must be a bool or a list of memory formats, not {ambiguity_check!r}")
    shape, strides = input.shape, [abs(stride) for stride in input.stride()]
    formats = [each for each in candidates or FORMATS if input.is_contiguous(each)]
    is_unique = 1 not in shape and 0 not in strides and len(set(strides)) == len(strides)
    if ambiguity_check is not False and not is_unique and not (candidates and len(formats) == 1):
        raise RuntimeError(f"the shape {list(shape)} with strides {strides} fits more than one order")
    # A tensor in both the contiguous and a channels-last format is told by its strides.
    if len(formats) == 1:
        return memory_order(formats[0], input.ndim)
    # Broadcast dimensions keep their places.
    moved = iter(sorted((dim for dim, step in enumerate(strides) if step), key=lambda at: (-strides[at], -shape[at])))
    return tuple(next(moved) if stride else dim for dim, stride in enumerate(strides))
