"""``(1 | p | g)``: effects of one group that are correlated across formulas."""

import numpy as np
import pandas as pd
import pytest
from helpers import flat
from made_up import made_up
from numpy.testing import assert_allclose
from scipy import special, stats

import pymc_glms as pg
from pymc_glms.priors import LKJ, Constant, Exponential, Normal

NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(60)
WEIGHTS = np.outer(WEIGHTS, WEIGHTS).ravel() / WEIGHTS.sum() ** 2
TABLE = pd.DataFrame({"y": np.arange(24) % 5, "v": np.arange(24) % 7, "g": np.arange(24) // 4})


def on_a_grid(draws, first, second, cor):
    """Two linear predictors at each node of a rule for their correlated effects."""
    a, b = (x.ravel() for x in np.meshgrid(NODES, NODES))
    rho = draws[[cor]].to_numpy()
    effects = a, rho * a + np.sqrt(1 - rho**2) * b
    return [
        draws[[name]].to_numpy() + draws[[f"sd_g_{name}"]].to_numpy() * effect
        for name, effect in zip((first, second), effects, strict=True)
    ]


def test_a_new_group_is_integrated_over_jointly():
    formulas = "y ~ (1 | p | g)", "zi ~ (1 | p | g)"
    model = pg.GLM(*formulas, family="zero_inflated_poisson", data=TABLE)
    cor, new = "cor_g_Intercept_zi_Intercept", {"y": [0, 3], "g": [99, 99]}
    fit = made_up(model, {cor: -0.8, "sd_g_Intercept": 0.8, "sd_g_zi_Intercept": 1.5})
    eta, logit = on_a_grid(fit.draws(), "Intercept", "zi_Intercept", cor)
    mu, zi = np.exp(eta), special.expit(logit)
    population = flat(fit.expected(new, groups="population"))
    assert_allclose(population[:, 0], (1 - zi) * mu @ WEIGHTS, rtol=1e-4)
    masses = [(zi * (y == 0) + (1 - zi) * stats.poisson.pmf(y, mu)) @ WEIGHTS for y in new["y"]]
    assert_allclose(flat(fit.log_likelihood(new)), np.log(masses).T, atol=1e-3)
    many = fit.predict({"g": np.arange(100, 1100)}, seed=1).to_numpy()
    assert many.mean() == pytest.approx(population.mean(), abs=4 * many.std() / many.size**0.5)


def test_several_responses_share_a_groups_covariance():
    model = pg.GLM("c(y, v) ~ (1 | p | g)", family="poisson", data=TABLE)
    fit = made_up(model, {(cor := "cor_g_y_Intercept_v_Intercept"): 0.9})
    first, second = np.exp(on_a_grid(fit.draws(), "y_Intercept", "v_Intercept", cor))
    mass = stats.poisson.pmf(5, first) * stats.poisson.pmf(0, second) @ WEIGHTS
    ours = flat(fit.log_likelihood({"y": [5], "v": [0], "g": [99]}))[:, 0]
    assert_allclose(ours, np.log(mass), atol=1e-3)


def test_parameters_of_a_curve_that_is_linear_are_an_ordinary_group_term():
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"g": np.arange(120) // 6, "x": rng.normal(size=120)})
    effects = rng.multivariate_normal([1, 2], [[1, 0.6], [0.6, 0.5]], 20)[table["g"]]
    table["y"] = rng.normal(effects[:, 0] + effects[:, 1] * table["x"], 0.5)
    shared = {"sigma": Exponential(1), "cor": LKJ(2)}
    priors = {"Intercept": Normal(0, 5), "x": Normal(0, 5), "sd": Exponential(1)}
    plain = pg.GLM("y ~ 0 + Intercept + x + (1 + x | g)", family="gaussian", priors=priors | shared)
    priors = {"a_Intercept": Normal(0, 5), "b_Intercept": Normal(0, 5), "sd": Exponential(1)}
    formulas = "y ~ a + b * x", "a + b ~ 1 + (1 | p | g)"
    curve = pg.GLM(*formulas, family="gaussian", nonlinear=True, priors=priors | shared)
    one, other = (model.fit(table, seed=1).summary() for model in (plain, curve))
    assert other.index[-1] == "cor_g_a_Intercept_b_Intercept"
    errors = np.hypot(*((x["sd"] / np.sqrt(x["ess_bulk"])).to_numpy() for x in (one, other)))
    assert np.all(abs(one["mean"].to_numpy() - other["mean"].to_numpy()) < 4 * errors)


def test_brackets_with_another_name_stay_apart():
    formulas = "y ~ (1 + v | p | g)", "sigma ~ (1 | q | g)"
    model = pg.GLM(*formulas, family="gaussian", data=TABLE, priors={"sd_g_v": Constant(1)})
    assert [x for x in model.prior_summary().index if "cor" in x] == ["cor_g_Intercept_v"]


def test_shared_brackets_need_one_covariance():
    formulas = "y ~ (1 | p | gr(g, cov = A))", "sigma ~ (1 | p | g)"
    matrices = {"A": pd.DataFrame(np.eye(6), [*range(6)], [*range(6)])}
    with pytest.raises(pg.ModelError, match="same covariance"):
        pg.GLM(*formulas, family="gaussian", matrices=matrices).fit(TABLE)


def test_a_fixed_sd_beside_a_centred_one_is_exact():
    priors = {"sd_g_v": Constant(0.7)}
    model = pg.GLM("y ~ (1 + v | g)", family="gaussian", data=TABLE, priors=priors)
    assert set(model.fit(prior_only=True, draws=50, seed=1).draws()["sd_g_v"]) == {0.7}


@pytest.mark.parametrize(
    ("formulas", "remedy"),
    [
        (["y ~ (1 | p | g)", "sigma ~ (1 | g)"], "in each bracket"),
        (["y ~ (1 | p | g)", "sigma ~ (1 | p | v)"], "in each bracket"),
        (["y ~ (1 | v | g)"], r"nested.*\(1 \| v/g\)"),
    ],
)
def test_a_label_that_was_meant_to_join_brackets_warns(formulas, remedy):
    with pytest.warns(pg.GLMWarning, match=f"No other bracket shares.*{remedy}"):
        pg.GLM(*formulas, family="gaussian", data=TABLE).prior_summary()


def test_dropping_the_other_formula_leaves_a_plain_group_term():
    joined = pg.GLM("y ~ (1 | p | g)", "sigma ~ (1 | p | g)", family="gaussian", data=TABLE)
    plain = pg.GLM("y ~ (1 | g)", family="poisson", data=TABLE)
    dropped = joined.update(family="poisson")
    pd.testing.assert_frame_equal(dropped.prior_summary(), plain.prior_summary())
