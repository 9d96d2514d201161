"""The thread's interceptor, which function modes and autocast share. While neither is on, there is none."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from . import _core
from ._core import Tensor
from ._tensor.subclasses import no_override


class Interceptor(NamedTuple):
    """A call goes to the innermost mode, from there to the next, and last of all to autocast's `caster`."""

    modes: tuple[Any, ...] = ()
    caster: Any = None

    def __call__(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if not self.modes:
            return self.caster.run(function, arguments, keywords)
        types = tuple(dict.fromkeys(map(type, overriders((*arguments, *keywords.values())))))
        Interceptor(self.modes[:-1], self.caster).install()
        try:
            return self.modes[-1].__torch_function__(function, types, arguments, keywords)
        finally:
            _core.swap_interceptor(None)

    def install(self) -> None:
        interceptor: Any = self if self.modes or self.caster else None
        _core.swap_interceptor(interceptor)


def current_interceptor() -> Interceptor:
    installed: Any = _core.swap_interceptor(None)
    _core.swap_interceptor(installed)
    return installed or Interceptor()


def overriders(values: Iterable[Any]) -> list[Any]:
    """The values, and the elements of lists and tuples among them, whose types take over operators."""
    return [
        each
        for value in values
        for each in (value if type(value) in (tuple, list) else (value,))
        if type(each) is not Tensor and getattr(type(each), "__torch_function__", no_override) is not no_override
    ]
