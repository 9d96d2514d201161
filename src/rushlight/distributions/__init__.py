"""Probability distributions, their transforms, and the divergences between them."""

from .._names.loading import submodule_loader
from . import constraints, transforms
from ._choices import Categorical, Multinomial, OneHotCategorical, OneHotCategoricalStraightThrough
from ._counts import Bernoulli, Binomial, Geometric, NegativeBinomial, Poisson
from ._derived import (
    Gumbel,
    HalfCauchy,
    HalfNormal,
    InverseGamma,
    Kumaraswamy,
    LogisticNormal,
    LogNormal,
    Pareto,
    Weibull,
)
from ._gamma import Beta, Chi2, Dirichlet, Exponential, FisherSnedecor, Gamma
from ._location import Cauchy, Laplace, Normal, StudentT, Uniform
from ._multivariate import LowRankMultivariateNormal, MultivariateNormal, Wishart
from ._relaxed import RelaxedBernoulli, RelaxedOneHotCategorical
from ._wrappers import Independent, MixtureSameFamily, TransformedDistribution
from .constraint_registry import biject_to, transform_to
from .continuous_bernoulli import ContinuousBernoulli
from .distribution import Distribution
from .exp_family import ExponentialFamily
from .generalized_pareto import GeneralizedPareto
from .kl import kl_divergence, register_kl
from .lkj_cholesky import LKJCholesky
from .transforms import *
from .von_mises import VonMises

__all__ = [name for name in dir() if not name.startswith("_") and name != "submodule_loader"]
__getattr__ = submodule_loader(__name__)
