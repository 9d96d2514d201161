"""ATen's operators, and those defined through `library`, as `ops.space.name`."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any, NoReturn

from ._aten.namespace import aten as aten
from ._aten.namespace import prim as prim
from ._graph.control_flow import HIGHER_ORDER
from .library._overload import PACKETS


class _Space:
    def __init__(self, name: str) -> None:
        self.name = self.__name__ = name

    def __dir__(self) -> list[str]:
        return [each.partition("::")[2] for each in PACKETS if each.startswith(f"{self.name}::")]

    def __getattr__(self, name: str) -> Any:
        try:
            return PACKETS[f"{self.__name__}::{name}"]
        except KeyError:
            raise AttributeError(
                f"ops.{self.__name__}.{name} is not supported: only torch.library can define such operators here"
            ) from None


higher_order = SimpleNamespace(**HIGHER_ORDER)


def load_library(path: str) -> NoReturn:
    """Raise, since compiled operators are linked against PyTorch itself."""
    raise OSError(f"load_library(): {path} is compiled for PyTorch, and such libraries are not supported by Rushlight")


def __getattr__(name: str) -> _Space:
    if name.startswith("_") and not any(each.startswith(f"{name}::") for each in PACKETS):
        raise AttributeError(name)
    return _Space(name)
