"""Distributions that are made of other distributions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import rushlight as rl
from rushlight import Tensor

from . import constraints
from ._choices import Categorical
from ._transform import ComposeTransform, Transform
from .distribution import Distribution
from .utils import _can_broadcast, _sum_rightmost


class Independent(Distribution):
    """Joins the last dimensions of a batch into one event, whose log-probability is their sum."""

    def __init__(
        self, base_distribution: Distribution, reinterpreted_batch_ndims: int, validate_args: bool | None = None
    ) -> None:
        batch = base_distribution.batch_shape
        if not 0 <= reinterpreted_batch_ndims <= len(batch):
            raise ValueError(f"cannot join {reinterpreted_batch_ndims} dimensions of a batch of shape {batch}")
        self.base_dist, self.reinterpreted_batch_ndims = base_distribution, reinterpreted_batch_ndims
        split = len(batch) - reinterpreted_batch_ndims
        super().__init__(batch[:split], (*batch[split:], *base_distribution.event_shape), validate_args)

    @property
    def has_rsample(self) -> Any:  # type: ignore[override]
        return self.base_dist.has_rsample

    @property
    def has_enumerate_support(self) -> Any:  # type: ignore[override]
        return self.base_dist.has_enumerate_support and not self.reinterpreted_batch_ndims

    @property
    def support(self) -> Any:
        return self.base_dist.support and constraints._with_event_dim(self.base_dist.support, len(self._event_shape))

    @property
    def mean(self) -> Tensor:
        return self.base_dist.mean

    @property
    def mode(self) -> Tensor:
        return self.base_dist.mode

    @property
    def variance(self) -> Tensor:
        return self.base_dist.variance

    def _draw(self, sample_shape: Sequence[int]) -> Tensor:
        return self.base_dist.sample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.base_dist.rsample(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return _sum_rightmost(self.base_dist.log_prob(value), self.reinterpreted_batch_ndims)

    def entropy(self) -> Tensor:
        return _sum_rightmost(self.base_dist.entropy(), self.reinterpreted_batch_ndims)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        if self.reinterpreted_batch_ndims:
            raise self._lacks("enumerate_support over joined dimensions")
        return self.base_dist.enumerate_support(expand)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_dist}, {self.reinterpreted_batch_ndims})"


class MixtureSameFamily(Distribution):
    """Picks one of the components, which lie along the last dimension of their batch, and samples from it."""

    def __init__(
        self, mixture_distribution: Categorical, component_distribution: Distribution, validate_args: bool | None = None
    ) -> None:
        weights = self.mixture_distribution = mixture_distribution
        parts = self.component_distribution = component_distribution
        if not isinstance(weights, Categorical) or not isinstance(parts, Distribution):
            raise ValueError(f"a mixture needs a Categorical and a Distribution, not {weights!r} and {parts!r}")
        shape, batch = weights.logits.shape, parts.batch_shape
        if shape[-1:] != batch[-1:] or not _can_broadcast(shape, batch):
            raise ValueError(f"weights of shape {shape} do not fit components with batch shape {batch}")
        self._axis = -1 - len(parts.event_shape)
        full = rl.broadcast_shapes(shape, batch)
        if full != batch:
            self.component_distribution = parts.expand(full)
        super().__init__(full[:-1], parts.event_shape, validate_args)

    @property
    def support(self) -> Any:
        return constraints.MixtureSameFamilyConstraint(self.component_distribution.support)

    def _over_events(self, value: Tensor) -> Tensor:
        return value.reshape((*value.shape, *[1] * len(self._event_shape)))

    def _average(self, values: Tensor) -> Tensor:
        return (self._over_events(self.mixture_distribution.probs) * values).sum(self._axis)

    @property
    def mean(self) -> Tensor:
        return self._average(self.component_distribution.mean)

    @property
    def variance(self) -> Tensor:
        parts = self.component_distribution
        return self._average(parts.variance + (parts.mean - self.mean.unsqueeze(self._axis)) ** 2)

    def _draw(self, sample_shape: Sequence[int]) -> Tensor:
        weights = self.mixture_distribution
        weights = weights if weights.batch_shape == self._batch_shape else weights.expand(self._batch_shape)
        picks = self._over_events(weights.sample(sample_shape)).expand(self._extended_shape(sample_shape))
        candidates = self.component_distribution.sample(sample_shape)
        return candidates.gather(self._axis, picks.unsqueeze(self._axis)).squeeze(self._axis)

    def _log_density(self, x: Tensor) -> Tensor:
        each = self.component_distribution.log_prob(x.unsqueeze(self._axis))
        return (each + self.mixture_distribution.logits.log_softmax(-1)).logsumexp(-1)

    def _cumulative(self, x: Tensor) -> Tensor:
        return self._average(self.component_distribution.cdf(x.unsqueeze(self._axis)))

    def __repr__(self) -> str:
        return f"MixtureSameFamily(\n  {self.mixture_distribution},\n  {self.component_distribution})"


class TransformedDistribution(Distribution):
    """The distribution of a sample after it has passed through `transforms` in order."""

    def __init__(
        self,
        base_distribution: Distribution,
        transforms: Transform | list[Transform],
        validate_args: bool | None = None,
    ) -> None:
        self.transforms = [transforms] if isinstance(transforms, Transform) else transforms
        if not isinstance(self.transforms, list) or not all(isinstance(part, Transform) for part in self.transforms):
            raise ValueError(f"transforms must be a Transform or a list of them, not {transforms!r}")
        base, chain = base_distribution, self._chain
        before, dims, needed = base._extended_shape(), len(base.event_shape), chain.domain.event_dim
        if len(before) < needed:
            raise ValueError(f"the transforms need {needed} dimensions, but samples have shape {before}")
        after = chain.forward_shape(before)
        # A transform's parameters may widen the batch, and each member needs its own noise.
        if (widened := tuple(chain.inverse_shape(after))) != before:
            base = base.expand(widened[: len(widened) - dims])
        self.base_dist = Independent(base, needed - dims) if needed > dims else base
        split = len(self.base_dist.batch_shape)
        super().__init__(after[:split], after[split:], validate_args)

    @property
    def _chain(self) -> ComposeTransform:
        return ComposeTransform(self.transforms)

    @property
    def has_rsample(self) -> Any:  # type: ignore[override]
        return self.base_dist.has_rsample

    @constraints.dependent_property(is_discrete=False)
    def support(self) -> Any:
        if not self.transforms:
            return self.base_dist.support
        return constraints._with_event_dim(self.transforms[-1].codomain, len(self._event_shape))

    def _draw(self, sample_shape: Sequence[int]) -> Tensor:
        return self._chain(self.base_dist.sample(sample_shape))

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self._chain(self.base_dist.rsample(sample_shape))

    def _log_density(self, x: Tensor) -> Tensor:
        dims, growth = len(self._event_shape), []
        for part in self.transforms[::-1]:
            image, x = x, part.inv(x)
            dims -= part.codomain.event_dim
            growth.append(_sum_rightmost(part.log_abs_det_jacobian(x, image), dims))
            dims += part.domain.event_dim
        return self.base_dist.log_prob(x) - sum(growth)

    def _oriented(self, p: Tensor) -> Tensor:
        """A falling transform turns the chance of less into the chance of more."""
        sign = self._chain.sign
        return sign * p + (1 - sign) / 2

    def cdf(self, value: Tensor) -> Tensor:
        return self._oriented(self.base_dist.cdf(self._chain.inv(value)))

    def icdf(self, value: Tensor) -> Tensor:
        return self._chain(self.base_dist.icdf(self._oriented(value)))
