"""`python -m rushlight --info`: what a bug report should say about the installation."""

from __future__ import annotations

import os
import platform
import sys
from importlib.metadata import distributions

from ... import _core, cuda
from ..._base.errors import DeviceUnavailableError
from ..._base.threads import get_num_threads, usable_cores
from ...torch_version import __version__


def _gpus() -> str:
    try:
        cuda.init()
    except DeviceUnavailableError as error:
        return f"none: {error}"
    cards = map(cuda.get_device_properties, range(cuda.device_count()))
    return "; ".join(
        f"cuda:{at} is {card.name}, sm_{card.major}{card.minor}, {card.total_memory / 2**30:.1f} GiB"
        for at, card in enumerate(cards)
    )


def _installed(name: str) -> str:
    return next((each.version for each in distributions(name=name)), "not installed")


def describe() -> str:
    followed, _, own = __version__.partition("+rushlight.")
    settings = [f"{name}={value}" for name, value in os.environ.items() if name.startswith(("RUSHLIGHT_", "OMP_"))]
    facts = {
        "Rushlight": f"{own}, following PyTorch {followed}, in {os.path.dirname(_core.__file__)}",
        "Python": f"{platform.python_version()} ({platform.python_implementation()}), at {sys.executable}",
        "NumPy": _installed("numpy"),
        "Platform": platform.platform(),
        "Instruction set": f"{_core.cpu.instruction_set}, of {', '.join(_core.cpu.instruction_sets())}",
        "Threads": f"{get_num_threads()}, on {usable_cores()} usable cores",
        "Devices": ", ".join(["cpu", "meta", *(f"cuda:{at}" for at in range(cuda.device_count()))]),
        "GPUs": _gpus(),
        "Settings": " ".join(sorted(settings)) or "none",
    }
    return "\n".join(f"{name + ':':17}{fact}" for name, fact in facts.items())
