"""Work that a script may do beside its own."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from ..futures import Future

Result = TypeVar("Result")


def fork(func: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
    """Call a function, and give the future of its result. It runs at once, since kernels use all the threads anyway."""
    future: Future[Result] = Future()
    future.set_result(func(*args, **kwargs))
    return future


def wait(future: Future[Result]) -> Result:
    """The result of a `fork`."""
    return future.wait()
