"""Where the data pin a coefficient down, a prior that nobody chose must not move it."""

import numpy as np
import pandas as pd
import pytest
from helpers import FAMILIES, example, problem_of
from pymc_glms.models import basketball, roaches
from scipy import optimize, special

import pymc_glms as pg
from pymc_glms.posterior.predict import Posterior
from pymc_glms.priors import Cauchy, Flat, LogNormal, Normal, Truncated, Uniform

CONSTANTS = {
    "sigma": 0.5,
    "nu": 4,
    "shape": 3,
    "beta": 0.5,
    "phi": 10,
    "zi": 0.2,
    "hu": 0.2,
    "zoi": 0.2,
    "coi": 0.5,
}


def maximum_likelihood(fit):
    """By a search that knows no prior. The draws only give its start and its unit step."""
    problem, draws = fit.record.draws.problem, fit.draws().to_numpy()
    positive, unit = (np.array(problem.layout.domains) == x for x in ("positive", "unit"))
    draws = draws.copy()
    draws[:, positive], draws[:, unit] = np.log(draws[:, positive]), special.logit(draws[:, unit])
    root = np.linalg.qr(draws - draws.mean(axis=0), "r") / np.sqrt(len(draws))

    def values(points):
        found = draws.mean(axis=0) + points @ root
        found[:, positive], found[:, unit] = (
            np.exp(found[:, positive]),
            special.expit(found[:, unit]),
        )
        return found

    def loss(point):
        steps = 1e-3 * np.eye(len(point))
        near = Posterior(problem, values(np.vstack([point, point + steps, point - steps]))[None])
        here, *others = -near.array(problem.rows, "logp").sum(axis=1)
        return here, np.subtract(*np.split(np.array(others), 2)) / 2e-3

    best = optimize.minimize(loss, np.zeros(len(root)), jac=True, options={"gtol": 0.01}).x
    return pd.Series(values(best[None])[0], fit.summary().index)


def assert_near_maximum_likelihood(fit):
    summary = fit.summary().drop(list(CONSTANTS), errors="ignore")
    distances = (summary["mean"] - maximum_likelihood(fit)[summary.index]) / summary["sd"]
    assert fit.diagnostics().ok
    assert distances.abs().max() < 1, distances


def awkward_design(kind, rng, size=400):
    """A right side, its table, and coefficients that give a linear predictor of moderate size."""
    year, z = rng.integers(2000, 2025, size), rng.normal(size=size)
    if kind == "a quadratic in a year":
        values = {"year": -0.02 * 2012, "I(year^2)": 0.01}
        return "year + I(year^2)", {"year": year}, values, 0.01 * 2012**2
    if kind == "nearly equal columns":
        data = {"a": 5e4 + 1e4 * z, "b": 5e4 + 1e4 * z + 30 * rng.normal(size=size)}
        return "a + b", data, {"a": 0.02, "b": -0.02}, 0.0
    if kind == "a skewed dose":
        dose = np.minimum(rng.lognormal(0, 2, size), 60) * 1e-6
        return "dose", {"dose": dose}, {"dose": -5e4}, 0.5
    data = {"year": year, "treated": rng.integers(2, size=size)}
    return "year * treated", data, {"year": 0, "treated": -0.1 * 2012, "year:treated": 0.1}, 0.0


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind", ["a quadratic in a year", "nearly equal columns", "a skewed dose", "an interaction"]
)
@pytest.mark.parametrize("family", [x for x in FAMILIES if x != "cox"])  # Its baseline has no MLE.
def test_every_family_on_awkward_designs(family, kind):
    rng = np.random.default_rng(0)
    right, columns, slopes, intercept = awkward_design(kind, rng)
    model = example(family, right, size=400)
    data = model.data.assign(**columns)
    values = {}
    for name in problem_of(model, data).layout.names:
        if name.startswith("cutpoint"):
            values[name] = (-0.5 if "low" in name else 1.0) - intercept
        else:
            own = name.rpartition("_")[2]
            values[name] = (CONSTANTS | slopes | {"Intercept": intercept})[own]
    if family.endswith("multinomial"):
        model = model.update(f"c(y, v, w) | trials(n) ~ {right}")
        data["n"] = data[["y", "v", "w"]].sum(axis=1)
    assert_near_maximum_likelihood(model.fit(model.simulate(values, data, seed=1), seed=1))


def test_a_quadratic_in_calendar_year():
    year = np.tile(np.arange(2000, 2025), 20)
    y = 0.02 * (year - 2012) ** 2 + np.random.default_rng(0).normal(size=500)
    fit = pg.GLM("y ~ year + I(year^2)", family="gaussian").fit({"y": y, "year": year}, seed=1)
    square = fit.summary().loc["I(year^2)"]
    assert abs(square["mean"] - np.polyfit(year - 2012, y, 2)[0]) < 0.2 * square["sd"] < 0.0003


def test_a_lognormal_predictor():
    r = np.random.default_rng(0)
    x = r.lognormal(0, 2, 100)
    data = {"x": x, "y": r.random(100) < special.expit(x - 2)}
    fit = pg.GLM("y ~ x", family="bernoulli").fit(data, seed=1)
    assert maximum_likelihood(fit)["x"] == pytest.approx(1.42, abs=0.01)
    assert_near_maximum_likelihood(fit)


@pytest.mark.parametrize("right", ["0 + f + x", "f / x", "f * x"])
def test_a_predictor_that_is_both_skewed_and_far_from_zero(right):
    r = np.random.default_rng(0)
    x, f = r.lognormal(0, 2, 600), r.choice(list("abc"), 600, p=[0.15, 0.6, 0.25])
    data = {"x": x + 1000, "f": f, "y": r.random(600) < special.expit(x - 2)}
    assert_near_maximum_likelihood(pg.GLM(f"y ~ {right}", family="bernoulli").fit(data, seed=1))


def test_one_outlier_does_not_hide_that_two_columns_are_nearly_equal():
    r = np.random.default_rng(0)
    a, gap = 100 * r.normal(size=200), r.normal(size=200)
    gap[0] = 1e4
    data = {"a": a, "b": a + gap, "y": r.random(200) < special.expit(1.5 * gap)}
    assert_near_maximum_likelihood(pg.GLM("y ~ a + b", family="bernoulli").fit(data, seed=1))


@pytest.mark.parametrize("family", ["gaussian", "poisson", "bernoulli"])
def test_sixty_levels_do_not_drag_their_baseline(family):
    r = np.random.default_rng(0)
    site, effects = np.arange(2400) % 60, np.append(-2, r.normal(0, 0.5, 59))
    eta = 0.5 + effects[site]
    y = {
        "gaussian": r.normal(eta),
        "poisson": r.poisson(np.exp(eta)),
        "bernoulli": r.binomial(1, special.expit(eta)),
    }[family]
    fit = pg.GLM("y ~ C(site)", family=family).fit({"y": y, "site": site}, seed=1)
    link = {"gaussian": float, "poisson": np.log, "bernoulli": special.logit}[family]
    baseline = fit.summary().loc["Intercept"]
    assert abs(baseline["mean"] - link(y[site == 0].mean())) < 1.5 * baseline["sd"]


def test_twenty_categories_do_not_drag_a_rare_baseline():
    y = np.where(np.arange(2000) < 10, 0, np.random.default_rng(0).integers(1, 20, 2000))
    assert_near_maximum_likelihood(pg.GLM("y ~ 1", family="categorical").fit({"y": y}, seed=1))


def test_rare_levels_beside_a_common_baseline_keep_the_scale_of_the_link():
    data = {"y": np.arange(2000) % 2, "cause": np.append(np.arange(60) % 20 + 1, np.zeros(1940))}
    priors = pg.GLM("y ~ C(cause)", family="bernoulli", data=data).prior_summary()["prior"]
    assert {prior.sigma for prior in priors} == {2.5}


def test_costs_whose_level_differs_by_category():
    r = np.random.default_rng(0)
    spread = r.normal(size=(600, 3))
    costs = pd.DataFrame(spread + np.array([0, 500, 1000]), columns=["cost_0", "cost_1", "cost_2"])
    data = costs.assign(y=(r.gumbel(size=(600, 3)) - spread).argmax(axis=1))
    fit = pg.GLM("y ~ by_category(cost)", family="categorical").fit(data, seed=1)
    slope = fit.summary().loc["cost"]
    assert abs(slope["mean"] + 1) < 4 * slope["sd"] < 0.4
    assert_near_maximum_likelihood(fit)


def test_threshold_slopes_on_a_year_are_those_on_the_years_since_2010():
    r = np.random.default_rng(0)
    since = r.integers(-15, 15, 600)
    goes_on = r.random((600, 3)) < special.expit(0.5 + np.outer(since, [0.05, 0.1, 0.15]))
    y, model = goes_on.cumprod(axis=1).sum(axis=1), pg.GLM("y ~ cs(year)", family="sratio")
    plain, centred = (
        model.fit({"y": y, "year": x}, seed=1).summary()[:3] for x in (since + 2010, since)
    )
    assert ((plain["mean"] - centred["mean"]).abs() < 0.3 * centred["sd"]).all()


@pytest.mark.parametrize(("term", "family"), [("cs", "sratio"), ("mo", "bernoulli")])
def test_a_slope_beside_a_special_term_that_nearly_imitates_it(term, family):
    r = np.random.default_rng(0)
    level, gap = r.integers(6, size=600), r.normal(size=600)
    goes_on = r.random((600, 1 + (term == "cs"))) < special.expit(gap)[:, None]
    data = {"y": goes_on.cumprod(axis=1).sum(axis=1), "level": level, "x": 20 * level + gap}
    slope = pg.GLM(f"y ~ x + {term}(level)", family=family).fit(data, seed=1).summary().loc["x"]
    assert abs(slope["mean"] - 1) < 3 * slope["sd"]


def test_heavy_censoring_does_not_shrink_the_unit():
    r = np.random.default_rng(0)
    x = r.normal(size=600)
    latent = 100 + 50 * x + 30 * r.normal(size=600)
    data = {"x": x, "y": np.minimum(latent, 0), "hidden": latent > 0}
    model = pg.GLM("y | cens(hidden) ~ x", family="gaussian", data=data)
    assert 0.25 < model.prior_summary()["prior"]["x"].sigma / (2.5 * latent.std()) < 1
    assert_near_maximum_likelihood(model.fit(seed=1))


def test_ten_ordered_levels_that_lie_far_apart():
    """A flat prior on nine cutpoints would inflate the slope by more than one sd."""
    r = np.random.default_rng(3)
    x = r.normal(size=80)
    data = {"x": x, "y": np.digitize(6 * x + r.logistic(size=80), np.linspace(-8, 8, 9))}
    assert_near_maximum_likelihood(pg.GLM("y ~ x", family="cumulative").fit(data, seed=1))


@pytest.mark.slow
def test_forty_ordered_levels():
    r = np.random.default_rng(0)
    x = r.normal(size=300)
    data = {"x": x, "y": pd.qcut(4 * x + r.logistic(size=300), 40, labels=False)}
    slope = pg.GLM("y ~ x", family="cumulative").fit(data, seed=1).summary().loc["x"]
    assert abs(slope["mean"] - 4.38) < 1.5 * slope["sd"]


@pytest.mark.parametrize(
    "formula", ["y | se(s) ~ 1", "y | se(s) ~ 1 + (1 | study)", "y | se(s, sigma = TRUE) ~ 1"]
)
def test_studies_that_agree_are_no_surer_than_their_errors(formula):
    errors = np.array([0.22, 0.3, 0.26])
    studies = {"study": list("ABC"), "y": [-0.21, -0.25, -0.23], "s": errors}
    pooled = pg.GLM(formula, family="gaussian").fit(studies, seed=1).summary().loc["Intercept"]
    assert pooled["sd"] > 0.93 * np.sum(errors**-2) ** -0.5
    assert pooled["upper"] > 0


@pytest.mark.parametrize(
    ("family", "formulas", "name"),
    [
        ("cumulative", ["y ~ dose"], "dose"),
        ("categorical", ["y ~ dose"], "mu_2_dose"),
        ("hurdle_poisson", ["y ~ 1", "hu ~ dose"], "hu_dose"),
    ],
)
def test_doses_that_saturate_any_edge_do_not_narrow_the_prior(family, formulas, name):
    """The true slope is 0.1, so the doses from 200 up all give the highest outcome."""
    rng, dose = np.random.default_rng(5), np.repeat([0, 2, 5, 20, 50, 200, 500, 2000.0], 40)
    data = {"dose": dose, "y": np.digitize(0.1 * dose + rng.logistic(size=320), [1, 2.5])}
    priors = pg.GLM(*formulas, family=family).prior_summary(data)["prior"]
    assert 0.1 < priors[name].sigma < 1


def test_strong_predictors_may_push_the_cutpoints_apart():
    rng = np.random.default_rng(3)
    x = rng.normal(size=320)
    data = {"x": x, "y": np.digitize(10 * x + rng.logistic(size=320), [-8, 0, 8])}
    default, flat = (
        pg.GLM("y ~ x", family="cumulative", priors=priors).fit(data, seed=1).summary()
        for priors in (None, {"cutpoints": Flat(), "x": Flat()})
    )
    assert (abs(default["mean"] - flat["mean"]) < 0.5 * flat["sd"]).all()


def test_mo_drops_the_declared_levels_that_no_row_has():
    rng = np.random.default_rng(1)
    level = rng.integers(3, size=300)
    data = {"m": pd.Categorical(level + 1, range(6), ordered=True), "y": rng.normal(level, 0.2)}
    fit = pg.GLM("y ~ mo(m)", family="gaussian").fit(data, seed=1)
    means = pd.Series(data["y"]).groupby(level).mean()
    assert fit.summary().loc["mo(m)", "mean"] == pytest.approx((means[2] - means[0]) / 2, abs=0.003)
    with pytest.raises(pg.DataError, match=r"level 5 .* did not have"):
        fit.expected({"m": [5]})


def table_with_subsets(size=600):
    """Each measurement has an sd near one."""
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, size))
    smoker = rng.random(size) < 0.52
    columns = {
        "y": rng.integers(2, size=size),
        "f": rng.choice(list("abcde"), size),
        "after": x > 0,
        "dose": 5 * (rng.random(size) < 0.7),
        "visits": rng.poisson(1, size),
        "packs": smoker * rng.gamma(4, 0.5, size),
    }
    return pd.DataFrame(columns | {"x": x, "z": z, "smoker": smoker})


@pytest.mark.parametrize(
    ("right", "name"),
    [
        ("x * f", "x"),
        ("x * f + z", "x"),
        ("x * z * f", "x:z"),
        ("0 + f + x + x:f", "x"),
        ("x * dose", "x"),
        ("visits * f", "visits"),
        ("x + f + center(x):f", "x"),
        ("x + after + I((x - 1) * after)", "x"),
        ("smoker + packs", "packs"),
    ],
)
def test_a_column_that_others_imitate_in_most_rows_keeps_a_prior_of_ordinary_width(right, name):
    model = pg.GLM(f"y ~ {right}", family="bernoulli", data=table_with_subsets())
    # The width for a lone column is 2.5. A product's step and four correlated levels each add some.
    assert 1.5 < model.prior_summary()["prior"][name].sigma < 10


def test_separation_in_the_baseline_of_an_interaction_stays_on_the_scale_of_the_link():
    data = table_with_subsets(100)
    data["y"] = np.where(data["f"] == "a", data["x"] > 0, data["y"])
    slope = pg.GLM("y ~ x * f", family="bernoulli").fit(data, seed=1).draws()["x"]
    assert 1 < slope.median() < 20


def test_shifting_a_column_with_ties_changes_no_slopes_prior():
    data = table_with_subsets()
    model = pg.GLM("y ~ smoker + packs + visits + x", family="bernoulli")
    shifted = data.assign(packs=data["packs"] + 64, visits=data["visits"] - 1)
    before, after = (model.update(data=x).prior_summary()["prior"][1:] for x in (data, shifted))
    np.testing.assert_allclose([x.sigma for x in before], [x.sigma for x in after], rtol=1e-7)


def test_a_new_term_or_response_gets_the_default_prior():
    data = {"y": [6] * 5 + [12] * 5, "n": 20, "treated": [0] * 5 + [1] * 5, "weight": range(10)}
    model = basketball.binomial.update("p(y, n) ~ treated", data=data)
    assert model.fit(seed=1).summary().loc["treated", "mean"] == pytest.approx(1.25, abs=0.1)
    sources = model.update("p(y, n) ~ treated + weight").prior_summary()["source"]
    assert sources["treated"] == "default"
    both = basketball.binomial.update("p(y, n) ~ weight + treated", data=data).prior_summary()
    assert both["source"].to_dict() == {
        "Intercept": "given",
        "weight": "given",
        "treated": "default",
    }
    assert roaches.poisson.update("roach1 ~ treatment").priors == {}


def test_a_new_key_replaces_the_inherited_keys_that_it_covers():
    model = roaches.negbinomial.update(priors={"slopes": Normal(0, 0.01)})
    assert set(model.prior_summary()["prior"][["roach100", "treatment", "senior"]]) == {
        Normal(0, 0.01)
    }
    assert model.priors["Intercept"] == roaches.negbinomial.priors["Intercept"]


def strong_slope():
    rng = np.random.default_rng(1)
    x = rng.normal(size=200)
    return {"x": x, "y": 5 * x + rng.normal(size=200)}


def test_a_chosen_prior_that_wins_outright_is_named():
    model = pg.GLM("y ~ x", family="gaussian", priors={"slopes": Normal(0, 0.01)})
    with pytest.warns(
        pg.GLMWarning, match=r"x is \d+ standard errors away under Normal\(0, 0.01\)"
    ):
        assert not model.fit(strong_slope(), seed=1).diagnostics().ok


@pytest.mark.parametrize("prior", [LogNormal(-5, 0.1), Truncated(Normal(0, 0.01), -1, 9)])
def test_a_bounded_prior_that_wins_outright_is_as_far_from_the_data(prior):
    data = strong_slope()
    # The root of the likelihood-ratio statistic for a slope of zero.
    distance = np.sqrt(-200 * np.log(1 - np.corrcoef(data["x"], data["y"])[0, 1] ** 2))
    with pytest.warns(pg.GLMWarning, match=f"x is {distance:.0f} standard errors away"):
        pg.GLM("y ~ x", family="gaussian", priors={"x": prior}).fit(data, seed=1)


@pytest.mark.parametrize("prior", [LogNormal(1.5, 1), Uniform(0, 10)])
def test_a_bounded_prior_that_agrees_is_not_named(prior):
    model = pg.GLM("y ~ x", family="gaussian", priors={"x": prior})
    assert model.fit(strong_slope(), seed=1).diagnostics().ok


@pytest.mark.parametrize("prior", [Uniform(-3, 3), Truncated(Cauchy(0, 2), upper=4)])
def test_a_posterior_against_a_bound_is_named(prior):
    with pytest.warns(pg.GLMWarning, match="piles up against a prior's bound: x against"):
        pg.GLM("y ~ x", family="gaussian", priors={"x": prior}).fit(strong_slope(), seed=1)
