"""The rows ``hazards[x]`` of ``check()``."""

import numpy as np
import pandas as pd
import pytest
from made_up import made_up
from scipy import special, stats

import pymc_glms as pg
from pymc_glms.checks.hazards import hazard_statistics


def trial(rng, size=300, shape_of_treated=1.5):
    x, arm = rng.normal(size=size), rng.choice(list("abc"), size)
    wait = np.exp(0.5 * x) * rng.weibull(np.where(arm == "c", shape_of_treated, 1.5))
    entry, end = rng.uniform(0, 0.3, size), rng.uniform(0.5, 3, size)
    rows = {"entry": entry, "t": np.minimum(wait, end), "died": wait < end, "x": x, "arm": arm}
    return pd.DataFrame(rows).query("entry < t")


def fit_of(data, family="weibull", right="x + arm", **changes):
    truth = {"Intercept": special.gammaln(5 / 3), "x": 0.5, "arm[b]": 0, "arm[c]": 0, "shape": 1.5}
    model = pg.GLM(f"Surv(entry, t, died) ~ {right}", family=family, data=data)
    return made_up(model, truth | changes, 1e-6)


def statistics(fit):
    found = hazard_statistics(fit.record.draws.thinned(2), np.arange(len(fit.data)), 1)
    return [observed[0] for observed, _ in found.values()]


def test_a_right_model_gives_chi_squared_statistics():
    rng = np.random.default_rng(1)
    found = np.array([statistics(fit_of(trial(rng))) for _ in range(60)])
    for column, degrees in zip(found.T, (1, 2), strict=True):
        assert stats.kstest(column, stats.chi2(degrees).cdf).pvalue > 1e-3


def test_hazards_that_cross_are_laid_to_their_predictor():
    table = fit_of(trial(np.random.default_rng(1), 900, 0.7)).check(seed=1)
    assert table.loc["hazards[arm]", "p"] < 0.001 < table.loc["hazards[x]", "p"]
    assert table.loc["hazards[arm]", "upper"] == pytest.approx(stats.chi2(2).ppf(0.975), rel=0.01)


def test_a_ratio_may_change_as_the_family_says():
    """A lognormal's hazard ratios fade, which a Weibull's cannot."""
    rng = np.random.default_rng(1)
    x = rng.normal(size=3000)
    data = pd.DataFrame({"t": np.exp(x + rng.normal(size=3000)), "x": x, "entry": 0})
    data = data.assign(t=data["t"].clip(upper=20), died=data["t"] < 20)
    (right,) = statistics(fit_of(data, "lognormal", "x", Intercept=0, x=1, sigma=1))
    (wrong,) = statistics(fit_of(data, "weibull", "x", Intercept=0.5, x=1, shape=1))
    assert right < stats.chi2(1).ppf(0.999) < wrong / 3
