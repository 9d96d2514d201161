"""Forward-mode derivatives by dual tensors. Each operator computes its result's tangent along with the result."""

from __future__ import annotations

from _thread import _local
from contextlib import ContextDecorator
from typing import NamedTuple

from .._core import Scope, Tensor
from .._kinds import dual
from .._kinds.dual import DualLevel
from ..func._duals import tangent_at, with_tangent, without_tangent

__all__ = ["UnpackedDualTensor", "dual_level", "enter_dual_level", "exit_dual_level", "make_dual", "unpack_dual"]


class UnpackedDualTensor(NamedTuple):
    """A value, and its derivative in the direction of the tangents that `make_dual` was given."""

    primal: Tensor
    tangent: Tensor | None


class _Thread(_local):
    entered: DualLevel | None = None


_thread = _Thread()


def _current(name: str, level: int | None) -> DualLevel:
    """The innermost level, which may be that of a `func.jvp`."""
    if not dual.thread.levels or level not in (None, 0):
        raise RuntimeError(f"{name}(): there is no such level; call it inside `with dual_level():`")
    return dual.thread.levels[-1]


def _check_tensors(name: str, *values: object) -> None:
    for each in values:
        if not isinstance(each, Tensor):
            raise TypeError(f"{name}(): expected a tensor, got {type(each).__name__}")


def enter_dual_level() -> int:
    """Start to follow tangents, and return the level's number. Levels do not nest; `func.jvp` does."""
    if _thread.entered is not None:
        raise RuntimeError(
            "enter_dual_level(): Nested forward mode AD is not supported by dual_level; use torch.func.jvp for higher "
            "derivatives"
        )
    _thread.entered = DualLevel()
    _thread.entered.open()
    return 0


def exit_dual_level(*, level: int | None = None) -> None:
    """Forget all tangents."""
    if _thread.entered is None or level not in (None, 0):
        raise RuntimeError("exit_dual_level(): there is no such level")
    _thread.entered.close()
    _thread.entered = None


class dual_level(Scope, ContextDecorator):
    """The block within which tensors have tangents."""

    def _outer_state(self) -> DualLevel | None:
        return _thread.entered

    def _begin_scope(self) -> int:
        return enter_dual_level()

    def _restore_state(self, saved: DualLevel | None) -> None:
        if _thread.entered is not saved:
            exit_dual_level()


def make_dual(tensor: Tensor, tangent: Tensor, *, level: int | None = None) -> Tensor:
    """A view of `tensor` whose derivative is `tangent`. If both have one layout, in-place operators write to both."""
    current = _current("make_dual", level)
    _check_tensors("make_dual", tensor, tangent)
    if not tensor.dtype._is_inexact or not tangent.dtype._is_inexact:
        raise ValueError(
            f"make_dual(): expected floating-point or complex tensors, got {tensor.dtype}, {tangent.dtype}"
        )
    if tensor.shape != tangent.shape:
        raise RuntimeError(f"make_dual(): a tangent of shape {list(tangent.shape)} does not suit {list(tensor.shape)}")
    if any(tangent_at(each, current) is not None for each in (tensor, tangent)):
        raise RuntimeError("make_dual(): one of the tensors already has a tangent at this level; use unpack_dual()")
    return with_tangent(tensor, tangent, current, is_borrowed=False)


def unpack_dual(tensor: Tensor, *, level: int | None = None) -> UnpackedDualTensor:
    """A view of the tensor without its tangent, and that tangent, which is None if it depends on no dual tensor."""
    if not dual.thread.levels and level is None:
        return UnpackedDualTensor(tensor, None)
    current = _current("unpack_dual", level)
    _check_tensors("unpack_dual", tensor)
    tangent = tangent_at(tensor, current)
    return UnpackedDualTensor(tensor if tangent is None else without_tangent(tensor, current), tangent)
