"""Samplers of the less common distributions."""

from __future__ import annotations

import math

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.generators import Generator, state_of
from ..._base.limits import finfo
from ..._base.typing import Tensor
from ..._core import kernels
from ..._dispatch.definitions import no_effect, operator
from ..._dispatch.rules import DRAWS_FROM_INPUTS, STACKED
from ..checks import check_floating, check_same_dtype
from .draws import draw, sampler, unit_doubles


def _check_positive(name: str, value: float) -> None:
    if not value > 0:
        raise RuntimeError(f"{name} must be positive, got {value}")


@sampler
def cauchy_(input: Tensor, median: float = 0.0, sigma: float = 1.0, *, generator: Generator | None = None) -> None:
    """Fill with numbers from the Cauchy distribution, half of which lie within `sigma` of `median`."""
    check_floating(input)
    _check_positive("sigma", sigma)
    kernels(input).copy(input, unit_doubles(input, generator).sub_(0.5).mul_(math.pi).tan_().mul_(sigma).add_(median))


@sampler
def geometric_(input: Tensor, p: float, *, generator: Generator | None = None) -> None:
    """Fill with the number of trials up to the first success, where each succeeds with probability `p`."""
    if input.dtype._category not in (1, 2):
        raise NotImplementedError(f"not implemented for {input.dtype}")
    if not 0 < p < 1:
        raise RuntimeError(f"the probability must lie between 0 and 1, got {p}")
    kernels(input).copy(input, unit_doubles(input, generator).log_().div_(math.log1p(-p)).ceil_())


@sampler
def log_normal_(input: Tensor, mean: float = 1.0, std: float = 2.0, *, generator: Generator | None = None) -> None:
    """Fill with numbers whose logarithms are normally distributed, with this mean and deviation."""
    check_floating(input)
    _check_positive("the standard deviation", std)
    drawn = _core.empty_like(input, _dtypes.float64, input.device)
    draw(drawn, _dtypes.float64, "random_normal", generator, mean, std, False)
    kernels(input).copy(input, drawn.exp_())


def _by_rejection(law: str, generator: Generator | None, *parameters: Tensor) -> Tensor:
    """A contiguous float64 tensor of samples."""
    check_floating(parameters[0])
    wide = [each.double().contiguous() for each in parameters]
    out = wide[0].new_empty(wide[0].shape)
    kernels(out).random_by_rejection(state_of(generator, out.device), out, law, wide)
    return out


@operator(method=False, batching=DRAWS_FROM_INPUTS)
def poisson(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Counts from the Poisson distributions that have these rates."""
    return _by_rejection("poisson", generator, input).to(input.dtype)


poisson.derivatives(input=no_effect)


@operator(batching=DRAWS_FROM_INPUTS)
def binomial(count: Tensor, prob: Tensor, generator: Generator | None = None) -> Tensor:
    """The successes in `count` trials, each of which succeeds with probability `prob`."""
    if not count.dtype.is_floating_point or not prob.dtype.is_floating_point:
        raise ValueError(f"expected floating-point tensors, got {count.dtype} and {prob.dtype}")
    check_same_dtype(count, prob)
    return _by_rejection("binomial", generator, count, prob.expand(count.shape)).to(count.dtype)


@operator(batching=DRAWS_FROM_INPUTS, aten="_standard_gamma")
def _standard_gamma(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Positive numbers from the gamma distributions that have these shapes and rate 1."""
    return _by_rejection("gamma", generator, input).to(input.dtype).clamp_(min=finfo(input.dtype).tiny)


@operator(batching=STACKED(0, 0), aten="_standard_gamma_grad")
def _standard_gamma_grad(input: Tensor, output: Tensor) -> Tensor:
    """How fast each gamma sample in `output` moves with its shape in `input`, while its quantile stays."""
    shapes, samples = input.double().contiguous(), output.double().expand(input.shape).contiguous()
    out = shapes.new_empty(shapes.shape)
    kernels(out).gamma_sample_slopes(out, shapes, samples, samples.log().sub_((shapes + 1).digamma()))
    return out.to(input.dtype)


_standard_gamma.derivatives(input=lambda grad, input, result: grad * _standard_gamma_grad(input, result))


@operator(batching=DRAWS_FROM_INPUTS, aten="_sample_dirichlet")
def _sample_dirichlet(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Shares that sum to 1 along the last dimension, from the Dirichlet distributions of these concentrations."""
    weights = _by_rejection("gamma", generator, input).clamp_(min=finfo(_dtypes.float64).tiny)
    limits = finfo(input.dtype)
    return weights.div_(weights.sum(-1, True)).to(input.dtype).clamp_(limits.tiny, 1 - limits.eps / 2)
