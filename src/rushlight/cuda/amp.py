"""The older spellings of `amp` for "cuda"."""

from __future__ import annotations

from functools import partial
from typing import Any

from .. import amp as _amp
from .._base.dtypes import float16
from .._base.typing import DType

__all__ = ["GradScaler", "autocast", "custom_bwd", "custom_fwd"]

custom_fwd = partial(_amp.custom_fwd, device_type="cuda")
custom_fwd.__doc__ = '`amp.custom_fwd` for "cuda".'
custom_bwd = partial(_amp.custom_bwd, device_type="cuda")
custom_bwd.__doc__ = '`amp.custom_bwd` for "cuda".'


class autocast(_amp.autocast):
    """`amp.autocast("cuda", ...)`."""

    def __init__(self, enabled: bool = True, dtype: DType = float16, cache_enabled: bool = True) -> None:
        super().__init__("cuda", dtype, enabled, cache_enabled)


class GradScaler(_amp.GradScaler):
    """`amp.GradScaler("cuda", ...)`."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__("cuda", *arguments, **keywords)
