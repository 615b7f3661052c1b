"""Known errors, missing and mismeasured predictors, imputed tables and correlated residuals."""

import numpy as np
import pandas as pd
import pytest
from helpers import by_chain, flat, mcse
from made_up import columns_of, made_up
from scipy import special, stats

import pymc_glms as pg
from pymc_glms.priors import Constant, Flat


def gaussian(*formulas, **keywords):
    return pg.GLM(*formulas, family="gaussian", **keywords)


def test_known_errors_give_the_weighted_mean():
    data = pg.load_dataset("schools")
    fit = gaussian("effect | se(error) ~ 1", priors={"Intercept": Flat()}).fit(data, seed=1)
    mean, precision = by_chain(fit, "Intercept"), 1 / data["error"] ** 2
    assert fit.summary().index.tolist() == ["Intercept"]
    assert abs(mean.mean() - np.average(data["effect"], weights=precision)) < 4 * mcse(mean)
    assert abs(mean.std() - precision.sum() ** -0.5) < 4 * mcse(mean, method="sd")
    assert fit.expected({"school": ["I"]}).shape == (4, 1000, 1)
    with pytest.raises(pg.DataError, match="needs its standard error"):
        fit.predict({"school": ["I"]})


def with_gaps(size, seed=1):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=size)
    true = rng.normal(2000 + 30 * z, 40)
    gaps = np.arange(size) % 2 == 0
    x = np.where(gaps, np.nan, true)
    return pd.DataFrame({"z": z, "x": x, "true": true, "eta": (true - 2000) / 50 - 0.5 * z}), rng


@pytest.mark.parametrize("family", ["gaussian", pytest.param("bernoulli", marks=pytest.mark.slow)])
def test_a_missing_predictor_is_integrated_out_and_imputed(family, tmp_path):
    data, rng = with_gaps(300)
    is_normal = family == "gaussian"
    data["y"] = (
        rng.normal(data["eta"], 0.3) if is_normal else rng.random(300) < special.expit(data["eta"])
    )
    fit = pg.GLM("y ~ mi(x) + z", family=family).fit(data, seed=1)
    slope, draws = fit.summary().loc["mi(x)"], fit.draws()
    assert set(draws) - {"sigma"} == {"Intercept", "z", "mi(x)", "x_Intercept", "x_z", "x_sigma"}
    assert abs(slope["mean"] - 0.02) < 4 * slope["sd"]

    # The first row lacks x. Its likelihood and its true value follow from a grid over x.
    row, scores = data.iloc[0], np.linspace(-7, 7, 1401)[:, None]
    grid = (draws["x_Intercept"] + draws["x_z"] * row["z"]).values + draws[
        "x_sigma"
    ].values * scores
    eta = (draws["Intercept"] + draws["z"] * row["z"]).values + draws["mi(x)"].values * grid
    mean = eta if is_normal else special.expit(eta)
    law = stats.norm(mean, draws["sigma"].values).pdf if is_normal else stats.bernoulli(mean).pmf
    prior = special.softmax(-(scores**2) / 2)
    joint = prior * law(row["y"])
    np.testing.assert_allclose(flat(fit.log_likelihood())[:, 0], np.log(joint.sum(0)), atol=1e-3)
    np.testing.assert_allclose(flat(fit.expected())[:, 0], (prior * mean).sum(0), atol=1e-3)
    imputed = fit.imputed("x")
    wanted = ((joint * grid).sum(0) / joint.sum(0)).mean()
    assert abs(imputed["mean"][0] - wanted) < 4 * imputed["sd"][0] / np.sqrt(1000)
    assert imputed["median"][1] == data["x"][1]
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(pg.load_fit(tmp_path / "fit.nc").imputed("x"), imputed)


def test_a_known_error_in_a_predictor_undoes_its_attenuation():
    data, rng = with_gaps(2000)
    data = data.assign(x=rng.normal(data["true"], 30), s=30, y=rng.normal(data["eta"], 0.3))
    naive = np.linalg.lstsq(data[["x", "z"]].assign(one=1), data["y"])[0][0]
    slope = gaussian("y ~ mi(x) + z", "x | mi(s) ~ z").fit(data, seed=1).summary().loc["mi(x)"]
    assert abs(slope["mean"] - 0.02) < 4 * slope["sd"] < abs(naive - 0.02)


def test_dropna_keeps_the_rows_that_lack_only_an_imputed_column():
    data, rng = with_gaps(40)
    data = data.assign(y=rng.normal(data["eta"])).assign(z=lambda x: x["z"].mask(x.index == 3))
    with pytest.warns(pg.GLMWarning, match="Dropped 1 of 40"):
        assert len(gaussian("y ~ mi(x) + z").fit(data, dropna=True, seed=1).data) == 39


def test_imputed_tables_pool_as_rubins_rules_say(tmp_path):
    data, rng = with_gaps(200)
    data["y"] = rng.normal(data["eta"])
    tables = [
        data.assign(x=data["x"].fillna(data["true"] + rng.normal(0, 40 * k, 200))) for k in range(3)
    ]
    model = gaussian("y ~ x", priors={"Intercept": Flat(), "x": Flat()})
    fit, fits = model.fit(tables, seed=1), [stats.linregress(x["x"], x["y"]) for x in tables]
    slopes, errors = np.array([(x.slope, x.stderr) for x in fits]).T
    found = fit.summary().loc["x"]
    assert abs(found["mean"] - slopes.mean()) < 4 * errors.max() / np.sqrt(4000)
    assert found["sd"] == pytest.approx(np.sqrt(np.mean(errors**2) + slopes.var()), rel=0.04)
    assert slopes.std() > errors.max()  # So R-hat over all the chains would be large.
    fit.save(tmp_path / "fit.nc")
    for each in (fit, pg.load_fit(tmp_path / "fit.nc")):
        assert each.diagnostics().ok
        with pytest.raises(pg.ModelError, match="pools 3 imputed tables"):
            each.loo()


@pytest.fixture(scope="module")
def imputations(tmp_path_factory):
    """Tables that differ widely, a fit to them, and the same fit as it loads."""
    data, rng = with_gaps(60)
    data["y"] = rng.normal(data["eta"])
    tables = [
        data.assign(
            x=data["x"].fillna(data["true"] + 50 * k),
            f=pd.Categorical(rng.choice(list("ab"), 60), list("ab")),
        )
        for k in range(3)
    ]
    fit, path = gaussian("y ~ x + z + f").fit(tables, seed=1), tmp_path_factory.mktemp("pooled")
    fit.save(path / "fit.nc")
    return tables, fit, pg.load_fit(path / "fit.nc")


@pytest.mark.slow
def test_the_model_of_a_pooled_fit_keeps_all_the_tables(imputations):
    tables, *fits = imputations
    smaller = gaussian("y ~ x + f").fit(tables, seed=1)
    for fit in fits:
        pd.testing.assert_frame_equal(fit.model.fit(seed=1).draws(), fits[0].draws())
        updated = fit.model.update("y ~ x + f")
        pd.testing.assert_frame_equal(updated.fit(seed=1).draws(), smaller.draws())
        pd.testing.assert_frame_equal(updated.prior_summary(), smaller.model.prior_summary())
    for alone in (updated.update(data=tables[1]).fit(seed=1), updated.fit(tables[1], seed=1)):
        assert len(alone.draws()) == len(alone.model.fit(seed=1).draws()) == 4000


def test_each_tables_draws_are_averaged_over_its_own_rows(imputations):
    tables, *fits = imputations
    x, z, b = (
        np.repeat([table.eval(column) for table in tables], 4000, axis=0)
        for column in ("x", "z", "f == 'b'")
    )
    for fit in fits:
        c = columns_of(fit)
        means = c["Intercept"] + c["x"] * x + c["z"] * z + c["f[b]"] * b
        explained = means.var(axis=1, ddof=1)
        for ours, exact in (
            (fit.average_prediction(summary=False), means.mean(axis=1)),
            (fit.average_prediction(by="f", summary=False).sel(f="b"), means.mean(axis=1, where=b)),
            (fit.survival(0, summary=False), stats.norm.sf(0, means, c["sigma"]).mean(axis=1)),
            (fit.r2(), explained / (explained + c["sigma"][:, 0] ** 2)),
        ):
            np.testing.assert_allclose(flat(ours).ravel(), exact, atol=1e-9)
    with pytest.raises(pg.DataError, match="differ in their values of 'x'"):
        fit.average_prediction(by="x")


def test_the_first_table_is_checked_with_its_own_draws(imputations):
    """With a free intercept, the replicates' means lie evenly about that of the data."""
    assert imputations[1].check(seed=1)["p"]["mean"] == pytest.approx(0.5, abs=0.05)


def test_fitted_rows_take_their_tables_draws_and_new_rows_take_all(imputations):
    (table, *_), *fits = imputations
    x, z, b, y = (table.eval(column).to_numpy() for column in ("x", "z", "f == 'b'", "y"))
    for fit in fits:
        c = columns_of(fit)
        means = c["Intercept"] + c["x"] * x + c["z"] * z + c["f[b]"] * b
        own, logp = means[:4000], stats.norm.logpdf(y, means, c["sigma"])
        for ours, exact in (
            (fit.expected(), own),
            (fit.parameter("mu"), own),
            (fit.log_likelihood(), logp[:4000]),
            (fit.expected(table), means),
            (fit.log_likelihood(table), logp),
            (fit.contrast(table, table.assign(x=0)), c["x"] * x),
        ):
            np.testing.assert_allclose(flat(ours), exact, atol=1e-9)
        np.testing.assert_allclose(fit.residuals("raw"), y - own.mean(axis=0), atol=1e-9)
    tree = fit.to_arviz(draws=120)
    assert tree["posterior"]["x"].shape == (12, 10)
    assert tree["posterior_predictive"]["y"].shape == (4, 10, 60)


@pytest.fixture(scope="module")
def panel():
    """Series with gaps, in no order, and the covariance of their residuals for some parameters."""
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"g": np.repeat(list("abcd"), 30), "t": np.tile(np.arange(1990, 2020), 4)})
    data = data.sample(90, random_state=1).assign(x=rng.normal(size=90)).reset_index(drop=True)
    same, apart = (
        data["g"].to_numpy(str)[:, None] == data["g"].to_numpy(str),
        abs(data["t"].values[:, None] - data["t"].values),
    )

    def covariance(ar, sigma):
        return np.asarray(same, dtype=float) * ar**apart * sigma**2 / (1 - ar**2)

    data["y"] = rng.multivariate_normal(3 + data["x"], covariance(0.7, 1))
    return data, covariance, gaussian("y ~ x + ar(t, g)").fit(data, seed=1)


def test_autoregression_has_the_posterior_of_the_multivariate_normal(panel):
    data, covariance, _ = panel
    priors = {"Intercept": Constant(3), "x": Constant(1), "sigma": Constant(1)}
    ar = by_chain(gaussian("y ~ x + ar(t, g)", priors=priors).fit(data, seed=1), "ar")
    grid = np.linspace(0.2, 0.97, 155)
    logps = [
        stats.multivariate_normal.logpdf(data["y"], 3 + data["x"], covariance(x, 1)) for x in grid
    ]
    assert abs(ar.mean() - special.softmax(logps) @ grid) < 4 * mcse(ar)


def test_a_rows_likelihood_is_given_all_the_others(panel):
    data, covariance, fit = panel
    draw = fit.draws().iloc[0]
    precision = np.linalg.inv(covariance(draw["ar"], draw["sigma"]))
    residuals = (
        precision @ (data["y"] - draw["Intercept"] - draw["x"] * data["x"]) / np.diag(precision)
    )
    wanted = stats.norm.logpdf(residuals, scale=np.diag(precision) ** -0.5)
    np.testing.assert_allclose(fit.log_likelihood()[0, 0], wanted)


def test_predictions_are_correlated_within_a_series(panel):
    fit, new = panel[2], {"g": ["a", "e", "a"], "t": [2032, 2031, 2030], "x": [0, 0, 0]}
    ar, sigma = (fit.draws()[name].values[:, None] for name in ("ar", "sigma"))
    scores = flat(fit.predict(new, seed=1) - fit.expected(new)) * np.sqrt(1 - ar**2) / sigma
    wanted = np.eye(3) + np.mean(ar**2) * np.array([[0, 0, 1], [0, 0, 0], [1, 0, 0]])
    np.testing.assert_allclose(np.cov(scores.T), wanted, atol=4 * np.sqrt(2 / 4000))


def test_folds_are_whole_series(panel):
    data, covariance, fit = panel
    result = fit.kfold(4, seed=1)
    assert (pd.Series(result.folds).groupby(data["g"]).nunique() == 1).all()
    at_truth = stats.multivariate_normal.logpdf(data["y"], 3 + data["x"], covariance(0.7, 1))
    assert abs(result.elpd - at_truth) < 8  # Four parameters cost about two, give or take three.
    with pytest.raises(pg.ModelError, match="whole series"):
        fit.kfold(group="t")


@pytest.mark.slow
def test_a_model_without_series_is_compared_on_whole_series_too(panel):
    data, _, fit = panel
    plain = gaussian("y ~ x").fit(data, seed=1)
    table = pg.compare({"plain": plain, "ar": fit}, "kfold", k=4, seed=1)
    by_series = plain.kfold(seed=1, folds=fit.kfold(4, seed=1).folds)
    assert table["elpd"]["plain"] == pytest.approx(by_series.elpd)


def test_folds_that_cannot_be_shared_are_refused_before_any_refit(panel, no_compiling):
    data = panel[0].assign(row=range(90), decade=lambda x: x["t"] // 10)
    plain, by_g, by_decade = (
        made_up(gaussian(f"y ~ x {term}", data=data))
        for term in ("", "+ ar(t, g)", "+ ar(row, decade)")
    )
    for others, options in (([by_g], {"group": "decade"}), ([by_g, by_decade], {})):
        with pytest.raises(pg.ModelError, match="whole series"):
            pg.compare([plain, *others], "kfold", k=3, **options)


TABLE = pd.DataFrame(
    {
        "y": [1.0, 2, 4, 3],
        "x": [1, None, 2, 4],
        "t": [1, 2, 2, 3],
        "s": [1, 1, -1, 1],
        "f": list("aabb"),
    }
)


@pytest.mark.parametrize(
    ("formulas", "data", "message"),
    [
        (["y ~ x"], TABLE, r"write mi\(x\).*imputed tables"),
        (["y | se(s) ~ 1"], TABLE, "'s' is -1.0 in row 2"),
        (["y | se(x) ~ 1"], TABLE, "'x' in row 1"),
        (["y | se(t) ~ 1", "sigma ~ f"], TABLE, "sigma = TRUE"),
        (["y ~ mi(f)"], TABLE, "'f' has labels"),
        (["y ~ mi(x)"], TABLE.assign(x=np.nan), "'x' has no values"),
        (["y ~ mi(x)", "x | mi(s) ~ 1"], TABLE, "'s' is -1.0 in row 2"),
        (["y ~ t", "x | mi() ~ t"], TABLE, r"no other has the term mi\(x\)"),
        (["y ~ me(x, s)"], TABLE, r"x \| mi\(s\)"),
        (["y ~ ar(t)"], TABLE, "repeats the time 2 in rows 1, 2"),
        (["y ~ ar(t, f)"], TABLE.assign(t=[1, 2, 3, 3]), "where 'f' is 'b', in rows 2, 3"),
        (["y | weights(t) ~ ar(t)"], TABLE, "cannot go with weights"),
        (["y ~ t"], [TABLE, TABLE[1:]], "table 2 has 3"),
        (["y ~ t"], [TABLE, TABLE[::-1]], "same order"),
        (["y ~ f"], [TABLE, TABLE.assign(f=list("aabc"))], "'f' has 'c' in row 3 of table 2"),
        (["y ~ x"], [TABLE.fillna(0), TABLE], "In table 2: Missing"),
    ],
)
def test_refusals(formulas, data, message, no_compiling):
    with pytest.raises((pg.ModelError, pg.DataError), match=message):
        gaussian(*formulas).fit(data)
