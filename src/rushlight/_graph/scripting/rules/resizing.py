"""`interpolate`, whose operator depends on the rank."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...._aten.namespace import aten
from ...._core import Tensor
from ...._ops.functional.interpolation import MODES, interpolate
from ..unknowns import UnknownList


def _interpolate(input: Tensor, size: Any, scale_factor: Any, mode: str, **options: Any) -> Tensor:
    if mode not in MODES or (size is None) == (scale_factor is None):
        raise ValueError("interpolate() needs a known mode, and either size or scale_factor")
    if not (dims := next((each for each in MODES[mode][1] if input.ndim == each + 2), None)):
        raise NotImplementedError(f"interpolate() has no {mode} mode for inputs of this many dimensions")
    given = [each._unpacked(dims) if type(each) is UnknownList else each for each in (size, scale_factor)]
    return interpolate._definition.option("graph")(aten, input, *given, mode, *options.values())


RULES: dict[Any, Callable[..., Any]] = {interpolate: _interpolate}
