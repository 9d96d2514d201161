"""The gamma distribution, and those made of ratios of gamma variables."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import ClassVar

import rushlight as rl
from rushlight import Tensor
from rushlight.nn import functional as F

from . import constraints
from ._shares import _Dirichlet
from .constraints import nonnegative, positive, simplex, unit_interval
from .distribution import Distribution
from .exp_family import ExponentialFamily


def _log_beta(a: Tensor, b: Tensor) -> Tensor:
    return a.lgamma() + b.lgamma() - (a + b).lgamma()


def _above_zero(sample: Tensor) -> Tensor:
    """Lift values that underflowed, without cutting their gradient."""
    return sample + (rl.finfo(sample.dtype).tiny - sample.detach()).clamp(min=0)


class Exponential(ExponentialFamily):
    """The wait for an event that happens `rate` times per unit."""

    arg_constraints: ClassVar = {"rate": positive}
    support = nonnegative
    has_rsample = True
    rate: Tensor

    def __init__(self, rate: Tensor | float, validate_args: bool | None = None) -> None:
        super().__init__(self._hold(rate=rate), (), validate_args)

    @property
    def mean(self) -> Tensor:
        return 1 / self.rate

    @property
    def mode(self) -> Tensor:
        return self._filled(self.rate, 0)

    @property
    def stddev(self) -> Tensor:
        return 1 / self.rate

    @property
    def variance(self) -> Tensor:
        return self.rate**-2

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self._blank(self.rate, sample_shape).exponential_() / self.rate

    def _log_density(self, x: Tensor) -> Tensor:
        return self.rate.log() - x * self.rate

    def _cumulative(self, x: Tensor) -> Tensor:
        return -(-x * self.rate).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        return -(-value).log1p() / self.rate

    def entropy(self) -> Tensor:
        return 1 - self.rate.log()


class Gamma(ExponentialFamily):
    """The wait for `concentration` events that happen `rate` times per unit."""

    arg_constraints: ClassVar = {"concentration": positive, "rate": positive}
    support = nonnegative
    has_rsample = True
    concentration: Tensor
    rate: Tensor

    def __init__(self, concentration: Tensor | float, rate: Tensor | float, validate_args: bool | None = None) -> None:
        super().__init__(self._hold(concentration=concentration, rate=rate), (), validate_args)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.rate

    @property
    def mode(self) -> Tensor:
        return (self.concentration - 1).clamp(min=0) / self.rate

    @property
    def variance(self) -> Tensor:
        return self.concentration / self.rate / self.rate

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        shapes = self.concentration.expand(self._extended_shape(sample_shape))
        return _above_zero(rl._standard_gamma(shapes) / self.rate)

    def log_prob(self, value: Tensor | float) -> Tensor:
        return super().log_prob(rl.as_tensor(value, dtype=self.rate.dtype, device=self.rate.device))

    def _log_density(self, x: Tensor) -> Tensor:
        k = self.concentration
        return (k - 1).xlogy(x) - x * self.rate + (k * self.rate.log() - k.lgamma())

    def _cumulative(self, x: Tensor) -> Tensor:
        return rl.special.gammainc(self.concentration, x * self.rate)

    def entropy(self) -> Tensor:
        k = self.concentration
        return k + k.lgamma() - (k - 1) * k.digamma() - self.rate.log()


class Chi2(Gamma):
    """The sum of the squares of `df` standard Gaussians."""

    arg_constraints: ClassVar = {"df": positive}
    _prints_parameters = False

    def __init__(self, df: Tensor | float, validate_args: bool | None = None) -> None:
        super().__init__(df / 2, 0.5, validate_args)

    @property
    def df(self) -> Tensor:
        """The degrees of freedom."""
        return 2 * self.concentration


class FisherSnedecor(Distribution):
    """The F distribution: the ratio of two chi-squared variables, each over its degrees of freedom."""

    arg_constraints: ClassVar = {"df1": positive, "df2": positive}
    support = positive
    has_rsample = True
    df1: Tensor
    df2: Tensor

    def __init__(self, df1: Tensor | float, df2: Tensor | float, validate_args: bool | None = None) -> None:
        super().__init__(self._hold(df1=df1, df2=df2), (), validate_args)

    @property
    def mean(self) -> Tensor:
        return self.df2 / (self.df2 - 2).where(self.df2 > 2, math.nan)

    @property
    def mode(self) -> Tensor:
        return (1 - 2 / self.df1).where(self.df1 > 2, math.nan) * self.df2 / (self.df2 + 2)

    @property
    def variance(self) -> Tensor:
        df2 = self.df2.where(self.df2 > 4, math.nan)
        return 2 * (df2 / (df2 - 2)) ** 2 * (self.df1 + df2 - 2) / self.df1 / (df2 - 4)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        above, below = (Gamma(df / 2, df, False).rsample(sample_shape) for df in (self.df1, self.df2))
        return _above_zero(above / below)

    def _log_density(self, x: Tensor) -> Tensor:
        a, b = self.df1 / 2, self.df2 / 2
        odds = x * a / b
        return a * odds.log() - (a + b) * odds.log1p() - x.log() - _log_beta(a, b)


class Dirichlet(ExponentialFamily):
    """Shares of a whole, along the last dimension of `concentration`."""

    arg_constraints: ClassVar = {"concentration": constraints.independent(positive, 1)}
    support = simplex
    has_rsample = True

    def __init__(self, concentration: Tensor, validate_args: bool | None = None) -> None:
        if not concentration.ndim:
            raise ValueError("Dirichlet: concentration needs a dimension for the shares, but is a scalar")
        self.concentration = concentration
        super().__init__(concentration.shape[:-1], concentration.shape[-1:], validate_args)

    @property
    def _total(self) -> Tensor:
        return self.concentration.sum(-1, keepdim=True)

    @property
    def _mean_log(self) -> Tensor:
        return self.concentration.digamma() - self._total.digamma()

    @property
    def _log_area(self) -> Tensor:
        return self.concentration.lgamma().sum(-1) - self.concentration.sum(-1).lgamma()

    @property
    def mean(self) -> Tensor:
        return self.concentration / self._total

    @property
    def variance(self) -> Tensor:
        total = self._total
        return self.concentration / total * (total - self.concentration) / (total * (total + 1))

    @property
    def mode(self) -> Tensor:
        excess = (self.concentration - 1).clamp(min=0)
        corner = F.one_hot(self.concentration.argmax(-1), self._event_shape[0]).to(excess.dtype)
        return rl.where((self.concentration < 1).all(-1, keepdim=True), corner, excess / excess.sum(-1, keepdim=True))

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return _Dirichlet.apply(self.concentration.expand(self._extended_shape(sample_shape)))

    def _log_density(self, x: Tensor) -> Tensor:
        return (self.concentration - 1).xlogy(x).sum(-1) - self._log_area

    def entropy(self) -> Tensor:
        return self._log_area - ((self.concentration - 1) * self._mean_log).sum(-1)


class Beta(ExponentialFamily):
    """A share of a whole: `concentration1` pulls it towards 1, and `concentration0` towards 0."""

    arg_constraints: ClassVar = {"concentration1": positive, "concentration0": positive}
    support = unit_interval
    has_rsample = True
    _prints_parameters = False
    concentration1: Tensor
    concentration0: Tensor

    def __init__(
        self, concentration1: Tensor | float, concentration0: Tensor | float, validate_args: bool | None = None
    ) -> None:
        super().__init__(self._hold(concentration1=concentration1, concentration0=concentration0), (), validate_args)

    @property
    def _dirichlet(self) -> Dirichlet:
        return Dirichlet(rl.stack([self.concentration1, self.concentration0], -1), False)

    @property
    def mean(self) -> Tensor:
        return self._dirichlet.mean[..., 0]

    @property
    def mode(self) -> Tensor:
        return self._dirichlet.mode[..., 0]

    @property
    def variance(self) -> Tensor:
        return self._dirichlet.variance[..., 0]

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self._dirichlet.rsample(sample_shape)[..., 0]

    def _log_density(self, x: Tensor) -> Tensor:
        a, b = self.concentration1, self.concentration0
        return (a - 1).xlogy(x) + rl.special.xlog1py(b - 1, -x) - _log_beta(a, b)

    def entropy(self) -> Tensor:
        return self._dirichlet.entropy()
