"""Differentiable stand-ins for discrete distributions, which they approach as `temperature` falls."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import ClassVar

import rushlight as rl
from rushlight import Tensor

from ._choices import _Choice
from ._counts import _Trials
from ._wrappers import TransformedDistribution
from .constraints import real, real_vector, simplex, unit_interval
from .transforms import ExpTransform, SigmoidTransform, _log_sigmoid_slope
from .utils import clamp_probs, probs_to_logits


class LogitRelaxedBernoulli(_Trials):
    """The logit of a `RelaxedBernoulli` sample."""

    support = real
    has_rsample = True

    def __init__(
        self,
        temperature: Tensor | float,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(self._hold_chance(probs, logits), (), validate_args)
        self.temperature = rl.as_tensor(temperature, dtype=self._param.dtype, device=self._param.device)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = probs_to_logits(self._blank(self._param, sample_shape).uniform_(), is_binary=True)
        return (self.logits + noise) / self.temperature

    def _log_density(self, x: Tensor) -> Tensor:
        return _log_sigmoid_slope(x * self.temperature - self.logits) + self.temperature.log()


class ExpRelaxedCategorical(_Choice):
    """The logarithm of a `RelaxedOneHotCategorical` sample."""

    support = real_vector
    has_rsample = True
    _prints_parameters = False

    def __init__(
        self,
        temperature: Tensor | float,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(*self._hold_weights(probs, logits), validate_args)
        self.temperature = rl.as_tensor(temperature, dtype=self._param.dtype, device=self._param.device)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        waits = -clamp_probs(self._blank(self._param, sample_shape).uniform_()).log()
        return ((self.logits - waits.log()) / self.temperature).log_softmax(-1)

    def _log_density(self, x: Tensor) -> Tensor:
        count = self._num_events
        scores = (self.logits - self.temperature * x).log_softmax(-1)
        return scores.sum(-1) + (count - 1) * self.temperature.log() + math.lgamma(count)


class _Relaxed(TransformedDistribution):
    has_rsample = True
    base_dist: LogitRelaxedBernoulli | ExpRelaxedCategorical

    def _validate_parameters(self) -> None:
        """The base distribution has checked them."""

    @property
    def temperature(self) -> Tensor:
        """How far samples are blurred from the discrete ones."""
        return self.base_dist.temperature

    @property
    def probs(self) -> Tensor:
        """The probabilities of the discrete distribution."""
        return self.base_dist.probs

    @property
    def logits(self) -> Tensor:
        """The logits of the discrete distribution."""
        return self.base_dist.logits


class RelaxedBernoulli(_Relaxed):
    """A number between 0 and 1 that is above one half with probability `probs`."""

    arg_constraints: ClassVar = _Trials.arg_constraints
    support = unit_interval

    def __init__(
        self,
        temperature: Tensor | float,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(
            LogitRelaxedBernoulli(temperature, probs, logits, validate_args), SigmoidTransform(), validate_args
        )


class RelaxedOneHotCategorical(_Relaxed):
    """Shares of a whole, of which each is the largest with its probability in `probs`."""

    arg_constraints: ClassVar = _Choice.arg_constraints
    support = simplex

    def __init__(
        self,
        temperature: Tensor | float,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(
            ExpRelaxedCategorical(temperature, probs, logits, validate_args), ExpTransform(), validate_args
        )
