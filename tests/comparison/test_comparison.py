"""LOO, WAIC, k-fold, and comparing and averaging fits."""

import tracemalloc

import arviz as az
import numpy as np
import pandas as pd
import pytest
from helpers import FAMILIES, example, fitted, fitted_example
from made_up import made_up
from pymc_glms.models import kline
from scipy import optimize, special, stats

import pymc_glms as pg
from pymc_glms.comparison.ranking import stacking_weights
from pymc_glms.priors import Flat, Normal


def kline_fits():
    return {label: fitted(label) for label in ("m10.11", "m10.12", "m10.14")}


def test_plain_psis_is_arvizs():
    fit = fitted("basketball.binomial")
    ours, theirs = fit.loo(), az.loo(fit.to_arviz(), pointwise=True)
    assert isinstance(ours, az.ELPDData)
    assert ours.repairs.empty
    for field in ("elpd", "se", "p", "elpd_i", "pareto_k"):
        np.testing.assert_allclose(ours[field], theirs[field], rtol=1e-6)


def test_repairs_against_a_closed_form():
    # With a flat prior on the log rate, a held-out count is negative binomial.
    y = np.array([3, 5, 4, 400, 6, 4])
    result = (
        pg.GLM("y ~ 1", family="poisson", priors={"Intercept": Flat()}).fit({"y": y}, seed=1).loo()
    )
    exact = stats.nbinom.logpmf(y, y.sum() - y, 5 / 6)
    repairs = result.repairs
    assert repairs["repaired"].all()
    assert repairs.loc[3, "refits"] > 2
    assert abs(repairs.loc[3, "psis"] - exact[3]) > 100
    assert (abs(repairs["elpd"] - exact[repairs.index]) < 4 * repairs["mcse"]).all()
    assert "repaired" in str(result)


def test_the_cost_of_repairs_is_bounded():
    with pytest.raises(pg.ModelError, match=r"more than max_repairs=2.*kfold"):
        fitted("m10.6").loo(max_repairs=2)


def test_a_row_that_cannot_be_repaired_is_named():
    data = pd.DataFrame({"y": [3, 5, 4, 6, 9], "f": list("aaaab")}, index=list("vwxyz"))
    fit = pg.GLM("y ~ f", family="poisson", priors={"Intercept": Flat(), "slopes": Flat()}).fit(
        data, seed=1
    )
    with pytest.warns(pg.GLMWarning, match="row 'z'.*could not be repaired.*improper"):
        assert fit.loo().warning


def test_waic_warns_where_it_is_unreliable():
    with pytest.warns(pg.GLMWarning, match=r"unreliable.*Use loo\(\)"):
        assert fitted("m10.6").waic().warning


@pytest.mark.parametrize("family", FAMILIES)
def test_the_criteria_agree_for_every_family(family):
    fit = fitted_example(family)
    loo = fit.loo()
    logp = fit.log_likelihood().values.reshape(4000, -1)
    waic = (special.logsumexp(logp, axis=0, b=1 / 4000) - logp.var(axis=0, ddof=1)).sum()
    assert loo.elpd == pytest.approx(waic, abs=1)
    assert loo.elpd_i.shape == (80,)


def test_kfold_against_a_closed_form():
    y = np.random.default_rng(1).poisson(4, 30)
    fit = pg.GLM("y ~ 1", family="poisson", priors={"Intercept": Flat()}).fit({"y": y}, seed=1)
    result = fit.kfold(3, seed=1)
    others = np.array([y[result.folds != fold].sum() for fold in result.folds])
    np.testing.assert_allclose(result.elpd_i, stats.nbinom.logpmf(y, others, 20 / 21), atol=0.05)
    assert result.elpd == fit.kfold(3, seed=1).elpd


def test_a_fold_that_lacks_a_level_or_a_category_is_named():
    with pytest.warns(pg.GLMWarning, match=r"'f\[a\]'.*'f\[b\]'.*'f\[c\]'"):
        assert np.isfinite(fitted_example("negbinomial").kfold(3, seed=1, group="f").elpd)
    with pytest.warns(pg.GLMWarning, match=r"'y\[mid\]'"):
        fitted_example("categorical").kfold(3, seed=1, group="y")


def test_compare():
    fits = kline_fits()
    table = pg.compare(fits)
    pointwise = pd.DataFrame({name: fits[name].loo().elpd_i.to_numpy() for name in table.index})
    assert list(table.index) == ["m10.11", "m10.12", "m10.14"]
    assert list(table.columns) == ["elpd", "se", "p", "elpd_diff", "dse", "weight"]
    np.testing.assert_allclose(table["elpd"], pointwise.sum())
    differences = pointwise.sub(pointwise["m10.11"], axis=0)
    np.testing.assert_allclose(table["elpd_diff"], differences.sum(), atol=1e-12)
    np.testing.assert_allclose(table["dse"], np.sqrt(10 * differences.var()))

    def score(weights):
        return np.log(np.exp(pointwise) @ weights).sum()

    best = optimize.minimize(lambda x: -score(special.softmax(x)), np.zeros(3))
    assert score(table["weight"].to_numpy()) == pytest.approx(-best.fun, abs=1e-3)
    assert list(pg.compare(list(fits.values())).index) == [
        "kline.additive",
        "kline.population",
        "kline.intercept",
    ]
    assert pg.compare([fits["m10.11"]])["weight"].item() == 1


def test_stacking_survives_very_low_densities():
    pointwise = np.array([[-1000.0, -2000, -1000], [-3000, -1000, -4000]])
    np.testing.assert_allclose(stacking_weights(pointwise), [2 / 3, 1 / 3], atol=1e-3)


def test_compare_by_kfold_shares_the_folds():
    fit = fitted("basketball.binomial")
    other = fit.model.update("p(y, n) ~ 1").fit(seed=1)
    assert pg.compare({"weight": fit, "none": other}, "kfold", k=3).index[0] == "weight"
    with pytest.raises(pg.ModelError, match="folds were split differently"):
        pg.compare([fit.kfold(3, seed=1), other.kfold(3, seed=2)])
    with pytest.raises(pg.ModelError, match="different criteria"):
        pg.compare([fit.loo(), other.waic()])


def incomparable():
    model = example("gaussian")
    counts = example("negbinomial")
    sorted_rows = counts.data.assign(y=np.arange(80) // 40)
    shuffled = pd.concat([sorted_rows[:40][::-1], sorted_rows[40:]])
    yield (
        "different outcomes",
        fitted_example("gaussian"),
        model.update("log(y) ~ x + f").fit(seed=1),
    )
    yield "different rows: 504 and 28", fitted("m10.3"), fitted("m10.5")
    yield "different rows", fitted_example("gaussian"), model.fit(model.data[::-1], seed=1)
    yield (
        "the index and 'x'",
        *(counts.update(family="poisson").fit(x, seed=1) for x in (sorted_rows, shuffled)),
    )
    yield (
        "probability mass.*density",
        fitted_example("negbinomial"),
        counts.update(family="gaussian").fit(seed=1),
    )


def test_other_outcomes_or_rows_are_refused():
    for reason, *fits in incomparable():
        for call in (pg.compare, lambda fits: pg.average(fits, weights=[1, 1])):
            with pytest.raises(pg.ModelError, match=reason):
                call(fits)


def test_a_new_index_or_new_units_are_not_other_rows():
    data = kline.additive.data
    for changed in (data.set_index("culture"), data.assign(log_pop=data["log_pop"] / 2)):
        assert len(pg.compare([fitted("m10.11"), kline.population.fit(changed, seed=1)])) == 2


def test_average():
    fits, new = kline_fits(), {"log_pop": [12.0], "contact_high": [1]}
    mixed = pg.average(fits, new, weights={"m10.14": 1, "m10.11": 3, "m10.12": 0}, seed=1)
    assert mixed.dims == ("chain", "draw", "obs")
    shares = [np.isin(mixed.round(9), fit.expected(new).round(9)).mean() for fit in fits.values()]
    assert shares == [0.75, 0, 0.25]
    weights = pg.average(fits, weights="loo", seed=1).attrs["weights"]
    np.testing.assert_allclose(
        list(weights.values()), special.softmax([x.loo().elpd for x in fits.values()])
    )
    assert pg.average(fits, seed=1).attrs["weights"] == pytest.approx(
        pg.compare(fits)["weight"].to_dict()
    )
    assert pg.average(fits, kind="predict", seed=1, draws=100).dtype == np.int64
    for bad in ([1, 1], [1, -1, 1], {"other": 1}, "stakcing"):
        with pytest.raises(pg.ModelError, match="weights"):
            pg.average(fits, weights=bad)


def test_average_lines_up_categories():
    ordinal = fitted_example("cumulative")
    nominal = ordinal.model.update(family="categorical").fit(
        ordinal.data.astype({"y": str}), seed=1
    )
    mixed = pg.average([ordinal, nominal], weights=[0, 1], seed=1).mean(["chain", "draw"])
    np.testing.assert_allclose(
        mixed, nominal.expected().mean(["chain", "draw"]).sel(category=["low", "mid", "high"])
    )


def test_criteria_and_checks_never_hold_draws_by_rows():
    fit = example("poisson", "x", size=1500, priors={"x": Normal(0, 1)}).fit(seed=1)
    fitted("m10.15").loo()  # Tracing the imports would take most of the time.
    tracemalloc.start()
    fit.loo(), fit.waic(), fit.check(), fit.residuals("quantile")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 4000 * 1500 / 2


def test_rows_that_dropna_made_different_are_refused():
    data = example("bernoulli").data.assign(y=np.arange(80) // 40, v=lambda d: d["x"])
    data.loc[:9, "u"], data.loc[10:19, "v"] = np.nan, np.nan
    with pytest.warns(pg.GLMWarning, match="Dropped 10"):
        fits = [pg.GLM(f"y ~ {x}", family="bernoulli").fit(data, dropna=True, seed=1) for x in "uv"]
    with pytest.raises(pg.ModelError, match="different rows"):
        pg.compare(fits)


def test_average_lines_up_two_labels_in_opposite_orders():
    answers = ["yes"] * 45 + ["no"] * 5
    fits = [
        pg.GLM("y ~ 1", family="bernoulli").fit({"y": pd.Categorical(answers, order)}, seed=1)
        for order in (["no", "yes"], ["yes", "no"])
    ]
    assert pg.average(fits, weights=[1, 1], seed=1).mean() == pytest.approx(0.89, abs=0.02)


def test_weighted_rows_are_compared_as_their_copies_are():
    rng = np.random.default_rng(1)
    x = rng.normal(size=40)
    data = pd.DataFrame({"x": x, "y": rng.normal(0.5 * x), "copies": rng.integers(1, 6, 40)})
    slopes = {"flat": 0.0, "steep": 1.0}
    fits = {
        name: made_up(
            pg.GLM("y | weights(copies) ~ x", family="gaussian", data=data),
            {"Intercept": 0, "x": slope, "sigma": 1},
            spread=0,
            draws=200,
        )
        for name, slope in slopes.items()
    }
    table = pg.compare(fits)

    rows = data.loc[data.index.repeat(data["copies"])]
    flat, steep = (stats.norm(b * rows["x"]).logpdf(rows["y"]) for b in slopes.values())
    assert table["dse"].max() == pytest.approx(np.sqrt(len(rows)) * np.std(flat - steep), rel=0.01)
    best = optimize.minimize_scalar(
        lambda share: -np.log(share * np.exp(flat) + (1 - share) * np.exp(steep)).sum(),
        bounds=(0, 1),
    )
    assert table["weight"]["flat"] == pytest.approx(best.x, abs=0.01)
