"""check(serial=): the residuals' autocorrelation."""

import numpy as np
import pandas as pd
import pytest
from made_up import made_up
from scipy import signal, spatial, special

import pymc_glms as pg

_rng = np.random.default_rng(1)
_wandering = signal.lfilter([0.8], [1, -0.6], _rng.normal(size=(20, 60)))[:, 20:].ravel()
DATA = pd.DataFrame(
    {
        "id": np.repeat(range(20), 40),
        "t": np.tile(range(40), 20),
        "y": _wandering,
        "count": _rng.poisson(np.exp(2 + 0.5 * _wandering)),
        "yes": _rng.binomial(1, special.expit(3 * _wandering)),
        "noise": _rng.normal(size=800),
    }
).sample(frac=1, random_state=1)
LAGS = ["serial[1]", "serial[2]", "serial[3]"]


def fit_of(formula, family="gaussian", data=DATA, **centres):
    model = pg.GLM(formula, family=family, data=data)
    return made_up(model, {"Intercept": 0, "sigma": 1} | centres, spread=0, draws=200)


def test_it_is_the_correlation_of_residuals_within_series():
    table = fit_of("y ~ 1").check(serial=("t", "id"))
    by_series = DATA.sort_values("t").groupby("id")["y"]
    exact = [DATA["y"].corr(by_series.shift(lag)) for lag in (1, 2, 3)]
    np.testing.assert_allclose(table["observed"][LAGS], exact, atol=2e-3)
    assert not table["ok"][LAGS].any()
    assert table["upper"]["serial[1]"] == pytest.approx(1.96 / np.sqrt(780), rel=0.25)


def test_each_residual_is_measured_in_its_own_sd():
    errors = np.where(DATA["id"] < 10, 0.1, 10.0)
    scores = DATA["y"].where(DATA["id"] < 10, DATA["noise"])
    data = DATA.assign(y=scores * errors, error=errors, score=scores)
    model = pg.GLM("y | se(error) ~ 1", family="gaussian", data=data)
    table = made_up(model, {"Intercept": 0}, spread=0, draws=200).check(serial=("t", "id"))
    earlier = data.sort_values("t").groupby("id")["score"].shift(1)
    assert table["observed"]["serial[1]"] == pytest.approx(scores.corr(earlier), abs=2e-3)


@pytest.mark.parametrize(
    ("formula", "family"), [("count ~ 1", "poisson"), ("yes ~ 1", "bernoulli")]
)
def test_other_families_fail_it_too(formula, family):
    assert fit_of(formula, family).check(serial=("t", "id"))["p"]["serial[1]"] == 0


def test_right_models_pass():
    for fit in (fit_of("y ~ ar(t, id)", ar=0.6, sigma=0.8), fit_of("noise ~ 1")):
        assert fit.check(serial=("t", "id"))["p"][LAGS].between(0.005, 0.995).all()


def test_rows_of_one_time_are_pooled_and_times_may_be_dates():
    dated = DATA.assign(t=pd.Timestamp("2020") + pd.to_timedelta(DATA["t"], "D"))
    means = DATA.groupby("t")["y"].mean()
    found = fit_of("y ~ 1", data=dated).check(serial="t")["observed"]["serial[1]"]
    first, second = (means - means.mean())[:-1].to_numpy(), (means - means.mean())[1:].to_numpy()
    assert found == pytest.approx(
        first @ second / np.hypot.reduce(first) / np.hypot.reduce(second), abs=1e-5
    )


def test_a_time_with_many_rows_counts_no_more_than_one_with_few():
    uneven = DATA.query("t < 10 or id == 0")
    by_time = uneven.groupby("t")["y"]
    scores = (by_time.sum() / np.sqrt(by_time.size())).to_numpy()
    centred = scores - scores.mean()
    exact = 1 - spatial.distance.cosine(centred[:-1], centred[1:])
    found = fit_of("y ~ 1", data=uneven).check(serial="t")["observed"]["serial[1]"]
    assert found == pytest.approx(exact, abs=1e-5)


def test_it_goes_with_by_and_stops_at_the_longest_lag():
    table = fit_of("y ~ ar(t, id)", data=DATA.query("t < 3 and id < 2")).check(by="id", serial="t")
    assert [name for name in table.loc[1].index if name in LAGS] == LAGS[:2]


@pytest.mark.parametrize(
    ("serial", "message"),
    [
        ("time", "no column 'time'"),
        ("label", "no order in time"),
        (("t", "y"), "no series has two"),
    ],
)
def test_refusals(serial, message):
    with pytest.raises(pg.DataError, match=message):
        fit_of("y ~ 1", data=DATA.assign(label="week " + DATA["t"].astype(str))).check(
            serial=serial
        )
