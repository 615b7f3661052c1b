"""`ppc_survival` compares like with like, whoever entered late or was lost early."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from simulated import fit_at

import pymc_glms as pg

MODEL = pg.GLM("t | cens(c) + trunc(lb = entry) ~ x", family="weibull")
TRUTH = {"Intercept": 1.0, "x": 2.0, "shape": 1.5}


def cohort(rng, size=1500):
    """The arm that lasts longer enters later, and is followed for a shorter time."""
    x = rng.integers(2, size=size)
    rows = pd.DataFrame({"x": x, "entry": rng.uniform(0, 1 + 4 * x) * rng.integers(2, size=size)})
    t = pg.GLM("t | trunc(lb = entry) ~ x", family="weibull").simulate(TRUTH, rows, seed=rng)["t"]
    limit = rows["entry"] + rng.exponential(np.where(x, 3, 50))
    return rows.assign(t=np.minimum(t, limit), c=t > limit)


def scores(fit, times):
    """How many of the replicates' sds the data's curve is from their mean."""
    lines = pg.plots.ppc_survival(fit, draws=30).axes[0].lines
    plt.close()
    *drawn, observed = (
        y[np.searchsorted(x, times, "right") - 1] for x, y in (x.get_data() for x in lines)
    )
    return (observed - np.mean(drawn, axis=0)) / np.std(drawn, axis=0, ddof=1)


@pytest.mark.parametrize("count", [1, pytest.param(40, marks=pytest.mark.slow)])
def test_the_data_varies_as_its_replicates_do(count):
    rng = np.random.default_rng(1)
    fits = (fit_at(MODEL, cohort(rng), TRUTH, 4) for _ in range(count))
    found = np.array([scores(fit, [1, 3, 8]) for fit in fits])
    for column in found.T:
        assert stats.kstest(column, stats.t(29).cdf).pvalue > 1e-5


def test_a_wrong_shape_shows():
    fit = fit_at(MODEL, cohort(np.random.default_rng(1)), TRUTH | {"shape": 1.0}, 4)
    assert scores(fit, 1.0) > 5


def test_one_arms_replicates_follow_its_true_curve():
    fit = fit_at(MODEL, cohort(np.random.default_rng(1), 20_000), TRUTH, 4)
    *drawn, _ = pg.plots.ppc_survival(fit, by="x").axes[0].lines
    times, shares = drawn[0].get_xdata(), np.array([line.get_ydata() for line in drawn])
    unit = stats.weibull_min(1.5)
    np.testing.assert_allclose(shares.mean(axis=0), unit.sf(times * unit.mean() / np.e), atol=0.005)
