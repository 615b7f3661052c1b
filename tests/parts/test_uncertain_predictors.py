"""mi(x) where each uncertain row has a parameter, of which its outcome says much or little."""

import numpy as np
import pandas as pd
import pytest
from helpers import by_chain, mcse
from made_up import made_up
from scipy import special, stats

import pymc_glms as pg
from pymc_glms.priors import Constant, Flat


@pytest.mark.slow
def test_large_counts_fix_the_missing_values():
    """The log of a large count is nearly normal, with a variance of one over the count."""
    rng = np.random.default_rng(1)
    true = rng.normal(2000, 3, 200)
    y, seen = rng.poisson(np.exp(8 + 0.2 * (true - 2000))), np.arange(200) % 2 == 0
    data = pd.DataFrame({"y": y, "x": np.where(seen, true, np.nan)})
    fit = pg.GLM("y ~ mi(x)", family="poisson").fit(data, seed=1)
    assert {attempt["target_accept"] for attempt in fit.diagnostics().attempts} == {0.8}

    line, covariance = np.polyfit(true[seen], np.log(y[seen]), 1, w=y[seen] ** 0.5, cov="unscaled")
    slope = fit.summary().loc["mi(x)"]
    assert abs(slope["mean"] - line[0]) < 0.2 * slope["sd"]
    assert slope["sd"] == pytest.approx(covariance[0, 0] ** 0.5, rel=0.08)
    imputed = fit.imputed("x")[~seen]
    assert np.all(abs(imputed["mean"] - (np.log(y[~seen]) - line[1]) / line[0]) < imputed["sd"] / 4)


@pytest.mark.slow
def test_a_mismeasured_predictor_of_counts_by_quadrature():
    rng = np.random.default_rng(1)
    true = rng.normal(0, 1, 60)
    x, y = rng.normal(true, 0.75), rng.poisson(np.exp(1 + 0.7 * true))
    fixed = {"Intercept": Constant(1), "x_Intercept": Constant(0), "x_sigma": Constant(1)}
    model = pg.GLM("y ~ mi(x)", "x | mi(s) ~ 1", family="poisson", priors=fixed | {"mi(x)": Flat()})
    slope = by_chain(model.fit({"x": x, "y": y, "s": np.full(60, 0.75)}, seed=1), "mi(x)")

    grid, scores = np.linspace(0.2, 1.4, 241), np.linspace(-7, 7, 281)[:, None]
    values = 0.64 * x + 0.6 * scores  # The true values, given the measurements.
    logps = stats.poisson.logpmf(y, np.exp(1 + grid[:, None, None] * values)) - scores**2 / 2
    weights = special.softmax(special.logsumexp(logps, axis=1).sum(axis=1))
    assert abs(slope.mean() - weights @ grid) < 4 * mcse(slope)
    assert abs(slope.std() - np.cov(grid, aweights=weights, ddof=0) ** 0.5) < 4 * mcse(
        slope, method="sd"
    )


def test_an_outcome_given_its_measurement_is_a_normal_conditional():
    x, y = np.random.default_rng(1).normal(0, 3, (2, 12))
    errors = np.linspace(0.5, 4, 12)
    data = {"x": x, "y": y, "s": errors}
    model = pg.GLM("y ~ mi(x)", "x | mi(s) ~ 1", family="gaussian", data=data)
    truth = {"Intercept": 1, "mi(x)": 2, "sigma": 0.5, "x_Intercept": -1, "x_sigma": 3}
    exact = [
        stats.multivariate_normal.logpdf(pair, [-1, -1], [[9 + error**2, 18], [18, 36.25]])
        - stats.norm.logpdf(pair[0], -1, np.hypot(3, error))
        for *pair, error in zip(x, y, errors, strict=True)
    ]
    np.testing.assert_allclose(made_up(model, truth, spread=0).log_likelihood()[0, 0], exact)
