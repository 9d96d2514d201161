"""Activation checkpointing: the nodes of one call save placeholders, which a second run of the call fills.

The first run's graph is the one that is differentiated. The second run only supplies its saved tensors, in order.
"""

from __future__ import annotations

import traceback
import weakref
from collections.abc import Callable
from contextlib import suppress

from .. import _core
from .._core import Tensor
from .._dispatch.watching import frames, is_users
from ._ending import ending
from ._packing import saved_tensors_hooks


class CheckpointError(RuntimeError):
    """A checkpointed function did something else when it was run again."""


class _Recomputed(Exception):
    """Ends the second run, once it has given every saved tensor."""


def overwritten(tensor: Tensor) -> RuntimeError:
    return RuntimeError(
        f"a tensor of shape {list(tensor.shape)} that a checkpoint needs for its gradient has been modified by an "
        "inplace operation. Write to a clone, or use the out-of-place form"
    )


def _owner(tensor: Tensor) -> Tensor:
    return tensor if tensor._base is None else tensor._base


def _form(tensor: Tensor) -> tuple[object, ...]:
    return list(tensor.shape), tensor.dtype, tensor.device


def _present_step() -> str:
    line = next((frame for frame in frames() if is_users(frame)), None)
    place = f" in {traceback.format_stack(line, 1)[0].strip()}" if line else ""
    return f"  {_core.running_operator() or 'a Function'} saved a tensor{place}"


class Placeholder:
    """What a node keeps in place of a tensor."""

    __slots__ = ("__weakref__", "form", "owner", "recomputed", "version")

    def __init__(self, tensor: Tensor) -> None:
        self.form, self.owner, self.version = _form(tensor), weakref.ref(_owner(tensor)), tensor._version
        # The tensor from the second run, and the version at which it must stay, if any.
        self.recomputed: tuple[Tensor, int | None] | None = None

    def is_stale(self) -> bool:
        owner = self.owner()
        return owner is not None and owner._version != self.version


class Region:
    """One call. Only its nodes hold it, so it dies with them, and with it the call's arguments."""

    def __init__(self, run_again: Callable[[], object], stops_early: bool, checks_forms: bool, debugs: bool) -> None:
        self.run_again, self.stops_early, self.checks_forms = run_again, stops_early, checks_forms
        self.placeholders: list[weakref.ref[Placeholder]] = []
        self.steps: list[str] | None = [] if debugs else None
        self.has_returned = False

    def first_run(self) -> saved_tensors_hooks:
        return saved_tensors_hooks(self._drop, self._fetch)

    def _drop(self, tensor: Tensor) -> Placeholder:
        placeholder = Placeholder(tensor)
        self.placeholders.append(weakref.ref(placeholder))
        if self.steps is not None:
            self.steps.append(_present_step())
        return placeholder

    def _fetch(self, placeholder: Placeholder) -> Tensor:
        if placeholder.recomputed is None:
            SecondRun(self).fill()
            if ending.callbacks is not None:
                ending.callbacks.append(_clearing(self.placeholders))
        (tensor, version), placeholder.recomputed = placeholder.recomputed, None  # type: ignore[misc]
        if version is not None and tensor._version != version:
            raise overwritten(tensor)
        return tensor


def _clearing(placeholders: list[weakref.ref[Placeholder]]) -> Callable[[], None]:
    """A function that drops the tensors that a pass has not asked for."""

    def clear() -> None:
        for reference in placeholders:
            if placeholder := reference():
                placeholder.recomputed = None

    return clear


class SecondRun:
    def __init__(self, region: Region) -> None:
        self.region, self.count = region, 0
        self.placeholders = [reference() for reference in region.placeholders]
        self.steps: list[str] = []
        # The versions of the saved tensors that are still alive, and have been written since.
        self.written = {
            at: each.owner()._version  # type: ignore[union-attr]
            for at, each in enumerate(self.placeholders)
            if each and each.is_stale()
        }

    def fill(self) -> None:
        try:
            with suppress(_Recomputed), saved_tensors_hooks(self._keep, lambda tensor: tensor):
                self.region.run_again()
            if self.count < len(self.placeholders):
                raise self._mismatch(f"saved {len(self.placeholders)} tensors, but only {self.count}")
        except BaseException:
            _clearing(self.region.placeholders)()
            raise
        finally:
            self.placeholders = []  # What the second run has left in a cache keeps its hooks alive.

    def _keep(self, tensor: Tensor) -> Tensor:
        region, at, total = self.region, self.count, len(self.placeholders)
        self.count += 1
        if region.steps is not None:
            self.steps.append(_present_step())
        kept = _core.detach(tensor)
        if at < total and (placeholder := self.placeholders[at]):
            self._check(at, placeholder, tensor)
            # A tensor from outside that the function itself writes is a cache, and its other parts may change.
            is_cache = at in self.written and placeholder.owner() is _owner(tensor)
            placeholder.recomputed = kept, None if is_cache else tensor._version
        if region.stops_early and self.count >= total:
            raise _Recomputed
        if region.has_returned and at >= total:
            raise self._mismatch(f"saved {total} tensors, but more")
        return kept

    def _check(self, at: int, placeholder: Placeholder, tensor: Tensor) -> None:
        if self.region.checks_forms and _form(tensor) != placeholder.form:
            raise self._mismatch(f"saved a tensor of the form {placeholder.form}, but one of {_form(tensor)}")
        if placeholder.owner() is _owner(tensor) and self.written.get(at) == tensor._version:
            raise overwritten(tensor)

    def _mismatch(self, difference: str) -> CheckpointError:
        message = f"the checkpointed function {difference} when it was run again. "
        if self.region.steps is None:
            return CheckpointError(message + "Pass debug=True to list the steps of both runs")
        return CheckpointError("\n".join([message, "First run:", *self.region.steps, "Second run:", *self.steps]))
