"""Distributions of counts."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import rushlight as rl
from rushlight import Size, Tensor
from rushlight.nn import functional as F

from . import constraints
from ._gamma import Gamma
from .constraints import nonnegative, positive, real, unit_interval
from .distribution import Distribution
from .exp_family import ExponentialFamily
from .utils import _weighted, broadcast_all, lazy_property, logits_to_probs, probs_to_logits


class _Chances(Distribution):
    """Holds `probs` or `logits`, and derives the other when it is asked for."""

    _binary = True

    @lazy_property
    def probs(self) -> Tensor:
        """The probabilities."""
        return logits_to_probs(self.logits, self._binary)

    @lazy_property
    def logits(self) -> Tensor:
        """The log-odds of success, or the log-probabilities of the categories."""
        return probs_to_logits(self.probs, self._binary)

    @lazy_property
    def _param(self) -> Tensor:
        return getattr(self, self._given or ("probs" if "probs" in vars(self) else "logits"))

    @property
    def param_shape(self) -> Size:
        """The shape of `probs` and `logits`."""
        return self._param.shape


class _Trials(_Chances):
    """A distribution built on trials that succeed or fail."""

    arg_constraints: ClassVar = {"probs": unit_interval, "logits": real}

    def _hold_chance(self, probs: Any, logits: Any, **others: Any) -> Size:
        name, chance = self._one_of(probs=probs, logits=logits)
        return self._hold(**{name: chance}, **others)

    def _log_sequence(self, successes: Tensor, failures: Tensor) -> Tensor:
        """The log-probability of one order of these outcomes."""
        return _weighted(successes, F.logsigmoid(self.logits)) + _weighted(failures, F.logsigmoid(-self.logits))

    def _trial_entropy(self) -> Tensor:
        return -self._log_sequence(self.probs, 1 - self.probs)


class Bernoulli(_Trials, ExponentialFamily):
    """1 with probability `probs`, and otherwise 0."""

    support = constraints.boolean
    has_enumerate_support = True

    def __init__(
        self,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(self._hold_chance(probs, logits), (), validate_args)

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def mode(self) -> Tensor:
        return (self.probs > 0.5).to(self.probs.dtype).where(self.probs != 0.5, math.nan)

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def _draw(self, sample_shape: Sequence[int]) -> Tensor:
        return self.probs.expand(self._extended_shape(sample_shape)).bernoulli()

    def _log_density(self, x: Tensor) -> Tensor:
        logits, x = broadcast_all(self.logits, x)
        return -F.binary_cross_entropy_with_logits(logits, x, reduction="none")

    def entropy(self) -> Tensor:
        return self._trial_entropy()

    def _outcomes(self) -> Tensor:
        return self._param.new_tensor([0, 1])


class Geometric(_Trials):
    """The number of failures before the first success."""

    support = constraints.nonnegative_integer

    def __init__(
        self,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(self._hold_chance(probs, logits), (), validate_args)

    def _validate_parameters(self) -> None:
        super()._validate_parameters()
        if self._given == "probs":
            self._require(positive, self.probs, "parameter probs")

    @property
    def mean(self) -> Tensor:
        return 1 / self.probs - 1

    @property
    def mode(self) -> Tensor:
        return self._filled(self.probs, 0)

    @property
    def variance(self) -> Tensor:
        return (1 / self.probs - 1) / self.probs

    def _draw(self, sample_shape: Sequence[int]) -> Tensor:
        u = self._blank(self.probs, sample_shape).uniform_(rl.finfo(self.probs.dtype).tiny, 1)
        return (u.log() / (-self.probs).log1p()).floor()

    def _log_density(self, x: Tensor) -> Tensor:
        return self.probs.log() + x * (-self.probs.where(x != 0, 0)).log1p()

    def entropy(self) -> Tensor:
        return self._trial_entropy() / self.probs


class _CountedTrials(_Trials):
    total_count: Tensor

    def _hold_counted(self, total_count: Tensor | float, probs: Any, logits: Any) -> Size:
        chance = probs if logits is None else logits
        if isinstance(total_count, Tensor):
            total_count = total_count.to(
                chance.dtype if isinstance(chance, Tensor) else rl.result_type(total_count, 1.0)
            )
        return self._hold_chance(probs, logits, total_count=total_count)


class Binomial(_CountedTrials):
    """The number of successes in `total_count` trials."""

    arg_constraints: ClassVar = {"total_count": constraints.nonnegative_integer, **_Trials.arg_constraints}
    has_enumerate_support = True

    def __init__(
        self,
        total_count: Tensor | int = 1,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(self._hold_counted(total_count, probs, logits), (), validate_args)

    @constraints.dependent_property(is_discrete=True, event_dim=0)
    def support(self) -> Any:
        return constraints.integer_interval(0, self.total_count)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def mode(self) -> Tensor:
        return ((self.total_count + 1) * self.probs).floor().minimum(self.total_count)

    @property
    def variance(self) -> Tensor:
        return self.total_count * self.probs * (1 - self.probs)

    def _draw(self, sample_shape: Sequence[int]) -> Tensor:
        shape = self._extended_shape(sample_shape)
        return rl.binomial(self.total_count.expand(shape), self.probs.expand(shape))

    def _log_density(self, x: Tensor) -> Tensor:
        failures = self.total_count - x
        orders = (self.total_count + 1).lgamma() - (x + 1).lgamma() - (failures + 1).lgamma()
        return orders + self._log_sequence(x, failures)

    def entropy(self) -> Tensor:
        logs = self.log_prob(self.enumerate_support(False))
        return -_weighted(logs.exp(), logs).sum(0)

    def _outcomes(self) -> Tensor:
        most = self.total_count.max()
        if self.total_count.min() != most:
            raise self._lacks("enumerate_support or entropy where total_count varies")
        return rl.arange(int(most) + 1, dtype=most.dtype, device=most.device)


class NegativeBinomial(_CountedTrials):
    """The number of successes before `total_count` failures."""

    arg_constraints: ClassVar = {
        "total_count": constraints.greater_than_eq(0),
        "probs": constraints.half_open_interval(0.0, 1.0),
        "logits": real,
    }
    support = constraints.nonnegative_integer

    def __init__(
        self,
        total_count: Tensor | float,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(self._hold_counted(total_count, probs, logits), (), validate_args)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.logits.exp()

    @property
    def mode(self) -> Tensor:
        return (self.logits.exp() * (self.total_count - 1)).floor().clamp(min=0)

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 + self.logits.exp())

    def _draw(self, sample_shape: Sequence[int]) -> Tensor:
        return rl.poisson(Gamma(self.total_count, (-self.logits).exp(), False).sample(sample_shape))

    def _log_density(self, x: Tensor) -> Tensor:
        trials = self.total_count + x
        orders = trials.lgamma() - self.total_count.lgamma() - (x + 1).lgamma()
        return orders.where(trials != 0, 0) + self._log_sequence(x, self.total_count)


class Poisson(ExponentialFamily):
    """The number of events in one unit, when they happen `rate` times per unit."""

    arg_constraints: ClassVar = {"rate": nonnegative}
    support = constraints.nonnegative_integer
    rate: Tensor

    def __init__(self, rate: Tensor | float, validate_args: bool | None = None) -> None:
        super().__init__(self._hold(rate=rate), (), validate_args)

    @property
    def mean(self) -> Tensor:
        return self.rate

    @property
    def mode(self) -> Tensor:
        return self.rate.floor()

    @property
    def variance(self) -> Tensor:
        return self.rate

    def _draw(self, sample_shape: Sequence[int]) -> Tensor:
        return rl.poisson(self.rate.expand(self._extended_shape(sample_shape)))

    def _log_density(self, x: Tensor) -> Tensor:
        return x.xlogy(self.rate) - (x + 1).lgamma() - self.rate
