"""Names for annotations."""

from __future__ import annotations

import os
from typing import IO, TypeAlias

from ._base.dtypes import dtype as _dtype  # noqa: F401
from ._core import Size, Tensor, UntypedStorage
from ._devices.device import device as _device

__all__ = ["Device", "FileLike", "Number", "Storage", "Tensor"]

Number: TypeAlias = int | float | bool
Device: TypeAlias = _device | str | int | None
FileLike: TypeAlias = str | os.PathLike[str] | IO[bytes]
Storage: TypeAlias = UntypedStorage
_size: TypeAlias = Size | list[int] | tuple[int, ...]
_int, _float, _bool = int, float, bool
