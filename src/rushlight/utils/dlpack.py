"""Sharing memory with other libraries through DLPack."""

from .._tensor.exchange import from_dlpack, to_dlpack

__all__ = ["from_dlpack", "to_dlpack"]
