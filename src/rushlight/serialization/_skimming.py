"""Unpicklers that pass over a pickle, and make nothing of it but plain data and the references to its storages."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Any

from .._core import UntypedStorage
from ..storage import _TYPES

STORAGE_TYPES = {"UntypedStorage": UntypedStorage, **{kind.__name__: kind for kind in _TYPES.values()}}


class _Absorbing(type):
    def _absorb(cls, *arguments: Any) -> None:
        pass

    def __iter__(cls) -> Iterator[Any]:
        return iter(())

    __setstate__ = __setitem__ = add = append = extend = _absorb


class Blank(metaclass=_Absorbing):
    """Stands for every class, function and object. Calling it gives itself, and filling it does nothing."""

    def __new__(cls, /, *arguments: Any, **keywords: Any) -> Any:
        return cls


@cache
def skimming(base: Any) -> Any:
    class Unpickler(base):  # type: ignore[misc]
        def persistent_load(self, reference: Any) -> Any:
            return self.resolve(reference)

        def find_class(self, module: str, name: str) -> Any:
            return STORAGE_TYPES.get(name, Blank) if module.partition(".")[0] == "torch" else Blank

        def is_trusted(self, value: Any) -> bool:
            return value is Blank or value is _Absorbing

    return Unpickler
