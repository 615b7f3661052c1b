"""Answers from models with gaps, known errors, a series, or a non-linear formula."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import example, flat, problem_of
from made_up import columns_of, made_up
from scipy import stats

import pymc_glms as pg
from pymc_glms.effects.sensitivity import _log_likelihood, sensitivity
from pymc_glms.posterior.imputed import true_values
from pymc_glms.posterior.predict import Posterior
from pymc_glms.posterior.record import Record
from pymc_glms.priors import Constant, Normal
from pymc_glms.sampling.settings import Settings

DATA = example("gaussian", size=24).data.assign(time=range(24))
GAPS = DATA.assign(x=DATA["x"].where(DATA.index % 3 > 0))


def fit_of(*formulas, data=DATA, **keywords):
    return made_up(pg.GLM(*formulas, family="gaussian", data=data, **keywords))


@pytest.mark.parametrize("measured", ["x | mi() ~ u + w", "x | mi(t) ~ u + w"])
def test_no_effect_leaks_through_an_imputed_value(measured):
    fit = fit_of("y ~ mi(x) + u", measured, data=GAPS)
    b = columns_of(fit)
    for name, slope in (("u", b["u"]), ("x", b["mi(x)"])):
        for values in (None, (0, 1)):
            ours = fit.average_effect(name, values, summary=False)
            np.testing.assert_allclose(flat(ours), slope, rtol=1e-6)
        means = pg.plots.effects_table(fit, name)["mean"]
        np.testing.assert_allclose(np.diff(means) / np.diff(means.index), slope.mean())
    exact = stats.norm.sf(2, b["Intercept"] + b["mi(x)"] + 3 * b["u"], b["sigma"])
    np.testing.assert_allclose(flat(fit.survival(2, at={"x": 1, "u": 3}, summary=False)), exact)
    points = pg.plots.effects(fit, "x").axes[0].lines[-1].get_xdata()
    assert set(points) <= set(GAPS["x"]) and len(points)
    with pytest.raises(pg.ModelError, match="does not depend on 'w'"):
        fit.average_effect("w")
    np.testing.assert_allclose(
        flat(fit.average_effect("u", data=GAPS, summary=False)), b["u"], 1e-6
    )
    with pytest.raises(pg.DataError, match="would follow the columns"):
        fit.contrast(GAPS.assign(u=1), GAPS.assign(u=0))
    np.testing.assert_allclose(flat(fit.contrast(DATA.assign(u=1), DATA.assign(u=0))) / b["u"], 1)


@pytest.mark.parametrize("measured", ["x | mi() ~ 1", "x | mi(t) ~ 1"])
def test_each_draw_of_an_average_has_its_own_true_values(measured):
    counts = GAPS.assign(y=np.arange(len(GAPS)) % 3)
    model = pg.GLM("y ~ mi(x) + u", measured, family="poisson", data=counts)
    fit = made_up(model, {"x_sigma": 2.0}, spread=0.9)
    b, x = columns_of(fit), true_values(fit.record.draws, "x", 0)

    def rates(u):
        return np.exp(b["Intercept"] + b["mi(x)"] * x + b["u"] * u)

    own = rates(counts["u"].to_numpy())
    for ours, exact in (
        (fit.average_prediction(summary=False), own),
        (fit.average_effect("x", summary=False), b["mi(x)"] * own),
        (fit.average_effect("u", (0, 1), summary=False), rates(1) - rates(0)),
        (fit.survival(0, summary=False), 1 - np.exp(-own)),
    ):
        np.testing.assert_allclose(flat(ours).ravel(), exact.mean(axis=1), rtol=1e-5)


def test_an_average_over_new_rows_heeds_their_measurement_errors():
    counts = DATA.assign(y=np.arange(len(DATA)) % 3)
    fit = made_up(pg.GLM("y ~ mi(x) + u", "x | mi(t) ~ u", family="poisson", data=counts))
    b, (x, u, t) = columns_of(fit), counts[["x", "u", "t"]].to_numpy().T
    reliability = b["x_sigma"] ** 2 / (b["x_sigma"] ** 2 + t**2)
    true = reliability * x + (1 - reliability) * (b["x_Intercept"] + b["x_u"] * u)
    rest = b["Intercept"] + b["mi(x)"] * true + b["mi(x)"] ** 2 * reliability * t**2 / 2
    own = np.exp(rest + b["u"] * u)
    for ours, exact in (
        (fit.average_prediction(counts, summary=False), own),
        (fit.average_prediction(counts, at={"u": 2}, summary=False), np.exp(rest + 2 * b["u"])),
        (fit.average_effect("x", data=counts, summary=False), b["mi(x)"] * own),
        (
            fit.average_prediction(counts.drop(columns="t"), summary=False),
            np.exp(b["Intercept"] + b["mi(x)"] * x + b["u"] * u),
        ),
    ):
        np.testing.assert_allclose(flat(ours).ravel(), exact.mean(axis=1), rtol=1e-5)


@pytest.mark.slow
def test_true_values_are_drawn_a_batch_of_rows_at_a_time():
    rng, size, draws = np.random.default_rng(1), 8000, 2000
    data = pd.DataFrame(rng.normal(size=(size, 3)), columns=["y", "x", "u"]).assign(t=0.3)
    model = pg.GLM("y ~ mi(x) + u", "x | mi(t) ~ u", family="gaussian", data=data)
    fit = made_up(model, draws=draws // 2)
    tracemalloc.start()
    fit.average_prediction()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * size * draws / 2


def test_known_errors_widen_a_survival_curve_and_count_in_r2():
    fit = fit_of("y | se(t, sigma = TRUE) ~ u")
    b = columns_of(fit)
    mean = b["Intercept"] + b["u"] * DATA["u"].to_numpy()
    sd = np.hypot(b["sigma"], DATA["t"].to_numpy())
    exact = stats.norm.sf(1, mean, sd).mean(axis=1)
    np.testing.assert_allclose(flat(fit.survival(1, summary=False))[:, 0], exact)
    explained = mean.var(axis=1, ddof=1)
    np.testing.assert_allclose(flat(fit.r2()), explained / (explained + (sd**2).mean(axis=1)))
    with pytest.raises(pg.DataError, match="no column 't'"):
        fit.survival(1, {"u": 0})


def test_the_time_of_a_series_is_no_predictor():
    fit = fit_of("y ~ u + ar(time)")
    b = columns_of(fit)
    assert not pg.plots.effects(fit, "u").axes[0].texts
    with pytest.raises(pg.ModelError, match="does not depend on 'time'"):
        fit.average_effect("time")
    mean, variance = (
        b["Intercept"] + b["u"] * DATA["u"].to_numpy(),
        b["sigma"] ** 2 / (1 - b["ar"] ** 2),
    )
    explained = mean.var(axis=1, ddof=1)
    np.testing.assert_allclose(flat(fit.r2()), explained / (explained + variance[:, 0]))
    lags = np.abs(np.subtract.outer(DATA.index.to_numpy(), DATA.index.to_numpy()))
    joint = stats.multivariate_normal.logpdf(DATA["y"], mean[0], variance[0] * b["ar"][0] ** lags)
    assert _log_likelihood(fit.record.draws)[0] == pytest.approx(joint)


def test_a_mean_needs_no_series():
    fit = fit_of("y ~ time + u + ar(time, g)")
    b = columns_of(fit)
    np.testing.assert_allclose(flat(fit.average_effect("time", summary=False)), b["time"], 1e-6)
    times = np.array([0.5, 0.5, 3])
    for new in ({"time": times, "u": 0}, {"time": times, "u": 0, "g": DATA["g"][0]}):
        np.testing.assert_allclose(flat(fit.expected(new)), b["Intercept"] + b["time"] * times)
    with pytest.raises(pg.DataError, match="same time"):
        fit.predict(new)
    with pytest.raises(pg.DataError, match="every row needs 'time', 'g'"):
        fit.predict({"time": 1, "u": 0})


def test_a_non_linear_formula_and_its_parameters():
    priors = dict.fromkeys(["a_Intercept", "a_slopes", "k_Intercept"], Normal(0, 1))
    fit = fit_of("y ~ a * t^k", "a ~ u", "k ~ 1", nonlinear=True, priors=priors)
    b, u, t = columns_of(fit), DATA["u"].to_numpy(), DATA["t"].to_numpy()
    exact = (b["a_Intercept"] + b["a_u"] * u) * b["k_Intercept"] * t ** (b["k_Intercept"] - 1)
    ours = flat(fit.average_effect("t", summary=False))[:, 0]
    np.testing.assert_allclose(ours, exact.mean(axis=1), rtol=1e-6)
    table = pg.plots.effects_table(fit, "u", parameter="a")
    np.testing.assert_allclose(
        table["mean"], b["a_Intercept"].mean() + b["a_u"].mean() * table.index
    )
    table = pg.plots.effects_table(fit, "t", at={"u": 1})
    np.testing.assert_allclose(table, pg.summarize(fit.expected({"t": table.index, "u": 1})))


def test_sensitivity_leaves_out_a_constant_and_refuses_several_tables():
    problem = problem_of(pg.GLM("y ~ u", family="gaussian", data=DATA, priors={"u": Constant(1)}))
    values = np.random.default_rng(1).normal([3, 1, 2], [0.3, 0, 0.2], (1, 400, 3))
    names = problem.layout.names
    record = Record(Posterior(problem, values), None, names, len(names), len(names), seed=1)
    assert list(sensitivity(record).index) == ["Intercept", "sigma"]
    with pytest.raises(pg.ModelError, match="one of them"):
        sensitivity(replace(record, settings=Settings(tables=2)))


def test_the_seen_values_of_a_predictor_count_as_data_in_sensitivity():
    fit = fit_of("y ~ mi(x)", "x | mi() ~ 1", data=GAPS)
    b = columns_of(fit)
    of_x = stats.norm.logpdf(GAPS["x"].dropna(), b["x_Intercept"], b["x_sigma"]).sum(axis=1)
    of_y = flat(fit.log_likelihood()).sum(axis=1)
    np.testing.assert_allclose(_log_likelihood(fit.record.draws), of_x + of_y)


def test_the_sd_of_well_measured_groups_is_not_decided_by_its_prior():
    """Twelve groups measure it to a fifth, and the default prior is several times as wide."""
    rng, g = np.random.default_rng(0), np.repeat(range(12), 100)
    data = {"y": rng.normal(0, 2, 12)[g] + rng.normal(size=1200), "g": g}
    row = pg.GLM("y ~ (1 | g)", family="gaussian").fit(data, seed=1).sensitivity().iloc[-1]
    assert row["likelihood"] < 0.05 < row["prior"]
    assert row["diagnosis"] == "ok"
