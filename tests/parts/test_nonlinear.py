"""Non-linear formulas, the links that leave the mean's range open, and fixed parameters."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_means, assert_typesets, by_chain, flat, mcse, run_code
from made_up import made_up
from scipy import optimize, special, stats

import pymc_glms as pg
from pymc_glms.priors import Constant, Exponential, Gamma, HalfNormal, LogNormal, Normal, Uniform


def nonlinear(*formulas, family="gaussian", **keywords):
    return pg.GLM(*formulas, nonlinear=True, family=family, **keywords)


def assert_at_least_squares(fit, curve, x, y, start):
    best, covariance = optimize.curve_fit(curve, x, y, start)
    found = fit.summary()["median"][: len(best)]
    assert np.all(np.abs(found - best) < 0.5 * np.sqrt(np.diag(covariance)))


def test_a_posterior_by_quadrature():
    x, y = np.array([1.0, 2, 4, 8]), np.array([2, 3, 9, 11])
    priors = {"b_Intercept": Gamma(2, 2)}
    model = nonlinear("y ~ 2 * x^b", "b ~ 1", family="poisson", link="identity", priors=priors)
    fit, grid = model.fit({"x": x, "y": y}, seed=1), np.linspace(0.01, 2, 2000)
    logp = stats.poisson.logpmf(y, 2 * x ** grid[:, None]).sum(axis=1)
    weights = special.softmax(logp + stats.gamma.logpdf(grid, 2, scale=0.5))
    b = by_chain(fit, "b_Intercept")
    assert abs(b.mean() - weights @ grid) < 4 * mcse(b)
    np.testing.assert_allclose(flat(fit.expected({"x": [16]}))[:, 0], 2 * 16 ** b.ravel())
    np.testing.assert_allclose(flat(fit.parameter("b", {"x": [3]}))[:, 0], b.ravel())


def test_a_dose_of_zero_vague_priors_and_names_that_the_package_uses_itself():
    def curve(dose, low, high, half, hill):
        return low + (high - low) * dose**hill / (half**hill + dose**hill)

    dose = np.repeat([0, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2], 20)
    y = np.random.default_rng(1).normal(curve(dose, 2000, 9000, 2e-3, 0.9), 200)
    priors = {f"{x}_Intercept": Normal(0, 1e5) for x in ("low", "high")}
    priors |= {"half_Intercept": HalfNormal(10), "hill_Intercept": LogNormal(0, 1)}
    model = nonlinear(
        "y ~ low + (high - low) / (1 + (half / dose)^hill)",
        "low + high + half + hill ~ 1",
        priors=priors,
    )
    fit = model.fit({"dose": dose, "y": y}, seed=1)
    assert_at_least_squares(fit, curve, dose, y, [2000, 9000, 2e-3, 0.9])
    assert_typesets(fit.model.latex())


def test_the_main_mode_of_a_wave_among_many():
    def curve(x, size, rate):
        return size * np.sin(rate * x)

    x = np.linspace(0, 10, 200)
    y = np.random.default_rng(1).normal(curve(x, 2, 3.7), 0.5)
    priors = {"size_Intercept": HalfNormal(5), "rate_Intercept": Uniform(0, 10)}
    fit = nonlinear("y ~ size * sin(rate * x)", "size + rate ~ 1", priors=priors).fit(
        {"x": x, "y": y}, seed=1
    )
    assert_at_least_squares(fit, curve, x, y, [2, 3.7])


@pytest.mark.slow
def test_groups_inside_a_parameter_are_those_of_the_linear_model():
    rng = np.random.default_rng(1)
    g, x = np.repeat(np.arange(15), 8), rng.normal(size=120)
    data = {"g": g, "x": x, "y": rng.poisson(np.exp(1 + 0.4 * x + rng.normal(0, 0.6, 15)[g]))}
    priors = {"Intercept": Normal(0, 2), "x": Normal(0, 1), "sd": Exponential(1)}
    linear = pg.GLM("y ~ x + (1 | g)", family="poisson", priors=priors, center=False)
    priors = {"a_Intercept": Normal(0, 2), "b_Intercept": Normal(0, 1), "sd": Exponential(1)}
    curved = nonlinear(
        "y ~ exp(a) * exp(b * x)",
        "a ~ (1 | g)",
        "b ~ 1",
        family="poisson",
        link="identity",
        priors=priors,
    )
    draws = []
    for fit in (linear.fit(data, seed=1), curved.fit(data, seed=2)):
        draws.append(dict(enumerate(by_chain(fit, name) for name in fit.summary().index)))
        draws[-1]["new"] = fit.expected({"x": [1]}, groups="population").values[..., 0]
    assert_same_means(*draws)


def saturating(half_sd):
    """Made-up draws, with groups in both parameters."""
    data = {"y": [1.0, 3, 2, 4] * 2, "x": [0.1, 1, 2, 5] * 2, "g": [0] * 4 + [1] * 4}
    keys = ["top_Intercept", "half_Intercept", "top_sd", "half_sd"]
    formulas = "y ~ top * x / (half + x)", "top + half ~ 1 + (1 | g)"
    model = nonlinear(*formulas, priors=dict.fromkeys(keys, Normal(1, 1)), data=data)
    centres = {"top_Intercept": 5, "half_Intercept": 1, "half_sd_g_Intercept": half_sd}
    return made_up(model, centres, spread=1e-9)


def test_an_average_across_a_pole_is_refused():
    found = saturating(0.1).expected({"x": [0.1]}, groups="population")
    exact = stats.norm(1, 0.1).expect(lambda half: 5 * 0.1 / (half + 0.1), lb=0.1, ub=2)
    assert found.mean() == pytest.approx(exact, rel=1e-4)
    with pytest.raises(pg.ModelError, match="divide by zero"):
        saturating(0.8).expected({"x": [0.1]}, groups="population")
    curve = pg.plots.effects(saturating(0.8), "x").axes[0].lines[0].get_ydata()
    assert np.all(np.diff(curve) > 0)


def test_a_held_out_group_is_scored_as_quadrature_scores_it():
    posterior = saturating(0.1).record.draws
    rows = posterior.rows({"y": [2.0, 4.0], "x": [1, 5], "g": [7, 7]}, "likelihood")
    drawn, exact = (np.exp(posterior.array(rows, x)) for x in ("held_out_logp", "logp"))
    errors = drawn.std(axis=0) / np.sqrt(len(drawn))
    assert np.all(abs(drawn.mean(axis=0) - exact.mean(axis=0)) < 4 * errors)


def test_a_log_link_gives_risks_and_refuses_to_pass_one():
    x = np.repeat([0.0, 1], 400)
    y = np.r_[np.arange(400) < 80, np.arange(400) < 240]
    fit = pg.GLM("y ~ x", family="bernoulli", link="log").fit({"x": x, "y": y}, seed=1)
    assert fit.summary(exp=True).loc["x", "median"] == pytest.approx(3, abs=0.1)
    with pytest.raises(pg.DataError, match=r"positions 1: in up to 100\.0% of the draws"):
        fit.expected({"x": [0.5, 3]})
    assert np.isneginf(fit.log_likelihood({"x": [3], "y": [1]})).all()
    assert fit.model.prior_predictive(draws=50, seed=1).shape == (1, 50, 800)


def test_a_constant_fixes_the_parameter_that_is_reported():
    x = np.arange(10.0, 30)
    y = np.random.default_rng(1).normal(5 + 0.5 * x)
    priors = {"Intercept": Constant(5), "sigma": Constant(1), "x": Normal(0, 100)}
    fit = pg.GLM("y ~ x", family="gaussian", priors=priors).fit({"x": x, "y": y}, seed=1)
    assert fit.diagnostics().ok
    assert fit.summary().loc[["Intercept", "sigma"], ["lower", "upper"]].values.tolist() == [
        [5, 5],
        [1, 1],
    ]
    slope = by_chain(fit, "x")
    assert abs(slope.mean() - x @ (y - 5) / (x @ x)) < 4 * mcse(slope)
    assert abs(slope.std() - (x @ x) ** -0.5) < 4 * mcse(slope, method="sd")
    assert [x.name for x in fit.model.build().free_RVs] == ["x"]


UNIT = {"a_Intercept": Normal(0, 1)}


@pytest.mark.parametrize(
    ("formulas", "keywords", "message"),
    [
        (["y ~ a * x", "a ~ 1 + z + (1 | g)"], {}, "'a_Intercept', 'a_slopes', 'a_sd_g_Intercept'"),
        (["y ~ z * x", "z ~ 1"], {}, "'z' is both a column and a parameter"),
        (["y ~ a * q", "a ~ 1"], {"priors": UNIT}, "'q' is neither"),
        (["y ~ a * x", "a + b ~ 1"], {}, "'b' has a formula, but is never used"),
        (["y ~ a * x"], {}, "a formula for each parameter"),
        (["y ~ (x > a)", "a ~ 1"], {}, "inv_logit"),
        (["y ~ a * mi(x)", "a ~ 1"], {}, r"mi\(\) cannot stand in the curve.*of a parameter"),
        (["y ~ a * s(x)", "a ~ 1"], {}, r"s\(\) cannot stand in the curve.*of a parameter"),
        (["y ~ a * C(g)", "a ~ 1"], {}, r"C\(\) cannot stand in the curve.*of a parameter"),
        (["y ~ a * ar(z)", "a ~ 1"], {}, r"ar\(\) cannot stand.*after the curve"),
        (["y ~ a * x + offset(z)", "a ~ 1"], {}, r"write the column without offset\(\)"),
        (["y ~ a * sigma", "a + sigma ~ 1"], {}, "another name"),
        (
            ["y ~ exp(a) * (x - 2)", "a ~ 1"],
            {"priors": UNIT, "family": "poisson", "link": "identity"},
            "rows at positions 0, 1",
        ),
    ],
)
def test_refusals(formulas, keywords, message, no_compiling):
    data = pd.DataFrame(
        {"y": [1, 0, 2, 5], "x": [0, 1, 3, 4], "z": [1, 5, 2, 2], "g": list("aabb")}
    )
    with pytest.raises((pg.ModelError, pg.DataError), match=message):
        nonlinear(*formulas, **keywords).fit(data)


def test_update_keeps_the_formulas_that_are_still_used():
    model = pg.get_model("kline.scientific").update("total_tools ~ exp(a) * population / g")
    assert model.formulas[1:] == ("a ~ 0 + contact", "g ~ 1")
    assert list(model.priors) == ["a_slopes", "g_Intercept"]


def test_a_parameters_group_sds_take_its_name_and_its_own_priors():
    data = {"y": [1.0, 0, 2, 5], "x": [0, 1, 3, 4], "g": list("aabb")}
    formulas = "y ~ top * x + low", "top + low ~ 1 + (1 | g)"
    priors = {"top_Intercept": Normal(0, 1), "low_Intercept": Normal(0, 1), "sd": Exponential(1)}
    for key in ("top_sd_g_Intercept", "sd_g_top_Intercept", "top_sd_g", "top_sd"):
        table = nonlinear(*formulas, priors=priors | {key: HalfNormal(7)}).prior_summary(data)
        assert table.loc["top_sd_g_Intercept", "prior"] == HalfNormal(7)
        assert table.loc["low_sd_g_Intercept", "prior"] == Exponential(1)


def test_a_tiny_skewed_multiplier_is_not_piled_up_against_zero():
    year = np.arange(1790, 1980, 10)
    y = np.random.default_rng(1).normal(2e8 * np.exp(0.016 * (year - 1970)), 1e7)
    priors = {"a_Intercept": LogNormal(0, 30), "r_Intercept": Normal(0, 1)}
    model = nonlinear("y ~ a * exp(r * year)", "a + r ~ 1", priors=priors)
    a = model.fit({"year": year, "y": y}, seed=1).summary().loc["a_Intercept"]
    assert a["mean"] < a["sd"]


def test_a_parameter_that_the_data_would_make_negative_is_piled_up():
    x = np.linspace(-1, 1, 50)
    y = -0.5 * x + np.tile([1, -1], 25)
    model = nonlinear("y ~ a * x", "a ~ 1", priors={"a_Intercept": HalfNormal(5)})
    with pytest.warns(pg.GLMWarning, match="piles up"):
        model.fit({"x": x, "y": y}, seed=1)


@pytest.mark.parametrize(
    ("curve", "exact"),
    [
        ("log1p(exp(a * x))", lambda a, x: np.logaddexp(0, a * x)),
        ("log(exp(a * x) + 1)", lambda a, x: np.logaddexp(0, a * x)),
        ("a * log(1 + exp(x))", lambda a, x: a * np.logaddexp(0, x)),
        ("exp(a * x) / (1 + exp(a * x))", lambda a, x: special.expit(a * x)),
        ("a * exp(a * x) / (1 + exp(a * x))", lambda a, x: a * special.expit(a * x)),
    ],
)
def test_the_softplus_and_the_logistic_do_not_overflow(curve, exact):
    x = np.array([-5000, -1, 0, 2, 5000])
    data = {"x": x, "y": exact(0.4, x) + np.array([1, -1, 2, 0, 1])}
    priors = {"a_Intercept": Normal(0, 1), "sigma": Constant(1)}
    model = nonlinear(f"y ~ {curve}", "a ~ 1", data=data, priors=priors)
    fit = made_up(model)
    np.testing.assert_allclose(flat(fit.expected()), exact(fit.draws()[["a_Intercept"]].values, x))

    def logp(a):
        return stats.norm.logpdf(data["y"], exact(a, x)).sum() + stats.norm.logpdf(a)

    slope = (logp(0.4 + 1e-6) - logp(0.4 - 1e-6)) / 2e-6
    for built in (model.build(), run_code(model)):
        assert built.compile_dlogp()({"a_Intercept": 0.4}) == pytest.approx([slope], rel=1e-5)
    assert_typesets(model.latex())
