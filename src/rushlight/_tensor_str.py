"""The options and the parts of printing tensors, under the names that libraries use."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ._core import Tensor
from ._tensor.printing import format_elements, options, set_printoptions, with_notes


class _Options:
    """The options as attributes."""

    def __init__(self) -> None:
        self.__dict__ = options


PRINT_OPTS = _Options()


def _tensor_str(self: Tensor, indent: int) -> str:
    return format_elements(self, indent)


def _add_suffixes(tensor_str: str, suffixes: list[str], indent: int, force_newline: bool) -> str:
    return with_notes(tensor_str[:indent], tensor_str[indent:], suffixes, force_newline)


def get_printoptions() -> dict[str, Any]:
    """The present arguments of `set_printoptions`."""
    return dict(options)


@contextmanager
def printoptions(**changes: Any) -> Iterator[None]:
    """`set_printoptions` for the length of a block."""
    before = get_printoptions()
    set_printoptions(**changes)
    try:
        yield
    finally:
        options.update(before)
