"""A distribution on the unit interval whose density has the form of a Bernoulli variable's mass."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from rushlight import Tensor

from ._counts import _Trials
from .constraints import unit_interval
from .exp_family import ExponentialFamily
from .utils import clamp_probs

__all__ = ["ContinuousBernoulli"]

_OfLogit = Callable[[Tensor], Tensor]


class ContinuousBernoulli(_Trials, ExponentialFamily):
    """A density in proportion to `exp(logits * x)` (Loaiza-Ganem and Cunningham, 2019).

    Its formulas are 0 / 0 where `probs` is one half, so between `lims` their series take over.
    """

    support = unit_interval
    has_rsample = True
    _mean_carrier_measure = 0

    def __init__(
        self,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        lims: tuple[float, float] = (0.499, 0.501),
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(self._hold_chance(probs, logits), (), validate_args)
        self._lims = lims
        if probs is not None:
            self.probs = clamp_probs(self.probs)

    def _evaluate(self, logits: Tensor, formula: _OfLogit, series: _OfLogit) -> Tensor:
        """In float64, since the formulas cancel badly even some way from one half."""
        wide, probs = logits.double(), logits.sigmoid()
        is_near = ((probs > self._lims[0]) & (probs <= self._lims[1])) | (logits == 0)
        return series(wide).where(is_near, formula(wide.masked_fill(is_near, 1))).to(logits.dtype)

    @property
    def _natural_params(self) -> Sequence[Tensor]:
        return (self.logits,)

    def _log_normalizer(self, *natural_params: Tensor) -> Tensor:
        return self._evaluate(
            natural_params[0],
            lambda k: k.relu() + (-(-k.abs()).expm1() / k.abs()).log(),
            lambda k: k / 2 + k**2 / 24 - k**4 / 2880,
        )

    @property
    def mean(self) -> Tensor:
        return self._evaluate(
            self.logits, lambda k: (1 + 1 / (k / 2).tanh()) / 2 - 1 / k, lambda k: 0.5 + k / 12 - k**3 / 720
        )

    @property
    def variance(self) -> Tensor:
        return self._evaluate(
            self.logits, lambda k: k**-2 + (1 - (k / 2).tanh() ** -2) / 4, lambda k: 1 / 12 - k**2 / 240 + k**4 / 6048
        )

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.icdf(self._blank(self._param, sample_shape).uniform_())

    _draw = rsample

    def _log_density(self, x: Tensor) -> Tensor:
        return self.logits * x - self._log_normalizer(self.logits)

    def _cumulative(self, x: Tensor) -> Tensor:
        x = x.clamp(0, 1)
        return x * (self._log_normalizer(self.logits * x) - self._log_normalizer(self.logits)).exp()

    def icdf(self, value: Tensor) -> Tensor:
        def formula(k: Tensor) -> Tensor:
            # A rising density is the mirror image of a falling one, whose exponential cannot overflow.
            falling = ((1 - value).where(k > 0, value) * (-k.abs()).expm1()).log1p() / -k.abs()
            return (1 - falling).where(k > 0, falling)

        spread = value * (1 - value)
        return self._evaluate(self.logits, formula, lambda k: value + spread * k / 2 * (1 + (1 - 2 * value) * k / 3))

    def entropy(self) -> Tensor:
        return self._log_normalizer(self.logits) - self.logits * self.mean
