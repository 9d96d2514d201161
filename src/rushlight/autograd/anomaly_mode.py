"""Makes the backward pass stop at the first derivative that gives NaN, and say where its forward step was."""

from __future__ import annotations

import warnings
from contextlib import ContextDecorator

from .._core import Scope
from ..debug._reports import AnomalyWatcher

__all__ = ["detect_anomaly", "set_detect_anomaly"]

_watcher = AnomalyWatcher()
_mode = False


def is_anomaly_enabled() -> bool:
    """Whether anomalies are being looked for."""
    return _mode


def is_anomaly_check_nan_enabled() -> bool:
    """The `check_nan` last given."""
    return _watcher.checks_nan


def set_anomaly_enabled(enabled: bool, check_nan: bool = True) -> None:
    """Start or stop looking for anomalies, in every thread."""
    global _mode
    if _mode:
        _watcher.stop()
    _mode, _watcher.checks_nan = enabled, check_nan
    if _mode:
        _watcher.start(on_every_thread=True)


class _AnomalyScope(Scope):
    def _outer_state(self) -> tuple[bool, bool]:
        return _mode, _watcher.checks_nan

    def _restore_state(self, saved: tuple[bool, bool]) -> None:
        set_anomaly_enabled(*saved)


class set_detect_anomaly(_AnomalyScope):
    """Start or stop looking for anomalies: from now on, or for the length of a `with` block."""

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        self._before = super()._outer_state()
        set_anomaly_enabled(mode, check_nan)

    def _outer_state(self) -> tuple[bool, bool]:
        return self._before

    def _begin_scope(self) -> None:
        pass


class detect_anomaly(_AnomalyScope, ContextDecorator):
    """Look for anomalies in a `with` block or a decorated function. `debug.stop_at_nan` checks the forward pass too.

    Any error in a backward pass then names the module and line of the forward step, even with `check_nan=False`.
    """

    def __init__(self, check_nan: bool = True) -> None:
        warnings.warn("Anomaly Detection slows every operator, and is meant for debugging", stacklevel=2)
        self._check_nan = check_nan

    def _begin_scope(self) -> None:
        set_anomaly_enabled(True, self._check_nan)
