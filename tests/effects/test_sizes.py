"""Trials and exposure weigh in an average, and explain nothing in R²."""

import numpy as np
import pandas as pd
import pytest
from helpers import example, flat
from made_up import columns_of, made_up
from scipy import special

import pymc_glms as pg

TABLE = pd.DataFrame(
    {"x": [0, 1, 4, 5], "f": list("abab"), "n": [200, 30, 0, 3], "y": [9, 7, 0, 1]}
)


@pytest.mark.parametrize("left", ["y | trials(n)", "cbind(y, n - y)", "cbind(y, m)"])
def test_binomial_rows_average_as_their_trials_do(left):
    table = TABLE.assign(m=TABLE["n"] - TABLE["y"])
    trials = table.loc[table.index.repeat(table["n"])].assign(y=np.arange(233) % 2)
    ours = made_up(pg.GLM(f"{left} ~ x + f", family="binomial", data=table))
    theirs = made_up(pg.GLM("y ~ x + f", family="bernoulli", data=trials))
    for ask in (
        lambda fit: fit.average_prediction(by="f"),
        lambda fit: fit.average_effect("f", kind="odds_ratio"),
        lambda fit: fit.average_effect("x", data=fit.data),
        lambda fit: pg.plots.effects_table(fit, "f"),
        lambda fit: pg.plots.effects_table(fit, "f", average=True),
    ):
        np.testing.assert_allclose(ask(ours), ask(theirs), rtol=1e-6)


def test_rows_count_equally_without_trials_or_as_the_weights_say():
    fit = made_up(pg.GLM("y | trials(n) ~ x", family="binomial", data=TABLE))
    shares = flat(fit.expected(TABLE.assign(n=1)))
    plain = fit.average_prediction(TABLE[["x"]], summary=False)
    np.testing.assert_allclose(flat(plain), shares.mean(axis=1))
    weighted = fit.average_prediction(TABLE, weights="x", summary=False)
    np.testing.assert_allclose(flat(weighted), shares @ TABLE["x"] / 10)


def test_a_survey_has_the_sampling_error_of_its_weighted_mean():
    rng, size = np.random.default_rng(1), 400
    data = pd.DataFrame({"x": rng.normal(0, 3, size), "w": rng.uniform(1, 9, size)})
    data = data.assign(arm=np.arange(size) % 2, y=rng.normal(size=size))
    truth = {"Intercept": 1, "x": 1, "arm": 2, "x:arm": 1e-9}
    fit = made_up(pg.GLM("y ~ x * arm", family="gaussian", data=data), truth, 1e-9, draws=1000)
    table, w, means = fit.average_prediction(weights="w"), data["w"], data.eval("1 + x + 2 * arm")
    mean = np.average(means, weights=w)
    error = np.linalg.norm(w * (means - mean)) / w.sum()  # Of the Hajek estimator.
    assert table["mean"].item() == pytest.approx(mean, abs=4 * error / np.sqrt(2000))
    assert table["sd"].item() == pytest.approx(error, rel=4 / np.sqrt(2 * 2000))
    assert table.columns.name == "survey (w)"
    # An effect that is the same for everyone does not depend on who was sampled, nor does a census.
    assert fit.average_effect("arm", weights="w")["sd"].item() < 1e-6
    assert fit.average_effect("x", weights="w")["sd"].item() < 1e-6
    assert fit.average_prediction(data, weights="w")["sd"].item() < 1e-6


def test_a_survey_of_clusters_has_the_sampling_error_of_their_means():
    rng, school = np.random.default_rng(1), np.arange(400) % 40
    means = rng.normal(size=40)
    data = {"school": school, "x": means[school], "w": 5, "y": rng.normal(size=400)}
    model = pg.GLM("y ~ x + (1 | school)", family="gaussian", data=data)
    fit = made_up(model, {"x": 1}, 1e-9, draws=1000)
    ours = fit.average_prediction(weights="w", groups="population")["sd"].item()
    assert ours == pytest.approx(means.std() / np.sqrt(41), rel=4 / np.sqrt(2 * 2000))


@pytest.mark.parametrize(
    ("groups", "heading"),
    [("fitted", "fitted groups"), ("typical", "typical group"), ("population", "population")],
)
def test_a_printed_average_says_which_groups(groups, heading):
    fit = made_up(example("poisson", "u + (1 | g)"))
    for table in (fit.average_prediction(groups=groups), fit.average_effect("u", groups=groups)):
        assert str(table).startswith(heading) and "(g)" in str(table)


def test_multinomial_rows_count_by_their_totals():
    fit = made_up(example("multinomial", "u"))
    counts = flat(fit.expected()).sum(axis=1)
    ours = flat(fit.average_prediction(summary=False))
    np.testing.assert_allclose(ours, counts / counts.sum(axis=1, keepdims=True))


@pytest.mark.parametrize(
    ("family", "right", "after"),
    [
        ("binomial", "1", ""),
        ("beta_binomial", "offset(u)", ""),
        ("poisson", "offset(log(t))", ""),
        ("hurdle_poisson", "offset(log(t))", ""),
        ("gaussian", "offset(u)", ""),
        ("lognormal", "offset(u)", ""),
        ("bernoulli", "offset(u)", ""),
        ("weibull", "1", "trunc(lb = y / 2)"),
    ],
)
def test_sizes_alone_explain_nothing(family, right, after):
    assert made_up(example(family, right, after=after)).r2().max() < 1e-12


def test_r2_is_taken_about_one_share_of_the_trials():
    fit = made_up(example("binomial", "u"))
    b, n = columns_of(fit), fit.data["n"].to_numpy()
    p = special.expit(b["Intercept"] + b["u"] * fit.data["u"].to_numpy())
    explained = np.square(n * (p - (p @ n / n.sum())[:, None])).sum(axis=1) / (len(n) - 1)
    np.testing.assert_allclose(flat(fit.r2()), explained / (explained + (p * (1 - p) * n).mean(1)))


def test_r2_of_an_added_offset_is_that_of_the_difference():
    ours, theirs = (made_up(example("gaussian", x)) for x in ("x + offset(9 * u)", "x"))
    np.testing.assert_allclose(ours.r2(), theirs.r2())


def test_r2_does_not_depend_on_the_order_of_the_rows():
    model = example("lognormal", "x + offset(u)", after="trunc(lb = y / 2, ub = 2 * y)")
    backwards = pg.GLM(*model.description.formulas, family="lognormal", data=model.data[::-1])
    np.testing.assert_allclose(made_up(model).r2(), made_up(backwards).r2())
