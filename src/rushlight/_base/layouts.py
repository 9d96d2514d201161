"""The names for how a tensor's elements are arranged in memory."""

from __future__ import annotations


class _Constant:
    def __init__(self, name: str) -> None:
        self._name = name

    def __repr__(self) -> str:
        return f"torch.{self._name}"

    def __reduce__(self) -> str:
        return self._name


class layout(_Constant):
    """A scheme for storing elements."""

    __module__ = "rushlight"


class memory_format(_Constant):
    """An order of dimensions in memory."""

    __module__ = "rushlight"

    def _order(self, ndim: int) -> tuple[int, ...]:
        """The dimensions from the outermost to the innermost."""
        if self is contiguous_format:
            return tuple(range(ndim))
        if self is preserve_format:
            raise RuntimeError(f"{self} names no order by itself")
        wanted = 4 if self is channels_last else 5
        if ndim != wanted:
            raise RuntimeError(f"{self} is for tensors of {wanted} dimensions, not {ndim}")
        return (0, *range(2, ndim), 1)


strided = layout("strided")
sparse_coo = layout("sparse_coo")
sparse_csr = layout("sparse_csr")
sparse_csc = layout("sparse_csc")
sparse_bsr = layout("sparse_bsr")
sparse_bsc = layout("sparse_bsc")
contiguous_format = memory_format("contiguous_format")
preserve_format = memory_format("preserve_format")
channels_last = memory_format("channels_last")
channels_last_3d = memory_format("channels_last_3d")


def memory_order(given: object, ndim: int) -> tuple[int, ...]:
    if not isinstance(given, memory_format):
        raise TypeError(f"expected a memory format, got {type(given).__name__}")
    return given._order(ndim)


__all__ = [
    "channels_last",
    "channels_last_3d",
    "contiguous_format",
    "layout",
    "memory_format",
    "preserve_format",
    "sparse_bsc",
    "sparse_bsr",
    "sparse_coo",
    "sparse_csc",
    "sparse_csr",
    "strided",
]
