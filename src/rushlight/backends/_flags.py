"""What the modules of `backends` share."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .._base.scopes import Setting


def is_available() -> bool:
    """Whether Rushlight uses this library."""
    return False


@contextmanager
def changed(module: str, **values: Any) -> Iterator[None]:
    """Give a module's switches these values for the length of a block. None leaves one as it is."""
    with Setting(sys.modules[module], **{name: value for name, value in values.items() if value is not None}):
        yield
