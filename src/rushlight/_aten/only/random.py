"""Draws that take only their form from a tensor."""

from __future__ import annotations

from typing import Any

from ..._base import dtypes as _dtypes
from ..._base.typing import Builder, Tensor
from ..kernels import implements, translates


@implements("bernoulli.Tensor")
def _bernoulli(input: Tensor, p: Tensor, *, generator: Any) -> Tensor:
    return input.clone().bernoulli_(p, generator=generator)


@implements("normal_functional normal.out")
def _normal(input: Tensor, mean: float, std: float, *, generator: Any) -> Tensor:
    return input.clone().normal_(mean, std, generator=generator)


@translates("randint randint_like")
def _(g: Builder, *values: Any) -> Any:
    bounds = [each for each in values if type(each) is int or getattr(each, "is_number", False)]
    low, high = (0, *bounds)[-2:]
    size = next((each for each in values if isinstance(each, list)), None)
    draws = g.draw("Uniform", values[0].shape if size is None else size, _dtypes.float64)
    return (draws * (high - low)).floor().to(_dtypes.int64) + low
