"""Distributions over the categories along a last dimension."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import rushlight as rl
from rushlight import Size, Tensor
from rushlight.nn import functional as F

from .._ops.precision import rounded, widened
from . import constraints
from ._counts import Binomial, _Chances
from .constraints import real_vector, simplex
from .utils import _weighted, lazy_property


class _Choice(_Chances):
    arg_constraints: ClassVar = {"probs": simplex, "logits": real_vector}
    _binary = False

    def _hold_weights(self, probs: Tensor | None, logits: Tensor | None) -> tuple[Size, Size]:
        """Keep the normalized weights, and return the shapes of their batch and of one row."""
        name, weights = self._one_of(probs=probs, logits=logits)
        if not weights.ndim:
            raise ValueError(f"{type(self).__name__}: {name} needs a dimension for the categories, but is a scalar")
        if name == "probs":
            short, (wide,) = widened(weights)
            self.probs = rounded(wide / wide.sum(-1, keepdim=True), short)
        else:
            self.logits = weights.log_softmax(-1)
        return weights.shape[:-1], weights.shape[-1:]

    @lazy_property
    def _num_events(self) -> int:
        return self._param.shape[-1]

    @lazy_property
    def _categorical(self) -> Categorical:
        """Subclasses written for PyTorch reach the weights through it."""
        weights: Any = {self._given: self._param}
        return Categorical(**weights, validate_args=False)

    def _pick(self, sample_shape: Sequence[int]) -> Tensor:
        picks = self.probs.reshape(-1, self._num_events).multinomial(math.prod(sample_shape), True)
        return picks.T.reshape((*sample_shape, *self._batch_shape))

    def _logit_of(self, index: Tensor) -> Tensor:
        shape = rl.broadcast_shapes(index.shape, self._batch_shape)
        return self.logits.expand((*shape, -1)).gather(-1, index.expand(shape).unsqueeze(-1)).squeeze(-1)

    def _choice_entropy(self) -> Tensor:
        return -(self.logits.clamp(min=rl.finfo(self.logits.dtype).min) * self.probs).sum(-1)


class Categorical(_Choice):
    """The index of one category. The weights need not be normalized."""

    has_enumerate_support = True

    def __init__(
        self, probs: Tensor | None = None, logits: Tensor | None = None, validate_args: bool | None = None
    ) -> None:
        super().__init__(self._hold_weights(probs, logits)[0], (), validate_args)

    @constraints.dependent_property(is_discrete=True, event_dim=0)
    def support(self) -> Any:
        return constraints.integer_interval(0, self._num_events - 1)

    @property
    def mean(self) -> Tensor:
        return self._filled(self.probs, math.nan)

    @property
    def mode(self) -> Tensor:
        return self.probs.argmax(-1)

    @property
    def variance(self) -> Tensor:
        return self._filled(self.probs, math.nan)

    def _draw(self, sample_shape: Sequence[int]) -> Tensor:
        return self._pick(sample_shape)

    def _log_density(self, x: Tensor) -> Tensor:
        return self._logit_of(x.long())

    def entropy(self) -> Tensor:
        return self._choice_entropy()

    def _outcomes(self) -> Tensor:
        return rl.arange(self._num_events, device=self._param.device)


class OneHotCategorical(_Choice):
    """One category, as a row of zeros with a single one."""

    support = constraints.one_hot
    has_enumerate_support = True
    _prints_parameters = False

    def __init__(
        self, probs: Tensor | None = None, logits: Tensor | None = None, validate_args: bool | None = None
    ) -> None:
        super().__init__(*self._hold_weights(probs, logits), validate_args)

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def mode(self) -> Tensor:
        return F.one_hot(self.probs.argmax(-1), self._num_events).to(self.probs.dtype)

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def _draw(self, sample_shape: Sequence[int]) -> Tensor:
        return F.one_hot(self._pick(sample_shape), self._num_events).to(self.probs.dtype)

    def _log_density(self, x: Tensor) -> Tensor:
        return self._logit_of(x.max(-1)[1])

    def entropy(self) -> Tensor:
        return self._choice_entropy()

    def _outcomes(self) -> Tensor:
        return self._param.new_ones(self._num_events).diag()


class OneHotCategoricalStraightThrough(OneHotCategorical):
    """One-hot samples that pass their gradient straight to `probs`."""

    has_rsample = True

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return (self.probs - self.probs.detach()) + self.sample(sample_shape)


class Multinomial(_Choice):
    """How often each category comes up in `total_count` draws."""

    _prints_parameters = False

    def __init__(
        self,
        total_count: int = 1,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        if not isinstance(total_count, int):
            raise NotImplementedError(f"Multinomial: total_count must be one int, not {type(total_count).__name__}")
        self.total_count = total_count
        super().__init__(*self._hold_weights(probs, logits), validate_args)

    @constraints.dependent_property(is_discrete=True, event_dim=1)
    def support(self) -> Any:
        return constraints.multinomial(self.total_count)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def variance(self) -> Tensor:
        return self.total_count * self.probs * (1 - self.probs)

    def _draw(self, sample_shape: Sequence[int]) -> Tensor:
        picks = self._pick((self.total_count, *sample_shape)).movedim(0, -1)
        counts = picks.new_zeros(self._extended_shape(sample_shape))
        return counts.scatter_add_(-1, picks, rl.ones_like(picks)).to(self.probs.dtype)

    def _log_density(self, x: Tensor) -> Tensor:
        return (x.sum(-1) + 1).lgamma() + (_weighted(x, self.logits) - (x + 1).lgamma()).sum(-1)

    def entropy(self) -> Tensor:
        marginal = Binomial(self.total_count, self.probs, validate_args=False)
        counts = marginal.enumerate_support(False)
        mean_log_factorials = (marginal.log_prob(counts).exp() * (counts + 1).lgamma()).sum((0, -1))
        return self.total_count * self._choice_entropy() + mean_log_factorials - math.lgamma(self.total_count + 1)
