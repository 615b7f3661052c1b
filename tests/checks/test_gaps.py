"""A predictor that the model imputes may lack values in the fitted rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from simulated import fit_at

import pymc_glms as pg
from pymc_glms.checks.statistics import check_table
from pymc_glms.design import missing
from pymc_glms.posterior.imputed import completed


def test_rows_that_lack_a_value_are_left_out_of_its_trend_and_have_their_own_level():
    rng = np.random.default_rng(1)
    x, lacking = rng.integers(3, size=300), np.arange(300) < 60
    data = pd.DataFrame({"x": x, "y": x + rng.normal(size=300) + 5 * lacking})
    fit = fit_at(pg.GLM("y ~ x", family="gaussian"), data, {"Intercept": 0, "x": 1, "sigma": 1})
    draws = replace(fit.record.draws, frame=data.assign(x=data["x"].mask(lacking)))
    misses = (data["y"] - x)[~lacking].groupby(data["x"])
    observed = check_table(draws, 1).loc["trend[x]", "observed"]
    np.testing.assert_allclose(observed, (misses.sum() ** 2 / misses.size()).sum())
    observed = check_table(draws, 1, by="x").loc[("missing", "mean"), "observed"]
    np.testing.assert_allclose(observed, data["y"][lacking].mean())


TRUTH = {"Intercept": 0, "mi(a)": 1, "mi(b)": 1, "sigma": 0.5}
TRUTH |= {"a_Intercept": 0, "a_sigma": 1, "b_Intercept": 0, "b_sigma": 1}


def lacking_where_high(seed, size, left="y", count=400, bend=0.0):
    """A fit at the truth, whose rows with high outcomes mostly lack a and b."""
    rng = np.random.default_rng(seed)
    true = rng.normal(size=(2, size))
    y = rng.normal(true.sum(axis=0) + bend * (true[0] ** 2 - 1), 0.5)
    a, b = np.where(rng.random((2, size)) < np.where(y > 0, 0.8, 0), np.nan, true)
    data = pd.DataFrame({"y": y, "a": a, "b": b, "w": 1 + (np.arange(size) == 0)})
    model = pg.GLM(f"{left} ~ mi(a) + mi(b)", family="gaussian")
    return fit_at(model, data, TRUTH, count)


@pytest.fixture
def known_to_be_independent(monkeypatch):
    """A fit that was saved earlier may have two columns in mi()."""
    monkeypatch.setattr(missing, "require_allowed", lambda *_: None)


def test_completed_rows_follow_the_model_though_the_outcome_chose_the_gaps(known_to_be_independent):
    fit = lacking_where_high(1, 3000, count=1)
    filled = completed(fit.record.draws, 1).filled
    a, b = filled["a"].ravel(), filled["b"].ravel()
    for scores in (a, b, (a - b) / 2**0.5, (fit.data["y"] - a - b) / 0.5):
        assert stats.kstest(scores, "norm").pvalue > 0.001


@pytest.mark.parametrize("left", [pytest.param("y", marks=pytest.mark.slow), "y | weights(w)"])
def test_a_true_model_passes_when_the_outcome_chose_the_gaps(left, known_to_be_independent):
    passed = pd.concat([lacking_where_high(seed, 200, left).check()["ok"] for seed in range(20)])
    failures = (~passed).groupby(level=0).sum()
    assert failures.max() <= stats.binom.ppf(0.999, 20, 0.05)


def test_a_curve_in_a_column_with_gaps_is_still_found(known_to_be_independent):
    trends = lacking_where_high(1, 2000, bend=0.5).check()["ok"]
    assert not trends["trend[a]"]
