"""Survival curves, restricted means and hazard ratios, against SciPy and closed forms."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from helpers import example, flat
from made_up import columns_of, made_up
from scipy import integrate, special, stats

import pymc_glms as pg

DISTRIBUTIONS = {
    "exponential": lambda eta, b, data: stats.expon(scale=np.exp(eta)),
    "weibull": lambda eta, b, data: stats.weibull_min(
        b["shape"], scale=np.exp(eta) / special.gamma(1 + 1 / b["shape"])
    ),
    "gamma": lambda eta, b, data: stats.gamma(b["shape"], scale=np.exp(eta) / b["shape"]),
    "lognormal": lambda eta, b, data: stats.lognorm(b["sigma"], scale=np.exp(eta)),
    "student": lambda eta, b, data: stats.t(b["nu"], eta, b["sigma"]),
    "beta": lambda eta, b, data: stats.beta(*(b["phi"] * special.expit(x) for x in (eta, -eta))),
    "poisson": lambda eta, b, data: stats.poisson(np.exp(eta)),
    "binomial": lambda eta, b, data: stats.binom(data["n"].to_numpy(), special.expit(eta)),
}
CUTS = np.array([0, 1, 2.5, 6])
HAZARDS = {"Intercept": 1.0, "x": 0.5, "shape": 1.4}


@pytest.mark.parametrize("family", DISTRIBUTIONS)
@pytest.mark.parametrize("after", ["", "trunc(lb = y / 2) + weights(w)"])
def test_curves_and_areas_are_those_before_truncation(family, after):
    fit = made_up(example(family, "u", after=after, size=8), {"shape": 1.7, "nu": 4, "phi": 5})
    b, weights = columns_of(fit), fit.record.outcome.weights / fit.record.outcome.weights.sum()
    law = DISTRIBUTIONS[family](b["Intercept"] + b["u"] * fit.data["u"].to_numpy(), b, fit.data)
    times = [-1, 0, 0.5, 2.5, 30]
    exact = np.column_stack([law.sf(time) @ weights for time in times])
    np.testing.assert_allclose(flat(fit.survival(times, fit.data, summary=False)), exact, atol=1e-9)
    if family in ("poisson", "binomial"):
        area = law.sf(0) + law.sf(1) + law.sf(2) / 2
    else:
        area = 2.5 - integrate.quad_vec(law.cdf, law.support()[0].min(), 2.5, epsrel=1e-7)[0]
    ours = fit.restricted_mean(2.5, fit.data, summary=False)
    np.testing.assert_allclose(flat(ours), area @ weights, rtol=1e-6)


@pytest.mark.parametrize(("slope", "since"), [(0.4, 0), (0.4, 20), (6.0, 0)])
def test_many_rows_have_the_same_averages_by_interpolation(slope, since):
    """The steep slope is too rough to interpolate, and so is a curve far out in its tail."""
    fit = made_up(example("exponential", "u", size=400), {"u": slope})
    b, times = columns_of(fit), since + np.linspace(0.1, 5, 20)
    means = np.exp(b["Intercept"] + b["u"] * fit.data["u"].to_numpy())
    curves = np.exp(-np.append(since, times)[:, None, None] / means)
    keywords = {"by": "f", "since": since, "summary": False}
    cells = pd.get_dummies(fit.data["f"]).to_numpy()
    ours = flat(fit.survival(times, **keywords)).transpose(2, 0, 1)
    np.testing.assert_allclose(ours, curves[1:] @ cells / (curves[0] @ cells), rtol=2e-5)
    areas = means * (curves[0] - curves[-1]) @ cells / (curves[0] @ cells)
    ours = flat(fit.restricted_mean(times[-1], **keywords))
    np.testing.assert_allclose(ours - since, areas, rtol=2e-5)


def test_the_keywords_of_an_average_and_a_later_start():
    fit = made_up(example("exponential", "u + (1 | g)", after="cens(c) + trunc(lb = y / 2)"))
    b, new = columns_of(fit), {"k": ["p", "q"], "u": [0, 0]}
    table = fit.survival([1, 3], new, at={"u": [1, 2]}, by="k", groups="typical", since=1.5)
    assert list(table.index[:3]) == [(1, "p", 1), (1, "p", 3), (1, "q", 1)]
    mean = np.exp(b["Intercept"] + 2 * b["u"])
    np.testing.assert_allclose(table.loc[(2, "q"), "mean"], [1, np.exp(-1.5 / mean).mean()])
    area = fit.restricted_mean(3, {"u": 2}, groups="typical", since=1.5, summary=False)
    np.testing.assert_allclose(flat(area), (1.5 - mean * np.expm1(-1.5 / mean))[:, 0])

    def of_a_group(z):
        return stats.norm.pdf(z) * np.exp(-3 / mean / np.exp(b["sd_g_Intercept"] * z))

    ours = flat(fit.survival(3, {"u": 2}, groups="population", summary=False))
    np.testing.assert_allclose(ours, integrate.quad_vec(of_a_group, -9, 9)[0], rtol=1e-5)


@pytest.mark.parametrize("since", [1.5, 60])
def test_a_later_start_describes_those_who_reach_it(since):
    fit = made_up(example("exponential", "u", after="weights(w)"), {"Intercept": -1.0})
    b, limit = columns_of(fit), since + 2
    curves = flat(fit.survival([since, limit], by="f", summary=False))
    ours = flat(fit.survival(limit, by="f", since=since, summary=False))
    np.testing.assert_allclose(ours[..., 0], curves[..., 1] / curves[..., 0])
    means, weights = np.exp(b["Intercept"] + b["u"] * fit.data["u"].to_numpy()), fit.data["w"]
    reached, left = np.exp(-since / means), -means * np.expm1(-2 / means)
    ours = flat(fit.restricted_mean(limit, since=since, summary=False))
    np.testing.assert_allclose(ours - since, (reached * left) @ weights / (reached @ weights))


@pytest.mark.parametrize("since", [3, 40])
def test_a_later_start_favours_the_hardy_groups_of_a_population(since):
    fit = made_up(example("exponential", "1 + (1 | g)"), {"sd_g_Intercept": 1.0})
    b, z = columns_of(fit), np.linspace(-9, 9, 2001)
    means = np.exp(b["Intercept"] + b["sd_g_Intercept"] * z)
    shares = special.softmax(stats.norm.logpdf(z) - since / means, axis=1)
    keywords = {"groups": "population", "since": since, "summary": False}
    ours = flat(fit.survival(since + 2, **keywords))[:, 0]
    np.testing.assert_allclose(ours, (shares * np.exp(-2 / means)).sum(axis=1), rtol=1e-4)
    ours = flat(fit.restricted_mean(since + 2, **keywords)) - since
    np.testing.assert_allclose(ours, -(shares * means * np.expm1(-2 / means)).sum(1), rtol=1e-4)


@pytest.mark.parametrize("family", ["exponential", "weibull"])
def test_a_hazard_ratio_is_a_ratio_of_log_survivals(family):
    fit = made_up(example(family, "0 + f + u"), {"shape": 1.7})
    logs = np.log(flat(fit.survival(2, {"f": "a"}, at={"u": [0, 1]}, summary=False)))[..., 0]
    table = fit.hazard_ratios(0.8)
    assert list(table.index) == ["u"]
    np.testing.assert_allclose(table, pg.summarize(logs[:, 1] / logs[:, 0], 0.8))


@pytest.mark.parametrize(
    ("model", "call", "message"),
    [
        (("lognormal", "u"), lambda fit: fit.hazard_ratios(), "not constant"),
        (("weibull", "u", "shape ~ u"), lambda fit: fit.hazard_ratios(), "shape that varies"),
        (("weibull", "1"), lambda fit: fit.hazard_ratios(), "no coefficient"),
        (("bernoulli", "u"), lambda fit: fit.survival(1), "average_prediction"),
        (("weibull", "u"), lambda fit: fit.survival([1, np.nan]), "times must be finite"),
        (("weibull", "u"), lambda fit: fit.restricted_mean("5"), "limit must be finite"),
        (("weibull", "u"), lambda fit: fit.restricted_mean(1, since=2), "greater than since"),
        (("beta", "u"), lambda fit: fit.survival(2, since=1), "no chance of outlasting 1"),
    ],
)
def test_a_question_with_no_answer_is_refused(model, call, message):
    with pytest.raises(pg.ModelError, match=message):
        call(made_up(example(*model)))


def people(latest_entry):
    rng = np.random.default_rng(1)
    x = rng.integers(3, size=150)
    entry = latest_entry * rng.uniform(size=150)
    time = entry + rng.exponential(np.exp(x))
    end = np.minimum(entry + rng.uniform(1, 9, 150), 6)
    return pd.DataFrame({"x": x, "start": entry, "stop": np.minimum(time, end), "c": time > end})


def split(whole):
    rows = []
    for number, (first, last) in enumerate(pairwise(CUTS)):
        some = whole[(whole["start"] < last) & (whole["stop"] > first)]
        limits = {name: some[name].clip(first, last) for name in ("start", "stop")}
        rows.append(some.assign(**limits, c=some["c"] | (some["stop"] > last), period=f"p{number}"))
    return pd.concat(rows).sample(frac=1, random_state=1)


def fit_of(data, right, after="| id(person)"):
    model = pg.GLM(f"Surv(start, stop, 1 - c) {after} ~ {right}", family="exponential")
    return made_up(model.update(data=data.assign(person=data.index)), HAZARDS)


def exact_curve(fit, x, treated=0):
    b = columns_of(fit)
    eta = b["Intercept"] + b["x"] * np.asarray(x) + treated * b.get("treated", 0)
    return np.exp(-3 / np.exp(eta)).mean(axis=1)


def at_three(fit, *arguments, **keywords):
    return flat(fit.survival(3, *arguments, summary=False, **keywords))[..., 0].T


def recurrent(whole):
    """Those with the lowest `x` have two more events, the last after a pause."""
    some = whole[whole["x"] == 0]
    later = (some.assign(start=some["stop"] + at, stop=some["stop"] + at + 1) for at in (0, 2))
    return pd.concat([whole, *later])


@pytest.mark.parametrize("rows_of", [split, recurrent])
def test_each_unit_counts_once_however_many_rows_it_has(rows_of):
    whole = people(0)
    fit = fit_of(rows_of(whole), "x")
    for data in (None, fit.data, whole[["x"]]):
        np.testing.assert_allclose(at_three(fit, data), exact_curve(fit, whole["x"]))
    np.testing.assert_allclose(fit.restricted_mean(4), fit_of(whole, "x").restricted_mean(4))


@pytest.mark.parametrize(
    ("rows", "after", "message"),
    [
        (split(people(0)), "", r"id\(patient\).*set 'x' with at=, or give data="),
        (recurrent(people(0)), "", r"id\(patient\)"),
        (people(2), "", r"id\(patient\)"),
        (split(people(2)), "| id(person)", "enter late.*Set 'x' with at=, or give data="),
    ],
)
def test_rows_that_may_be_no_sample_of_units_need_a_declaration(rows, after, message):
    fit = fit_of(rows, "x", after)
    for method in (fit.survival, fit.restricted_mean):
        with pytest.raises(pg.ModelError, match=message):
            method(3)
    by_x = [exact_curve(fit, [x]) for x in range(3)]
    np.testing.assert_allclose(at_three(fit, by="x"), by_x)
    np.testing.assert_allclose(at_three(fit, at={"x": [0, 1, 2]}), by_x)
    np.testing.assert_allclose(at_three(fit, {"x": [0, 2]}), exact_curve(fit, [0, 2]))
    with pytest.raises(pg.ModelError, match="no one's expected time"):
        fit.average_effect("x")


def test_a_predictor_that_changes_within_a_unit_must_be_held_still():
    whole = people(0)
    some = whole[whole["x"] == 2]
    halfway = some["stop"] / 2
    parts = whole.drop(some.index), some.assign(stop=halfway, c=True), some.assign(start=halfway)
    rows = pd.concat([x.assign(treated=at == 2) for at, x in enumerate(parts)])
    fit = fit_of(rows, "x + treated")
    everyone = exact_curve(fit, whole["x"])
    np.testing.assert_allclose(at_three(fit, at={"treated": False}), everyone)
    np.testing.assert_allclose(at_three(fit, by="treated"), [everyone, exact_curve(fit, [2], 1)])
    for data in (None, fit.data):
        with pytest.raises(pg.ModelError, match="'treated' changes between the rows"):
            fit.survival(3, data)


def test_a_mean_wait_is_for_whole_units():
    late, rows = fit_of(people(2), "x"), fit_of(split(people(0)), "x")
    with pytest.raises(pg.ModelError, match="no one's expected time"):
        pg.plots.effects(rows, "x")
    b = columns_of(late)
    waits = late.data["start"].to_numpy() + np.exp(
        b["Intercept"] + b["x"] * late.data[["x"]].T.values
    )
    with pytest.warns(pg.GLMWarning, match="beyond the follow-up"):
        ours = late.average_prediction(summary=False)
    np.testing.assert_allclose(flat(ours), waits.mean(axis=1))


@pytest.mark.parametrize(
    ("family", "centres"),
    [("exponential", {"Intercept": 3.0}), ("lognormal", {"Intercept": -3.0, "sigma": 3.0})],
)
def test_a_mean_beyond_the_follow_up_says_so(family, centres):
    model = pg.GLM("stop | cens(c) ~ x", family=family, data=people(0))
    fit, inside = made_up(model, centres | {"x": 0.01}, 0.01), made_up(model, {"x": 0.01})
    for call in (
        lambda fit: fit.average_prediction(),
        lambda fit: fit.average_effect("x"),
        lambda fit: fit.average_effect("x", (0, 1)),
        lambda fit: fit.contrast({"x": 1}, {"x": 0}),
        lambda fit: fit.restricted_mean(1e6),
        lambda fit: pg.plots.effects_table(fit, "x", average=True),
        lambda fit: pg.plots.effects(fit, "x", caption=False),
    ):
        with pytest.warns(pg.GLMWarning, match="beyond the follow-up, which ends at 6,"):
            call(fit)
        call(inside)
    fit.restricted_mean(6)
    assert "beyond the follow-up" in pg.plots.effects(fit, "x").axes[0].texts[0].get_text()


@pytest.mark.parametrize("family", ["cox", "exponential"])
@pytest.mark.parametrize("origin", [80, 1990])
def test_units_are_averaged_as_they_were_when_the_follow_up_began(family, origin):
    """All enter at one time, so the table's own shares are the answer, whatever the clock."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    wait = rng.exponential(8 * np.exp(-0.7 * x))
    table = pd.DataFrame({"x": x, "a": origin, "b": origin + wait.clip(max=10), "e": wait < 10})
    fit = pg.GLM("Surv(a, b, e) ~ x", family=family).fit(table, seed=1)
    for since in (0, 2):
        reached, given = wait[wait > since], {"since": origin + since, "data": table}
        error = 3 * reached.size**-0.5
        share = fit.survival(origin + 5, **given)["mean"].item()
        assert share == pytest.approx((reached > 5).mean(), abs=0.5 * error)
        mean = fit.restricted_mean(origin + 5, **given)["mean"].item() - origin
        assert mean == pytest.approx(reached.clip(max=5).mean(), abs=2 * error)
