"""Forward-mode derivatives by dual tensors. A tangent is worked out from the history when it is asked for."""

from __future__ import annotations

from _thread import _local
from contextlib import ContextDecorator
from typing import NamedTuple

from .._core import Scope, Tensor
from ..func._tape import KeepingTangents, Tape, gated

__all__ = ["UnpackedDualTensor", "dual_level", "enter_dual_level", "exit_dual_level", "make_dual", "unpack_dual"]


class UnpackedDualTensor(NamedTuple):
    """A value, and its derivative in the direction of the tangents that `make_dual` was given."""

    primal: Tensor
    tangent: Tensor | None


class _Duals:
    def __init__(self) -> None:
        self.tape, self.mode = Tape(), KeepingTangents()
        self.tangents: list[Tensor] = []


class _Thread(_local):
    duals: _Duals | None = None


_thread = _Thread()


def _duals(name: str, level: int | None) -> _Duals:
    if _thread.duals is None or level not in (None, 0):
        raise RuntimeError(f"{name}(): there is no such level; call it inside `with dual_level():`")
    return _thread.duals


def enter_dual_level() -> int:
    """Start to follow tangents, and return the level's number. Levels do not nest; `func.jvp` does."""
    if _thread.duals is not None:
        raise RuntimeError("enter_dual_level(): a level is already open; use torch.func.jvp for higher derivatives")
    _thread.duals = _Duals()
    _thread.duals.mode.__enter__()
    return 0


def exit_dual_level(*, level: int | None = None) -> None:
    """Forget all tangents."""
    duals, _thread.duals = _duals("exit_dual_level", level), None
    duals.mode.__exit__()
    duals.tape.close()


class dual_level(Scope, ContextDecorator):
    """The block within which tensors have tangents."""

    def _outer_state(self) -> _Duals | None:
        return _thread.duals

    def _begin_scope(self) -> int:
        return enter_dual_level()

    def _restore_state(self, saved: _Duals | None) -> None:
        if _thread.duals is not saved:
            exit_dual_level()


def make_dual(tensor: Tensor, tangent: Tensor, *, level: int | None = None) -> Tensor:
    """An alias of `tensor` whose derivative is `tangent`."""
    duals = _duals("make_dual", level)
    if not tensor.dtype._is_inexact or not tangent.dtype._is_inexact:
        raise ValueError(
            f"make_dual(): expected floating-point or complex tensors, got {tensor.dtype}, {tangent.dtype}"
        )
    if tensor.shape != tangent.shape:
        raise RuntimeError(f"make_dual(): a tangent of shape {list(tangent.shape)} does not suit {list(tensor.shape)}")
    duals.tangents.append(tangent)
    return duals.tape.watch(tensor)


def unpack_dual(tensor: Tensor, *, level: int | None = None) -> UnpackedDualTensor:
    """The tensor without its tangent, and that tangent, which is None if it depends on no dual tensor."""
    if (_thread.duals is None and level is None) or not tensor.requires_grad:
        return UnpackedDualTensor(tensor, None)
    duals = _duals("unpack_dual", level)
    (tangent,) = duals.tape.linearized([tensor])(duals.tangents)
    if tangent is None:
        return UnpackedDualTensor(tensor, None)
    plain = map(duals.tape.released, (tensor, tangent))
    return UnpackedDualTensor(
        *(gated(each, gradients=True, tangents=False) if each.requires_grad else each for each in plain)
    )
