"""`Variable`, from the time when tensors could not require gradients themselves."""

from __future__ import annotations

import warnings
from types import SimpleNamespace
from typing import Any

from .._core import Tensor
from ._ending import queue_callback

__all__ = ["Variable"]


class _AnyTensor(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor)


class Variable(metaclass=_AnyTensor):
    """Calling it gives a new leaf that shares the memory of `data`. Every tensor counts as an instance."""

    _execution_engine = SimpleNamespace(queue_callback=queue_callback)

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = False, volatile: bool = False) -> Any:
        if not isinstance(data, Tensor | None):
            raise TypeError(f"Variable(): expected a tensor, got {type(data).__name__}")
        if volatile:
            warnings.warn("volatile=True does nothing; use `with torch.no_grad():`", stacklevel=2)
        return (Tensor() if data is None else data.detach()).requires_grad_(requires_grad)
