"""ar() on times that are far apart, and beside terms with a learned scale."""

import numpy as np
import pandas as pd
import pytest
from helpers import by_chain, mcse, target_of
from scipy import signal, special, stats

import pymc_glms as pg
from pymc_glms.priors import Constant, Flat, Horseshoe
from pymc_glms.sampling import geometry
from pymc_glms.sampling.coordinates import Coordinates
from pymc_glms.sampling.target import Target


def test_yearly_visits_that_are_counted_in_days():
    rng, days = np.random.default_rng(1), 365 * np.arange(200)
    y = signal.lfilter([1], [1, -0.7], rng.normal(size=200))
    priors = {"Intercept": Constant(0), "sigma": Flat()}
    model = pg.GLM("y ~ ar(day, step = 1)", family="gaussian", priors=priors)
    fit = model.fit({"day": days, "y": y}, seed=1)

    # On a grid of the yearly correlation and the residuals' sd, with the priors carried over to it.
    yearly, sd = np.linspace(0.3, 0.95, 131)[:, None], np.linspace(0.8, 4, 161)
    left = (sd * np.sqrt(1 - yearly**2))[..., None]
    logp = stats.norm.logpdf(y[1:], yearly[..., None] * y[:-1], left).sum(axis=-1)
    ar = yearly ** (1 / 365)
    logp += stats.norm.logpdf(y[0], 0, sd) + np.log(ar / yearly * np.sqrt(1 - ar**2))
    found = by_chain(fit, "ar") ** 365
    assert abs(found.mean() - (special.softmax(logp) * yearly).sum()) < 4 * mcse(found)


@pytest.mark.parametrize(
    ("terms", "priors"),
    [
        ("x + z", {"slopes": Horseshoe()}),
        pytest.param("s(x)", {}, marks=pytest.mark.slow),
        pytest.param("x + (0 + x | g)", {}, marks=pytest.mark.slow),
    ],
)
def test_terms_that_change_along_a_series_are_standardised_by_their_changes(terms, priors):
    """With ar near 1, the rows say far more of a quickly changing column than of a constant one."""
    rng, steps = np.random.default_rng(1), np.arange(600)
    x, z = rng.normal(size=(2, 600))
    y = x * rng.normal(2, 1, 10)[steps // 60] + signal.lfilter([1], [1, -0.9], rng.normal(size=600))
    data = {"y": y, "x": x, "z": z, "t": steps, "g": steps // 60}
    model = pg.GLM(f"y ~ {terms} + ar(t)", family="gaussian", priors=priors, data=data)
    mode = geometry.around_mode(target_of(model))
    # A unit step along a standardised entry should be about one posterior sd.
    directions = np.eye(len(mode.centre))[mode.density.is_standardised]
    plain = Target(mode.density, Coordinates.plain(mode.centre))
    assert np.diag(geometry.curvature(plain, directions)) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2001-01-01", periods=130, freq="MS"),
        pd.date_range("1900-12-31", periods=130, freq="YE"),
        pd.date_range("2001-02-01", periods=130, freq="D", tz="Europe/Paris"),
        np.round(2001 + np.arange(130) / 12, 2),
    ],
    ids=["months", "years", "days across a change of the clocks", "rounded years"],
)
def test_a_calendar_is_whole_steps_and_so_allows_a_negative_ar(times):
    y = signal.lfilter([1], [1, 0.6], np.random.default_rng(1).normal(size=130))
    table = pd.DataFrame({"y": y, "time": times, "number": range(130)})
    fitted, later = table[:120].drop(range(30, 53)), table[120:].drop(columns="y")
    dated, numbered = (
        pg.GLM(f"y ~ ar({x})", family="gaussian").fit(fitted, seed=1) for x in ("time", "number")
    )
    assert abs(numbered.summary().loc["ar", "mean"] + 0.6) < 3 * np.sqrt((1 - 0.6**2) / 97)
    pd.testing.assert_frame_equal(dated.summary(), numbered.summary())
    np.testing.assert_allclose(dated.forecast(later, seed=1), numbered.forecast(later, seed=1))
