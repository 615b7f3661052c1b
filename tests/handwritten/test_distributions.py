"""Whatever PyMC distribution is observed, each draw's likelihood and moments are its own."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from given_draws import trace
from helpers import NUMPY, flat
from scipy import stats

import pymc_glms as pg
from pymc_glms.posterior.draws import array_of

X = np.array([0.5, 1.0, 1.5, 2.0])
AMOUNTS, COUNTS = np.array([0.4, 1.1, 2.0, 0.7]), np.array([0, 3, 1, 4])
A = np.array([[0.6, 1.3]])


def censored(dist, lower, upper):
    return lambda m, **y: pm.Censored("y", dist(m), lower=lower, upper=upper, **y)


def truncated(dist, lower, upper):
    return lambda m, **y: pm.Truncated("y", dist(m), lower=lower, upper=upper, **y)


def shares(m):
    return pt.special.softmax(pt.stack([m, 0 * m, -m], axis=-1), axis=-1)


# An observed variable from a positive vector, its data, and SciPy's distribution where it has one.
CASES = {
    "normal": (lambda m, **y: pm.Normal("y", m, 2, **y), AMOUNTS, lambda m: stats.norm(m, 2)),
    "student": (
        lambda m, **y: pm.StudentT("y", 5, mu=m, sigma=2, **y),
        AMOUNTS,
        lambda m: stats.t(5, m, 2),
    ),
    "laplace": (lambda m, **y: pm.Laplace("y", m, 2, **y), AMOUNTS, lambda m: stats.laplace(m, 2)),
    "exgaussian": (
        lambda m, **y: pm.ExGaussian("y", m, 2, nu=3, **y),
        AMOUNTS,
        lambda m: stats.exponnorm(1.5, m, 2),
    ),
    "wald": (
        lambda m, **y: pm.Wald("y", m, 2, **y),
        AMOUNTS,
        lambda m: stats.invgauss(m / 2, 0, 2),
    ),
    "lognormal": (
        lambda m, **y: pm.LogNormal("y", m, 0.5, **y),
        AMOUNTS,
        lambda m: stats.lognorm(0.5, scale=np.exp(m)),
    ),
    "gamma": (lambda m, **y: pm.Gamma("y", 3, m, **y), AMOUNTS, lambda m: stats.gamma(3, 0, 1 / m)),
    "weibull": (
        lambda m, **y: pm.Weibull("y", 3, m, **y),
        AMOUNTS,
        lambda m: stats.weibull_min(3, 0, m),
    ),
    "exponential": (
        lambda m, **y: pm.Exponential("y", m, **y),
        AMOUNTS,
        lambda m: stats.expon(0, 1 / m),
    ),
    "beta": (lambda m, **y: pm.Beta("y", m, 2, **y), AMOUNTS / 3, lambda m: stats.beta(m, 2)),
    "poisson": (lambda m, **y: pm.Poisson("y", m, **y), COUNTS, stats.poisson),
    "negbinomial": (
        lambda m, **y: pm.NegativeBinomial("y", mu=m, alpha=2, **y),
        COUNTS,
        lambda m: stats.nbinom(2, 2 / (2 + m)),
    ),
    "bernoulli": (
        lambda m, **y: pm.Bernoulli("y", m / 3, **y),
        COUNTS % 2,
        lambda m: stats.bernoulli(m / 3),
    ),
    "binomial": (
        lambda m, **y: pm.Binomial("y", COUNTS + 2, m / 3, **y),
        COUNTS,
        lambda m: stats.binom(COUNTS + 2, m / 3),
    ),
    "beta binomial": (
        lambda m, **y: pm.BetaBinomial("y", n=6, alpha=m, beta=2, **y),
        COUNTS,
        lambda m: stats.betabinom(6, m, 2),
    ),
    "truncated normal": (
        lambda m, **y: pm.TruncatedNormal("y", m, 2, lower=0, upper=X + 2, **y),
        AMOUNTS,
        lambda m: stats.truncnorm(-m / 2, (X + 2 - m) / 2, m, 2),
    ),
    "truncated poisson": (truncated(pm.Poisson.dist, 1, 6), COUNTS + 1, None),
    "categorical": (lambda m, **y: pm.Categorical("y", shares(m), **y), COUNTS % 3, None),
    "multinomial": (
        lambda m, **y: pm.Multinomial("y", 5, shares(m), **y),
        np.column_stack([COUNTS, 4 - COUNTS, [1] * 4]),
        None,
    ),
    "dirichlet": (
        lambda m, **y: pm.Dirichlet("y", 4 * shares(m), **y),
        np.column_stack([AMOUNTS, X, 5 - AMOUNTS - X]) / 5,
        None,
    ),
    "dirichlet multinomial": (
        lambda m, **y: pm.DirichletMultinomial("y", 5, 4 * shares(m), **y),
        np.column_stack([COUNTS, 4 - COUNTS, [1] * 4]),
        None,
    ),
    "zero inflated": (lambda m, **y: pm.ZeroInflatedPoisson("y", m / 3, m, **y), COUNTS, None),
    "hurdle": (lambda m, **y: pm.HurdlePoisson("y", m / 3, m, **y), COUNTS, None),
    "hurdle gamma": (lambda m, **y: pm.HurdleGamma("y", m / 3, 2, m, **y), COUNTS / 2, None),
    "censored normal": (censored(pm.Normal.dist, 0.4, 2), AMOUNTS, stats.norm),
    "censored poisson": (censored(pm.Poisson.dist, 1, 4), COUNTS.clip(1), stats.poisson),
    "two columns": (
        lambda m, **y: pm.Normal("y", m[:, None], [1, 2], **y),
        np.column_stack([AMOUNTS, X]),
        None,
    ),
    # No family of ours has these.
    "logistic": (lambda m, **y: pm.Logistic("y", m, 2, **y), AMOUNTS, None),
    "shifted wald": (lambda m, **y: pm.Wald("y", m, 2, alpha=0.2, **y), AMOUNTS, None),
    "mixture": (
        lambda m, **y: pm.NormalMixture("y", [0.3, 0.7], pt.stack([m, -m], axis=-1), 1, **y),
        AMOUNTS,
        None,
    ),
    "censored logistic": (censored(lambda m: pm.Logistic.dist(m, 2), 0.4, 2), AMOUNTS, None),
    "censored geometric": (censored(lambda m: pm.Geometric.dist(m / 3), 2, 5), [2, 5, 3, 4], None),
    "rows of two": (
        lambda m, **y: pm.MvNormal("y", pt.stack([m, -m], axis=-1), np.eye(2) + 0.5, **y),
        np.column_stack([AMOUNTS, X]),
        None,
    ),
}


def own_fit(observe, y, draws=A):
    with pm.Model() as model:
        observe(pm.HalfNormal("a") * X, observed=y)
    return pg.from_pymc(model, trace(a=draws))


@pytest.mark.parametrize("case", CASES)
def test_the_likelihood_is_pymcs_and_the_moments_are_scipys(case):
    observe, y, theirs = CASES[case]
    fit, a = own_fit(observe, y), pt.dscalar()
    with pm.Model():
        logp = pytensor.function([a], pm.logp(observe(a * X, observed=y), y), mode=NUMPY)
    wanted = [logp(draw).reshape(len(X), -1).sum(axis=1) for draw in A[0]]
    np.testing.assert_allclose(flat(fit.log_likelihood()), wanted, rtol=1e-6)
    if theirs:
        np.testing.assert_allclose(flat(fit.expected()), theirs(A.T * X).mean(), rtol=1e-6)
        variance = array_of(fit.record.draws, "variance")
        np.testing.assert_allclose(variance, theirs(A.T * X).var(), rtol=1e-6)


def test_a_chance_that_rounds_to_one_keeps_its_likelihood():
    fit = own_fit(lambda m, **y: pm.Bernoulli("y", logit_p=100 * m, **y), [0, 0, 0, 0])
    np.testing.assert_allclose(flat(fit.log_likelihood()), -100 * A.T * X)


@pytest.mark.parametrize(
    ("dist", "theirs", "y"),
    [
        (pm.Normal.dist, stats.norm, [-1, 3, 3, 0]),
        (lambda m: pm.Logistic.dist(m, 2), lambda m: stats.logistic(m, 2), [-1, 3, 3, 0]),
        (lambda m: pm.Geometric.dist(m / 5), lambda m: stats.geom(m / 5), [2, 5, 5, 3]),
    ],
)
def test_a_censored_value_is_completed_under_each_draw(dist, theirs, y):
    """Drawn from all the draws' replicates at once, it would not follow the draw that it is for."""
    lower, upper, count = min(y), max(y), 2000
    fit = own_fit(censored(dist, lower, upper), y, np.tile([[0.2, 2.0]], count))
    completed = array_of(fit.record.draws, "completed", seed=1)
    for first, a in enumerate([0.2, 2.0]):
        for row, ends in enumerate([{"ub": lower}, {"lb": upper}]):
            drawn = completed[first::2, row]
            wanted = theirs(a * X[row]).expect(conditional=True, **ends)
            assert abs(drawn.mean() - wanted) < 4 * drawn.std() / np.sqrt(count)
    assert (completed[:, 3] == y[3]).all()


@pytest.mark.slow
def test_a_distribution_with_no_known_mean_is_checked_by_simulation():
    def shifted(m, **y):
        return pm.CustomDist("y", m, dist=lambda m, size: m + pm.Gumbel.dist(0, 1, size=size), **y)

    fit = own_fit(shifted, AMOUNTS, np.full((4, 500), 2.0))
    error = 4 * stats.gumbel_r.std() / np.sqrt(2000)
    np.testing.assert_allclose(flat(fit.predict(seed=1)).mean(axis=0), 2 * X + 0.5772, atol=error)
    np.testing.assert_array_equal(fit.predict(seed=1), fit.predict(seed=1))
    np.testing.assert_allclose(fit.residuals("raw"), AMOUNTS - 2 * X - 0.5772, atol=error)
    assert fit.check().loc["mean", "p"] > 0.99
    with pytest.raises(pg.ModelError, match="no formula for the mean"):
        fit.expected()
