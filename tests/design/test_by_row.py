"""Weights, censoring and truncation, against repeated rows and against SciPy."""

import numpy as np
import pandas as pd
import pytest
from helpers import example, flat, problem_of
from scipy import stats

import pymc_glms as pg
from pymc_glms.checks.survival import survival_curve


def test_whole_weights_are_repeated_rows_in_every_way():
    right = "scale(x) + ns(u, df = 2) + f + (1 + t | h)"
    weighted = example("gaussian", right, after="weights(w)")
    data = weighted.data.assign(w=lambda d: d["w"] - 1)
    repeated = data.loc[data.index.repeat(data["w"])]
    ours, theirs = weighted.fit(data, seed=1), weighted.update(f"y ~ {right}").fit(repeated, seed=1)
    assert list(map(str, ours.model.prior_summary()["prior"])) == list(
        map(str, theirs.model.prior_summary()["prior"])
    )
    tables = [(ours.summary(), theirs.summary())]
    tables.append((ours.average_effect("f"), theirs.average_effect("f")))
    tables.append((pg.summarize(ours.r2()), pg.summarize(theirs.r2())))
    for one, other in tables:
        assert (abs(one["mean"] - other["mean"]) < 4 * other["sd"] * np.sqrt(2 / 1000)).all()
    assert ours.loo().elpd == pytest.approx(theirs.loo().elpd, abs=0.7)
    assert ours.loo().se == pytest.approx(theirs.loo().se, rel=0.03)
    np.testing.assert_allclose(ours.check()["p"], theirs.check()["p"], atol=0.05)


def test_each_kind_of_censoring_against_scipy():
    model = example("gaussian", "x", after="cens(c, until)")
    data = model.data.assign(c=["none", "right", "left", "interval"] * 20)
    data["until"] = (data["y"] + 1).where(data["c"] == "interval")
    fit = model.fit(data, seed=1)
    law, y = stats.norm(flat(fit.expected()), fit.draws()[["sigma"]]), data["y"].to_numpy()
    kinds = [law.logpdf(y), law.logsf(y), law.logcdf(y), np.log(law.cdf(y + 1) - law.cdf(y))]
    np.testing.assert_allclose(
        flat(fit.log_likelihood()), np.choose(np.arange(80) % 4, kinds), rtol=1e-8
    )
    codes = problem_of(model, data.assign(c=[0, 1, -1, 2] * 20)).rows
    for key in ("low", "high"):
        np.testing.assert_array_equal(codes[key], problem_of(model, data).rows[key])


def test_truncated_counts_include_their_bounds():
    y = np.random.default_rng(1).poisson(3, 500)
    fit = pg.GLM("y | trunc(lb = 1, ub = 4) ~ 1", family="poisson").fit(
        {"y": y[(y >= 1) & (y <= 4)]}, seed=1
    )
    counts = np.arange(1, 5)
    masses = stats.poisson.pmf(counts, np.exp(fit.draws().to_numpy()))
    masses /= masses.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(flat(fit.log_likelihood({"y": counts})), np.log(masses))
    np.testing.assert_allclose(flat(fit.expected())[:, 0], masses @ counts)
    drawn = fit.predict(seed=1).to_numpy().ravel()
    np.testing.assert_allclose(
        np.bincount(drawn) / len(drawn), [0, *masses.mean(axis=0)], atol=0.002
    )


def test_predictions_far_into_a_truncated_tail():
    fit = example("gaussian", "1", after="trunc(lb = least)")
    fit = fit.fit(fit.data.assign(least=-np.inf), seed=1)
    mu, sigma = fit.draws().to_numpy().T
    law = stats.truncnorm((60 - mu) / sigma, np.inf, mu, sigma)
    assert (
        stats.kstest(law.cdf(flat(fit.predict({"least": 60}, seed=1))[:, 0]), "uniform").pvalue
        > 1e-4
    )
    np.testing.assert_allclose(flat(fit.expected({"least": 60}))[:, 0], law.mean())


def censored_waits(size=1500):
    rng = np.random.default_rng(1)
    x = rng.normal(size=size)
    wait, limit = np.exp(0.5 * x) * rng.weibull(2, size), rng.uniform(0, 2, size)
    return pd.DataFrame({"y": np.minimum(wait, limit), "c": wait > limit, "x": x})


def test_the_survival_curve_is_scipys_kaplan_meier():
    data = censored_waits(200)
    outcome = pg.GLM("y | cens(c) ~ x", family="weibull").fit(data, seed=1).record.outcome
    times, shares = survival_curve(outcome, np.arange(200))
    theirs = stats.ecdf(stats.CensoredData.right_censored(data["y"], data["c"])).sf
    np.testing.assert_allclose(shares, theirs.evaluate(times), atol=1e-12)


def test_checks_of_censored_data_pass_the_right_family_and_fail_a_wrong_one():
    right, wrong = (
        pg.GLM("y | cens(c) ~ x", family=x).fit(censored_waits(), seed=1)
        for x in ("weibull", "exponential")
    )
    assert right.check()["ok"].all()
    assert not wrong.check().filter(like="survival", axis=0)["ok"].all()
    for plot in (pg.plots.ppc_density, pg.plots.ppc_intervals):
        with pytest.raises(pg.ModelError, match="ppc_survival"):
            plot(right)
