"""What a subclass overrides changes nothing else that it inherits."""

from functools import cached_property

import pytest

import rushlight
from rushlight import distributions as D
from tests.compare import assert_same
from tests.test_distributions import OTHER, SCALAR, VECTOR, attempt, build, family

ROWS = [*SCALAR, *VECTOR, *OTHER, "LKJCholesky(3, b)"]


def built_as(cls, expression):
    leaves = build(rushlight, expression)[1]
    return eval("cls" + expression.removeprefix(family(expression)), {**vars(D), **leaves, "cls": cls})


def results(d, plain, names=None):
    """What `d` gives, at a sample of `plain` and beside it."""
    rushlight.manual_seed(0)
    x = plain.sample()
    actions = {
        "mean": lambda: d.mean,
        "mode": lambda: d.mode,
        "variance": lambda: d.variance,
        "entropy": d.entropy,
        "log_prob": lambda: d.log_prob(x),
        "cdf": lambda: d.cdf(x),
        "sample": lambda: d.sample((2,)),
        "kl": lambda: (D.kl_divergence(d, plain), D.kl_divergence(plain, d)),
    }
    return {name: (rushlight.manual_seed(1), attempt(actions[name]))[1] for name in names or actions}


def stored_elsewhere(name):
    return property(lambda self: vars(self)[f"my_{name}"], lambda self, value: vars(self).update({f"my_{name}": value}))


def subclasses(plain):
    base = type(plain)

    class Extended(base):
        def __init__(self, *arguments, **keywords):
            self.prior = D.Normal(rushlight.zeros(7, 5), 1)
            super().__init__(*arguments, **keywords)

        def expand(self, batch_shape, _instance=None):
            return super().expand(batch_shape, self._get_checked_instance(Extended, _instance))

        def log_prob(self, value):
            return self._log_prob(value)

        def _log_prob(self, value):
            return super().log_prob(value)

    yield Extended
    for members in (
        {"arg_constraints": {}},
        {"event_shape": rushlight.Size((1, *plain.event_shape))},
        {"batch_shape": rushlight.Size((1, *plain.batch_shape))},
        {name: stored_elsewhere(name) for name in plain.arg_constraints if name in vars(plain)},
    ):
        yield type("Sub", (base,), members)


@pytest.mark.parametrize("expression", ROWS)
def test_shapes_tables_and_storage(expression):
    plain = build(rushlight, expression)[0]
    shape, names = (4, *plain.batch_shape), ["mean", "mode", "variance", "entropy", "log_prob", "cdf", "sample"]
    for cls in subclasses(build(rushlight, expression)[0]):
        d = built_as(cls, expression)
        assert_same(results(d, plain, names), results(plain, plain, names))
        assert type(d.expand(shape)) is cls and repr(d)
        assert_same(results(d.expand(shape), plain, names), results(plain.expand(shape), plain, names))


def refuse(*_):
    raise AssertionError("an override was used")


# These are defined by their mean, as in PyTorch.
BY_THE_MEAN = ["NegativeBinomial", "Kumaraswamy", "MixtureSameFamily", "ContinuousBernoulli"]


@pytest.mark.parametrize("expression", [row for row in ROWS if family(row) not in BY_THE_MEAN])
def test_formulas_keep_to_the_parameters(expression):
    plain = build(rushlight, expression)[0]
    d = built_as(type("Sub", (type(plain),), {"mean": property(refuse), "entropy": refuse}), expression)
    assert_same(results(d, plain, ["variance", "kl"]), results(plain, plain, ["variance", "kl"]))


def test_a_normal_that_squashes_both_kinds_of_sample():
    class Squashed(D.Normal):
        def sample(self, sample_shape=()):
            return super().sample(sample_shape).tanh()

        def rsample(self, sample_shape=()):
            return super().rsample(sample_shape).tanh()

    assert Squashed(50.0, 1.0).sample().item() == 1


def test_expand_forgets_what_a_subclass_has_cached():
    class Caching(D.Normal):
        lazy = D.utils.lazy_property(lambda self: self.loc)
        lazy.wrapped.__name__ = "lazy"
        cached = cached_property(lambda self: self.loc)

    d = Caching(0.0, 1.0)
    assert d.lazy.shape == d.cached.shape == ()
    assert d.expand((3,)).lazy.shape == d.expand((3,)).cached.shape == (3,)


@pytest.mark.parametrize(
    "expression",
    [row for row in SCALAR + VECTOR[:1] if not isinstance(build(rushlight, row)[0], D.TransformedDistribution)],
)
def test_a_subclass_may_skip_its_familys_init(expression):
    plain = build(rushlight, expression)[0]
    base = D.Gamma if isinstance(plain, D.Chi2) else type(plain)
    d = object.__new__(type("Sub", (base,), {}))
    for name in "concentration", "rate", *plain.arg_constraints, "_unbroadcasted_scale_tril", "_lims":
        if name in vars(plain):
            setattr(d, name, getattr(plain, name))
    super(base, d).__init__(plain.batch_shape, plain.event_shape, validate_args=False)
    names = ["mean", "variance", "entropy", "log_prob", "sample"]
    assert_same(results(d, plain, names), results(plain, plain, names))


@pytest.mark.parametrize("dtype", [rushlight.float32, rushlight.float64])
@pytest.mark.parametrize("side, df", [(1, 0.01), (2, 1.01), (3, 2.1), (10, 10)])
def test_no_wishart_sample_is_singular(side, df, dtype):
    rushlight.manual_seed(0)
    d = D.Wishart(df, rushlight.eye(side, dtype=dtype) + 0.5)
    samples = d.sample((4000,))
    assert d.log_prob(samples).isfinite().all()
    assert ((samples.mean(0) - d.mean).abs() < 5 * (d.variance / 4000).sqrt()).all()
