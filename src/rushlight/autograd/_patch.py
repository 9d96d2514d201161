"""A gradient that touches only part of its tensor."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .._core import Tensor


class Patch:
    """A rule may return this in place of a gradient, so that many slices of one tensor do not each cost its whole size.

    `add_into` adds the gradient, in place, to a dense tensor with the input's shape and dtype.
    """

    __slots__ = ("add_into",)

    def __init__(self, add_into: Callable[[Tensor], object]) -> None:
        self.add_into = add_into
