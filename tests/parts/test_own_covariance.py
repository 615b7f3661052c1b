"""A user's covariance structure is right, or refused."""

import numpy as np
import pytest
from helpers import mcse
from scipy import stats

import pymc_glms as pg
from pymc_glms.design.covariance import Covariance
from pymc_glms.priors import Constant, LogNormal

YEARS = np.arange(1960.0, 2020)
TABLE = {"year": YEARS, "y": np.random.default_rng(1).normal(np.sin(2 * np.pi * YEARS / 7.3), 0.3)}
KNOWN = {"sd": Constant(1), "sigma": Constant(0.3), "Intercept": Constant(0)}


def periodic(xp, apart, period):
    return xp.exp(-2 * xp.sin(np.pi * apart / period) ** 2)


@pytest.fixture
def model_with(monkeypatch):
    monkeypatch.setattr(Covariance, "kinds", dict(Covariance.kinds))

    def make(correlation):
        class Own(Covariance):
            function, shape = "own", "period"

            def separations(self, levels, others):
                return abs(np.array(levels, float)[:, None] - np.array(others, float))

            def kernel(self, xp, separations, shape):
                return correlation(xp, separations, shape)

            def default_prior(self, separations):
                return LogNormal(2, 0.03)

        return pg.GLM("y ~ (1 | own(year))", family="gaussian", priors=KNOWN, data=TABLE)

    return make


@pytest.mark.slow
def test_a_kernel_that_changes_quickly_with_its_shape_is_exact(model_with):
    periods, apart = np.linspace(7.1, 7.5, 200), abs(YEARS[:, None] - YEARS)
    logs = stats.lognorm(0.03, scale=np.exp(2)).logpdf(periods) + [
        stats.multivariate_normal(cov=periodic(np, apart, x) + 0.09 * np.eye(60)).logpdf(TABLE["y"])
        for x in periods
    ]
    exact = np.average(periods, weights=np.exp(logs - logs.max()))
    draws = model_with(periodic).fit(seed=1).draws()["period_own(year)"].to_numpy()
    assert abs(draws.mean() - exact) < 4 * mcse(draws.reshape(4, -1))


@pytest.mark.parametrize(
    "kernel",
    [
        lambda xp, apart, scale: scale * xp.exp(-apart / scale),
        lambda xp, apart, scale: 1 / (1 + (apart / scale) ** 6),
    ],
    ids=["not 1 on the diagonal", "not positive semi-definite"],
)
def test_a_kernel_must_give_correlations(model_with, kernel):
    with pytest.raises(pg.ModelError, match="does not give correlations"):
        model_with(kernel).fit(seed=1)
