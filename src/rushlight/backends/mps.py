"""Apple's library for its GPUs, which Rushlight does not use."""

from ._flags import is_available

__all__ = ["is_available", "is_built"]

is_built = is_available
