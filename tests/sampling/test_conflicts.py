"""A chosen prior that holds a parameter against the data is named, and one that agrees is not."""

import re

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from helpers import fitted

import pymc_glms as pg
from pymc_glms.priors import Beta, Constant, Exponential, HalfNormal, Laplace, LogNormal, Normal


def table(size=300):
    rng, g = np.random.default_rng(0), np.arange(size) % 30
    x, noise, effects = rng.uniform(size=size), rng.normal(size=size), rng.normal(size=30)[g]
    columns = {
        "plain": 2 * noise,
        "grouped": effects + noise,
        "curved": np.sin(8 * x) + noise,
        "counts": rng.poisson(np.exp(effects)),
    }
    return pd.DataFrame(columns | {"x": x, "g": g})


@pytest.mark.parametrize(
    ("formula", "family", "key", "prior"),
    [
        ("grouped ~ (1 | g)", "gaussian", "sd", Exponential(1e4)),
        ("plain ~ (1 | g)", "gaussian", "sd_g", LogNormal(2, 0.01)),
        ("counts ~ (1 | g)", "poisson", "sd", HalfNormal(0.01)),
        ("curved ~ s(x)", "gaussian", "sds", HalfNormal(1e-3)),
        ("counts ~ 1", "negbinomial", "shape", LogNormal(5, 0.1)),
        ("counts ~ 1", "zero_inflated_poisson", "zi", Beta(1000, 1e5)),
    ],
)
def test_a_tight_prior_is_named(formula, family, key, prior):
    with pytest.warns(pg.GLMWarning, match=f"standard errors away under .*, given as '{key}'"):
        pg.GLM(formula, family=family, priors={key: prior}).fit(table(), seed=1)


def test_the_distance_of_a_fixed_sigma_is_the_root_of_the_likelihood_ratio_statistic():
    model = pg.GLM("plain ~ 1", family="gaussian", priors={"sigma": Normal(3, 1e-3)})
    with pytest.warns(pg.GLMWarning, match="sigma is") as caught:
        model.fit(table(), seed=1)
    ratio = table()["plain"].var() / 9
    found = int(re.search(r"sigma is (\d+)", str(caught[0].message))[1])
    assert found == pytest.approx(np.sqrt(300 * (ratio - 1 - np.log(ratio))), abs=1)


@pytest.mark.parametrize(
    ("formula", "priors"),
    [
        ("grouped ~ (1 | g)", {"sd": LogNormal(0, 0.01), "sigma": Normal(1, 0.01)}),
        ("plain ~ s(x) + (1 | g)", {"sd": HalfNormal(1e-3), "sds": HalfNormal(1e-3)}),
    ],
)
def test_a_tight_prior_that_agrees_is_not(formula, priors):
    model = pg.GLM(formula, family="gaussian", priors=priors)
    assert model.fit(table(), seed=1).diagnostics().ok


@pytest.mark.parametrize("key", ["sd", "sd_g_Intercept"])
def test_a_prior_on_the_intercepts_at_year_zero_that_forbids_varying_slopes_is_named(key):
    rng, g, year = np.random.default_rng(1), np.arange(200) // 10, 2010 + np.arange(200) % 10
    data = {"y": rng.normal(rng.normal(0, 0.4, 20)[g] * (year - 2015), 0.3), "year": year, "g": g}
    model = pg.GLM("y ~ year + (year | g)", family="gaussian", priors={key: HalfNormal(5)})
    with pytest.warns(pg.GLMWarning, match="sd_g_Intercept is .* standard errors away"):
        model.fit(data, seed=1)


@pytest.mark.parametrize(
    ("key", "prior"), [("top_Intercept", Normal(0, 1)), ("half_Intercept", HalfNormal(0.001))]
)
def test_a_curves_prior_in_the_wrong_units_is_named_though_sigma_takes_up_the_misfit(key, prior):
    dose = np.repeat([0.1, 0.3, 1, 3, 10, 30], 4)
    y = np.random.default_rng(1).normal(200 * dose / (2 + dose), 8)
    priors = {"top_Intercept": Normal(0, 500), "half_Intercept": LogNormal(0, 1)} | {key: prior}
    formulas = "y ~ top * dose / (half + dose)", "top + half ~ 1"
    model = pg.GLM(*formulas, family="gaussian", nonlinear=True, priors=priors)
    with pytest.warns(pg.GLMWarning, match=f"{key} is .* standard errors away"):
        model.fit({"y": y, "dose": dose}, seed=1)


@pytest.mark.parametrize("sd", [1e-6, 0.01, 0.1])
def test_the_distance_is_the_shift_that_a_normal_prior_makes(sd):
    """With sigma fixed, the posterior mean is the data's, shrunk by a known factor."""
    y = np.random.default_rng(1).normal(3, 1, 100)
    model = pg.GLM(
        "y ~ 1", family="gaussian", priors={"Intercept": Normal(0, sd), "sigma": Constant(1)}
    )
    with pytest.warns(pg.GLMWarning, match="Intercept is") as caught:
        model.fit({"y": y}, seed=1)
    found = int(re.search(r"Intercept is (\d+)", str(caught[0].message))[1])
    assert found == pytest.approx(y.mean() / (1 + 100 * sd**2) / 0.1, rel=0.1)


def test_of_two_correlated_slopes_only_the_one_that_is_held_is_named():
    rng = np.random.default_rng(1)
    x, gap, noise = rng.normal(size=(3, 200))
    data = {"x": x, "u": x + 0.2 * gap, "y": 3 * x + noise}
    model = pg.GLM("y ~ x + u", family="gaussian", priors={"x": Normal(0, 0.01), "u": Normal(0, 9)})
    with pytest.warns(pg.GLMWarning, match="x is") as caught:
        model.fit(data, seed=1)
    assert "u is" not in str(caught[0].message)


@pytest.mark.slow
def test_a_curves_priors_may_hold_it_a_few_standard_errors_from_the_data():
    assert fitted("nuts.growth").diagnostics().ok


@pytest.mark.slow
def test_a_hand_written_prior_is_named_but_not_for_effects_that_could_fit_the_noise():
    def build(data):
        with pm.Model() as model:
            effects = pm.HalfNormal("sd", 0.01) * pm.Normal("z", shape=100)
            mean = pm.Normal("mean", 0, 0.01) + effects[data["g"].to_numpy()]
            pm.Normal("y", mean, 1, observed=data["y"])
        return model

    model, noise = pg.PyMCModel(build), np.random.default_rng(1).normal(size=400)
    assert model.fit({"y": noise, "g": np.arange(400) % 100}, seed=1).diagnostics().ok
    with pytest.warns(pg.GLMWarning, match=r"mean is \d+ standard errors away under its prior"):
        model.fit({"y": noise + 0.5, "g": np.arange(400) % 100}, seed=1)


@pytest.mark.filterwarnings("ignore:This fit is not sound")
def test_a_prior_that_suits_the_data_is_not_named_beside_an_edge():
    data = {"g": range(8), "y": [0, 1, 0, 2, 0, 7, 1, 0]}
    priors = {"Intercept": Normal(0, 2), "sd": Exponential(1)}
    model = pg.GLM("y ~ (1 | g)", family="poisson", link="identity", priors=priors)
    assert "standard errors" not in model.fit(data, seed=1, retry=False).diagnostics().advice


def test_rounding_is_no_gain_where_the_likelihood_stays_level_for_ever():
    data = {"y": [0, 1, 0, 1, 1, 1, 1, 1], "x": [0] * 4 + [1] * 4}
    model = pg.GLM("y ~ 0 + x", family="bernoulli", priors={"x": Normal(0, 1.7)})
    assert model.fit(data, seed=1).diagnostics().ok


@pytest.mark.parametrize("scale", [1e-3, 1e-5])
def test_a_prior_that_holds_a_slope_at_its_kink_is_named(scale):
    x, u, noise = np.random.default_rng(0).normal(size=(3, 200))
    model = pg.GLM("y ~ x + u", family="gaussian", priors={"slopes": Laplace(0, scale)})
    with pytest.warns(pg.GLMWarning, match=r"x is 2\d standard errors away"):
        model.fit({"x": x, "u": u, "y": 5 * x + noise}, seed=1)
