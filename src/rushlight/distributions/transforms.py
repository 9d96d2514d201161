"""Invertible functions, for reshaping distributions and for constraining parameters."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import rushlight as rl
from rushlight import Size, Tensor
from rushlight.nn import functional as F

from . import constraints
from ._transform import (
    CatTransform,
    ComposeTransform,
    IndependentTransform,
    StackTransform,
    Transform,
    _Defined,
    identity_transform,
)
from .constraints import positive, real, real_vector, simplex, unit_interval
from .distribution import Distribution
from .utils import _sum_rightmost, broadcast_all, tril_matrix_to_vec, vec_to_tril_matrix

__all__ = [
    "AbsTransform", "AffineTransform", "CatTransform", "ComposeTransform", "CorrCholeskyTransform",
    "CumulativeDistributionTransform", "ExpTransform", "IndependentTransform", "LowerCholeskyTransform",
    "PositiveDefiniteTransform", "PowerTransform", "ReshapeTransform", "SigmoidTransform", "SoftmaxTransform",
    "SoftplusTransform", "StackTransform", "StickBreakingTransform", "TanhTransform", "Transform", "identity_transform",
]  # fmt: skip


def _open_unit(p: Tensor) -> Tensor:
    limits = rl.finfo(p.dtype)
    return p.clamp(limits.tiny, 1 - limits.eps)


def _log_sigmoid_slope(x: Tensor) -> Tensor:
    return 2 * F.logsigmoid(x) - x


def _replace_end(shape: Sequence[int], count: int, end: Callable[..., Sequence[int]]) -> Size:
    if len(shape) < count:
        raise ValueError(f"the transform needs at least {count} dimensions, but got shape {tuple(shape)}")
    split = len(shape) - count
    return Size((*shape[:split], *end(*shape[split:])))


class _Rising(_Defined):
    domain: Any = real
    bijective, sign = True, 1


class ExpTransform(_Rising):
    """`y = exp(x)`."""

    codomain = positive

    def _call(self, x: Tensor) -> Tensor:
        return x.exp()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x


class SigmoidTransform(_Rising):
    """`y = sigmoid(x)`, kept away from 0 and 1."""

    codomain = unit_interval

    def _call(self, x: Tensor) -> Tensor:
        return _open_unit(x.sigmoid())

    def _inverse(self, y: Tensor) -> Tensor:
        return _open_unit(y).logit()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return _log_sigmoid_slope(x)


class TanhTransform(_Rising):
    """`y = tanh(x)`. Large inputs round to 1 and cannot be recovered, unless `cache_size=1`."""

    codomain = constraints.interval(-1.0, 1.0)

    def _call(self, x: Tensor) -> Tensor:
        return x.tanh()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.atanh()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return _log_sigmoid_slope(2 * x) + math.log(4)


class SoftplusTransform(_Rising):
    """`y = log(1 + exp(x))`."""

    codomain = positive

    def _call(self, x: Tensor) -> Tensor:
        return F.softplus(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return y + (-(-y).expm1()).log()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return F.logsigmoid(x)


class CumulativeDistributionTransform(_Rising):
    """`y = distribution.cdf(x)`."""

    codomain = unit_interval

    def __init__(self, distribution: Distribution, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.distribution = distribution

    @property
    def domain(self) -> Any:
        return self.distribution.support

    def _call(self, x: Tensor) -> Tensor:
        return self.distribution.cdf(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self.distribution.icdf(y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return self.distribution.log_prob(x)


class AbsTransform(_Defined):
    """`y = |x|`."""

    domain, codomain = real, positive

    def _call(self, x: Tensor) -> Tensor:
        return x.abs()

    def _inverse(self, y: Tensor) -> Tensor:
        return y


class _Broadcasting(_Defined):
    bijective = True

    def forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return rl.broadcast_shapes(shape, *(value.shape for value in vars(self).values() if isinstance(value, Tensor)))

    inverse_shape = forward_shape


class PowerTransform(_Broadcasting):
    """`y = x ** exponent`."""

    domain = codomain = positive

    def __init__(self, exponent: Tensor | float, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.exponent = broadcast_all(exponent)[0]

    @property
    def sign(self) -> Any:
        return self.exponent.sign()

    def _call(self, x: Tensor) -> Tensor:
        return x**self.exponent

    def _inverse(self, y: Tensor) -> Tensor:
        return y ** self.exponent.reciprocal()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return (y / x * self.exponent).abs().log()


class AffineTransform(_Broadcasting):
    """`y = loc + scale * x`, on events of `event_dim` dimensions."""

    def __init__(self, loc: Tensor | float, scale: Tensor | float, event_dim: int = 0, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.loc, self.scale = loc, scale
        self._event_dim = event_dim

    def __eq__(self, other: Any) -> bool:
        return super().__eq__(other) and self.event_dim == other.event_dim

    __hash__ = _Defined.__hash__

    @property
    def domain(self) -> Any:
        return constraints._with_event_dim(real, self._event_dim)

    @property
    def codomain(self) -> Any:
        return self.domain

    @property
    def sign(self) -> Any:
        return self.scale.sign() if isinstance(self.scale, Tensor) else (self.scale > 0) - (self.scale < 0)

    def _call(self, x: Tensor) -> Tensor:
        return x * self.scale + self.loc

    def _inverse(self, y: Tensor) -> Tensor:
        return (y - self.loc) / self.scale

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        scale = self.scale
        if not isinstance(scale, Tensor):
            scale = x.new_tensor(scale, dtype=rl.result_type(x, scale))
        return _sum_rightmost(scale.abs().log().expand(self.forward_shape(x.shape)), self._event_dim)


class ReshapeTransform(_Defined):
    """Gives the last dimensions another shape."""

    bijective = True

    def __init__(self, in_shape: Sequence[int], out_shape: Sequence[int], cache_size: int = 0) -> None:
        if math.prod(in_shape) != math.prod(out_shape):
            raise ValueError(f"shapes {tuple(in_shape)} and {tuple(out_shape)} differ in their numbers of elements")
        super().__init__(cache_size)
        self.in_shape, self.out_shape = Size(in_shape), Size(out_shape)

    @property
    def domain(self) -> Any:
        return constraints.independent(real, len(self.in_shape))

    @property
    def codomain(self) -> Any:
        return constraints.independent(real, len(self.out_shape))

    def _call(self, x: Tensor) -> Tensor:
        return x.reshape(self.forward_shape(x.shape))

    def _inverse(self, y: Tensor) -> Tensor:
        return y.reshape(self.inverse_shape(y.shape))

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x.new_zeros(x.shape[: x.ndim - len(self.in_shape)])

    @staticmethod
    def _swap(shape: Sequence[int], old: Size, new: Size) -> Size:
        if tuple(shape[len(shape) - len(old) :]) != old:
            raise ValueError(f"shape {tuple(shape)} does not end in {tuple(old)}")
        return _replace_end(shape, len(old), lambda *_: new)

    def forward_shape(self, shape: Sequence[int]) -> Size:
        return self._swap(shape, self.in_shape, self.out_shape)

    def inverse_shape(self, shape: Sequence[int]) -> Size:
        return self._swap(shape, self.out_shape, self.in_shape)


class SoftmaxTransform(_Defined):
    """Normalizes `exp(x)` along the last dimension."""

    domain, codomain = real_vector, simplex

    def _call(self, x: Tensor) -> Tensor:
        return x.softmax(-1)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()


class StickBreakingTransform(_Defined):
    """Makes `n + 1` shares from `n` numbers, each taking a fraction of what is left. Zeros give equal shares."""

    domain, codomain, bijective = real_vector, simplex, True

    @staticmethod
    def _log_rivals(x: Tensor) -> Tensor:
        return rl.arange(x.shape[-1], 0, -1, dtype=x.dtype, device=x.device).log()

    def _call(self, x: Tensor) -> Tensor:
        taken = _open_unit((x - self._log_rivals(x)).sigmoid())
        return F.pad(taken, (0, 1), value=1) * F.pad((1 - taken).cumprod(-1), (1, 0), value=1)

    def _inverse(self, y: Tensor) -> Tensor:
        later = y[..., 1:].flip(-1).cumsum(-1).flip(-1).clamp(min=rl.finfo(y.dtype).tiny)
        return y[..., :-1].log() - later.log() + self._log_rivals(later)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return (y[..., :-1].log() + F.logsigmoid(self._log_rivals(x) - x)).sum(-1)

    def forward_shape(self, shape: Sequence[int]) -> Size:
        return _replace_end(shape, 1, lambda n: [n + 1])

    def inverse_shape(self, shape: Sequence[int]) -> Size:
        return _replace_end(shape, 1, lambda n: [n - 1])


class LowerCholeskyTransform(_Defined):
    """Keeps the lower triangle, and exponentiates the diagonal."""

    domain, codomain = constraints.independent(real, 2), constraints.lower_cholesky

    def _call(self, x: Tensor) -> Tensor:
        return x.diagonal(0, -2, -1).exp().diag_embed() + x.tril(-1)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.diagonal(0, -2, -1).log().diag_embed() + y.tril(-1)


class PositiveDefiniteTransform(_Defined):
    """Multiplies the result of `LowerCholeskyTransform` by its transpose."""

    domain, codomain = constraints.independent(real, 2), constraints.positive_definite

    def _call(self, x: Tensor) -> Tensor:
        factor = LowerCholeskyTransform()(x)
        return factor @ factor.mT

    def _inverse(self, y: Tensor) -> Tensor:
        return LowerCholeskyTransform().inv(rl.linalg.cholesky(y))


class CorrCholeskyTransform(_Defined):
    """Makes the Cholesky factor of a correlation matrix. Each entry takes a signed part of what its row has left."""

    domain, codomain, bijective = real_vector, constraints.corr_cholesky, True

    @staticmethod
    def _remaining(y: Tensor) -> Tensor:
        return tril_matrix_to_vec((y**2).flip(-1).cumsum(-1).flip(-1), -1).sqrt()

    def _call(self, x: Tensor) -> Tensor:
        limit = 1 - rl.finfo(x.dtype).eps
        parts = vec_to_tril_matrix(x.tanh().clamp(-limit, limit), -1)
        remaining = F.pad((1 - parts[..., :-1] ** 2).sqrt().cumprod(-1), (1, 0), value=1)
        return remaining * (parts + parts.new_ones(parts.shape[-1]).diag())

    def _inverse(self, y: Tensor) -> Tensor:
        return (tril_matrix_to_vec(y, -1) / self._remaining(y)).atanh()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return (self._remaining(y).log() + TanhTransform().log_abs_det_jacobian(x, y)).sum(-1)

    def forward_shape(self, shape: Sequence[int]) -> Size:
        return _replace_end(shape, 1, lambda n: vec_to_tril_matrix(rl.empty(n), -1).shape)

    def inverse_shape(self, shape: Sequence[int]) -> Size:
        return _replace_end(shape, 2, lambda n, _: [math.comb(n, 2)])
