"""Families that are transforms of simpler ones."""

from __future__ import annotations

import math
from typing import Any, ClassVar

import rushlight as rl
from rushlight import Tensor

from . import constraints
from ._gamma import Exponential, Gamma, _log_beta
from ._location import Cauchy, Normal, Uniform
from ._transform import Transform
from ._wrappers import TransformedDistribution
from .constraints import nonnegative, positive, real, simplex, unit_interval
from .transforms import AbsTransform, AffineTransform, ExpTransform, PowerTransform, StickBreakingTransform
from .utils import broadcast_all, euler_constant


class _Derived(TransformedDistribution):
    """Its base distribution checks nothing, so that errors speak of the family that the user chose."""

    has_rsample = True

    def cdf(self, value: Tensor) -> Tensor:
        if self._validate_args:
            with_edge = nonnegative if self.support is positive else self.support
            self._require(with_edge, rl.as_tensor(value), "the value")
        return super().cdf(value)


class _OfNormal(_Derived):
    arg_constraints: ClassVar = {"loc": real, "scale": positive}
    base_dist: Any


class LogNormal(_OfNormal):
    """The exponential of a Gaussian."""

    support = positive

    def __init__(self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None) -> None:
        super().__init__(Normal(loc, scale, False), ExpTransform(), validate_args)

    @property
    def loc(self) -> Tensor:
        """The mean of the logarithm."""
        return self.base_dist.loc

    @property
    def scale(self) -> Tensor:
        """The standard deviation of the logarithm."""
        return self.base_dist.scale

    @property
    def mean(self) -> Tensor:
        return (self.loc + self.scale**2 / 2).exp()

    @property
    def mode(self) -> Tensor:
        return (self.loc - self.scale**2).exp()

    @property
    def variance(self) -> Tensor:
        return (2 * self.loc + self.scale**2).exp() * (self.scale**2).expm1()

    def entropy(self) -> Tensor:
        return self.loc + self.base_dist.entropy()


class LogisticNormal(_OfNormal):
    """Shares of a whole, made from a Gaussian vector by stick-breaking."""

    support = simplex

    def __init__(self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None) -> None:
        loc, scale = (rl.atleast_1d(value) for value in broadcast_all(loc, scale))
        super().__init__(Normal(loc, scale, False), StickBreakingTransform(), validate_args)

    @property
    def loc(self) -> Tensor:
        """The mean of the Gaussian."""
        return self.base_dist.base_dist.loc

    @property
    def scale(self) -> Tensor:
        """The standard deviation of the Gaussian."""
        return self.base_dist.base_dist.scale


class _Folded(_Derived):
    """The magnitude of a variable that is symmetric about zero."""

    arg_constraints: ClassVar = {"scale": positive}
    support = nonnegative
    base_dist: Any

    @property
    def scale(self) -> Tensor:
        """The scale before folding."""
        return self.base_dist.scale

    @property
    def mode(self) -> Tensor:
        return self._filled(self.scale, 0)

    def _log_density(self, x: Tensor) -> Tensor:
        return (self.base_dist.log_prob(x) + math.log(2)).where(x >= 0, -math.inf)

    def cdf(self, value: Tensor) -> Tensor:
        return self.base_dist.cdf(self._checked(value)) * 2 - 1

    def icdf(self, value: Tensor) -> Tensor:
        return self.base_dist.icdf(0.5 + value / 2)

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() - math.log(2)


class HalfNormal(_Folded):
    """The magnitude of a centred Gaussian."""

    def __init__(self, scale: Tensor | float, validate_args: bool | None = None) -> None:
        super().__init__(Normal(0, scale, False), AbsTransform(), validate_args)

    @property
    def mean(self) -> Tensor:
        return math.sqrt(2 / math.pi) * self.scale

    @property
    def variance(self) -> Tensor:
        return (1 - 2 / math.pi) * self.scale**2


class HalfCauchy(_Folded):
    """The magnitude of a centred Cauchy variable."""

    def __init__(self, scale: Tensor | float, validate_args: bool | None = None) -> None:
        super().__init__(Cauchy(0, scale, False), AbsTransform(), validate_args)

    @property
    def mean(self) -> Tensor:
        return self._filled(self.scale, math.inf)

    @property
    def variance(self) -> Tensor:
        return self._filled(self.scale, math.inf)


class Gumbel(_Derived):
    """The limit of the largest of many samples."""

    arg_constraints: ClassVar = {"loc": real, "scale": positive}
    support = real
    loc: Tensor
    scale: Tensor

    def __init__(self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None) -> None:
        self._hold(loc=loc, scale=scale)
        limits, log = rl.finfo(self.loc.dtype), ExpTransform().inv
        unit = Uniform(rl.full_like(self.loc, limits.tiny), 1 - limits.eps, False)
        super().__init__(
            unit, [log, AffineTransform(0, -1), log, AffineTransform(self.loc, -self.scale)], validate_args
        )

    @property
    def mean(self) -> Tensor:
        return self.loc + euler_constant * self.scale

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def stddev(self) -> Tensor:
        return math.pi / math.sqrt(6) * self.scale

    @property
    def variance(self) -> Tensor:
        return self.stddev**2

    def _log_density(self, x: Tensor) -> Tensor:
        z = (x - self.loc) / self.scale
        return -z - (-z).exp() - self.scale.log()

    def entropy(self) -> Tensor:
        return self.scale.log() + euler_constant + 1


class Weibull(_Derived):
    """`scale` times an exponential variable to the power `1 / concentration`."""

    arg_constraints: ClassVar = {"scale": positive, "concentration": positive}
    support = positive
    scale: Tensor
    concentration: Tensor

    def __init__(self, scale: Tensor | float, concentration: Tensor | float, validate_args: bool | None = None) -> None:
        self._hold(scale=scale, concentration=concentration)
        steps: list[Transform] = [PowerTransform(1 / self.concentration), AffineTransform(0, self.scale)]
        super().__init__(Exponential(rl.ones_like(self.scale), False), steps, validate_args)

    def _moment(self, order: int) -> Tensor:
        return self.scale**order * (1 + order / self.concentration).lgamma().exp()

    @property
    def mean(self) -> Tensor:
        return self._moment(1)

    @property
    def mode(self) -> Tensor:
        return self.scale * (1 - 1 / self.concentration) ** (1 / self.concentration)

    @property
    def variance(self) -> Tensor:
        return self._moment(2) - self._moment(1) ** 2

    def entropy(self) -> Tensor:
        return 1 + (self.scale / self.concentration).log() + euler_constant * (1 - 1 / self.concentration)


class Pareto(_Derived):
    """A power law with exponent `alpha`, from `scale` upwards."""

    arg_constraints: ClassVar = {"alpha": positive, "scale": positive}
    scale: Tensor
    alpha: Tensor

    def __init__(self, scale: Tensor | float, alpha: Tensor | float, validate_args: bool | None = None) -> None:
        self._hold(scale=scale, alpha=alpha)
        super().__init__(
            Exponential(self.alpha, False), [ExpTransform(), AffineTransform(0, self.scale)], validate_args
        )

    @constraints.dependent_property(is_discrete=False, event_dim=0)
    def support(self) -> Any:
        return constraints.greater_than_eq(self.scale)

    @property
    def mean(self) -> Tensor:
        return self.scale * self.alpha / (self.alpha - 1).clamp(min=0)

    @property
    def mode(self) -> Tensor:
        return self.scale

    @property
    def variance(self) -> Tensor:
        return (self.scale / (self.alpha - 1).clamp(min=0)) ** 2 * self.alpha / (self.alpha - 2).clamp(min=0)

    def entropy(self) -> Tensor:
        return 1 + 1 / self.alpha + (self.scale / self.alpha).log()


class InverseGamma(_Derived):
    """The reciprocal of a gamma variable."""

    arg_constraints: ClassVar = {"concentration": positive, "rate": positive}
    support = positive
    base_dist: Gamma

    def __init__(self, concentration: Tensor | float, rate: Tensor | float, validate_args: bool | None = None) -> None:
        gamma = Gamma(concentration, rate, False)
        super().__init__(gamma, PowerTransform(gamma.rate.new_tensor(-1)), validate_args)

    @property
    def concentration(self) -> Tensor:
        """That of the gamma variable."""
        return self.base_dist.concentration

    @property
    def rate(self) -> Tensor:
        """That of the gamma variable, and so the scale of its reciprocal."""
        return self.base_dist.rate

    @property
    def mean(self) -> Tensor:
        return self.rate / (self.concentration - 1).clamp(min=0)

    @property
    def mode(self) -> Tensor:
        return self.rate / (self.concentration + 1)

    @property
    def variance(self) -> Tensor:
        return (self.rate / (self.concentration - 1).clamp(min=0)) ** 2 / (self.concentration - 2).clamp(min=0)

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() + 2 * (self.rate.log() - self.concentration.digamma())


class Kumaraswamy(_Derived):
    """Like the beta distribution, but with `cdf(x) = 1 - (1 - x ** concentration1) ** concentration0`."""

    arg_constraints: ClassVar = {"concentration1": positive, "concentration0": positive}
    support = unit_interval
    concentration1: Tensor
    concentration0: Tensor

    def __init__(
        self, concentration1: Tensor | float, concentration0: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self._hold(concentration1=concentration1, concentration0=concentration0)
        a, b = self.concentration1, self.concentration0
        unit = Uniform(rl.zeros_like(a), 1, False)
        super().__init__(unit, [PowerTransform(1 / b), AffineTransform(1, -1), PowerTransform(1 / a)], validate_args)

    def _moment(self, order: int) -> Tensor:
        return self.concentration0 * _log_beta(1 + order / self.concentration1, self.concentration0).exp()

    @property
    def mean(self) -> Tensor:
        return self._moment(1)

    @property
    def variance(self) -> Tensor:
        return self._moment(2) - self.mean**2

    @property
    def mode(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        return (((a - 1) / (a * b - 1)) ** (1 / a)).where((a >= 1) & (b >= 1), math.nan)

    def entropy(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        return 1 - 1 / b + (1 - 1 / a) * ((b + 1).digamma() + euler_constant) - (a * b).log()
