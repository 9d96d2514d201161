"""Compares distributions, transforms and divergences with PyTorch's, from tables of expressions."""

import math
import subprocess
import sys
from importlib import import_module
from itertools import product

import pytest
import torch

import rushlight
from rushlight import distributions as ours
from tests.compare import assert_same, on_both

SCALAR = [
    "Normal(x, a)",
    "Uniform(p / 4, 0.5 + q / 2)",
    "Laplace(x, a)",
    "Cauchy(x, a)",
    "StudentT(a, x, b)",
    "Exponential(a)",
    "Gamma(a, b)",
    "Chi2(a)",
    "Beta(a, b)",
    "FisherSnedecor(a, 3 * b)",
    "LogNormal(x, p)",
    "HalfNormal(a)",
    "HalfCauchy(a)",
    "Gumbel(x, a)",
    "Weibull(a, b)",
    "Pareto(a, b)",
    "InverseGamma(a, b)",
    "GeneralizedPareto(x, a, p - 0.5)",
    "ContinuousBernoulli(p)",
    "ContinuousBernoulli(logits=x)",
    "Bernoulli(p)",
    "Bernoulli(logits=x)",
    "Binomial(7, p)",
    "Binomial(7, logits=x)",
    "Geometric(p)",
    "NegativeBinomial(b, p)",
    "Poisson(a)",
    "Categorical(a)",
    "Categorical(logits=x)",
    "OneHotCategorical(logits=x)",
    "Dirichlet(a)",
]
VECTOR = [
    "MultivariateNormal(x, m @ m.T)",
    "MultivariateNormal(x, precision_matrix=m @ m.T)",
    "MultivariateNormal(b, scale_tril=m.tril() * a[..., None])",
    "LowRankMultivariateNormal(x, m[:, :2] * p[..., None], a)",
    "Independent(Normal(x, a), 1)",
]
OTHER = [
    "Normal(b[0], 2)",
    "OneHotCategoricalStraightThrough(a)",
    "Multinomial(6, a)",
    "LogisticNormal(x, p)",
    "VonMises(x, a)",
    "Kumaraswamy(a, b)",
    "RelaxedBernoulli(b[0], p)",
    "RelaxedOneHotCategorical(b[0], logits=x)",
    "Wishart(4 + b, m @ m.T)",
    "MixtureSameFamily(Categorical(p), Normal(x, a))",
    "MixtureSameFamily(Categorical(b[:2]), Independent(Normal(x, a), 1))",
    "TransformedDistribution(Normal(x, p), [TanhTransform(cache_size=1), AffineTransform(a, b)])",
    "TransformedDistribution(Normal(b, 1), [AffineTransform(x, a, event_dim=1), ExpTransform()])",
]
TRANSFORMS = [
    "ExpTransform()",
    "SigmoidTransform()",
    "TanhTransform()",
    "SoftplusTransform()",
    "AbsTransform()",
    "PowerTransform(b)",
    "AffineTransform(x, -a, 1)",
    "SoftmaxTransform()",
    "StickBreakingTransform()",
    "CorrCholeskyTransform()",
    "LowerCholeskyTransform()",
    "PositiveDefiniteTransform()",
    "ReshapeTransform((2, 3), (6,))",
    "CumulativeDistributionTransform(Normal(x, a))",
    "ComposeTransform([ExpTransform().inv, StickBreakingTransform(), AffineTransform(1, 2)])",
    "IndependentTransform(ExpTransform(), 1)",
    "CatTransform([ExpTransform(), TanhTransform()], -1, [1, 2])",
    "StackTransform([ExpTransform(), TanhTransform()], 0)",
    "biject_to(constraints.interval(x, x + a))",
    "biject_to(constraints.real_vector)",
    "transform_to(constraints.less_than(2))",
    "transform_to(constraints.simplex)",
]
# PyTorch approximates the gradients of gamma and beta samples. The tests of exactness below hold ours to the truth.
GRADIENT_SLACK = dict.fromkeys(
    ["Beta", "Chi2", "Dirichlet", "FisherSnedecor", "Gamma", "InverseGamma", "StudentT"], 3e8
)
# It also approximates trigamma and Bessel functions, and takes a multinomial's factorial in float32.
DENSITY_SLACK = dict.fromkeys(["Beta", "Multinomial", "VonMises", "Wishart"], 1e5) | {"GeneralizedPareto": 5}


def build(library, expression, dtype="float64", shift=0.0):
    """The expression's value, and the leaves that it may name."""
    values = {
        "x": [[-0.7, 0.2, 1.1], [0.4, -1.3, 0.6]],
        "a": [[0.6, 1.4, 2.5], [3.2, 0.8, 5.0]],
        "b": [1.7, 0.7, 2.6],
        "p": [[0.2, 0.55, 0.7], [0.35, 0.1, 0.8]],
        "q": [0.3, 0.6, 0.15],
        "m": [[1.5, 0.2, -0.3], [0.4, 1.1, 0.1], [-0.2, 0.5, 0.9]],
    }
    leaves = {
        name: (library.tensor(value, dtype=getattr(library, dtype)) + shift).requires_grad_()
        for name, value in values.items()
    }
    return eval(expression, {**vars(import_module(f"{library.__name__}.distributions")), **leaves}), leaves


def with_gradients(library, value, leaves):
    if not value.requires_grad:
        return value
    weights = library.arange(value.numel()).reshape(value.shape) + 1
    found = library.autograd.grad((value * weights).sum(), list(leaves.values()), retain_graph=True, allow_unused=True)
    return value, [
        library.zeros_like(leaf) if grad is None else grad for grad, leaf in zip(found, leaves.values(), strict=True)
    ]


def attempt(action):
    try:
        return action()
    except NotImplementedError:
        return "not implemented"


def family(expression):
    return expression.partition("(")[0]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("expression", [row for row in SCALAR + VECTOR + OTHER if family(row) != "Wishart"])
def test_samples_follow_the_seed(expression, dtype):
    def program(library):
        d = build(library, expression, dtype)[0]
        wider = d.expand((4, *d.batch_shape))
        found = [
            repr(build(library, expression)[0]),
            d.batch_shape,
            d.event_shape,
            d.has_rsample,
            d.sample(),
            d.sample((5, 2)),
            wider.sample((2,)),
        ]
        return found, d.has_rsample and d.rsample((3,))

    on_both(program, 100 if dtype == "float64" else 1)


@pytest.mark.parametrize("expression", [row for row in SCALAR + VECTOR + OTHER if family(row) != "Wishart"])
def test_gradients_of_samples(expression):
    def program(library):
        d, leaves = build(library, expression)
        return attempt(lambda: with_gradients(library, d.rsample((3,)), leaves))

    on_both(program, GRADIENT_SLACK.get(family(expression), 100))


@pytest.mark.parametrize("expression", SCALAR + VECTOR + OTHER)
def test_densities_and_moments(expression):
    rushlight.manual_seed(1)
    dtype = "float32" if family(expression) == "GeneralizedPareto" else "float64"  # PyTorch's raises in float64.
    points = build(rushlight, expression, dtype)[0].sample((4,)).numpy()

    def program(library):
        d, leaves = build(library, expression, dtype)
        value, wider = library.tensor(points), d.expand((4, *d.batch_shape))
        found = [with_gradients(library, d.log_prob(value), leaves), wider.log_prob(value[0])]
        # PyTorch's Kumaraswamy mode is NaN where it exists, and its icdf ignores that the transform falls.
        skipped = family(expression) == "Kumaraswamy"
        for each, name in product((d, wider), ("mean", "variance", "stddev", *["mode"] * (not skipped))):
            found.append(attempt(lambda each=each, name=name: getattr(each, name)))
        found.append(attempt(lambda: with_gradients(library, d.entropy(), leaves)))
        found += [attempt(lambda: d.cdf(value)), attempt(d.enumerate_support)]
        return found, skipped or attempt(
            lambda: d.icdf(leaves["p"][:, :1] if family(expression) != "MixtureSameFamily" else value)
        )

    on_both(program, DENSITY_SLACK.get(family(expression), 100))


@pytest.mark.parametrize("table", [SCALAR, VECTOR])
def test_every_divergence_that_pytorch_has(table):
    compared = 0
    for first, second in product(table, repeat=2):

        def divergence(library, first=first, second=second):
            p, q = build(library, first)[0], build(library, second, shift=0.05)[0]
            return attempt(lambda: library.distributions.kl_divergence(p, q))

        if isinstance(expected := divergence(torch), torch.Tensor):
            try:
                assert_same(divergence(rushlight), expected, 1e3)
            except AssertionError as error:
                raise AssertionError(f"{first} against {second}") from error
            compared += 1
    assert compared > len(table)


@pytest.mark.parametrize("expression", TRANSFORMS)
def test_transforms(expression):
    def program(library):
        transform, leaves = build(library, expression)
        x = leaves["m" if "Lower" in expression or "Definite" in expression else "p"]
        y = transform(x)
        described = repr(transform), transform.bijective, transform.domain.event_dim, transform.codomain.check(y)
        shapes = tuple(transform.forward_shape(x.shape)), tuple(transform.inverse_shape(y.shape))
        growth = attempt(lambda: with_gradients(library, transform.log_abs_det_jacobian(x, y), leaves))
        return described, shapes, with_gradients(library, y, leaves), transform.inv(y), growth

    on_both(program, 100)


@pytest.mark.parametrize("library", [rushlight, torch])
@pytest.mark.parametrize(
    "expression",
    [
        "Normal(x, -a)",
        "Normal('1', 1)",
        "Uniform(a, -a)",
        "Bernoulli(a)",
        "Bernoulli()",
        "Bernoulli(p, x)",
        "Categorical(x)",
        "Categorical(b[0])",
        "Geometric(0.0)",
        "Chi2(x)",
        "LogNormal(x, x)",
        "MultivariateNormal(x, -m)",
        "MultivariateNormal(x)",
        "Independent(Normal(x, a), 3)",
        "Gamma(a, b).log_prob(x)",
        "Poisson(a).log_prob(p)",
        "Normal(x, a).log_prob(x.T)",
        "Normal(x, a).log_prob(1.0)",
        "Dirichlet(a).log_prob(p)",
        "MixtureSameFamily(Categorical(b[:2]), Normal(x, a))",
        "TransformedDistribution(Normal(x, a), [1])",
        "ExpTransform(cache_size=2)",
        "Wishart(1.5, m @ m.T)",
    ],
)
def test_bad_input(expression, library):
    with pytest.raises(ValueError):
        build(library, expression)


def test_validation_can_be_turned_off():
    assert ours.Normal(0.0, -1.0, validate_args=False).log_prob(rushlight.tensor(0.0)).isnan()


def test_wishart_samples_have_its_mean():
    rushlight.manual_seed(0)
    d = build(rushlight, "Wishart(4 + b, m @ m.T)")[0]
    assert ((d.sample((4000,)).mean(0) - d.mean).abs() < 5 * d.stddev / math.sqrt(4000)).all()


def test_lkj_has_pytorchs_density_and_the_right_correlations():
    rushlight.manual_seed(0)
    concentration = rushlight.tensor([0.7, 3.0], dtype=rushlight.float64)
    factors = ours.LKJCholesky(4, concentration).sample((5000,))
    squares = ((factors @ factors.mT) ** 2).mean(0)
    expected = (1 / (2 * concentration + 3))[:, None, None].expand(2, 4, 4)
    rushlight.testing.assert_close(squares.tril(-1), expected.tril(-1), rtol=0.06, atol=0)
    on_both(lambda t: build(t, "LKJCholesky(4, b[:2])")[0].log_prob(t.tensor(factors[:5].numpy())), 100)


@pytest.mark.parametrize(
    "expression",
    [*(f"ContinuousBernoulli(logits=b * {k})" for k in (0, 1e-3, 30, -30)), "GeneralizedPareto(x, a, 0 * b)"],
)
def test_formulas_hold_at_their_singular_points(expression):
    d, leaves = build(rushlight, expression)
    levels = ((rushlight.arange(4000, dtype=rushlight.float64) + 0.5) / 4000)[:, None, None]
    points = d.icdf(levels)
    assert_same(d.cdf(points), levels.expand_as(points), 100)
    found = points.mean(0), points.var(0), -d.log_prob(points).mean(0)
    for estimate, exact in zip(found, (d.mean, d.variance, d.entropy()), strict=True):
        rushlight.testing.assert_close(estimate, exact.expand_as(estimate), rtol=5e-3, atol=2e-4)
    assert rushlight.autograd.grad(points.sum(), leaves["b"])[0].isfinite().all()


def test_kumaraswamy_mode_and_quantiles():
    d = ours.Kumaraswamy(2.0, 2.0)
    assert d.mode.item() == pytest.approx(math.sqrt(1 / 3))
    assert d.icdf(d.cdf(rushlight.tensor(0.3))).item() == pytest.approx(0.3, 1e-5)


@pytest.mark.parametrize("a", [0.2, 1.0, 7.0, 500.0])
def test_beta_gradient_is_exact(a):
    rushlight.manual_seed(0)
    concentration = rushlight.full((200,), a, dtype=rushlight.float64, requires_grad=True)
    x = ours.Beta(concentration, 1.0).rsample()
    x.sum().backward()
    # Beta(a, 1) is a uniform variable to the power 1 / a.
    assert_same(concentration.grad, -x * x.log() / a, 1e7)


def test_gamma_gradient_is_exact():
    rushlight.manual_seed(0)
    a = build(rushlight, "a")[0]
    d, step = ours.Gamma(a, 1.0), 1e-5
    x = d.rsample()
    x.sum().backward()
    rise = (ours.Gamma(a + step, 1.0).cdf(x) - ours.Gamma(a - step, 1.0).cdf(x)) / (2 * step)
    assert_same(a.grad, -rise / d.log_prob(x).exp(), 1e4)


def test_entropies_are_exact():
    d, leaves = build(rushlight, "Beta(a, 1)")
    d.entropy().sum().backward()
    a = leaves["a"]
    assert_same(a.grad, 1 / a**2 - 1 / a)
    assert_same(
        build(rushlight, "Multinomial(6, p[0, :2])")[0].entropy(),
        build(rushlight, "Binomial(6, p[0, 0] / p[0, :2].sum())")[0].entropy(),
    )


def test_subclasses():
    def program(library):
        D = library.distributions

        class Waiting(D.ExponentialFamily):
            arg_constraints = {"rate": D.constraints.positive}  # noqa: RUF012
            _mean_carrier_measure = 0
            _natural_params = property(lambda self: (-self.rate,))

            def __init__(self, rate):
                self.rate = rate
                super().__init__(rate.shape)

            def _log_normalizer(self, x):
                return -(-x).log()

        class Marked(D.Normal):
            pass

        D.register_kl(Marked, D.Normal)(lambda p, q: p.loc)
        p, q = Waiting(library.rand(3)), Waiting(library.rand(3))
        marked = Marked(p.rate, 1).expand((2, 3))
        return (
            repr(p),
            p.entropy(),
            D.kl_divergence(p, q),
            attempt(lambda: p.expand((2, 3))),
            D.kl_divergence(marked, marked),
        )

    on_both(program)


def test_expand_under_the_launcher():
    program = "from torch.distributions.normal import Normal; print(Normal(0.0, 1.0).expand((2,)).sample().shape)"
    printed = subprocess.check_output([sys.executable, "-m", "rushlight", "-c", program], text=True)
    assert printed == "torch.Size([2])\n"


@pytest.mark.parametrize(
    ("name", "edge"),
    [("LogNormal", 0.0), ("Weibull", 0.0), ("Kumaraswamy", 0.0), ("InverseGamma", 0.0), ("Pareto", 2.0)],
)
def test_a_cdf_refuses_what_lies_below_the_support(name, edge):
    checked = getattr(ours, name)(2.0, 2.0)
    assert checked.cdf(rushlight.tensor(edge)) == 0
    with pytest.raises(ValueError, match=f"{name}: the value must lie in"):
        checked.cdf(rushlight.tensor(edge - 0.5))


def test_the_divergence_of_wisharts():
    def divergence(library, df):
        df = library.tensor(df, dtype=library.float64)
        factor = library.tensor([[1.0, 0.0], [0.5, 2.0]], dtype=library.float64)
        p = library.distributions.Wishart(df, scale_tril=factor)
        q = library.distributions.Wishart(9 - df, covariance_matrix=factor.T @ factor)
        return library.distributions.kl_divergence(p, q).detach()

    # PyTorch mixes up the members of a batch, and can give less than zero, so it is asked for them singly.
    expected = torch.stack([divergence(torch, df) for df in (3.0, 5.5)])
    assert_same(divergence(rushlight, [3.0, 5.5]), expected, DENSITY_SLACK["Wishart"])


def test_constraints_can_be_built_on_a_dependent_one():
    sets = ours.constraints
    assert sets.independent(sets.dependent, 1).base_constraint is sets.stack([sets.dependent]).cseq[0]
    assert sets.independent(sets.dependent(event_dim=1), 1).event_dim == 2


def test_an_affine_transform_of_integers_keeps_its_fractional_scale():
    halving, x = ours.AffineTransform(0, 0.5), rushlight.tensor([1, 2])
    assert halving.log_abs_det_jacobian(x, halving(x)).tolist() == pytest.approx([math.log(0.5)] * 2)
