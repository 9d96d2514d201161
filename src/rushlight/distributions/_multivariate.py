"""Gaussian vectors, and the distribution of their scatter matrices."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import rushlight as rl
from rushlight import Size, Tensor

from . import constraints
from ._gamma import Chi2
from ._location import HALF_LOG_TAU
from .constraints import positive, real, real_vector
from .distribution import Distribution
from .exp_family import ExponentialFamily
from .utils import lazy_property, vec_to_tril_matrix

MATRIX_FORMS = {
    "covariance_matrix": constraints.positive_definite,
    "precision_matrix": constraints.positive_definite,
    "scale_tril": constraints.lower_cholesky,
}


def _log_diagonal(factor: Tensor) -> Tensor:
    return factor.diagonal(0, -2, -1).log().sum(-1)


def _solve(factor: Tensor, right: Tensor) -> Tensor:
    return rl.linalg.solve_triangular(factor, right, upper=False)


def _identity(matrix: Tensor) -> Tensor:
    return rl.eye(matrix.shape[-1], dtype=matrix.dtype, device=matrix.device)


def _times(matrix: Tensor, vectors: Tensor) -> Tensor:
    return (vectors.unsqueeze(-2) @ matrix.mT).squeeze(-2)


def _whitened_square(factor: Tensor, vectors: Tensor) -> Tensor:
    """The squared length of `factor⁻¹ v`. Vectors that share a factor are solved together, as columns."""
    batch = rl.broadcast_shapes(factor.shape[:-2], vectors.shape[:-1])
    split = len(batch) - (factor.ndim - 2)
    columns = vectors.expand((*batch, -1)).reshape(math.prod(batch[:split]), *batch[split:], vectors.shape[-1])
    return (_solve(factor, columns.movedim(0, -1)) ** 2).sum(-2).movedim(-1, 0).reshape(batch)


def _definite(matrices: Tensor) -> Tensor:
    """Raise the diagonal of those that rounding has made singular, by as few steps as it takes.

    Drawing them again would cut a tail off the distribution.
    """
    limits = rl.finfo(matrices.dtype)
    if matrices.is_meta or matrices.itemsize < 4:
        return matrices
    for doubling in range(2, 16):
        diagonal = matrices.detach().diagonal(0, -2, -1)
        # With a margin, so that other factorisations, which round otherwise, succeed too.
        is_singular = rl.linalg.cholesky_ex(matrices.detach() - (4 * limits.eps * diagonal).diag_embed())[1] != 0
        if not is_singular._all_samples.any():
            break
        lift = diagonal * (limits.eps * 2**doubling) + limits.tiny
        matrices = matrices + (lift * is_singular.unsqueeze(-1)).diag_embed()
    return matrices


class _Covariance(Distribution):
    """Derives every form of a covariance from its Cholesky factor, which is never expanded over the batch."""

    has_rsample = True

    def _hold_matrix(self, batch: Sequence[int], *forms: Tensor | None) -> Size:
        """Keep the one form given, and return the shape of the batch that it shares with `batch`."""
        name, matrix = self._one_of(**dict(zip(MATRIX_FORMS, forms, strict=True)))
        if matrix.ndim < 2 or matrix.shape[-1] != matrix.shape[-2]:
            raise ValueError(f"{type(self).__name__}: {name} must hold square matrices, but has shape {matrix.shape}")
        shape = rl.broadcast_shapes(batch, matrix.shape[:-2])
        self._matrix = matrix
        setattr(self, name, matrix.expand((*shape, -1, -1)))
        return shape

    def _require(self, constraint: constraints.Constraint, value: Tensor, what: str) -> None:
        # One check serves all the members of the batch that share a matrix.
        shared = "_matrix" in vars(self) and value is getattr(self, self._given)
        super()._require(constraint, self._matrix if shared else value, what)

    def _factorize(self) -> Tensor:
        if self._given != "precision_matrix":
            return self._matrix if self._given == "scale_tril" else rl.linalg.cholesky(self._matrix)
        # Reversing both axes gives the precision as U Uᵀ with U upper, and so the factor as the inverse of Uᵀ.
        upper = rl.linalg.cholesky(self._matrix.flip(-2, -1)).flip(-2, -1)
        return _solve(upper.mT, _identity(upper))

    @lazy_property
    def _unbroadcasted_scale_tril(self) -> Tensor:
        return self._factorize()

    def _batched(self, matrix: Tensor) -> Tensor:
        return matrix.expand((*self._batch_shape, -1, -1))

    @lazy_property
    def scale_tril(self) -> Tensor:
        """The lower Cholesky factor of the covariance."""
        return self._batched(self._unbroadcasted_scale_tril)

    @lazy_property
    def covariance_matrix(self) -> Tensor:
        """The covariance, whichever form was given."""
        return self._batched(self._unbroadcasted_scale_tril @ self._unbroadcasted_scale_tril.mT)

    @lazy_property
    def precision_matrix(self) -> Tensor:
        """The inverse of the covariance."""
        return self._batched(rl.cholesky_inverse(self._unbroadcasted_scale_tril))


class _Gaussian(_Covariance):
    support = real_vector
    loc: Tensor

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def _width(self) -> int:
        """A subclass may give its events another shape."""
        return math.prod(self._event_shape)

    def _half_log_det(self) -> Tensor:
        return _log_diagonal(self._unbroadcasted_scale_tril)

    def _distance(self, offset: Tensor) -> Tensor:
        return _whitened_square(self._unbroadcasted_scale_tril, offset)

    def _log_density(self, x: Tensor) -> Tensor:
        return -self._distance(x - self.loc) / 2 - (self._half_log_det() + self._width * HALF_LOG_TAU)

    def entropy(self) -> Tensor:
        return (self._half_log_det() + self._width * (HALF_LOG_TAU + 0.5)).expand(self._batch_shape)


class MultivariateNormal(_Gaussian):
    """A Gaussian vector, given its covariance, its precision, or the Cholesky factor of its covariance."""

    arg_constraints: ClassVar = {"loc": real_vector, **MATRIX_FORMS}

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        if not loc.ndim:
            raise ValueError("MultivariateNormal: loc must hold vectors, but is a scalar")
        batch = self._hold_matrix(loc.shape[:-1], covariance_matrix, precision_matrix, scale_tril)
        self.loc = loc.expand((*batch, self._matrix.shape[-1]))
        super().__init__(batch, self.loc.shape[-1:], validate_args)
        self._unbroadcasted_scale_tril = self._factorize()

    @property
    def variance(self) -> Tensor:
        return (self._unbroadcasted_scale_tril**2).sum(-1).expand(self.loc.shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.loc + _times(self._unbroadcasted_scale_tril, self._blank(self.loc, sample_shape).normal_())


class LowRankMultivariateNormal(_Gaussian):
    """A Gaussian vector with covariance `cov_factor @ cov_factor.mT + diag(cov_diag)`, which densities never form."""

    arg_constraints: ClassVar = {
        "loc": real_vector,
        "cov_factor": constraints.independent(real, 2),
        "cov_diag": constraints.independent(positive, 1),
    }

    def __init__(self, loc: Tensor, cov_factor: Tensor, cov_diag: Tensor, validate_args: bool | None = None) -> None:
        event = loc.shape[-1:]
        if not event or cov_factor.shape[-2:-1] != event or cov_diag.shape[-1:] != event:
            shapes = f"{loc.shape}, {cov_factor.shape} and {cov_diag.shape}"
            raise ValueError(f"loc, cov_factor and cov_diag must end in (n), (n, rank) and (n), but are {shapes}")
        batch = rl.broadcast_shapes(loc.shape[:-1], cov_factor.shape[:-2], cov_diag.shape[:-1])
        self.loc, self.cov_diag = loc.expand((*batch, -1)), cov_diag.expand((*batch, -1))
        self.cov_factor = cov_factor.expand((*batch, -1, -1))
        super().__init__(batch, event, validate_args)
        self._unbroadcasted_cov_factor, self._unbroadcasted_cov_diag = cov_factor, cov_diag
        _ = self._capacitance_tril  # It is computed now, so that bad parameters are refused here.

    @lazy_property
    def _unbroadcasted_cov_factor(self) -> Tensor:
        return self.cov_factor

    @lazy_property
    def _unbroadcasted_cov_diag(self) -> Tensor:
        return self.cov_diag

    @lazy_property
    def _capacitance_tril(self) -> Tensor:
        """Woodbury's identity reduces inverses and determinants to those of this rank-by-rank matrix."""
        tall = self._unbroadcasted_cov_factor
        return rl.linalg.cholesky(self._wide @ tall + _identity(tall))

    @lazy_property
    def _wide(self) -> Tensor:
        return self._unbroadcasted_cov_factor.mT / self._unbroadcasted_cov_diag.unsqueeze(-2)

    def _factorize(self) -> Tensor:
        tall = self._unbroadcasted_cov_factor
        return rl.linalg.cholesky(tall @ tall.mT + self._unbroadcasted_cov_diag.diag_embed())

    @property
    def variance(self) -> Tensor:
        return (self.cov_factor**2).sum(-1) + self.cov_diag

    def _half_log_det(self) -> Tensor:
        return _log_diagonal(self._capacitance_tril) + self._unbroadcasted_cov_diag.log().sum(-1) / 2

    def _distance(self, offset: Tensor) -> Tensor:
        shared = _whitened_square(self._capacitance_tril, _times(self._wide, offset))
        return (offset**2 / self._unbroadcasted_cov_diag).sum(-1) - shared

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        shared = self.loc.new_empty(
            (*sample_shape, *self._batch_shape, self._unbroadcasted_cov_factor.shape[-1])
        ).normal_()
        own = self._blank(self.loc, sample_shape).normal_()
        return self.loc + _times(self._unbroadcasted_cov_factor, shared) + own * self._unbroadcasted_cov_diag.sqrt()


class Wishart(_Covariance, ExponentialFamily):
    """The sum of the outer products of `df` centred Gaussian vectors."""

    support = constraints.positive_definite

    def __init__(
        self,
        df: Tensor | float,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        batch = self._hold_matrix(getattr(df, "shape", ()), covariance_matrix, precision_matrix, scale_tril)
        self.df = rl.as_tensor(df, dtype=self._matrix.dtype, device=self._matrix.device).expand(batch)
        self._side = self._matrix.shape[-1]
        super().__init__(batch, self._matrix.shape[-2:], validate_args)
        self._unbroadcasted_scale_tril = self._factorize()

    @property
    def arg_constraints(self) -> Any:
        return {**MATRIX_FORMS, "df": constraints.greater_than(self._side - 1)}

    @property
    def mean(self) -> Tensor:
        return self.df[..., None, None] * self.covariance_matrix

    @property
    def mode(self) -> Tensor:
        excess = self.df[..., None, None] - self._side - 1
        return excess.where(excess > 0, math.nan) * self.covariance_matrix

    @property
    def variance(self) -> Tensor:
        diagonal = self.covariance_matrix.diagonal(0, -2, -1)
        return self.df[..., None, None] * (self.covariance_matrix**2 + diagonal[..., None] * diagonal[..., None, :])

    def _row_dfs(self) -> Tensor:
        return self.df.unsqueeze(-1) - rl.arange(self._side, device=self.df.device)

    def _log_area(self) -> Tensor:
        log_gamma = (self.df / 2).mvlgamma(self._side)
        return self.df * (self._side * math.log(2) / 2 + _log_diagonal(self._unbroadcasted_scale_tril)) + log_gamma

    def rsample(self, sample_shape: Sequence[int] = (), max_try_correction: int | None = None) -> Tensor:
        """Every sample is positive-definite, so there are no singular ones for `max_try_correction` to draw again."""
        # Bartlett's decomposition.
        diagonal = Chi2(self._row_dfs(), False).rsample(sample_shape).sqrt()
        below = diagonal.new_empty((*diagonal.shape[:-1], math.comb(self._side, 2))).normal_()
        root = self._unbroadcasted_scale_tril @ (diagonal.diag_embed() + vec_to_tril_matrix(below, -1))
        return _definite(root @ root.mT)

    def _log_density(self, x: Tensor) -> Tensor:
        trace = (self.precision_matrix * x).sum((-2, -1))
        return ((self.df - self._side - 1) * rl.linalg.slogdet(x)[1] - trace) / 2 - self._log_area()

    def _mean_log_det(self) -> Tensor:
        return ((self._row_dfs() / 2).digamma() + math.log(2)).sum(-1) + 2 * _log_diagonal(
            self._unbroadcasted_scale_tril
        )

    def entropy(self) -> Tensor:
        return self._log_area() + (self.df * self._side - (self.df - self._side - 1) * self._mean_log_det()) / 2
