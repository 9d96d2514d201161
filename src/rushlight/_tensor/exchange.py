"""Sharing memory with other libraries by DLPack, in both directions."""

from __future__ import annotations

from typing import Any

from .. import _core
from .._base.typing import DeviceLike
from .._core import Tensor
from .._dispatch.shown import note_escape
from .._names.publish import method

DLPACK_CPU, DLPACK_CUDA = (1, 0), 2


def _exportable(tensor: Tensor, copy: bool | None) -> Tensor:
    if tensor._is_sparse_layout:
        raise BufferError(f"a tensor of the layout {tensor.layout} cannot be exported; use to_dense()")
    # Some consumers abort on a negative stride, and none can be told of a conjugation.
    note_escape(tensor, "to_dlpack")
    must_copy = min(tensor.stride(), default=0) < 0 or tensor._flips
    if tensor._flips and copy is False:
        raise BufferError("a conjugated or negated view is exported only as a copy")
    if must_copy and copy is False:
        raise BufferError(f"a tensor with the strides {list(tensor.stride())} is exported only as a copy")
    if tensor.is_meta or tensor.is_quantized:
        raise BufferError(f"a tensor of {tensor.dtype} on {tensor.device} cannot be exported")
    return tensor.detach().clone() if copy or must_copy else tensor


@method
def __dlpack__(
    self: Tensor,
    *,
    stream: Any = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    if self.requires_grad:
        raise BufferError("a tensor that requires gradients cannot be exported; use detach()")
    original, has_flags = self, max_version is not None and max_version[0] >= 1
    if self.is_cuda and dl_device == DLPACK_CPU and copy is not False:
        self, copy = self.cpu(), None
    is_elsewhere = dl_device is not None and dl_device != self.__dlpack_device__()
    if is_elsewhere or (stream not in (None, -1) and not self.is_cuda):
        raise BufferError(
            f"a tensor on {self.device} cannot be exported to the device {dl_device} on the stream {stream}"
        )
    exported = _exportable(self, copy)
    if copy is False and not has_flags and self.untyped_storage()._is_read_only:
        raise BufferError("read-only memory is shared only with a consumer that can be told so, by DLPack 1.0 or later")
    if self.is_cuda:
        from .._devices.cuda.exchange import hand_over

        hand_over(exported, stream)
    return _core.to_dlpack(exported, has_flags, exported is not original)


@method
def __dlpack_device__(self: Tensor) -> tuple[int, int]:
    if self.is_meta:
        raise ValueError(f"DLPack has no name for the device {self.device}")
    return DLPACK_CPU if self.is_cpu else (DLPACK_CUDA, self.get_device())


def to_dlpack(tensor: Tensor) -> Any:
    """A DLPack capsule that shares the tensor's memory. It can be used once."""
    return _core.to_dlpack(_exportable(tensor, None), False, False)


def from_dlpack(ext_tensor: Any, *, device: DeviceLike | None = None, copy: bool | None = None) -> Tensor:
    """A tensor that shares the memory of another library's array, or of a DLPack capsule."""
    capsule = ext_tensor
    if hasattr(ext_tensor, "__dlpack__"):
        kind, index = ext_tensor.__dlpack_device__()
        options = {}
        if kind == DLPACK_CUDA:
            from .._devices.cuda.exchange import name_stream

            options["stream"] = name_stream(index)
        newer = {"copy": False} if copy is False else {}
        try:
            capsule = ext_tensor.__dlpack__(max_version=(1, 0), **newer, **options)
        except TypeError:
            capsule = ext_tensor.__dlpack__(**options)  # The protocol's way to meet a producer from before version 1.
    shared = _core.from_dlpack(capsule)
    made = shared.to(device=device, copy=bool(copy))
    if copy is False and made is not shared:
        raise ValueError(f"from_dlpack(): moving to {device} needs a copy, but copy=False")
    return made
