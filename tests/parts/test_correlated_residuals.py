"""ar() and unstr(), against the dense covariance matrix of the same rows."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import flat, problem_of, target_of
from made_up import made_up
from numpy.testing import assert_allclose
from pytensor import tensor as pt
from pytensor.graph import graph_replace
from scipy import stats

import pymc_glms as pg
from pymc_glms._support.graphs import Evaluator
from pymc_glms.posterior import series
from pymc_glms.priors import Constant, Normal
from pymc_glms.problem.conditionals import Conditionals
from pymc_glms.sampling.confounding import sigma_with_groups

VISITS = ["a", "b", "c", "d", "e"]


def table(labels=range(6)):
    """Units with uneven times, in no order."""
    rng = np.random.default_rng(1)
    data = pd.MultiIndex.from_product([labels, VISITS], names=["g", "visit"]).to_frame(index=False)
    step = data["visit"].map(VISITS.index)
    data = data.assign(t=7.0 * step, uneven=step + rng.uniform(0, 0.8, len(data)))
    data = data.assign(x=rng.normal(size=len(data)), s=rng.uniform(0.2, 1, len(data)))
    return data.assign(y=rng.normal(size=len(data))).sample(frac=1, random_state=1)


WHOLE = table().reset_index(drop=True)
FITTED, MISSING = WHOLE[:23], WHOLE[23:]
MODELS = {
    "whole steps": ["y ~ x + ar(t, g)"],
    "uneven times": ["y ~ x + ar(uneven, g)", "sigma ~ x"],
    "known errors beside": ["y | se(s, sigma = TRUE) ~ x + (1 | g) + ar(uneven, g)"],
    "known errors alone": ["y | se(s) ~ x + ar(t, g)"],
    "a curve": ["y ~ exp(b * x) + ar(t, g)", "b ~ 1"],
    "visits": ["y ~ x + (1 + x | g) + unstr(visit, g)", "sigma ~ 0 + visit"],
}
for_models = pytest.mark.parametrize("name", MODELS)


def model_of(name):
    curve = {"nonlinear": True, "priors": {"b_Intercept": Normal(0, 1)}} if "curve" in name else {}
    return pg.GLM(*MODELS[name], family="gaussian", data=FITTED, **curve)


@cache
def fit_of(name, draws=None):
    """With `draws`, that many copies of one draw."""
    centres = {"ar": -0.6 if name == "whole steps" else 0.7, "cortime[a, c]": -0.2}
    if draws:
        return made_up(model_of(name), centres, spread=0, draws=draws // 2)
    return made_up(model_of(name), centres)


def covariance(name, fit, data):
    """Of the rows' residuals at the first draw."""
    draw, formula = fit.draws().iloc[0], MODELS[name][0]
    errors = data["s"].to_numpy()
    sd = errors if "se(s)" in formula else flat(fit.parameter("sigma", data))[0]
    if "unstr" in formula:
        pairs = [
            [f"cortime[{min(a, b)}, {max(a, b)}]" for a in data["visit"]] for b in data["visit"]
        ]
        correlations = np.array([[draw.get(pair, 1.0) for pair in row] for row in pairs])
    else:
        time = "t" if "ar(t" in formula else "uneven"
        step = FITTED.sort_values(time).groupby("g")[time].diff().median()
        correlations = draw["ar"] ** (abs(np.subtract.outer(*[data[time].to_numpy()] * 2)) / step)
        sd = sd if "se(s)" in formula else sd / np.sqrt(1 - draw["ar"] ** 2)
    together = np.equal.outer(*[data["g"].to_numpy()] * 2)
    return together * correlations * np.outer(sd, sd) + np.diag(errors**2) * ("TRUE" in formula)


def given_others(residuals, matrix):
    precision = np.linalg.inv(matrix)
    own = np.diag(precision)
    return stats.norm.logpdf(precision @ residuals / own, scale=own**-0.5)


def assert_has_moments(drawn, mean, matrix):
    white = np.linalg.solve(np.linalg.cholesky(matrix), (drawn - mean).T)
    assert_allclose(white.mean(axis=1), 0, atol=4.5 / np.sqrt(len(drawn)))
    assert_allclose(np.cov(white), np.eye(len(mean)), atol=4.5 * np.sqrt(2 / len(drawn)))


@for_models
def test_a_row_is_scored_given_all_the_others(name, monkeypatch):
    fit = fit_of(name)
    residuals = FITTED["y"] - flat(fit.expected())[0]
    exact = given_others(residuals, covariance(name, fit, FITTED))
    assert_allclose(flat(fit.log_likelihood())[0], exact)
    # As in a large table, where each batch of rows looks up its own neighbours.
    monkeypatch.setattr(series, "MOST_KEPT", 0)
    monkeypatch.setattr("pymc_glms.posterior.draws.BATCH_CELLS", 400)
    assert_allclose(flat(fit.log_likelihood())[0], exact)


@for_models
def test_rows_given_the_earlier_ones_add_up_to_the_joint_density(name):
    fit = fit_of(name)
    posterior, matrix = fit.record.draws, covariance(name, fit, FITTED)
    exact = stats.multivariate_normal.logpdf(FITTED["y"], flat(fit.expected())[0], matrix)
    problem = posterior.problem
    assert posterior.array(problem.rows, "held_out_logp")[0].sum() == pytest.approx(exact)
    arguments = problem.sequential_arguments(posterior.flat[:1])
    assert problem.likelihood.logp(arguments).sum() == pytest.approx(exact)


@pytest.mark.parametrize("name", ["known errors beside", "visits"])
def test_the_rows_of_a_new_series_share_its_group_effects(name):
    fit, new = fit_of(name), table([10, 11])[:9]
    draw, x = fit.draws().iloc[0], new["x"].to_numpy()
    sds = draw["sd_g_Intercept"], draw.get("sd_g_x", 0)
    shared = sds[0] ** 2 + sds[1] ** 2 * np.outer(x, x)
    shared += draw.get("cor_g_Intercept_x", 0) * sds[0] * sds[1] * np.add.outer(x, x)
    matrix = covariance(name, fit, new) + shared * np.equal.outer(*[new["g"].to_numpy()] * 2)
    residuals = new["y"] - flat(fit.expected(new, groups="typical"))[0]
    assert_allclose(flat(fit.log_likelihood(new))[0], given_others(residuals, matrix))


@for_models
def test_predictions_have_the_stated_covariance(name):
    fit = fit_of(name, 4000)
    drawn = flat(fit.predict(MISSING, seed=1))
    assert_has_moments(drawn, flat(fit.expected(MISSING))[0], covariance(name, fit, MISSING))


@for_models
def test_a_forecast_is_the_conditional_distribution(name):
    fit = fit_of(name, 4000)
    matrix, mean = covariance(name, fit, WHOLE), flat(fit.expected(WHOLE))[0]
    old, new = slice(len(FITTED)), slice(len(FITTED), None)
    slopes = np.linalg.solve(matrix[old, old], matrix[old, new]).T
    assert_has_moments(
        flat(fit.forecast(MISSING.drop(columns="y"), seed=1)),
        mean[new] + slopes @ (FITTED["y"] - mean[old]),
        matrix[new, new] - slopes @ matrix[old, new],
    )


def test_a_forecast_keeps_what_was_seen_and_names_new_series():
    new = pd.concat([FITTED[:2], table([99])[:1]], ignore_index=True)
    found = fit_of("uneven times").forecast(new, seed=1)
    assert_allclose(flat(found)[:, :2] - FITTED["y"][:2].to_numpy(), 0, atol=1e-9)
    assert found.attrs["new_series"].endswith("row 2")


@pytest.mark.parametrize("name", ["known errors beside", "visits"])
@pytest.mark.parametrize("power", [0, 0.3])
def test_a_refit_raises_a_row_given_the_others_to_its_power(name, power):
    fit, weights = fit_of(name), np.where(np.arange(len(FITTED)) == 4, power, 1.0)
    posterior = fit.record.draws
    totals = []
    for own in (None, weights):
        problem = replace(posterior.problem, weights=own).merged()
        logp = problem.likelihood.logp(problem.sequential_arguments(posterior.flat))
        totals.append(logp @ problem.rows.weights)
    assert_allclose(totals[0] - totals[1], (1 - power) * flat(fit.log_likelihood())[:, 4])


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[pytest.mark.slow] * (x != "whole steps")) for x in MODELS]
)
def test_the_engine_has_the_same_likelihood_and_its_gradient(name):
    problem, target = problem_of(model_of(name)), target_of(model_of(name))
    assert type(target.density).__name__ == "EngineDensity"
    size = len(target.centre)
    points = np.random.default_rng(1).normal(0, 0.3, (3, size))
    ours = target.evaluate(points)[0] - target.with_rows(False).evaluate(points)[0]
    logps = problem.likelihood.logp(problem.sequential_arguments(target.constrain(points)))
    assert_allclose(np.diff(ours), np.diff(logps.sum(axis=1)))
    above, below = (target.evaluate(points[0] + x * np.eye(size))[0] for x in (1e-5, -1e-5))
    assert_allclose(target.evaluate(points)[1][0], (above - below) / 2e-5, rtol=1e-5, atol=1e-6)


@for_models
def test_the_built_model_and_its_source_have_the_joint_density(name):
    fit, scope = fit_of(name), {}
    matrix = covariance(name, fit, FITTED)
    exact = stats.multivariate_normal.logpdf(FITTED["y"], flat(fit.expected())[0], matrix)
    first = fit.idata["posterior"].isel(chain=0, draw=0)
    exec(fit.model.code(), scope)
    for model in (fit.model.build(), scope["build"](FITTED)):
        draw = {x: pt.as_tensor(first[x.name].to_numpy()) for x in model.free_RVs}
        law = model["y"].owner.op.dist_params(model["y"].owner)
        mean, sd = Evaluator([], graph_replace(law, draw, strict=False))()
        assert stats.norm.logpdf(FITTED["y"], mean, sd).sum() == pytest.approx(exact)


def test_with_no_correlation_unstr_is_the_independent_model():
    plain = pg.GLM("y ~ x", "sigma ~ 0 + visit", family="gaussian", data=FITTED)
    zeroed = plain.update("y ~ x + unstr(visit, g)", priors={"cortime": Constant(0)})
    names = zeroed.prior_summary().index
    fit = made_up(zeroed, {x: 0 for x in names if x.startswith("cortime")}, spread=0)
    assert_allclose(fit.log_likelihood(), made_up(plain, spread=0).log_likelihood())


DATES = pd.Timestamp("2020-01-06") + pd.to_timedelta(FITTED["t"], "D")


@pytest.mark.parametrize(
    ("times", "step"),
    [
        (FITTED["t"] / 12 + 2020, "0.583333"),
        (FITTED["t"] * 86400e3, "6.048e+08"),
        (DATES, "7 days"),
        (DATES.dt.date, "7 days"),
        (DATES.astype(str), "7 days"),
        (DATES.dt.tz_localize("Asia/Tokyo"), "7 days"),
        (DATES.dt.to_period("W"), "7 days"),
        (pd.to_timedelta(FITTED["t"], "h"), "7 hours"),
    ],
)
def test_the_unit_of_time_changes_nothing(times, step, tmp_path):
    data, wanted = FITTED.assign(t=times), fit_of("whole steps")
    fit = made_up(wanted.model.update(data=data), {"ar": -0.6})
    assert f"a step of {step} in t" in repr(fit)
    assert_allclose(fit.log_likelihood(), wanted.log_likelihood())
    fit.save(tmp_path / "fit.nc")
    assert_allclose(pg.load_fit(tmp_path / "fit.nc").log_likelihood(data), wanted.log_likelihood())


@pytest.mark.parametrize(
    ("term", "lowest"),
    [("ar(t, g)", -1), ("ar(t, g, step = 1)", -1), ("ar(t, g, step = 3.5)", 0), ("ar(uneven)", 0)],
)
def test_ar_may_be_negative_only_where_the_data_can_tell(term, lowest):
    priors = pg.GLM(f"y ~ {term}", family="gaussian", data=FITTED).prior_summary()
    assert priors.loc["ar", "prior"].lower == lowest


@pytest.mark.parametrize(
    ("formulas", "message"),
    [
        (["y ~ unstr(visit)"], r"unstr\(visit, id\)"),
        (["y ~ unstr(I(t > 10), g)"], r"repeats the time . where 'g' is ., in rows"),
        (["y ~ unstr(uneven, g)"], "30 values.*limit.*ar"),
        (["y ~ unstr(visit, x)"], "no series has two rows"),
        (["y ~ unstr(visit, g) + ar(t, g)"], "one such term"),
        (["y ~ x", "sigma ~ ar(t, g)"], "main formula"),
        (["y | se(s, sigma = TRUE) ~ unstr(visit, g)"], r"\(0 \+ C\(visit\) \| id\)"),
        (["y ~ mi(x) + ar(t, g)"], r"mi\(\)"),
        (["y ~ ar(t, g, step = 0)"], "positive number"),
        (["y ~ ar(visit, g)"], "must hold numbers"),
    ],
)
def test_refusals(formulas, message, no_compiling):
    with pytest.raises((pg.ModelError, pg.DataError), match=message):
        pg.GLM(*formulas, family="gaussian").fit(WHOLE)


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("whole steps", {"t": [1, 2]}, "fraction of a step.*Uniform"),
        ("whole steps", {"t": [70, 70]}, "positions 0, 1 have the same time"),
        ("whole steps", {"t": pd.to_datetime(["2020", "2021"])}, "fitted as numbers"),
        ("whole steps", {"t": [70, 77], "g": "0 "}, "Spell them alike"),
    ],
)
def test_refusals_of_forecasts(name, changes, message):
    with pytest.raises(pg.DataError, match=message):
        fit_of(name).forecast(MISSING[:2].assign(g=0).assign(**changes))


@pytest.mark.parametrize(
    ("formulas", "is_named"),
    [
        (["y ~ (1 | g) + unstr(visit, g)", "sigma ~ 0 + visit"], True),
        (["y ~ (0 + x | g) + unstr(visit, g)"], False),
        (["y ~ (1 | visit) + unstr(visit, g)"], False),
        (["y ~ (1 | g) + ar(t, g)"], False),
    ],
)
def test_group_effects_that_unstr_already_covers_are_named(formulas, is_named):
    found = sigma_with_groups(problem_of(pg.GLM(*formulas, family="gaussian", data=FITTED)))
    assert (found is not None) == is_named


def test_a_check_by_series_simulates_each_row_once(monkeypatch):
    sizes, correlated = [], Conditionals.correlated

    def counted(self, normals):
        sizes.append(normals.shape[-1])
        return correlated(self, normals)

    monkeypatch.setattr(Conditionals, "correlated", counted)
    fit_of("whole steps").check(by="g")
    assert sum(sizes) == len(FITTED)
