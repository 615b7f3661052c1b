"""The posterior's measured shape decides how it is sampled."""

import numpy as np
import pytest
from helpers import fitted, target_of
from scipy import stats

import pymc_glms as pg
from pymc_glms.priors import Flat, HalfNormal, StudentT
from pymc_glms.sampling import driver, geometry


@pytest.mark.parametrize(
    ("name", "accept", "tune"),
    [
        ("roaches.poisson", 0.7, 250),
        ("roaches.negbinomial", 0.8, 250),
        ("reedfrogs.multilevel", 0.8, 250),
        ("separation.logistic", 0.99, 1000),
        pytest.param("nuts.growth", 0.8, 250, marks=pytest.mark.slow),
        pytest.param("kline.scientific", 0.99, 1000, marks=pytest.mark.slow),
    ],
)
def test_the_further_from_normal_the_more_careful_the_first_attempt(name, accept, tune):
    first = fitted(name).diagnostics().attempts[0]
    assert (first["target_accept"], first["tune"]) == (accept, tune)


def test_tuning_that_is_given_is_kept():
    fit = pg.get_model("roaches.poisson").fit(seed=1, tune=600)
    assert fit.diagnostics().attempts[0]["tune"] == 600


@pytest.mark.parametrize(("nu", "is_normal"), [(4, False), (1e4, True)])
def test_heavy_tails_are_a_departure_from_normal(nu, is_normal):
    priors, data = {"Intercept": StudentT(nu, 0, 1)}, {"y": [0.0, 1.0, -1.0], "s": [1e3] * 3}
    model = pg.GLM("y | se(s) ~ 1", family="gaussian", priors=priors, data=data)
    departure = geometry.departure(geometry.around_mode(target_of(model)))
    assert (departure < geometry.NORMAL) == is_normal


def counts_with_exposures(rate):
    """Under a flat prior the rate has a gamma posterior. No two rows merge, so it is dear."""
    rng = np.random.default_rng(1)
    time = rng.uniform(1, 2, 40_000)
    data = {"y": rng.poisson(rate * time), "time": time}
    model = pg.GLM(
        "y ~ offset(log(time))", family="poisson", priors={"Intercept": Flat()}, data=data
    )
    return model, stats.loggamma(data["y"].sum(), loc=-np.log(time.sum()))


@pytest.mark.parametrize("rate", [1, 2e-4], ids=["normal", "skewed"])
def test_a_small_posterior_whose_evaluations_are_dear_takes_few_of_them(rate):
    model, exact = counts_with_exposures(rate)
    fit = model.fit(seed=1)
    (attempt,), draws = fit.diagnostics().attempts, fit.draws()["Intercept"]
    assert attempt["proposals"] == 4000
    for share in (0.025, 0.5, 0.975):
        error = np.sqrt(share * (1 - share) / attempt["min_ess"])
        assert abs((draws < exact.ppf(share)).mean() - share) < 4 * error


def test_any_setting_of_nuts_asks_for_nuts():
    fit = counts_with_exposures(1)[0].fit(seed=1, tune=100)
    assert fit.diagnostics().attempts[0]["tune"] == 100


def test_nuts_takes_over_where_importance_sampling_fails_its_test(monkeypatch):
    monkeypatch.setattr(driver, "DEAR", 0)
    model = pg.get_model("roaches.negbinomial")
    assert "proposals" in model.fit(seed=1).diagnostics().attempts[0]
    monkeypatch.setattr(driver.importance, "GOOD_K", -np.inf)
    assert "tune" in model.fit(seed=1).diagnostics().attempts[0]


@pytest.mark.slow
def test_laplace_is_not_ok_where_it_misses_the_thin_end_of_a_ridge():
    """By quadrature a fifth of the posterior has h below 10, and Pareto k passes a twentieth."""
    rng, x = np.random.default_rng(14), np.tile([0.1, 0.2, 0.4, 0.8, 1.2], 4)
    data = {"x": x, "y": 10 * x / (1 + x) + rng.normal(0, 0.45, 20)}
    priors = {"a_Intercept": HalfNormal(1000), "h_Intercept": HalfNormal(100)}
    formulas = "y ~ a * x / (h + x)", "a + h ~ 1"
    model = pg.GLM(*formulas, family="gaussian", nonlinear=True, priors=priors)
    with pytest.warns(pg.GLMWarning, match="where the approximation does not reach"):
        model.fit(data, sampler="laplace", seed=1)


def pairs_that_mostly_agree():
    """Such a pair says only on which side of a threshold its effect lies."""
    rng, g = np.random.default_rng(1), np.repeat(range(500), 2)
    data = {"y": 1 * (rng.logistic(size=1000) < rng.normal(1, 6, 500)[g]), "g": g}
    return pg.GLM("y ~ (1 | g)", family="bernoulli", data=data)


def test_tiny_groups_are_standardised_where_their_mass_is(monkeypatch):
    """Without that, the chains are slow but never diverge, so they are only made longer."""
    quick = pairs_that_mostly_agree().fit(seed=1).diagnostics().attempts[0]
    monkeypatch.setattr(driver, "WORK_OF_AN_EFFECT", 0)
    first, *later = pairs_that_mostly_agree().fit(seed=1).diagnostics().attempts
    assert quick["min_ess"] > 2 * first["min_ess"]
    assert later[0]["thin"] > 2
    assert {x["target_accept"] for x in later} == {first["target_accept"]}
