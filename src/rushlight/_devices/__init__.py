"""The devices that can hold tensors, each with its kernels."""

from __future__ import annotations

from functools import cache
from typing import Any

from .. import _core
from .._base.errors import DeviceUnavailableError
from .._dispatch.callbacks import hook
from . import cpu
from .device import CPU, META, device, get_default_device
from .interface import Kernels

KERNELS: dict[device, Any] = {}
BY_NAME: dict[str, device] = {}


def register(place: device, kernels: Any) -> None:
    KERNELS[place], BY_NAME[str(place)] = kernels, place
    _core.register_device(place, kernels)


# The native core expects the CPU first.
register(CPU, cpu)
register(META, Kernels())


@cache
def _gpus() -> Any:
    from . import cuda

    return cuda


@hook
def resolve_device(given: device | str | int | None) -> device:
    """The registered device that `given` names. None names the default one."""
    if isinstance(given, str) and given in BY_NAME:
        return BY_NAME[given]
    place = get_default_device() if given is None else given if isinstance(given, device) else device(given)
    if place.type == "cuda":
        return _gpus().open_gpu(place.index).device
    if place.type not in BY_NAME:
        raise DeviceUnavailableError(
            f"the device '{place}' is not available: this Rushlight has no {place.type.upper()} back end. "
            "Use 'cpu', or choose by torch.cuda.is_available()"
        )
    return BY_NAME[place.type]
