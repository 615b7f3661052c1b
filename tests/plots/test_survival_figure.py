"""Numbers at risk, marks of censoring and adjusted curves in `plots.survival`."""

import numpy as np
import pandas as pd
import pytest
from made_up import made_up

import pymc_glms as pg

ROWS = pd.DataFrame(
    {
        "who": [1, 1, 2, 3, 4, 5, 6],
        "start": [0, 3, 0, 0, 0, 0, 0],
        "stop": [3, 10, 1, 5, 7, 2, 9],
        "died": [0, 1, 1, 0, 1, 0, 0],
        "arm": list("aaaabbb"),
        "age": [1, 1, 2, 3, 4, 5, 6],
    }
)


@pytest.fixture(scope="module")
def fit():
    model = pg.GLM("Surv(start, stop, died) | id(who) ~ arm + age", family="cox", data=ROWS)
    return made_up(model, {"Intercept": -3.0})


def counts(ax):
    return [(x.xy[0], int(x.get_text())) for x in ax.texts if x.get_text().isdecimal()]


def test_units_at_risk_and_those_lost(fit):
    ax = pg.plots.survival(fit, by="arm", since=0).axes[0]
    assert counts(ax)[:2] == [(0, 3), (0, 3)]
    ax.set_xticks([3, 6])
    ax.set_xlim(3, 8)
    assert counts(ax) == [(3, 2), (3, 2), (6, 1), (6, 2)]
    marks = [x.get_offsets() for x in ax.collections[2:]]
    np.testing.assert_allclose(np.vstack(marks), [(5, 2 / 3), (2, 1), (9, 1 / 2)])
    assert any("Unadjusted" in x.get_text() for x in ax.texts)


def test_adjusted_curves_are_averages_over_the_same_units(fit):
    ax = pg.plots.survival(fit, at={"arm": ["a", "b"]}).axes[0]
    assert len(ax.lines) == 2
    for line, arm in zip(ax.lines, "ab", strict=True):
        wanted = fit.survival(line.get_xdata(), ROWS[1:].assign(arm=arm))["mean"]
        np.testing.assert_allclose(line.get_ydata(), wanted)
    assert any(x.get_text().startswith("Adjusted") for x in ax.texts)
    assert counts(pg.plots.survival(fit, at={"age": [2, 5]}).axes[0])[0] == (0, 6)


def test_recurrent_events_have_no_unadjusted_curve():
    rows = ROWS.assign(died=[1, 1, 1, 0, 1, 0, 0])
    model = pg.GLM("Surv(start, stop, died) | id(who) ~ arm", family="cox", data=rows)
    with pytest.raises(pg.ModelError, match=r"several events.*at="):
        pg.plots.survival(made_up(model, {"Intercept": -3.0}), by="arm")


def test_a_column_may_be_named_by_the_number_zero():
    rows = ROWS.rename(columns={"arm": 0})
    model = pg.GLM("Surv(start, stop, died) | id(who) ~ age", family="cox", data=rows)
    ax = pg.plots.survival(made_up(model, {"Intercept": -3.0}), by=0, since=0).axes[0]
    assert counts(ax)[:2] == [(0, 3), (0, 3)]
    assert [line.get_ydata()[-1] for line in ax.lines[2:]] == pytest.approx([0, 1 / 2])


def test_residuals_under_cox_stand_against_the_relative_hazard(fit):
    ax = pg.plots.residuals(fit).axes[0]
    draws = fit.draws()
    eta = draws[["Intercept", "arm[b]", "age"]] @ np.array([[1] * 7, ROWS.arm == "b", ROWS.age])
    assert ax.get_xlabel() == "predicted relative hazard"
    np.testing.assert_allclose(ax.lines[1].get_xdata(), np.exp(eta).mean())
