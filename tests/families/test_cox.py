"""Cox's model, against his partial likelihood with Efron's rule for ties."""

import numpy as np
import pandas as pd
import pytest
from helpers import flat, log_density, run_code, some_draws
from made_up import made_up
from scipy import optimize

import pymc_glms as pg


def partial_likelihood(data, columns):
    """The estimates and their standard errors."""
    x, sets = data[columns].to_numpy(float), []
    for (stratum, time), ended in data[data["event"] == 1].groupby(["s", "stop"]).groups.items():
        at_risk = (data["s"] == stratum) & (data["start"] < time) & (data["stop"] >= time)
        sets.append((at_risk.to_numpy(), data.index.get_indexer(ended)))

    def loss(slopes):
        eta, total = x @ slopes, 0.0
        risk = np.exp(eta)
        for at_risk, ended in sets:
            left = risk @ at_risk - risk[ended].sum() * np.arange(len(ended)) / len(ended)
            total += np.log(left).sum() - eta[ended].sum()
        return total

    best = optimize.minimize(loss, np.zeros(len(columns)), jac="3-point").x
    curvature = optimize.approx_fprime(best, lambda b: optimize.approx_fprime(b, loss, 1e-4), 1e-4)
    return best, np.sqrt(np.diag(np.linalg.inv(curvature)))


def cohort(size=500):
    """A third of the events come in a spike at the start, and then the hazard rises again."""
    rng = np.random.default_rng(1)
    x, z = rng.normal(size=size), rng.integers(2, size=size)
    hazard, end = rng.exponential(size=size) * np.exp(0.5 * z - 0.7 * x), rng.uniform(5, 30, size)
    wait = np.interp(hazard, [0, 0.3, 0.6, 3, 300], [0, 0.1, 10, 20, 30])
    columns = {"stop": np.minimum(wait, end), "event": 1 * (wait < end), "x": x, "z": z}
    return pd.DataFrame(columns).assign(start=-1.0, s=0, who=range(size))


def tied(first, count=20):
    """The times are rounded to `count` values, which are numbered from `first`."""
    return cohort().assign(stop=lambda x: first + pd.qcut(x["stop"], count, labels=False))


def in_strata():
    data = cohort()
    return data.assign(s=1 * (data["x"] > 0), stop=data["stop"] ** (1 + (data["x"] > 0)))


def in_many_strata():
    """Their waits differ a hundredfold, and the hazard rises steeply within each."""
    rng, data = np.random.default_rng(1), cohort(1200).assign(s=lambda x: x["who"] % 40)
    wait = rng.weibull(3, len(data)) * np.exp((0.5 * data["z"] - 0.7 * data["x"]) / 3)
    return data.assign(stop=wait.clip(upper=1.2) * 100 ** (data["s"] / 40), event=1 * (wait < 1.2))


def entering_late():
    data = cohort().assign(start=lambda x: 12 * x["z"] * (x["who"] % 7) / 7)
    return data.query("start < stop")


def treated_later():
    """`z` turns to 1 at each unit's own time, and the hazard falls with time whatever it is."""
    data = cohort().assign(switch=lambda x: 0.05 + x["who"] % 11)
    before = data.assign(
        stop=data[["stop", "switch"]].min(axis=1),
        event=data["event"] * (data["stop"] <= data["switch"]),
    )
    after = data.assign(start=data["switch"]).query("start < stop")
    return pd.concat([before.assign(z=0), after.assign(z=1)], ignore_index=True)


@pytest.mark.parametrize(
    ("data", "formula"),
    [
        (cohort(), "Surv(stop, event) ~ x + z"),
        (tied(1), "Surv(stop, event) ~ x + z"),
        (tied(0), "Surv(stop, event) ~ x + z"),
        (in_strata(), "Surv(stop, event) ~ x + z + strata(s)"),
        pytest.param(
            in_many_strata(), "Surv(stop, event) ~ x + z + strata(s)", marks=pytest.mark.slow
        ),
        (entering_late(), "Surv(start, stop, event) ~ x + z"),
        (treated_later(), "Surv(start, stop, event) | id(who) ~ x + z"),
    ],
    ids=[
        "spike",
        "ties",
        "ties at zero",
        "strata",
        "many strata",
        "late entry",
        "changing predictor",
    ],
)
def test_hazard_ratios_are_the_partial_likelihoods(data, formula):
    fit = pg.GLM(formula, family="cox").fit(data, seed=1)
    assert fit.diagnostics().ok
    ours, (slopes, errors) = fit.summary().loc[["x", "z"]], partial_likelihood(data, ["x", "z"])
    # The two are different estimators. The claim is that no reader could tell them apart.
    assert np.all(abs(ours["mean"] - slopes) < 0.4 * errors)
    np.testing.assert_allclose(ours["sd"], errors, rtol=0.08)
    np.testing.assert_allclose(fit.hazard_ratios()["median"], np.exp(ours["median"]), rtol=1e-6)


def test_the_heaviest_ties_give_the_grouped_likelihoods_ratio():
    """Efron's rule is an approximation to this, and here falls short of it."""
    data = tied(1, 3)
    passed = np.arange(3) < (data["stop"] - data["event"]).to_numpy()[:, None]

    def loss(values):
        hazards = np.exp(values[:3] + values[3] * data[["x"]].to_numpy())
        own = hazards[data.index, data["stop"] - 1]
        return hazards[passed].sum() - data["event"] @ np.log(-np.expm1(-own))

    ours = pg.GLM("Surv(stop, event) ~ x", family="cox").fit(data, seed=1).summary().loc["x"]
    assert abs(ours["mean"] - optimize.minimize(loss, np.zeros(4)).x[3]) < 0.2 * ours["sd"]


def fit_of(data, formula="Surv(stop, event) ~ x"):
    return made_up(pg.GLM(formula, family="cox", data=data), {"Intercept": -3.0})


def test_an_event_at_a_tied_time_counts_by_its_mean_density():
    data = pd.DataFrame(
        {"start": [0, 0, 3, 0, 0, 0], "stop": [2, 5, 5, 5, 6, 9], "event": [1, 1, 1, 0, 1, 0]}
    )
    fit = fit_of(data, "Surv(start, stop, event) ~ 1")
    times = [2 - 1e-7, 2, 3, 5]
    before, two, three, five = flat(fit.survival(times, summary=False)).T
    exact = [(before - two) / 1e-7, (two - five) / 3, (three - five) / 2 / three, five]
    np.testing.assert_allclose(np.exp(flat(fit.log_likelihood())[:, :4]).T, exact, rtol=1e-5)
    np.testing.assert_allclose(fit.log_likelihood(data[1:2]), fit.log_likelihood()[..., 1:2])


def test_the_built_model_and_the_source_agree_on_ties_at_zero():
    fit = fit_of(tied(0)[:60].assign(s=[0, 1] * 30), "Surv(stop, event) ~ x + strata(s)")
    ours, written = (
        log_density(x, some_draws(fit)) for x in (fit.model.build(), run_code(fit.model))
    )
    np.testing.assert_allclose(ours, written, rtol=1e-3)  # The source rounds the priors' scales.


def test_imputed_tables_are_not_taken_for_ties_or_overlaps():
    data, model = treated_later(), pg.GLM("Surv(start, stop, event) | id(who) ~ x", family="cox")
    one, several = (model.description.bind(x)[0].design.learned for x in (data, [data, data]))
    assert one.baseline == several.baseline
    assert not one.baseline["ties"]


@pytest.mark.parametrize(
    ("left", "mark", "censored"), [("Surv(stop, event)", "event", 0), ("stop | cens(c)", "c", 1)]
)
def test_a_simulated_wait_that_outlasts_the_follow_up_is_censored_there(left, mark, censored):
    data = cohort().assign(c=lambda x: 1 - x["event"])
    fake = pg.GLM(f"{left} ~ 1", family="cox").simulate({"Intercept": -50}, data, seed=1)
    assert (fake[mark] == censored).all()
    np.testing.assert_allclose(fake["stop"], data["stop"].where(data["c"] == 1, data["stop"].max()))


def test_it_says_nothing_outside_the_follow_up():
    data = cohort(100)
    fit, end = fit_of(data), data["stop"].max()
    for call in (fit.survival, fit.restricted_mean):
        call(end)
        with pytest.raises(pg.ModelError, match="says nothing beyond"):
            call(end + 1)
    for call in (fit.expected, fit.r2, fit.average_prediction, lambda: pg.plots.effects(fit, "x")):
        with pytest.raises(pg.ModelError, match="restricted_mean"):
            call()
    waits, beyond = flat(fit.predict(seed=1)), fit.survival(end)["mean"].item()
    assert np.all(np.isinf(waits) | (waits <= end))
    assert np.isinf(waits).mean() == pytest.approx(beyond, abs=4 * 0.5 / waits.size**0.5)
    assert not {"mean", "sd", "max"} & set(fit.check(seed=1).index)
    aged = fit_of(data.assign(start=50, stop=50 + data["stop"]), "Surv(start, stop, event) ~ x")
    with pytest.raises(pg.ModelError, match=r"No row is at risk before 50.*since="):
        aged.survival(60, at={"x": 0})
    assert len(aged.survival(60, at={"x": 0}, since=50)) == 1


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        (
            "Surv(stop, event) ~ strata(event)",
            "cox",
            r"No row has the event where 'event' is 0 \(rows",
        ),
        ("Surv(stop, event) ~ strata(who)", "cox", r"2 to 100 levels.*\(1 \| who\)"),
        ("Surv(stop, event) ~ strata(z, s)", "cox", "combinations"),
        ("Surv(stop, event) ~ strata(z) + strata(x > 0)", "cox", "one strata"),
        ("Surv(stop, event) ~ z + strata(z)", "cox", r"strata\(z\)"),
        ("Surv(stop, event) ~ strata(z)", "weibull", "family='cox'"),
        ("Surv(stop, event) ~ 0 + x", "cox", "Remove the '0 \\+'"),
        ("Surv(-stop, event) ~ x", "cox", "greater than 0"),
    ],
)
def test_what_has_no_baseline_is_refused(formula, family, message):
    with pytest.raises((pg.DataError, pg.ModelError), match=message):
        pg.GLM(formula, family=family).prior_summary(cohort())
