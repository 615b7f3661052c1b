"""R's `Surv` and `id()` on the left of a formula."""

import numpy as np
import pandas as pd
import pytest
from helpers import flat, run_code
from made_up import made_up
from scipy import stats

import pymc_glms as pg

ROWS = pd.DataFrame(
    {
        "who": ["a", "a", "b", "c", "c"],
        "start": [0, 2, 1, 0, 0.1 + 0.2],
        "stop": [2, 5, 4, 0.3, 7],
        "died": [0, 1, 1, 0, 0],
        "x": [0.5, 1, 0, 2, 3],
    }
)


def likelihoods(left, data=ROWS, family="exponential"):
    fit = made_up(pg.GLM(f"{left} ~ 1", family=family, data=data), {"Intercept": 1}, spread=0)
    return flat(fit.log_likelihood())[0]


@pytest.mark.parametrize(
    ("left", "died"),
    [
        ("Surv(start, stop, died)", ROWS["died"]),
        ("Surv(start, stop, died) | id(who)", ROWS["died"] == 1),
        ("Surv(start, stop, died == 2)", ROWS["died"] + 1),
        ("Surv(start, stop, died == 'yes')", ROWS["died"].map({0: "no", 1: "yes"})),
        ("Surv(event = died, time = start, time2 = stop)", ROWS["died"].astype("boolean")),
        ("Surv(stop, died) | trunc(lb = start)", ROWS["died"]),
        ("stop | cens(1 - died) + trunc(lb = start) + id(who)", ROWS["died"]),
    ],
)
def test_a_row_is_at_risk_from_its_start_to_its_stop(left, died):
    exact = -ROWS["died"] - (ROWS["stop"] - ROWS["start"]) / np.e
    np.testing.assert_allclose(likelihoods(left, ROWS.assign(died=died)), exact)


def test_a_count_is_not_at_risk_at_its_start():
    rows, law = ROWS[:3], stats.poisson(np.e)
    ends = np.where(rows["died"], law.logpmf(rows["stop"]), law.logsf(rows["stop"]))
    ours = likelihoods("Surv(start, stop, died)", rows, "poisson")
    np.testing.assert_allclose(ours, ends - law.logsf(rows["start"]))


def test_the_unit_is_no_predictor_and_new_rows_need_none():
    model = pg.GLM("Surv(start, stop, died) | id(who) ~ .", family="weibull", data=ROWS)
    assert list(model.prior_summary().index) == ["Intercept", "x", "shape"]
    fit = made_up(model)
    assert "2 exact (died = 1), 3 censored on the right (died = 0)" in str(fit)
    np.testing.assert_allclose(fit.log_likelihood(ROWS.drop(columns="who")), fit.log_likelihood())
    assert run_code(model).point_logps()["x"] < 0


def test_simulated_rows_have_their_events_marked():
    model = pg.GLM("Surv(stop, died) ~ 1", family="exponential")
    rows = model.simulate({"Intercept": 0}, {"stop": [1.0] * 4000, "died": 0}, seed=1)
    assert (rows["died"] == (rows["stop"] < 1)).all()
    assert rows["died"].mean() == pytest.approx(1 - np.exp(-1), abs=4 * 0.5 / 4000**0.5)


@pytest.mark.parametrize(
    ("left", "changes", "message"),
    [
        ("Surv(stop, died)", {"died": [1, 2, 2, 1, 1]}, "is 2.* in rows 1, 2.*write died == 2"),
        ("Surv(stop, died)", {"died": [0, 1, 2, 1, 1]}, "in row 2.*died == 1 for one kind"),
        ("Surv(stop, died)", {"died": list("nyynn")}, "died == 'y'"),
        ("Surv(stop, died)", {"died": 0}, "marks no event"),
        ("Surv(stop, died)", {"died": [0, 1, None, 1, 1]}, "Missing.*'died' in row 2"),
        ("Surv(start, stop, died)", {"stop": [0, 5, 1, 0.3, 7]}, "rows 0, 2.*after its start"),
        ("Surv(start, stop, died) | id(who)", {"start": [0, 1, 1, 0, 0]}, "rows 1, 4.*overlap"),
        ("Surv(stop, died) | id(who)", {"who": ["a", None, *"bcd"]}, "'who' in row 1"),
        ("Surv(stop, died) | id(whom)", {}, "no column 'whom'"),
        ("Surv(stop, died) | id(x + 1)", {}, "one column"),
        ("Surv(stop, died) | cens(died)", {}, "says that already"),
        ("Surv(start, stop, type = 'interval2')", {}, r"cens\(kind, upper\)"),
        ("stop | id(who)", {}, r"\(1 \| who\)"),
    ],
)
def test_bad_follow_up_is_refused(left, changes, message):
    with pytest.raises((pg.DataError, pg.ModelError), match=message):
        pg.GLM(f"{left} ~ 1", family="weibull").prior_summary(ROWS.assign(**changes))


def test_a_forgotten_start_is_refused_in_coxs_model():
    with pytest.raises(pg.DataError, match=r"overlap.*Surv\(start, stop, event\).*\(1 \| who\)"):
        pg.GLM("Surv(stop, died) | id(who) ~ 1", family="cox", data=ROWS).prior_summary()
