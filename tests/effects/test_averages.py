"""From a fit to an answer, against brms, closed forms and direct computation from the draws."""

import arviz as az
import numpy as np
import pandas as pd
import pytest
from helpers import FAMILIES, REFERENCE, example, fitted, fitted_example, flat, mcse, problem_of
from scipy import integrate, special, stats

import pymc_glms as pg
from pymc_glms.effects.sensitivity import sensitivity
from pymc_glms.posterior.predict import Posterior
from pymc_glms.posterior.record import Record
from pymc_glms.priors import Normal


def assert_agrees_with_brms(draws, theirs):
    draws = np.asarray(draws).reshape(4, -1)
    assert abs(draws.mean() - theirs["mean"]) < 4 * np.hypot(mcse(draws), theirs["mcse"])
    assert draws.std() == pytest.approx(theirs["sd"], rel=0.08)


@pytest.mark.parametrize("name", ["dist100", "arsenic", "educ4", "arsenic_slope"])
def test_average_effects_of_the_wells(name):
    theirs = REFERENCE["wells.additive"]["average_contrasts"][name]
    values = (theirs["from"], theirs["to"]) if "from" in theirs else None
    draws = fitted("wells.additive").average_effect(
        name.removesuffix("_slope"), values, summary=False
    )
    assert_agrees_with_brms(draws, theirs)


@pytest.mark.parametrize(
    ("groups", "name"),
    [("typical", "group_effects_zero"), ("population", "averaged_over_new_groups")],
)
def test_a_typical_tank_and_the_population_of_tanks(groups, name):
    fit, theirs = (
        fitted("reedfrogs.multilevel"),
        REFERENCE["reedfrogs.multilevel"]["expected_per_trial"][name],
    )
    assert_agrees_with_brms(fit.expected({"density": 1}, groups=groups), theirs)
    assert_agrees_with_brms(fit.average_prediction(groups=groups, summary=False), theirs)


def test_the_population_of_a_log_link_in_closed_form():
    fit = fitted("kline.multilevel")
    intercept, slope, sd = fit.draws().to_numpy().T
    new, exact = {"log_pop": 8}, np.exp(intercept + 8 * slope + sd**2 / 2)
    np.testing.assert_allclose(flat(fit.expected(new, groups="population"))[:, 0], exact)
    np.testing.assert_allclose(
        flat(fit.parameter("mu", new, groups="typical"))[:, 0], np.exp(intercept + 8 * slope)
    )
    drawn = flat(fit.predict({"log_pop": [8] * 50}, seed=1, groups="population")).mean(axis=1)
    assert abs((drawn - exact).mean()) < 4 * (drawn - exact).std() / np.sqrt(4000)
    ratio = fit.contrast({"log_pop": 9}, new, "ratio", groups="population")
    np.testing.assert_allclose(flat(ratio)[:, 0], np.exp(slope))


@pytest.mark.parametrize(
    ("family", "inverse", "sd"),
    [
        ("gaussian", lambda eta: eta, 3.0),
        ("poisson", np.exp, 1.5),
        ("bernoulli", special.expit, 0.3),
        ("bernoulli", special.expit, 2.5),
    ],
)
def test_the_population_against_adaptive_quadrature(family, inverse, sd):
    problem = problem_of(example(family, "u + (1 | g)"))
    values = np.random.default_rng(1).uniform(-1, 1, (200, problem.layout.size))
    at = list(problem.layout.names).index("sd_g_Intercept")
    values[:, at] = np.linspace(0.1 * sd, sd, 200)
    posterior = Posterior(problem, values[None]).for_groups("population")
    ours = posterior.array(posterior.rows({"u": [2.0]}), "mean")[:, 0]

    def integrand(z):
        return inverse(values[:, 0] + 2 * values[:, 1] + values[:, at] * z) * stats.norm.pdf(z)

    np.testing.assert_allclose(ours, integrate.quad_vec(integrand, -12, 12)[0], rtol=1e-5)


def test_a_missing_group_column_points_to_the_other_questions():
    fit = fitted("kline.multilevel")
    with pytest.raises(pg.DataError, match=r"no column 'culture'.*groups='typical'"):
        fit.expected({"log_pop": 8})


def test_levels_of_a_logical_column_keep_their_names():
    model = example("poisson", "x")
    fit = model.fit(model.data.assign(late=model.data["u"] > 0), seed=1)
    for table in (fit.average_prediction(by="late"), fit.check(by="late")):
        assert list(map(str, table.index.unique("late"))) == ["False", "True"]


@pytest.mark.parametrize("family", FAMILIES)
def test_effects_in_every_family(family):
    fit = fitted_example(family)

    def average(**changes):
        per_trial = fit.record.outcome.per_trial(flat(fit.expected(fit.data.assign(**changes))))
        return np.average(per_trial, axis=1, weights=fit.record.outcome.by_row.get("trials"))

    ratios = fit.average_effect("f", kind="ratio", summary=False)
    np.testing.assert_allclose(flat(ratios.sel(effect="f: c / a")), average(f="c") / average(f="a"))
    slope = (average(x=fit.data["x"] + 1e-4) - average(x=fit.data["x"] - 1e-4)) / 2e-4
    np.testing.assert_allclose(flat(fit.average_effect("x", summary=False))[:, 0], slope, atol=1e-5)
    assert list(fit.average_effect("x", (2, 4)).columns) == [
        "mean",
        "sd",
        "median",
        "lower",
        "upper",
    ]


def test_a_slope_goes_through_every_term_and_formula():
    fit = example("zero_inflated_poisson", "t + I(t^2) + offset(log(t))", "zi ~ t").fit(seed=1)
    b, t = (
        {name: x.to_numpy()[:, None] for name, x in fit.draws().items()},
        fit.data["t"].to_numpy(),
    )
    zi = special.expit(b["zi_Intercept"] + b["zi_t"] * t)
    rate = b["t"] + 2 * b["I(t^2)"] * t + 1 / t - zi * b["zi_t"]
    exact = (flat(fit.expected()) * rate).mean(axis=1)
    np.testing.assert_allclose(flat(fit.average_effect("t", summary=False))[:, 0], exact, atol=1e-6)


def test_poststratification_by_a_column_and_at_some_values():
    fit = fitted_example("bernoulli")
    census = pd.DataFrame(
        {"f": list("abcab"), "region": list("NNNSS"), "people": [1, 2, 7, 30, 10]}
    )
    table = fit.average_prediction(
        census, at={"x": [2, 4]}, by="region", weights="people", prob=0.8
    )
    assert list(table.index) == [(2, "N"), (2, "S"), (4, "N"), (4, "S")]
    south = flat(fit.expected(census.tail(2).assign(x=4))) @ [0.75, 0.25]
    exact = [south.mean(), south.std(ddof=1), *np.quantile(south, [0.5, 0.1, 0.9])]
    np.testing.assert_allclose(table.loc[(4, "S")], exact)


def test_an_odds_ratio_compares_two_averages():
    fit = fitted("ucbadmit.department_gender")
    women, men = flat(fit.average_prediction(at={"male": [0, 1]}, summary=False)).T
    ratio = flat(fit.average_effect("male", kind="odds_ratio", summary=False))[:, 0]
    np.testing.assert_allclose(np.log(ratio), special.logit(men) - special.logit(women), atol=1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.average_effect("x", kind="ratio"), r"values=\(a, b\)"),
        (lambda fit: fit.average_effect("f", kind="odds_ratio"), "kind='ratio'"),
        (lambda fit: fit.average_effect("xx"), "Did you mean 'x'"),
        (lambda fit: fit.average_effect("x", (1, 2, 3)), "a pair"),
        (lambda fit: fit.average_effect("f", ("a", "z")), "level 'z'"),
        (lambda fit: fit.average_prediction(at={"y": 1}), "predictor in at="),
        (lambda fit: fit.average_prediction(weights="u"), "negative"),
        (lambda fit: fit.average_prediction(by="nothing"), "no column"),
        (lambda fit: fit.expected(groups="usual"), "Choose from|Did you mean"),
        (lambda fit: fit.summary(exp=True), "average_effect"),
        (lambda fit: fit.group_effects("g"), "no group term"),
        (lambda fit: pg.summarize(fit.expected().mean("draw")), "'draw' dimension"),
    ],
)
def test_a_question_with_no_meaning_names_one_that_has(call, message):
    with pytest.raises((pg.ModelError, pg.DataError), match=message):
        call(fitted_example("gaussian"))


def test_ratios_come_from_the_transformed_draws():
    fit = fitted("roaches.zero_inflated_negbinomial")
    table = fit.summary(exp=True)
    assert list(table.index) == list(fit.summary().index.drop("shape"))
    np.testing.assert_allclose(table["mean"], np.exp(fit.draws()[table.index]).mean())


def test_group_effects_are_rows_of_the_summary():
    fit = fitted("ucbadmit.multilevel")
    table, summary = fit.group_effects("dept", 0.8), fit.summary(0.8, group_effects=True)
    names = [f"r_dept[{level},{effect}]" for level, effect in table.index]
    np.testing.assert_allclose(table, summary.loc[names, table.columns])
    assert len(table) == 12


def test_r2():
    assert_agrees_with_brms(
        fitted("student.horseshoe").r2(), REFERENCE["student.horseshoe"]["bayes_r2"]["from_sigma"]
    )
    fit = fitted("m10.3")
    shares = flat(fit.expected())
    explained = shares.var(axis=1, ddof=1)
    np.testing.assert_allclose(
        flat(fit.r2()), explained / (explained + (shares * (1 - shares)).mean(axis=1))
    )
    with pytest.raises(pg.ModelError, match="loo"):
        fitted_example("categorical").r2()


@pytest.mark.filterwarnings("ignore:DataTree.ds is deprecated")  # From within ArviZ.
def test_sensitivity_is_arvizs_and_sees_a_strong_prior():
    fit = example("gaussian", priors={"x": Normal(0, 0.15)}).fit(seed=1)
    table, tree = fit.sensitivity(), fit.to_arviz()
    theirs = az.psense_summary(tree, var_names=["x", "sigma"], round_to=6)
    np.testing.assert_allclose(
        table.loc[["x", "sigma"], ["prior", "likelihood"]],
        theirs[["prior", "likelihood"]],
        atol=1e-5,
    )
    assert table.loc["x", "diagnosis"] != "ok"
    assert fitted_example("gaussian").sensitivity().loc["x", "diagnosis"] == "ok"
    az.plot_prior_posterior(tree, var_names=["x"])


def test_summarize_labels_each_row():
    fit = fitted_example("categorical")
    table = pg.summarize(fit.expected(fit.data.head(2)))
    assert list(table.index[:4]) == [(0, "high"), (0, "low"), (0, "mid"), (1, "high")]
    np.testing.assert_allclose(table["mean"].groupby("obs").sum(), 1)
    draws = fit.expected().isel(obs=0, category=0, drop=True)
    both = pg.summarize({"one": draws, "twice": 2 * draws})
    np.testing.assert_allclose(both.loc["twice"], 2 * both.loc["one"])


@pytest.mark.parametrize(
    ("errors_away", "diagnosis"),
    [(0.6, "the prior matters"), (4, "prior and data disagree")],
)
def test_only_a_distant_prior_is_said_to_disagree(errors_away, diagnosis):
    """The data alone give 0 with a standard error of 1, and the prior is as precise."""
    prior = Normal(errors_away * np.sqrt(2), 1)
    assert sensitivity_of_a_mean(prior) == diagnosis


def test_a_wide_prior_that_pulls_a_little_is_ok():
    assert sensitivity_of_a_mean(Normal(10, 5)) == "ok"


def sensitivity_of_a_mean(prior):
    model = pg.GLM("y ~ 1", family="gaussian", priors={"Intercept": prior}, data={"y": [-1, 1]})
    precision = 1 + prior.sigma**-2
    means = stats.norm.ppf(
        np.arange(0.5, 2000) / 2000, prior.mu * (1 - 1 / precision), precision**-0.5
    )
    values = (
        np.column_stack([means, np.full(2000, np.sqrt(2))]) + [0, 1e-9] * np.sin(means)[:, None]
    )
    draws = Posterior(problem_of(model), values[None])
    layout = draws.problem.layout
    table = sensitivity(Record(draws, None, layout.names, layout.n_summary, layout.n_shown, seed=1))
    assert table.loc["Intercept", "prior"] > 0.05
    return table.loc["Intercept", "diagnosis"]
