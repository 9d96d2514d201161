"""The distribution of what exceeds a high threshold."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, ClassVar

from rushlight import Tensor

from . import constraints
from ._location import _LocationScale
from .constraints import positive, real
from .utils import _weighted

__all__ = ["GeneralizedPareto"]


class GeneralizedPareto(_LocationScale):
    """From `loc` upwards: a power law if `concentration` is positive, exponential if it is 0, and else bounded."""

    arg_constraints: ClassVar = {"loc": real, "scale": positive, "concentration": real}
    concentration: Tensor

    def __init__(
        self,
        loc: Tensor | float,
        scale: Tensor | float,
        concentration: Tensor | float,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(self._hold(loc=loc, scale=scale, concentration=concentration), (), validate_args)

    @constraints.dependent_property(is_discrete=False, event_dim=0)
    def support(self) -> Any:
        reach = (-self.scale / self.concentration).where(self.concentration < 0, math.inf)
        return constraints.interval(self.loc, self.loc + reach)

    @property
    def mean(self) -> Tensor:
        exists = self.concentration < 1
        return (self.loc + self.scale / (1 - self.concentration.where(exists, 0))).where(exists, math.nan)

    @property
    def variance(self) -> Tensor:
        exists = self.concentration < 0.5
        k = self.concentration.where(exists, 0)
        return ((self.scale / (1 - k)) ** 2 / (1 - 2 * k)).where(exists, math.nan)

    def _bent(self, x: Tensor, curve: Any, curvature: int) -> Tensor:
        """`curve(k * x) / k` for the concentration `k`, or at 0 the start of its series."""
        k = self.concentration
        is_flat, near = k == 0, x.where(x.isfinite(), 0)
        return (x + curvature * k * near**2 / 2).where(is_flat, curve(k * x.where(~is_flat, 0)) / k.where(~is_flat, 1))

    def log_survival_function(self, value: Tensor) -> Tensor:
        """The logarithm of the probability of more than `value`."""
        return -self._bent(self._standardized(self._checked(value)), Tensor.log1p, -1)

    def log_cdf(self, value: Tensor) -> Tensor:
        """The logarithm of `cdf`."""
        return self.cdf(value).log()

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.icdf(self._blank(self.loc, sample_shape).uniform_())

    def log_prob(self, value: Tensor) -> Tensor:
        return _weighted(1 + self.concentration, self.log_survival_function(value)) - self.scale.log()

    def cdf(self, value: Tensor) -> Tensor:
        return -self.log_survival_function(value).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * self._bent(-(-value).log1p(), Tensor.expm1, 1)

    def entropy(self) -> Tensor:
        return self.scale.log() + self.concentration + 1
