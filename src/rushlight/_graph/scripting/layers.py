"""What stands in for the parts of layers that would branch on each pair of dtypes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..._aten.namespace import aten
from ..._core import Tensor
from ...nn.modules.rnn import _Recurrent
from ...nn.utils import _norms
from ...nn.utils.weight_norm import WeightNorm


def _first_state(layer: Any, input: Tensor, hx: Any, shapes: list[tuple[int, ...]]) -> list[Tensor]:
    """The operator checks a state that is given."""
    return [input.new_zeros(shape) for shape in shapes] if hx is None else list(hx) if len(shapes) > 1 else [hx]


def _with_norms(norms: Tensor, weight: Tensor, dim: int | None) -> Tensor:
    return aten._weight_norm.default(weight, norms, -1 if dim is None else dim + weight.ndim if dim < -1 else dim)


STAND_INS: list[tuple[Any, str, Callable[..., Any]]] = [
    (_Recurrent, "_first_state", _first_state),
    (WeightNorm.compute_weight.__globals__, "with_norms", _with_norms),
    (vars(_norms), "with_norms", _with_norms),
]
