"""Draws that take only their form from a tensor."""

from __future__ import annotations

from typing import Any

from ..._base.typing import Tensor
from ..kernels import implements


@implements("bernoulli.Tensor")
def _bernoulli(input: Tensor, p: Tensor, *, generator: Any) -> Tensor:
    return input.clone().bernoulli_(p, generator=generator)


@implements("normal_functional normal.out")
def _normal(input: Tensor, mean: float, std: float, *, generator: Any) -> Tensor:
    return input.clone().normal_(mean, std, generator=generator)
