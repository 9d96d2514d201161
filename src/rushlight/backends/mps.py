"""Apple's library for its GPUs, which Rushlight does not use."""

from ._flags import is_available

__all__ = ["is_available", "is_built", "is_macos_or_newer"]

is_built = is_available


def is_macos_or_newer(major: int, minor: int) -> bool:
    """Whether the library is in use on at least this version of macOS."""
    return False
