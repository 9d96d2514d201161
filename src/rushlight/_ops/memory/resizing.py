"""Giving a tensor another shape or other memory."""

from __future__ import annotations

import warnings
from typing import Any

from ... import _core
from ..._base.layouts import memory_format, preserve_format
from ..._base.typing import Ints, Tensor
from ..._core import UntypedStorage
from ..._dispatch.definitions import composite
from ..._dispatch.rules import REPOINTS, RESIZES
from ..layers.images import has_channels_last, image_format
from .copies import empty_in_format


def _repoint(
    input: Tensor, source: Tensor | UntypedStorage, offset: int, shape: Ints, strides: Ints, writer: str
) -> Tensor:
    """Give `input` another geometry in the storage of `source`, which is enlarged if that reaches beyond it."""
    storage = Tensor.untyped_storage(source) if isinstance(source, Tensor) else source
    if 0 not in shape and len(shape) == len(strides):
        reach = sum((size - 1) * max(stride, 0) for size, stride in zip(shape, strides, strict=True))
        if (nbytes := min((offset + reach + 1) * input.dtype.itemsize, 2**63 - 1)) > storage.nbytes():
            # A geometry that is to be refused must not enlarge anything first.
            _core.view_storage(UntypedStorage(nbytes, device="meta"), input.dtype, shape, strides, offset)
            storage._grow(nbytes)
    if isinstance(source, Tensor):  # It may be conjugated or negated.
        _core.assign(input, _core.restride(source, shape, strides, offset))
    else:
        _core.assign(input, _core.view_storage(storage, input.dtype, shape, strides, offset))
    _core.count_write(input, writer)
    return input


@composite(batching=REPOINTS, takes_subclasses=True, sparse=RESIZES)
def resize_(input: Tensor, size: Ints, *, memory_format: memory_format | None = None) -> Tensor:
    """Change the shape, keeping the elements that lie first in memory. New elements are not initialised."""
    if size == input.shape and memory_format is None:
        return input
    if input.requires_grad:
        raise RuntimeError("a tensor that requires gradients cannot be resized")
    strides = empty_in_format(size, input.dtype, "meta", memory_format).stride()
    return _repoint(input, input, Tensor.storage_offset(input), size, strides, "resize_")


@composite(function=True, takes_subclasses=True, sparse=RESIZES)
def resize_as_(input: Tensor, the_template: Tensor, *, memory_format: memory_format | None = None) -> Tensor:
    """`resize_` to the shape of another tensor."""
    if memory_format is preserve_format:
        memory_format = image_format(the_template.ndim, has_channels_last(the_template))
    return resize_(input, the_template.shape, memory_format=memory_format)


@composite(batching=REPOINTS, takes_subclasses=True)
def set_(
    input: Tensor, source: Any = None, storage_offset: int = 0, size: Ints | None = None, stride: Ints | None = None
) -> Tensor:
    """Make the tensor show the memory of a storage or of another tensor."""
    if input.requires_grad and _core.is_grad_enabled():
        raise RuntimeError("a tensor that requires gradients can be re-pointed only under torch.no_grad()")
    source = (
        Tensor.new_empty(input, 0) if source is None else source.untyped() if hasattr(source, "untyped") else source
    )
    if not isinstance(source, Tensor | UntypedStorage):
        raise TypeError(f"expected a tensor or a storage, got {type(source).__name__}")
    if source.device != input.device or getattr(source, "dtype", input.dtype) is not input.dtype:
        raise RuntimeError(f"the source must be of {input.dtype} and on {input.device}, as the tensor is")
    if isinstance(source, Tensor):
        if size is None:
            size, stride = source.shape, source.stride()
        storage_offset += source.storage_offset()
    elif size is None:
        size = (source.nbytes() // input.dtype.itemsize - storage_offset,)
    return _repoint(
        input, source, storage_offset, size, stride or _core.empty(size, input.dtype, "meta").stride(), "set_"
    )


@composite(function=False)
def resize(input: Tensor, sizes: Ints) -> Tensor:
    """`reshape`, without the size -1."""
    warnings.warn("resize() is deprecated; use reshape()", stacklevel=2)
    if -1 in sizes:
        raise RuntimeError(f"every size must be given, but got {list(sizes)}")
    return input.reshape(sizes)


@composite(function=False)
def resize_as(input: Tensor, tensor: Tensor) -> Tensor:
    """`resize` to the shape of `tensor`."""
    return resize(input, tensor.shape)
