"""Intel's Math Kernel Library, which Rushlight does not use."""

from ._flags import is_available

__all__ = ["is_available"]
