"""Questions about what kind of thing an object is."""

from __future__ import annotations

from .._core import Tensor, UntypedStorage
from ..storage import TypedStorage


def is_storage(obj: object, /) -> bool:
    """Whether `obj` is a storage, typed or not."""
    return isinstance(obj, UntypedStorage | TypedStorage)


def typename(obj: object, /) -> str:
    """A tensor's typed class, such as `torch.FloatTensor`; otherwise the full name of a class, function or type."""
    if isinstance(obj, Tensor):
        return str(obj.type())
    name = getattr(obj, "__qualname__", None) or getattr(obj, "__name__", type(obj).__qualname__)
    module = getattr(obj, "__module__", None) or type(obj).__module__
    return name if module == "builtins" else f"{module}.{name}"
