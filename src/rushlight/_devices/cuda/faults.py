"""Errors that only a kernel can find. It notes them in host memory and carries on, so the GPU stays usable."""

from __future__ import annotations

import ctypes
import itertools
from typing import TYPE_CHECKING

from ..._core import running_operator

if TYPE_CHECKING:
    from .gpu import Gpu

# For a kernel that takes a `Fault` but cannot fail.
NO_FAULT = bytes(16)


class Faults:
    def __init__(self, gpu: Gpu) -> None:
        self._device = gpu.device
        self._address = gpu.context.allocate_pinned(5 * 8)
        # As `Fault::Record` in `faults.cuh`: whether it is claimed, the site, and three details.
        self._record = (ctypes.c_int64 * 5).from_address(self._address)
        self._record[:] = [0] * 5
        self._sites: dict[tuple[str | None, type[Exception], str], int] = {}
        self._latest_abort, self._serials = gpu.context.allocate(8), itertools.count(1)
        gpu.context.upload(self._latest_abort, self._address, 8, 0)
        gpu.context.finish_stream(0)

    def new_abort_flag(self) -> tuple[int, int]:
        """An `AbortFlag`, by which one kernel can stop a later one."""
        return self._latest_abort, next(self._serials)

    def site(self, error: type[Exception], message: str) -> tuple[int, int]:
        """The `Fault` through which a kernel raises `error`. The details that it reports fill the message's braces."""
        return self._address, self._sites.setdefault((running_operator(), error, message), len(self._sites) + 1)

    def raise_any(self) -> None:
        if site := self._record[1]:
            details = self._record[2:]
            self._record[1] = 0
            self._record[0] = 0
            operator, error, message = list(self._sites)[site - 1]
            culprit = f"{operator}(): " if operator else ""
            raise error(f"{culprit}{message.format(*details)} (found on {self._device} after the call had returned)")
