"""How the library runs here, as text. `python -m rushlight --info` says more."""

from . import _core
from ._base.threads import get_num_threads, usable_cores
from .torch_version import __version__

__all__ = ["parallel_info", "show"]


def show() -> str:
    """The version, and the instruction set that the kernels use."""
    return f"Rushlight {__version__}\n  - Instruction set: {_core.cpu.instruction_set}\n"


def parallel_info() -> str:
    """How many threads the kernels use."""
    return f"Threads: {get_num_threads()}, on {usable_cores()} usable cores\n"
