"""Every family against SciPy or a closed form, in the middle and far into the tails."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from helpers import FAMILIES, NUMPY
from scipy import integrate, special, stats

import pymc_glms as pg
from pymc_glms.families import Value

COUNTS = np.arange(600)
SHARES = np.array([0.2, 0.5, 0.3])
CUTPOINTS = np.array([-0.5, 0.4, 2.0])


def table(probabilities):
    return stats.rv_discrete(values=(np.arange(len(probabilities)), probabilities))


def inflated(counts, zero):
    return table(zero * (COUNTS == 0) + (1 - zero) * counts.pmf(COUNTS))


def hurdle(counts, zero):
    return table(np.where(COUNTS == 0, zero, (1 - zero) * counts.pmf(COUNTS) / counts.sf(0)))


def negbinomial(mu, shape):
    return stats.nbinom(shape, shape / (shape + mu))


def ordered(cdf):
    return table(np.diff(cdf(CUTPOINTS - 0.7), prepend=0, append=1))


class Piecewise(stats.rv_continuous):
    """A hazard of 2 until 0.25, then of 0.1 until 2, and then of 0.5."""

    TIMES, INTEGRALS = [0, 0.25, 2, 1002], [0, 0.5, 0.675, 500.675]

    def _sf(self, y):
        return np.exp(-np.interp(y, self.TIMES, self.INTEGRALS))

    def _cdf(self, y):
        return 1 - self._sf(y)

    def _pdf(self, y):
        return np.select([y <= 0.25, y <= 2], [2, 0.1], 0.5) * self._sf(y)

    def _munp(self, power):
        area = integrate.quad(lambda y: y ** (power - 1) * self._sf(y), 0, 99, points=[0.25, 2])
        return power * area[0]


class Mixture:
    """Masses at 0 and at 1, and a density for the rest."""

    def __init__(self, rest, zero, one=0.0):
        self.rest, self.zero, self.one, self.kept = rest, zero, one, 1 - zero - one

    def logpdf(self, y):
        at_an_end = np.where(y == 0, self.zero, self.one * (y == 1))
        return np.log(np.where(at_an_end > 0, at_an_end, self.kept * self.rest.pdf(y)))

    def cdf(self, y):
        return self.zero + self.kept * self.rest.cdf(y) + self.one * (y >= 1)

    def ppf(self, share):
        return self.rest.ppf(np.clip((share - self.zero) / self.kept, 0, 1))

    def mean(self):
        return self.kept * self.rest.mean() + self.one

    def var(self):
        return self.kept * self.rest.moment(2) + self.one - self.mean() ** 2


def sequential(stop):
    return table(np.append(stop, 1) * np.append(1, np.cumprod(1 - stop)))


LOGNORMAL = stats.lognorm(0.6, scale=np.exp(1.0))
CASES = [
    ("exponential", {"mu": 3.0}, stats.expon(scale=3)),
    (
        "weibull",
        {"mu": 3.0, "shape": 1.7},
        stats.weibull_min(1.7, scale=3 / special.gamma(1 + 1 / 1.7)),
    ),
    (
        "hurdle_gamma",
        {"mu": 3.0, "shape": 2.5, "hu": 0.3},
        Mixture(stats.gamma(2.5, scale=1.2), 0.3),
    ),
    (
        "zero_inflated_binomial",
        {"mu": 0.3, "zi": 0.2, "trials": 12},
        inflated(stats.binom(12, 0.3), 0.2),
    ),
    (
        "zero_one_inflated_beta",
        {"mu": 0.3, "phi": 7.0, "zoi": 0.4, "coi": 0.25},
        Mixture(stats.beta(2.1, 4.9), 0.3, 0.1),
    ),
    (
        "sratio",
        {"mu": 0.7, "cutpoints": CUTPOINTS[::-1]},
        sequential(special.expit(CUTPOINTS[::-1] - 0.7)),
    ),
    (
        "sratio",
        {"mu": 0.7, "cutpoints": CUTPOINTS, "link": "cloglog"},
        sequential(stats.gumbel_l.cdf(CUTPOINTS - 0.7)),
    ),
    (
        "cratio",
        {"mu": 0.7, "cutpoints": CUTPOINTS, "link": "cloglog"},
        sequential(stats.gumbel_l.sf(0.7 - CUTPOINTS)),
    ),
    (
        "acat",
        {"mu": 0.7, "cutpoints": CUTPOINTS},
        table(special.softmax(np.append(0, np.cumsum(0.7 - CUTPOINTS)))),
    ),
    ("gaussian", {"mu": 1.5, "sigma": 2.2}, stats.norm(1.5, 2.2)),
    ("student", {"mu": 1.5, "sigma": 2.2, "nu": 5.5}, stats.t(5.5, 1.5, 2.2)),
    ("student", {"mu": 1.5, "sigma": 2.2, "nu": 5e3}, stats.t(5e3, 1.5, 2.2)),
    ("cox", {"mu": 0.5, "baseline": np.log([4, 0.2, 1]), "knots": [0, 0.25, 2]}, Piecewise(a=0)),
    ("laplace", {"mu": 1.5, "sigma": 2.2}, stats.laplace(1.5, 2.2)),
    ("exgaussian", {"mu": 1.5, "sigma": 0.5, "beta": 2.0}, stats.exponnorm(4, -0.5, 0.5)),
    ("exgaussian", {"mu": 1.5, "sigma": 2.0, "beta": 0.08}, stats.exponnorm(0.04, 1.42, 2)),
    ("inverse_gaussian", {"mu": 3.0, "shape": 2.5}, stats.invgauss(3 / 2.5, scale=2.5)),
    ("inverse_gaussian", {"mu": 3.0, "shape": 2e3}, stats.invgauss(3 / 2e3, scale=2e3)),
    ("lognormal", {"mu": 1.0, "sigma": 0.6}, LOGNORMAL),
    ("gamma", {"mu": 3.0, "shape": 2.5}, stats.gamma(2.5, scale=3 / 2.5)),
    ("beta", {"mu": 0.3, "phi": 7.0}, stats.beta(2.1, 4.9)),
    ("bernoulli", {"mu": 0.3}, stats.bernoulli(0.3)),
    ("binomial", {"mu": 0.3, "trials": 12}, stats.binom(12, 0.3)),
    ("beta_binomial", {"mu": 0.3, "phi": 7.0, "trials": 12}, stats.betabinom(12, 2.1, 4.9)),
    ("beta_binomial", {"mu": 0.3, "phi": 5e3, "trials": 12}, stats.betabinom(12, 1.5e3, 3.5e3)),
    ("poisson", {"mu": 3.3}, stats.poisson(3.3)),
    ("negbinomial", {"mu": 3.3, "shape": 0.7}, negbinomial(3.3, 0.7)),
    ("negbinomial", {"mu": 3.3, "shape": 2e3}, negbinomial(3.3, 2e3)),
    ("geometric", {"mu": 3.0}, stats.geom(0.25, loc=-1)),
    ("zero_inflated_poisson", {"mu": 1.3, "zi": 0.3}, inflated(stats.poisson(1.3), 0.3)),
    ("zero_inflated_poisson", {"mu": 1.3, "zi": 0.0}, stats.poisson(1.3)),
    (
        "zero_inflated_negbinomial",
        {"mu": 3.3, "shape": 0.7, "zi": 0.3},
        inflated(negbinomial(3.3, 0.7), 0.3),
    ),
    ("hurdle_poisson", {"mu": 1.3, "hu": 0.3}, hurdle(stats.poisson(1.3), 0.3)),
    ("hurdle_poisson", {"mu": 1e-8, "hu": 0.3}, hurdle(stats.poisson(1e-8), 0.3)),
    (
        "hurdle_negbinomial",
        {"mu": 3.3, "shape": 0.7, "hu": 0.3},
        hurdle(negbinomial(3.3, 0.7), 0.3),
    ),
    (
        "hurdle_negbinomial",
        {"mu": 0.05, "shape": 0.02, "hu": 0.3},
        hurdle(negbinomial(0.05, 0.02), 0.3),
    ),
    ("hurdle_lognormal", {"mu": 1.0, "sigma": 0.6, "hu": 0.3}, Mixture(LOGNORMAL, 0.3)),
    ("cumulative", {"mu": 0.7, "cutpoints": CUTPOINTS}, ordered(special.expit)),
    ("cumulative", {"mu": 0.7, "cutpoints": CUTPOINTS, "link": "probit"}, ordered(special.ndtr)),
    (
        "cumulative",
        {"mu": 0.7, "cutpoints": CUTPOINTS, "link": "cloglog"},
        ordered(stats.gumbel_l.cdf),
    ),
    ("categorical", {"mu": SHARES}, table(SHARES)),
]
JOINT_CASES = [
    ("multinomial", {"mu": SHARES, "trials": 9}, stats.multinomial(9, SHARES)),
    ("dirichlet", {"mu": SHARES, "phi": 4.0}, stats.dirichlet(4 * SHARES)),
    (
        "dirichlet_multinomial",
        {"mu": SHARES, "phi": 4.0, "trials": 9},
        stats.dirichlet_multinomial(4 * SHARES, 9),
    ),
]
every_case = pytest.mark.parametrize(
    ("name", "parameters", "law"), CASES, ids=[x[0] for x in CASES]
)


def evaluated(tensor):
    with np.errstate(all="ignore"):
        return pm.compile([], tensor, mode=NUMPY, random_seed=1)()


def test_every_family_has_a_case():
    assert {name for name, *_ in CASES + JOINT_CASES} == set(FAMILIES)


@every_case
def test_log_density(name, parameters, law):
    y = law.ppf(np.linspace(0.001, 0.999, 40))
    expected = law.logpdf(y) if hasattr(law, "logpdf") else law.logpmf(y)
    logp = evaluated(pm.logp(pg.families.get(name).dist(**parameters), y))
    np.testing.assert_allclose(logp, expected, rtol=1e-9, atol=1e-10)


@every_case
def test_mean_and_variance(name, parameters, law):
    family = pg.families.get(name)
    mean, variance = law.mean(), law.var()
    if family.support.categories:
        mean, variance = law.pk, law.pk * (1 - law.pk)
    np.testing.assert_allclose(evaluated(family.mean(**parameters)), mean, rtol=1e-9)
    np.testing.assert_allclose(evaluated(family.variance(**parameters)), variance, rtol=1e-7)


@every_case
def test_random_draws(name, parameters, law):
    draws = evaluated(pg.families.get(name).dist(**parameters, size=100_000))
    points = np.unique(law.ppf(np.linspace(0.001, 0.999, 40)))
    gap = np.abs((draws[:, None] <= points).mean(axis=0) - law.cdf(points)).max()
    # The Dvoretzky-Kiefer-Wolfowitz bound, for a false alarm once in 10,000.
    assert gap < np.sqrt(np.log(2 / 1e-4) / (2 * len(draws)))


@pytest.mark.parametrize(("name", "parameters", "law"), JOINT_CASES)
def test_outcomes_with_a_total(name, parameters, law):
    family = pg.families.get(name)
    draws = evaluated(family.dist(**parameters, size=40_000))
    np.testing.assert_allclose(draws.sum(axis=1), parameters.get("trials", 1))
    y, variance = draws[:20], np.diag(law.cov())
    expected = law.logpmf(y) if family.support.discrete else law.logpdf(y.T)
    np.testing.assert_allclose(evaluated(pm.logp(family.dist(**parameters), y)), expected)
    np.testing.assert_allclose(evaluated(family.mean(**parameters)), law.mean())
    np.testing.assert_allclose(evaluated(family.variance(**parameters)), variance)
    assert (np.abs(draws.mean(axis=0) - law.mean()) < 4 * np.sqrt(variance / 40_000)).all()
    too_few = [1, 1, 1] if family.support.discrete else [0.3, 0.3, 0.3]
    assert evaluated(pm.logp(family.dist(**parameters), too_few)) == -np.inf


def test_shares_that_are_no_whole_are_refused():
    model = pg.GLM("c(a, b) ~ 1", family="dirichlet")
    with pytest.raises(pg.DataError, match=r"0\.9.* in row 1.*Divide each column"):
        model.prior_summary({"a": [0.5, 0.4], "b": [0.5, 0.5]})
    with pytest.raises(pg.DataError, match="strictly between 0 and 1"):
        model.prior_summary({"a": [0.5, 0.0], "b": [0.5, 1.0]})


@every_case
def test_works_in_a_hand_written_model(name, parameters, law):
    y = law.ppf(np.array([0.2, 0.5, 0.9]))
    with pm.Model(coords={"row": range(3)}) as model:
        pg.families.get(name)("y", **parameters, observed=y, dims="row")
    expected = law.logpdf(y) if hasattr(law, "logpdf") else law.logpmf(y)
    assert evaluated(model.logp()) == pytest.approx(expected.sum())
    assert evaluated(model["y"]).shape == (3,)


def test_impossible_outcomes_and_parameters():
    poisson, binomial = pg.families.get("poisson"), pg.families.get("binomial")
    assert evaluated(pm.logp(poisson.dist(mu=2), -1)) == -np.inf
    assert evaluated(pm.logp(binomial.dist(mu=0.5, trials=3), 4)) == -np.inf
    assert evaluated(pm.logp(pg.families.get("categorical").dist(mu=SHARES), 3)) == -np.inf
    assert evaluated(pm.logp(binomial.dist(mu=1.5, trials=3), 1)) == -np.inf
    with pm.Model(), pytest.raises(pg.DataError, match="whole number"):
        poisson("y", mu=1, observed=[2.7])
    with pytest.raises(pg.ModelError, match="trials="):
        binomial.dist(mu=0.5)


@pytest.mark.parametrize("shape", [8e3, 8.2e3, 1e14])
def test_a_gamma_of_great_shape_is_nearly_normal(shape):
    logp = evaluated(pm.logp(pg.families.get("gamma").dist(mu=1, shape=shape), 1))
    assert logp == pytest.approx(stats.norm(1, shape**-0.5).logpdf(1), abs=0.084 / shape + 1e-9)


def log_normal_between(low, high):
    return special.log_ndtr(high) + np.log(
        -np.expm1(special.log_ndtr(low) - special.log_ndtr(high))
    )


# Family, link, outcome, other parameters, linear predictors, and the log density as a function.
TAILS = [
    ("bernoulli", "logit", 1, {}, (-40, 0, 40), special.log_expit),
    ("bernoulli", "logit", 0, {}, (-40, 40), lambda x: special.log_expit(-x)),
    ("bernoulli", "probit", 1, {}, (-40, -25.01, -24.99, 0, 40), special.log_ndtr),
    ("bernoulli", "cloglog", 1, {}, (-40, -35, 0, 3), stats.gumbel_l.logcdf),
    ("bernoulli", "cloglog", 0, {}, (-40, 40), lambda x: -np.exp(x)),
    (
        "binomial",
        "probit",
        2,
        {"trials": 3},
        (-40, 40),
        lambda x: np.log(3) + 2 * special.log_ndtr(x) + special.log_ndtr(-x),
    ),
    ("beta_binomial", "probit", 1, {"trials": 1, "phi": 3}, (-40, 40), special.log_ndtr),
    (
        "beta_binomial",
        "logit",
        4,
        {"trials": 9, "phi": 1e14},
        (-1, 2),
        lambda x: stats.binom.logpmf(4, 9, special.expit(x)),
    ),
    (
        "negbinomial",
        "log",
        7,
        {"shape": 1e8},
        (0, 2),
        lambda x: stats.poisson.logpmf(7, np.exp(x)) + ((7 - np.exp(x)) ** 2 - 7) / 2e8,
    ),
    (
        "hurdle_poisson",
        "log",
        2,
        {"hu": 0.5},
        (np.log(1e-8), -800),
        lambda x: np.log(0.25) + x - np.exp(x) / 2,
    ),
    (
        "hurdle_poisson",
        "log",
        900,
        {"hu": 0.5},
        (7,),
        lambda x: np.log(0.5) + stats.poisson.logpmf(900, np.exp(x)),
    ),
    (
        "hurdle_negbinomial",
        "log",
        1,
        {"hu": 0.5, "shape": 1e8},
        (np.log(1e-8),),
        lambda x: np.log(0.5) - np.exp(x) / 2,
    ),
    ("zero_inflated_poisson", "log", 0, {"zi": 1e-300}, (7,), lambda x: np.log(1e-300) + 0 * x),
    (
        "cumulative",
        "probit",
        1,
        {"cutpoints": CUTPOINTS},
        (40,),
        lambda x: log_normal_between(-0.5 - x, 0.4 - x),
    ),
    (
        "cumulative",
        "probit",
        1,
        {"cutpoints": CUTPOINTS},
        (-40,),
        lambda x: log_normal_between(x - 0.4, x + 0.5),
    ),
    (
        "cumulative",
        "logit",
        1,
        {"cutpoints": CUTPOINTS},
        (-40,),
        lambda x: x + np.log(np.exp(0.5) - np.exp(-0.4)),
    ),
    (
        "cumulative",
        "logit",
        3,
        {"cutpoints": CUTPOINTS},
        (-40, 40),
        lambda x: special.log_expit(x - 2),
    ),
    ("categorical", "logit", 0, {}, (-40, 40, 800), lambda x: special.log_expit(-x)),
]


@pytest.mark.parametrize(
    ("name", "link", "y", "others", "etas", "exact"), TAILS, ids=[x[0] for x in TAILS]
)
def test_density_and_gradient_in_the_tails(name, link, y, others, etas, exact):
    family, eta = pg.families.get(name), pt.dscalar()
    tensors = {key: pt.as_tensor(np.float64(value)) for key, value in others.items()}
    arguments = {
        key: x if key in ("trials", "cutpoints") else Value(x) for key, x in tensors.items()
    }
    mu = Value(eta[None] if family.has_baseline else eta, family.link(link))
    logp = family.logp(pt.as_tensor(np.float64(y)), mu=mu, **arguments)
    function = pytensor.function([eta], [logp, pt.grad(logp, eta)], mode=NUMPY)
    for x in etas:
        value, slope = function(x)
        assert value == pytest.approx(exact(x), rel=1e-11, abs=1e-11)
        assert slope == pytest.approx(
            (exact(x + 1e-4) - exact(x - 1e-4)) / 2e-4, rel=1e-7, abs=1e-7
        )


def test_gradient_for_a_huge_shape():
    log_shape = pt.dscalar()
    shape = Value(log_shape, pg.families.LOG)
    logp = pg.families.get("negbinomial").logp(
        pt.as_tensor(np.float64(12)), mu=Value(pt.as_tensor(np.float64(3))), shape=shape
    )
    slope = pytensor.function([log_shape], pt.grad(logp, log_shape), mode=NUMPY)(np.log(1e8))
    assert slope == pytest.approx(-((12 - 3) ** 2 - 12) / 2e8, rel=1e-5)


WITH_TAILS = [case for case in CASES if not pg.families.get(case[0]).support.labels]


def wrapped(parameters):
    tensors = {key: pt.as_tensor(np.float64(value)) for key, value in parameters.items()}
    return {
        key: x if key in ("trials", "baseline", "knots") else Value(x) for key, x in tensors.items()
    }


@pytest.mark.parametrize(("name", "parameters", "law"), WITH_TAILS, ids=[x[0] for x in WITH_TAILS])
def test_distribution_function_and_truncated_moments(name, parameters, law):
    family, given = pg.families.get(name), wrapped(parameters)
    low, high = law.ppf(np.array([0.35, 0.85]))
    high = high + 1 if family.support.discrete else high
    for y in (low, high):
        below, above = evaluated(list(family.log_tails(pt.as_tensor(np.float64(y)), 0, **given)))
        np.testing.assert_allclose(np.exp([below, above]), [law.cdf(y), 1 - law.cdf(y)], atol=1e-9)
    if family.support.discrete:
        points = np.arange(low + 1, high + 1)
        masses = law.pmf(points)
    else:
        edges = np.unique(np.clip([low, 0.25, 1.5, 2, high], low, high))[:, None]  # Any kinks.
        points, masses = special.roots_legendre(60)
        widths = np.diff(edges, axis=0) / 2
        points = (edges[:-1] + (points + 1) * widths).ravel()
        masses = (masses * widths).ravel() * np.exp(law.logpdf(points))
    mean = np.average(points, weights=masses)
    exact = mean, np.average((points - mean) ** 2, weights=masses)
    ends = (pt.as_tensor(np.float64(y)) for y in (low, high))
    np.testing.assert_allclose(
        evaluated(list(family.moments_between(*ends, **given))), exact, atol=1e-6
    )


def log_sum_of(log_mass, start, stop):
    return special.logsumexp(log_mass(np.arange(start, stop)))


@pytest.mark.parametrize(
    ("name", "parameters", "y", "side", "exact"),
    [
        ("gaussian", {"mu": 0, "sigma": 1}, 60, 1, special.log_ndtr(-60)),
        ("lognormal", {"mu": 0, "sigma": 0.1}, 1e-3, 0, special.log_ndtr(10 * np.log(1e-3))),
        ("student", {"mu": 0, "sigma": 1, "nu": 1}, 1e12, 1, -np.log(np.pi * 1e12)),
        ("exponential", {"mu": 1}, 5000, 1, -5000),
        ("laplace", {"mu": 0, "sigma": 1}, -5000, 0, -5000 - np.log(2)),
        ("exgaussian", {"mu": 1, "sigma": 1, "beta": 1}, 5000, 1, 0.5 - 5000),
        ("exgaussian", {"mu": 0, "sigma": 1, "beta": 1e-12}, -3, 0, special.log_ndtr(-3)),
        ("inverse_gaussian", {"mu": 1, "shape": 1}, 5000, 1, stats.invgauss(1).logsf(5000)),
        ("weibull", {"mu": 1, "shape": 1}, 1e-30, 0, np.log(1e-30)),
        ("gamma", {"mu": 2, "shape": 2}, 3000, 1, np.log(3001) - 3000),
        ("beta", {"mu": 0.5, "phi": 4}, 1e-200, 0, np.log(3) + 2 * np.log(1e-200)),
        ("poisson", {"mu": 2}, 400, 1, log_sum_of(stats.poisson(2).logpmf, 401, 500)),
        ("poisson", {"mu": 2000}, 3, 0, log_sum_of(stats.poisson(2000).logpmf, 0, 4)),
        ("geometric", {"mu": 1}, 2999, 1, 3000 * np.log(0.5)),
        (
            "negbinomial",
            {"mu": 1, "shape": 3},
            900,
            1,
            log_sum_of(negbinomial(1, 3).logpmf, 901, 999),
        ),
        (
            "binomial",
            {"mu": 0.5, "trials": 3000},
            5,
            0,
            log_sum_of(stats.binom(3000, 0.5).logpmf, 0, 6),
        ),
    ],
)
def test_tail_probabilities_far_out(name, parameters, y, side, exact):
    tails = pg.families.get(name).log_tails(pt.as_tensor(np.float64(y)), 0, **wrapped(parameters))
    assert evaluated(tails[side]) == pytest.approx(exact, rel=1e-10)


@pytest.mark.parametrize(
    ("name", "parameters", "exact"),
    [
        ("zero_inflated_poisson", {"mu": 80, "zi": 0.5}, stats.poisson(80).logpmf(2)),
        ("hurdle_poisson", {"mu": 80, "hu": 0.5}, stats.poisson(80).logpmf(2)),
        ("hurdle_lognormal", {"mu": 30, "sigma": 1, "hu": 0.5}, special.log_ndtr(np.log(2) - 30)),
    ],
)
def test_extra_zeros_do_not_swamp_a_small_mass_beside_them(name, parameters, exact):
    ends = (pt.as_tensor(np.float64(y)) for y in (1, 2))
    mass = pg.families.get(name).log_mass(*ends, **wrapped(parameters))
    assert evaluated(mass) == pytest.approx(np.log(0.5) + exact)
