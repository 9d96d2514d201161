"""Whether two tensors show some of the same memory, for calls that write several."""

from __future__ import annotations

from .. import _core
from .._base import dtypes as _dtypes
from .._core import Tensor


def _addresses(tensor: Tensor) -> range:
    first, end = tensor._layout.span()
    start = tensor.untyped_storage().data_ptr()
    return range(start + first * tensor.itemsize, start + end * tensor.itemsize)


def overlap(a: Tensor, b: Tensor) -> bool:
    if a.device is not b.device or a.is_meta or not a.numel() or not b.numel():
        return False
    spans = _addresses(a), _addresses(b)
    low, high = min(span.start for span in spans), max(span.stop for span in spans)
    if high - low >= sum(map(len, spans)):
        return False
    # They may still interleave, as two columns of one matrix do.
    mask = _core.empty((high - low,), _dtypes.bool, "cpu").zero_()

    def bytes_of(tensor: Tensor) -> Tensor:
        strides = [stride * tensor.itemsize for stride in tensor.stride()]
        return _core.restride(mask, (*tensor.shape, tensor.itemsize), (*strides, 1), tensor.data_ptr() - low)

    bytes_of(a).fill_(True)
    return bool(bytes_of(b).any())
