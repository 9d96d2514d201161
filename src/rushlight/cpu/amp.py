"""The older spellings of `amp` for "cpu"."""

from __future__ import annotations

from typing import Any

from .. import amp as _amp
from .._base.dtypes import bfloat16
from .._base.typing import DType

__all__ = ["GradScaler", "autocast"]


class autocast(_amp.autocast):
    """`amp.autocast("cpu", ...)`."""

    def __init__(self, enabled: bool = True, dtype: DType = bfloat16, cache_enabled: bool = True) -> None:
        super().__init__("cpu", dtype, enabled, cache_enabled)


class GradScaler(_amp.GradScaler):
    """`amp.GradScaler("cpu", ...)`."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__("cpu", *arguments, **keywords)
