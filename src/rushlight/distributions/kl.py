"""The Kullback-Leibler divergence between pairs of distributions."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import product
from typing import Any

import rushlight as rl
from rushlight import Tensor
from rushlight.nn import functional as F

from ._choices import Categorical, OneHotCategorical
from ._counts import Bernoulli, Binomial, Geometric, Poisson
from ._derived import Gumbel, HalfNormal, Pareto
from ._gamma import Beta, Dirichlet, Exponential, Gamma
from ._location import Cauchy, Laplace, Normal, Uniform
from ._multivariate import Wishart, _Covariance, _Gaussian, _solve
from ._wrappers import Independent, TransformedDistribution
from .continuous_bernoulli import ContinuousBernoulli
from .distribution import Distribution, _inherited
from .exp_family import ExponentialFamily
from .utils import _sum_rightmost, euler_constant

__all__ = ["kl_divergence", "register_kl"]

_Rule = Callable[[Any, Any], Tensor]
_rules: dict[tuple[type, type], _Rule] = {}


def register_kl(type_p: type, type_q: type) -> Callable[[_Rule], _Rule]:
    """A decorator that makes a function the rule for these types and their subclasses."""
    for kind in type_p, type_q:
        if not isinstance(kind, type) or not issubclass(kind, Distribution):
            raise TypeError(f"expected a subclass of Distribution, not {kind!r}")

    def register(rule: _Rule) -> _Rule:
        _rules[type_p, type_q] = rule
        _nearest_rule.cache_clear()
        return rule

    return register


@cache
def _nearest_rule(type_p: type, type_q: type) -> _Rule:
    return next((_rules[pair] for pair in product(type_p.__mro__, type_q.__mro__) if pair in _rules), _unknown)


def _unknown(p: Distribution, q: Distribution) -> Tensor:
    raise NotImplementedError(f"no rule gives the KL divergence between this {type(p).__name__} and {type(q).__name__}")


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """The mean of `p.log_prob(x) - q.log_prob(x)` for `x` drawn from `p`, for each member of the batch."""
    kinds: Any = type(p), type(q)
    return _nearest_rule(*kinds)(p, q)


def _rule(types_p: Sequence[type], *types_q: type) -> Callable[[_Rule], _Rule]:
    def register(rule: _Rule) -> _Rule:
        _rules.update(dict.fromkeys(product(types_p, types_q), rule))
        return rule

    return register


def _outcome(p: Tensor, q: Tensor, log_ratio: Tensor) -> Tensor:
    """One outcome's part of a discrete divergence."""
    return (p * log_ratio.where(p != 0, 0)).where((q != 0) | (p == 0), math.inf)


def _trial(p: Any, q: Any) -> Tensor:
    success = _outcome(p.probs, q.probs, F.logsigmoid(p.logits) - F.logsigmoid(q.logits))
    return success + _outcome(1 - p.probs, 1 - q.probs, F.logsigmoid(-p.logits) - F.logsigmoid(-q.logits))


register_kl(Bernoulli, Bernoulli)(_trial)
register_kl(Geometric, Geometric)(lambda p, q: _trial(p, q) / p.probs)
register_kl(Poisson, Poisson)(lambda p, q: p.rate.xlogy(p.rate) - p.rate.xlogy(q.rate) + q.rate - p.rate)
register_kl(Bernoulli, Poisson)(lambda p, q: q.rate - p.probs.xlogy(q.rate) - p.entropy())
register_kl(Beta, Beta)(lambda p, q: _dirichlet(p._dirichlet, q._dirichlet))
register_kl(HalfNormal, HalfNormal)(lambda p, q: kl_divergence(p.base_dist, q.base_dist))


@register_kl(Binomial, Binomial)
def _binomial(p: Binomial, q: Binomial) -> Tensor:
    if (p.total_count < q.total_count)._all_samples.any():
        return _unknown(p, q)
    return (p.total_count * _trial(p, q)).where(p.total_count == q.total_count, math.inf)


@register_kl(Categorical, Categorical)
@register_kl(OneHotCategorical, OneHotCategorical)
def _choice(p: Any, q: Any) -> Tensor:
    return _outcome(p.probs, q.probs, p.logits - q.logits).sum(-1)


@register_kl(Dirichlet, Dirichlet)
def _dirichlet(p: Dirichlet, q: Dirichlet) -> Tensor:
    return q._log_area - p._log_area + ((p.concentration - q.concentration) * p._mean_log).sum(-1)


@register_kl(Normal, Normal)
def _normal(p: Normal, q: Normal) -> Tensor:
    ratio = p.scale / q.scale
    return (ratio**2 + q._standardized(p.loc) ** 2 - 1) / 2 - ratio.log()


@register_kl(Cauchy, Cauchy)
def _cauchy(p: Cauchy, q: Cauchy) -> Tensor:
    return (((p.scale - q.scale) ** 2 + (p.loc - q.loc) ** 2) / (4 * p.scale * q.scale)).log1p()


def _relative_trace(p: _Covariance, q: _Covariance) -> Tensor:
    """The trace of the precision of q times the covariance of p."""
    if p._event_shape != q._event_shape:
        raise ValueError(f"events of shapes {p.event_shape} and {q.event_shape} cannot be compared")
    return (_solve(q._unbroadcasted_scale_tril, p._unbroadcasted_scale_tril) ** 2).sum((-2, -1))


@register_kl(_Gaussian, _Gaussian)
def _gaussian(p: _Gaussian, q: _Gaussian) -> Tensor:
    spread = _relative_trace(p, q) + q._distance(p.loc - q.loc) - p._width
    return spread / 2 + q._half_log_det() - p._half_log_det()


@register_kl(Wishart, Wishart)
def _wishart(p: Wishart, q: Wishart) -> Tensor:
    spread = p.df * (_relative_trace(p, q) - p._side)
    return (spread + (p.df - q.df) * p._mean_log_det()) / 2 + q._log_area() - p._log_area()


@register_kl(Independent, Independent)
def _independent(p: Independent, q: Independent) -> Tensor:
    dims = p.reinterpreted_batch_ndims
    if dims != q.reinterpreted_batch_ndims:
        return _unknown(p, q)
    return _sum_rightmost(kl_divergence(p.base_dist, q.base_dist), dims)


@register_kl(TransformedDistribution, TransformedDistribution)
def _transformed(p: TransformedDistribution, q: TransformedDistribution) -> Tensor:
    alike = p.transforms == q.transforms and p.event_shape == q.event_shape
    return kl_divergence(p.base_dist, q.base_dist) if alike else _unknown(p, q)


@register_kl(ExponentialFamily, ExponentialFamily)
def _bregman(p: ExponentialFamily, q: ExponentialFamily) -> Tensor:
    if type(p) is not type(q):
        return _unknown(p, q)
    return q._log_normalizer(*q._natural_params) - p._tangent_at(q._natural_params)


# The other rules are the cross-entropy less p's entropy. Each needs only a few expectations under p, which
# come from its parameters: a subclass may define its own entropy by a divergence.


def _mean_log(p: Any) -> Tensor:
    match p:
        case Gamma():
            return p.concentration.digamma() - p.rate.log()
        case Exponential():
            return -euler_constant - p.rate.log()
        case Beta():
            return p._dirichlet._mean_log[..., 0]
        case Pareto():
            return p.scale.log() + 1 / p.alpha
    return (p.high.xlogy(p.high) - p.low.xlogy(p.low)) / p._width - 1


def _log_mean_decay(p: Any, t: Tensor) -> Tensor:
    """The logarithm of the mean of `exp(-t x)`."""
    match p:
        case Normal():
            return (t * p.scale) ** 2 / 2 - t * p.loc
        case Gumbel():
            return (1 + t * p.scale).lgamma() - t * p.loc
        case Uniform():
            return (-(-t * p._width).expm1() / (t * p._width)).log() - t * p.low
    return -getattr(p, "concentration", 1) * (t / p.rate).log1p()


def _inside(p: Any, q: Any, divergence: Tensor) -> Tensor:
    """The divergence is infinite where p reaches beyond the support of q."""
    (low, high), (floor, ceiling) = (
        (
            getattr(_inherited(d).support, "lower_bound", -math.inf),
            getattr(_inherited(d).support, "upper_bound", math.inf),
        )
        for d in (p, q)
    )
    return divergence.where(rl.as_tensor((low >= floor) & (high <= ceiling), device=divergence.device), math.inf)


@_rule([Beta, ContinuousBernoulli, Exponential, Gamma, Gumbel, Laplace, Pareto, Uniform], Normal)
def _to_normal(p: Any, q: Normal) -> Tensor:
    return (
        _inherited(p).variance / (2 * _inherited(q).variance)
        - q._log_density(_inherited(p).mean)
        - _inherited(p).entropy()
    )


@_rule([Beta, ContinuousBernoulli, Exponential, Gamma, Pareto, Uniform], Exponential)
@_rule([Beta, ContinuousBernoulli, Uniform], ContinuousBernoulli)
def _to_linear(p: Any, q: Distribution) -> Tensor:
    """For a `q` whose log-density is a straight line."""
    return _inside(p, q, -q._log_density(_inherited(p).mean) - _inherited(p).entropy())


@_rule([Beta, Exponential, Gamma, Pareto, Uniform], Gamma)
def _to_gamma(p: Any, q: Gamma) -> Tensor:
    k = q.concentration
    return _inside(
        p,
        q,
        k.lgamma() - k * q.rate.log() - (k - 1) * _mean_log(p) + q.rate * _inherited(p).mean - _inherited(p).entropy(),
    )


@_rule([Exponential, Gamma, Gumbel, Normal, Uniform], Gumbel)
def _to_gumbel(p: Any, q: Gumbel) -> Tensor:
    tail = (q.loc / q.scale + _log_mean_decay(p, 1 / q.scale)).exp()
    return q.scale.log() + (_inherited(p).mean - q.loc) / q.scale + tail - _inherited(p).entropy()


@_rule([Laplace, Normal], Laplace)
def _to_laplace(p: Any, q: Laplace) -> Tensor:
    z = p._standardized(q.loc).abs()
    if isinstance(p, Laplace):
        gap = z + (-z).exp()
    else:
        gap = z * (z / math.sqrt(2)).erf() + math.sqrt(2 / math.pi) * (-(z**2) / 2).exp()
    return (2 * q.scale).log() + gap * p.scale / q.scale - _inherited(p).entropy()


@_rule([Pareto, Uniform], Pareto)
def _to_pareto(p: Any, q: Pareto) -> Tensor:
    return _inside(
        p, q, (q.alpha + 1) * _mean_log(p) - q.alpha * q.scale.log() - q.alpha.log() - _inherited(p).entropy()
    )


@_rule([Beta, ContinuousBernoulli, Uniform], Uniform)
def _to_uniform(p: Any, q: Uniform) -> Tensor:
    return _inside(p, q, _inherited(q).entropy() - _inherited(p).entropy())


@register_kl(Uniform, Beta)
def _uniform_to_beta(p: Uniform, q: Beta) -> Tensor:
    mirrored = Uniform(1 - p.high, 1 - p.low, False)
    logs = (q.concentration1 - 1) * _mean_log(p) + (q.concentration0 - 1) * _mean_log(mirrored)
    return _inside(p, q, q._dirichlet._log_area - logs - _inherited(p).entropy())


@_rule([Gumbel, Laplace, Normal], Beta, ContinuousBernoulli, Exponential, Gamma, Pareto, Uniform)
@_rule([Exponential, Gamma, Pareto], Beta, ContinuousBernoulli, Uniform)
@_rule([Beta, ContinuousBernoulli, Exponential, Gamma], Pareto)
@_rule([Poisson], Bernoulli, Binomial)
def _infinite(p: Distribution, q: Distribution) -> Tensor:
    return _inherited(p).mean.new_full(rl.broadcast_shapes(p.batch_shape, q.batch_shape), math.inf)
