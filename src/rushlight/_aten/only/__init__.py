"""The operators that only ATen's names reach, or whose schemas are not the signatures of the public functions."""

from . import layers, views

__all__ = ["layers", "views"]
