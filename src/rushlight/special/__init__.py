"""Special functions. Integer tensors give floats."""

from .._names.publish import claim as _claim
from .._ops.layers.softmax import log_softmax, logsumexp, softmax
from .._ops.numbers.gamma import mvlgamma as multigammaln
from .._ops.numbers.gamma import polygamma
from .._ops.pointwise import activation as _activation
from .._ops.pointwise import elementary as _elementary
from .._ops.pointwise import logarithms as _logarithms
from .._ops.pointwise import rounding as _rounding
from .._ops.pointwise import special as _special
from .._ops.special import bessel as _bessel
from .._ops.special import polynomials as _polynomials
from .._ops.special import statistics as _statistics

expit = _activation.sigmoid.operator
round = _rounding.round.operator
erf = _elementary.erf.operator
erfc = _elementary.erfc.operator
exp2 = _elementary.exp2.operator
expm1 = _elementary.expm1.operator
log1p = _elementary.log1p.operator
logit = _logarithms.logit.operator
xlogy = _logarithms.xlogy.operator
sinc = _special.sinc.operator
erfinv = _special.erfinv.operator
i0 = _special.i0.operator
i0e = _special.i0e.operator
i1 = _special.i1.operator
i1e = _special.i1e.operator
digamma = psi = _special.digamma.operator
gammaln = _special.lgamma.operator
gammainc = _special.igamma.operator
gammaincc = _special.igammac.operator

entr = _statistics.entr.operator
xlog1py = _statistics.xlog1py.operator
erfcx = _statistics.erfcx.operator
ndtr = _statistics.ndtr.operator
log_ndtr = _statistics.log_ndtr.operator
ndtri = _statistics.ndtri.operator
zeta = _statistics.zeta.operator

bessel_j0 = _bessel.bessel_j0.operator
bessel_j1 = _bessel.bessel_j1.operator
bessel_y0 = _bessel.bessel_y0.operator
bessel_y1 = _bessel.bessel_y1.operator
modified_bessel_i0 = _bessel.modified_bessel_i0.operator
modified_bessel_i1 = _bessel.modified_bessel_i1.operator
modified_bessel_k0 = _bessel.modified_bessel_k0.operator
modified_bessel_k1 = _bessel.modified_bessel_k1.operator
scaled_modified_bessel_k0 = _bessel.scaled_modified_bessel_k0.operator
scaled_modified_bessel_k1 = _bessel.scaled_modified_bessel_k1.operator
spherical_bessel_j0 = _bessel.spherical_bessel_j0.operator
airy_ai = _bessel.airy_ai.operator

chebyshev_polynomial_t = _polynomials.chebyshev_polynomial_t.operator
chebyshev_polynomial_u = _polynomials.chebyshev_polynomial_u.operator
chebyshev_polynomial_v = _polynomials.chebyshev_polynomial_v.operator
chebyshev_polynomial_w = _polynomials.chebyshev_polynomial_w.operator
shifted_chebyshev_polynomial_t = _polynomials.shifted_chebyshev_polynomial_t.operator
shifted_chebyshev_polynomial_u = _polynomials.shifted_chebyshev_polynomial_u.operator
shifted_chebyshev_polynomial_v = _polynomials.shifted_chebyshev_polynomial_v.operator
shifted_chebyshev_polynomial_w = _polynomials.shifted_chebyshev_polynomial_w.operator
hermite_polynomial_h = _polynomials.hermite_polynomial_h.operator
hermite_polynomial_he = _polynomials.hermite_polynomial_he.operator
laguerre_polynomial_l = _polynomials.laguerre_polynomial_l.operator
legendre_polynomial_p = _polynomials.legendre_polynomial_p.operator

__all__ = [
    "airy_ai", "bessel_j0", "bessel_j1", "bessel_y0", "bessel_y1", "chebyshev_polynomial_t", "chebyshev_polynomial_u",
    "chebyshev_polynomial_v", "chebyshev_polynomial_w", "digamma", "entr", "erf", "erfc", "erfcx", "erfinv", "exp2",
    "expit", "expm1", "gammainc", "gammaincc", "gammaln", "hermite_polynomial_h", "hermite_polynomial_he", "i0", "i0e",
    "i1", "i1e", "laguerre_polynomial_l", "legendre_polynomial_p", "log1p", "log_ndtr", "log_softmax", "logit",
    "logsumexp", "modified_bessel_i0", "modified_bessel_i1", "modified_bessel_k0", "modified_bessel_k1", "multigammaln",
    "ndtr", "ndtri", "polygamma", "psi", "round", "scaled_modified_bessel_k0", "scaled_modified_bessel_k1",
    "shifted_chebyshev_polynomial_t", "shifted_chebyshev_polynomial_u", "shifted_chebyshev_polynomial_v",
    "shifted_chebyshev_polynomial_w", "sinc", "softmax", "spherical_bessel_j0", "xlog1py", "xlogy", "zeta",
]  # fmt: skip


_ALIASES = """
    digamma erf erfc erfinv exp2 expit expm1 gammainc gammaincc gammaln i0 log1p log_softmax logit logsumexp
    multigammaln polygamma psi round sinc softmax xlogy
"""
_claim(globals(), _ALIASES)
