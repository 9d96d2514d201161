"""Distributions on the real line that are shifted and stretched copies of one shape."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import rushlight as rl
from rushlight import Tensor

from . import constraints
from ._gamma import Chi2, _log_beta
from .constraints import positive, real
from .distribution import Distribution
from .exp_family import ExponentialFamily

HALF_LOG_TAU = math.log(math.tau) / 2


class _LocationScale(Distribution):
    # No private base has an `__init__`, since a subclass may skip its family's with `super(Normal, self)`.
    arg_constraints: ClassVar = {"loc": real, "scale": positive}
    support = real
    has_rsample = True
    loc: Tensor
    scale: Tensor

    def _standardized(self, x: Tensor) -> Tensor:
        return (x - self.loc) / self.scale

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc


class Normal(_LocationScale, ExponentialFamily):
    """The Gaussian with mean `loc` and standard deviation `scale`."""

    def __init__(self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None) -> None:
        super().__init__(self._hold(loc=loc, scale=scale), (), validate_args)

    @property
    def stddev(self) -> Tensor:
        return self.scale

    @property
    def variance(self) -> Tensor:
        return self.stddev**2

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.loc + self._blank(self.loc, sample_shape).normal_() * self.scale

    _draw = rsample  # A subclass that squashes both `sample` and `rsample` must not squash twice.

    def _log_density(self, x: Tensor) -> Tensor:
        return -0.5 * self._standardized(x) ** 2 - (self.scale.log() + HALF_LOG_TAU)

    def _cumulative(self, x: Tensor) -> Tensor:
        return (self._standardized(x) * -math.sqrt(0.5)).erfc() / 2

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + math.sqrt(2) * self.scale * (2 * value - 1).erfinv()

    def entropy(self) -> Tensor:
        return self.scale.log() + (HALF_LOG_TAU + 0.5)


class Laplace(_LocationScale):
    """An exponential distribution on each side of `loc`."""

    def __init__(self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None) -> None:
        super().__init__(self._hold(loc=loc, scale=scale), (), validate_args)

    @property
    def stddev(self) -> Tensor:
        return math.sqrt(2) * self.scale

    @property
    def variance(self) -> Tensor:
        return 2 * self.scale**2

    def _from_signed_uniform(self, u: Tensor) -> Tensor:
        return self.loc - self.scale * u.sign() * (-u.abs()).log1p()

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        lowest = rl.finfo(self.loc.dtype).eps - 1
        return self._from_signed_uniform(self._blank(self.loc, sample_shape).uniform_(lowest, 1))

    def _log_density(self, x: Tensor) -> Tensor:
        return -self._standardized(x).abs() - (2 * self.scale).log()

    def _cumulative(self, x: Tensor) -> Tensor:
        z = self._standardized(x)
        return (1 - z.sign() * (-z.abs()).expm1()) / 2

    def icdf(self, value: Tensor) -> Tensor:
        return self._from_signed_uniform(2 * value - 1)

    def entropy(self) -> Tensor:
        return (2 * self.scale).log() + 1


class Cauchy(_LocationScale):
    """The ratio of two Gaussians, with median `loc` and half-width `scale`."""

    def __init__(self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None) -> None:
        super().__init__(self._hold(loc=loc, scale=scale), (), validate_args)

    @property
    def mean(self) -> Tensor:
        return self._filled(self.loc, math.nan)

    @property
    def variance(self) -> Tensor:
        return self._filled(self.loc, math.inf)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.loc + self._blank(self.loc, sample_shape).cauchy_() * self.scale

    def _log_density(self, x: Tensor) -> Tensor:
        return -(self._standardized(x) ** 2).log1p() - (math.pi * self.scale).log()

    def _cumulative(self, x: Tensor) -> Tensor:
        return 0.5 + self._standardized(x).atan() / math.pi

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * ((value - 0.5) * math.pi).tan()

    def entropy(self) -> Tensor:
        return (4 * math.pi * self.scale).log()


class StudentT(_LocationScale):
    """Student's t with `df` degrees of freedom."""

    arg_constraints: ClassVar = {"df": positive, "loc": real, "scale": positive}
    df: Tensor

    def __init__(
        self,
        df: Tensor | float,
        loc: Tensor | float = 0.0,
        scale: Tensor | float = 1.0,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(self._hold(df=df, loc=loc, scale=scale), (), validate_args)

    @property
    def mean(self) -> Tensor:
        return self.loc.where(self.df > 1, math.nan)

    @property
    def variance(self) -> Tensor:
        finite = self.df > 2
        spread = self.scale**2 * self.df / (self.df - 2).where(finite, 1)
        return spread.where(finite, math.inf).where(self.df > 1, math.nan)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = self._blank(self.df, sample_shape).normal_()
        return self.loc + self.scale * noise * (Chi2(self.df, False).rsample(sample_shape) / self.df).rsqrt()

    def _log_area(self) -> Tensor:
        return self.scale.log() + self.df.log() / 2 + _log_beta(self.df / 2, self.df.new_tensor(0.5))

    def _log_density(self, x: Tensor) -> Tensor:
        return -(self.df + 1) / 2 * (self._standardized(x) ** 2 / self.df).log1p() - self._log_area()

    def entropy(self) -> Tensor:
        power = (self.df + 1) / 2
        return power * (power.digamma() - (self.df / 2).digamma()) + self._log_area()


class Uniform(Distribution):
    """Equal density from `low` up to, but not including, `high`."""

    has_rsample = True
    low: Tensor
    high: Tensor

    def __init__(self, low: Tensor | float, high: Tensor | float, validate_args: bool | None = None) -> None:
        super().__init__(self._hold(low=low, high=high), (), validate_args)

    @property
    def arg_constraints(self) -> Any:
        return {"low": constraints.less_than(self.high), "high": constraints.greater_than(self.low)}

    @constraints.dependent_property(is_discrete=False, event_dim=0)
    def support(self) -> Any:
        return constraints.interval(self.low, self.high)

    @property
    def _width(self) -> Tensor:
        return self.high - self.low

    @property
    def mean(self) -> Tensor:
        return (self.low + self.high) / 2

    @property
    def mode(self) -> Tensor:
        return self._filled(self.low, math.nan)

    @property
    def stddev(self) -> Tensor:
        return self._width / math.sqrt(12)

    @property
    def variance(self) -> Tensor:
        return self._width**2 / 12

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.low + self._width * self._blank(self.low, sample_shape).uniform_()

    def _log_density(self, x: Tensor) -> Tensor:
        return rl.where((x >= self.low) & (x < self.high), -self._width.log(), -math.inf)

    def _cumulative(self, x: Tensor) -> Tensor:
        return ((x - self.low) / self._width).clamp(0, 1)

    def icdf(self, value: Tensor) -> Tensor:
        return self.low + self._width * value

    def entropy(self) -> Tensor:
        return self._width.log()
