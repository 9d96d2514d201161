"""Makes the backward pass stop at the first derivative that gives NaN."""

from __future__ import annotations

import warnings
from contextlib import ContextDecorator

from .._core import Node, Tensor, empty
from .._operator import Patch
from . import _walk

__all__ = ["detect_anomaly", "set_detect_anomaly"]

_mode, _checks_nan = False, True


def _check(node: Node, grads: _walk.Grads) -> None:
    for index, (grad, (after, output)) in enumerate(zip(grads, node.next_functions, strict=True)):
        if type(grad) is Patch and after is not None:
            whole = empty(*after._output_form(output)).zero_()
            grad.add_into(whole)
            grad = whole
        if isinstance(grad, Tensor) and grad.isnan().any():
            raise RuntimeError(f"{node.name()} returned nan as the gradient of its input {index}")


def is_anomaly_enabled() -> bool:
    """Whether anomalies are being looked for."""
    return _mode


def is_anomaly_check_nan_enabled() -> bool:
    """The `check_nan` last given."""
    return _checks_nan


def set_anomaly_enabled(enabled: bool, check_nan: bool = True) -> None:
    """Start or stop looking for anomalies, in every thread."""
    global _mode, _checks_nan
    _mode, _checks_nan = enabled, check_nan
    _walk.check_gradients = _check if enabled and check_nan else None


class set_detect_anomaly:
    """Start or stop looking for anomalies: from now on, or for the length of a `with` block."""

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        self._before = _mode, _checks_nan
        set_anomaly_enabled(mode, check_nan)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        set_anomaly_enabled(*self._before)


class detect_anomaly(ContextDecorator):
    """Look for anomalies in a `with` block or a decorated function."""

    def __init__(self, check_nan: bool = True) -> None:
        warnings.warn("detect_anomaly() slows the backward pass, and is meant for debugging", stacklevel=2)
        self._check_nan = check_nan
        self._entered: list[set_detect_anomaly] = []

    def __enter__(self) -> None:
        self._entered.append(set_detect_anomaly(True, self._check_nan))

    def __exit__(self, *exception: object) -> None:
        self._entered.pop().__exit__()
