"""The devices that can hold tensors, each with its kernels."""

from __future__ import annotations

from typing import Any

from .. import _core
from .._hooks import hook
from . import cpu
from .device import CPU, META, device, get_default_device
from .interface import Kernels


class DeviceUnavailableError(RuntimeError, AssertionError):
    """Programs catch either of these when they probe for a GPU."""


# The native core expects the CPU first.
KERNELS: dict[device, Any] = {CPU: cpu, META: Kernels()}
BY_NAME = {place.type: place for place in KERNELS}
for _place, _kernels in KERNELS.items():
    _core.register_device(_place, _kernels)


@hook
def resolve_device(given: device | str | int | None) -> device:
    """The registered device that `given` names. None names the default one."""
    if isinstance(given, str) and given in BY_NAME:
        return BY_NAME[given]
    place = get_default_device() if given is None else given if isinstance(given, device) else device(given)
    if place.type not in BY_NAME:
        raise DeviceUnavailableError(
            f"the device '{place}' is not available: this Rushlight has no {place.type.upper()} back end. "
            "Use 'cpu', or choose by torch.cuda.is_available()"
        )
    return BY_NAME[place.type]
