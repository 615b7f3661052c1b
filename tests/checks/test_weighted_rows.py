"""A weight counts copies, and each copy has an outcome of its own, however many there are."""

import numpy as np
import pandas as pd
import pytest
from helpers import FAMILIES, example
from scipy import stats
from simulated import fit_at, one_in_four_quick, truth_of

import pymc_glms as pg
from pymc_glms.checks.statistics import check_statistics

LINE = {"Intercept": 1.0, "x": 0.5}


def test_simulate_draws_an_outcome_for_each_copy():
    model = pg.GLM("y | weights(w) ~ x", family="poisson")
    rows = pd.DataFrame({"x": [0, 1, 2], "w": [4000, 0, 2000]}, index=list("abc"))
    fake = model.simulate(LINE, rows, seed=1)
    assert fake.groupby(level=0)["w"].sum().to_dict() == {"a": 4000, "b": 0, "c": 2000}
    for name, mean in {"a": np.exp(1), "c": np.exp(2)}.items():
        y = fake.loc[name, "y"]
        assert abs(y.mean() - mean) < 5 * np.sqrt(mean / len(y))
        assert abs(y.var() / mean - 1) < 5 * np.sqrt(2.5 / len(y))


def test_simulate_censors_each_copy_by_itself():
    model = pg.GLM("t | cens(c) + weights(w) ~ 1", family="exponential")
    fake = model.simulate({"Intercept": 0}, {"t": [1.0], "c": [1], "w": [5000]}, seed=1)
    assert stats.binomtest(fake["c"].sum(), 5000, np.exp(-1)).pvalue > 1e-6
    assert ((fake["t"] == 1) == (fake["c"] == 1)).all()


@pytest.mark.parametrize("formula", ["y | weights(2 * w) ~ x", "y | weights(x) ~ x"])
def test_simulate_needs_a_column_for_the_copies_weights(formula):
    with pytest.raises(pg.ModelError, match="a column with no other use"):
        pg.GLM(formula, family="poisson").simulate(LINE, {"x": [1, 2], "w": [1, 3]})


BULK = [(family, "") for family in FAMILIES if not pg.families.get(family).support.joint]
BULK += [(family, " + trunc(lb = 1)") for family in ("gaussian", "negbinomial", "binomial")]


@pytest.mark.parametrize(("family", "bounds"), one_in_four_quick(BULK))
def test_millions_of_copies_have_the_familys_mean_and_spread(family, bounds):
    model = example(family, "u", after=f"weights(count){bounds}", size=12)
    data = model.data.assign(count=500_000)
    data = data[data["y"] >= 1] if bounds else data
    truth = truth_of(model, data, np.random.default_rng(0))
    posterior = fit_at(model, data, truth, count=200).record.draws
    outcome, total = posterior.outcome, data["count"].sum()
    assert pg.families.get(family).has_tails or outcome.labels
    ((mean, variance),) = posterior.thinned(1).map(lambda _, *x: x, ["mean", "variance"])
    name = f"share[{outcome.labels[0]}]" if outcome.label_dim else "mean"
    mean, variance = (np.atleast_3d(x)[0, :, 0].mean() for x in (mean, variance))
    found = check_statistics(posterior, 1)
    z = (found[name][1] - mean) / np.sqrt(variance / total)
    assert abs(z.mean()) < 0.2 + 5 / np.sqrt(200)
    assert abs(z.std() - 1) < 0.05 + 5 / np.sqrt(400)
    dispersion = found["dispersion"][1] - total * (1 if outcome.is_number else outcome.width)
    assert abs(dispersion.mean()) < (0.4 + 5 / np.sqrt(200)) * dispersion.std()


def life_table(size, rng, shape=1.0):
    """Whole years that were lived, or that had been when follow-up ended."""
    x, limit = rng.integers(2, size=size), rng.choice([2, 5], size)
    years = rng.poisson(rng.gamma(shape, np.exp(1 + 0.5 * x) / shape))
    rows = pd.DataFrame({"y": np.minimum(years, limit), "c": years > limit, "x": x})
    return rows, rows.value_counts().reset_index(name="w")


def test_a_table_of_frequencies_is_checked_as_its_rows_are():
    rows, table = life_table(11_000, np.random.default_rng(1))
    weighted, plain = (
        check_statistics(fit_at(pg.GLM(x, family="geometric"), data, LINE, 300).record.draws, 1)
        for x, data in (("y | cens(c) + weights(w) ~ x", table), ("y | cens(c) ~ x", rows))
    )
    assert weighted.keys() == plain.keys()
    for name, pair in weighted.items():
        for ours, theirs in zip(pair, plain[name], strict=True):
            assert stats.ks_2samp(ours.round(9), theirs.round(9)).pvalue > 1e-6, name


def test_a_heavy_table_can_still_fail():
    _, table = life_table(500_000, np.random.default_rng(1), shape=1.1)
    model = pg.GLM("y | cens(c) + weights(w) ~ x", family="geometric")
    assert not fit_at(model, table, LINE).check().loc["zeros", "ok"]


@pytest.mark.slow
def test_a_report_says_why_copies_of_several_counts_cannot_be_checked(tmp_path):
    table = {"a": [1, 0, 2], "b": [1, 2, 0], "w": [4e6, 2e6, 2e6]}
    fit = pg.GLM("c(a, b) | weights(w) ~ 1", family="multinomial").fit(table, seed=1)
    page = pg.report(fit, tmp_path / "report.html").read_text()
    assert "could not be checked" in page
    assert "8,000,000 rows" in page


@pytest.mark.slow
def test_the_report_of_a_hundred_million_copies(tmp_path):
    rng, counts = np.random.default_rng(1), np.arange(30)
    table = pd.concat(
        pd.DataFrame(
            {"y": counts, "x": x, "w": rng.multinomial(5e7, stats.poisson.pmf(counts, mu))}
        )
        for x, mu in enumerate(np.exp([1, 1.5]))
    )
    fit = pg.GLM("y | weights(w) ~ x", family="poisson").fit(table, seed=1)
    assert "ppc_rootogram" in pg.report(fit, tmp_path / "report.html").read_text()
    checks = fit.check()
    # The replicates' mean varies by the sampling error twice: in the posterior, and in the draws.
    sd = np.sqrt(2 * np.exp([1, 1.5]).mean() / 1e8)
    np.testing.assert_allclose(np.ptp(checks.loc["mean", ["lower", "upper"]]), 3.92 * sd, rtol=0.25)
