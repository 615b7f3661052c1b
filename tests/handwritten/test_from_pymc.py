"""Any PyMC model gets the checks, plots, comparison and report of our own fits."""

import warnings
from functools import cache

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from given_draws import trace
from helpers import example, fitted, fitted_example, flat, plausible_values, problem_of, run_code
from scipy import stats

import pymc_glms as pg
from pymc_glms.checks.statistics import check_table
from pymc_glms.posterior.datatree import to_datatree
from pymc_glms.posterior.predict import Posterior


@cache
def saturating():
    data = pg.load_dataset("kline")
    with pm.Model() as model:
        most, half = pm.LogNormal("most", 4, 1), pm.LogNormal("half", 7, 2)
        people = data["population"].to_numpy()
        pm.Poisson("total_tools", most * people / (half + people), observed=data["total_tools"])
        idata = pm.sample(
            chains=4, cores=1, random_seed=1, nuts_sampler="pymc", quiet=True, progressbar=False
        )
    return pg.from_pymc(model, idata, data)


def test_its_summary_likelihood_and_predictions():
    own = saturating()
    theirs = az.summary(own.idata, round_to="none")
    np.testing.assert_allclose(
        own.summary()[["mean", "r_hat"]], theirs[["mean", "r_hat"]], rtol=1e-6
    )
    most, half = own.draws().to_numpy().T[..., None]
    mu = most * own.data["population"].to_numpy() / (half + own.data["population"].to_numpy())
    np.testing.assert_allclose(
        flat(own.log_likelihood()), stats.poisson.logpmf(own.data["total_tools"], mu)
    )
    assert (
        abs((flat(own.predict(seed=1)) - mu).mean(axis=0)) < 4 * np.sqrt(mu.mean(axis=0) / 4000)
    ).all()
    assert own.diagnostics().ok
    assert any(name.startswith("trend[") for name in own.check().index)


def test_it_stands_beside_our_fits(tmp_path):
    fits = {"saturating": saturating(), "power law": fitted("kline.population")}
    with pytest.warns(pg.GLMWarning, match="LOO is unreliable"):
        assert set(pg.compare(fits).index) == set(fits)
        assert "written in PyMC" in pg.report(fits, tmp_path / "report.html").read_text()
    assert len(pg.plots.ppc_density(fits).axes) == 2
    checks = [name for name in pg.plots.__all__ if name.startswith("ppc_")]
    for name in [*checks, "residuals", "trace", "pairs", "intervals", "pareto_k"]:
        assert getattr(pg.plots, name)(saturating()).axes[0].has_data()
    with pytest.raises(pg.ModelError, match="different rows"):
        pg.compare([saturating(), fitted("m10.15")])
    with pytest.raises(pg.ModelError, match=r"probability mass.*density"):
        pg.compare(
            [saturating(), pg.GLM("total_tools ~ 1", family="gaussian", data="kline").fit(seed=1)]
        )


@pytest.mark.parametrize(
    "family", ["binomial", "cumulative", "multinomial", "hurdle_gamma", "bernoulli", "censored"]
)
def test_our_own_source_comes_back_as_the_same_model(family):
    fit = (
        example("weibull", after="cens(c)").fit(seed=1)
        if family == "censored"
        else fitted_example(family)
    )
    own = pg.from_pymc(run_code(fit.model), fit.idata, fit.data)
    np.testing.assert_allclose(own.log_likelihood(), fit.log_likelihood(), rtol=1e-6, atol=1e-8)
    with warnings.catch_warnings():  # A row's k may be near the limit, and only `fit` can refit it.
        warnings.filterwarnings("ignore", "LOO is unreliable")
        assert pg.compare([own, fit])["elpd_diff"].abs().max() < 0.3
    ours, theirs = fit.check(by="f")["p"], own.check(by="f")["p"]
    # These rows need no moments. Each p is a share of 4,000 replicates.
    both = pd.concat([ours, theirs], axis=1, join="inner").filter(regex="mean|share", axis=0)
    if family == "cumulative":  # PyMC knows the categories by position alone.
        both = np.column_stack([p.filter(like="share") for p in (ours, theirs)])
    assert len(both) >= 3
    np.testing.assert_allclose(*np.transpose(np.array(both)), atol=4 * 0.5 * np.sqrt(2 / 4000))
    assert getattr(pg.plots, own.record.outcome.plots[0])(own).axes[0].has_data()


def test_what_it_cannot_take():
    with pm.Model() as model:
        pm.Normal("a")
    with pytest.raises(pg.ModelError, match="exactly one observed"):
        pg.from_pymc(model, saturating().idata)
    with pytest.raises(pg.DataError, match="no draws of 'most'"):
        pg.from_pymc(saturating().model, fitted("m10.15").idata)
    with pytest.raises(pg.DataError, match="has 3 rows"):
        pg.from_pymc(saturating().model, saturating().idata, {"a": [1, 2, 3]})


@pytest.mark.parametrize(
    ("family", "after"),
    [
        ("weibull", "cens(c) + trunc(lb = 0.01) + weights(w)"),
        ("poisson", "cens(c) + trunc(ub = 30)"),
        ("binomial", "weights(w)"),
        ("sratio", "weights(w)"),
        ("multinomial", ""),
    ],
)
def test_a_built_model_gives_the_fits_own_answers(family, after):
    model = example(family, "x + f + (1 | g)", after=after, size=40)
    problem = problem_of(model)
    values = plausible_values(model, 200).reshape(2, 100, -1)
    ours = Posterior(problem, values, model.data)
    own = pg.from_pymc(model.build(), to_datatree(problem, values, {}), model.data)
    theirs = ours.labelled(ours.rows(None), "logp"), ours.labelled(ours.rows(None), "mean")
    xr.testing.assert_allclose(own.log_likelihood(), theirs[0])
    xr.testing.assert_allclose(own.expected(), theirs[1])
    drawn = ours.labelled(ours.rows(None), "random", 1)
    (xr.testing.assert_allclose if family == "weibull" else xr.testing.assert_equal)(
        own.predict(seed=1), drawn
    )
    np.testing.assert_array_equal(own.record.outcome.weights, ours.outcome.weights)
    table = check_table(ours, 1)
    needs_formula = table.index.str.startswith("hazards[")
    pd.testing.assert_frame_equal(own.check(seed=1), table[~needs_formula])


@pytest.mark.parametrize("name", ["divorce.both_errors", "milk.imputed", "golf.geometry"])
def test_so_does_one_with_errors_gaps_or_a_curve(name):
    model = pg.get_model(name)
    ours = Posterior(problem_of(model), plausible_values(model)[None], model.data)
    own = pg.from_pymc(model.build(), to_datatree(ours.problem, ours.values, {}), model.data)
    xr.testing.assert_allclose(own.log_likelihood(), ours.labelled(ours.rows(None), "logp"))
    xr.testing.assert_allclose(own.expected(), ours.labelled(ours.rows(None), "mean"))


def test_a_built_series_has_no_likelihood_by_row():
    model = pg.get_model("unemployment.autoregressive")
    idata = to_datatree(problem_of(model), plausible_values(model)[None], {})
    with pytest.raises(pg.ModelError, match="formula's own fit"):
        pg.from_pymc(model.build(), idata).waic()


def line(x, y):
    with pm.Model() as model:
        slope = pm.Normal("slope", 0, 100)
        pm.Normal("y", slope * pm.Data("x", x), pm.HalfNormal("sigma"), observed=pm.Data("seen", y))
    return model


def test_a_later_change_to_the_model_or_its_draws_changes_nothing():
    rng = np.random.default_rng(0)
    x, y, slope = rng.normal(size=20), rng.normal(size=20), rng.normal(size=(2, 5))
    model, idata = line(x, y), trace(slope=slope.copy(), sigma=np.ones((2, 5)))
    own = pg.from_pymc(model, idata)
    pm.set_data({"x": np.zeros(3), "seen": np.zeros(3)}, model=model)
    idata["posterior"]["slope"].values[:] = 0
    wanted = stats.norm.logpdf(y, slope[..., None] * x)
    np.testing.assert_allclose(own.log_likelihood(), wanted)


@pytest.mark.parametrize("witness", ["constant_data", "observed_data", "lp", "deterministic"])
def test_draws_of_other_data_are_refused(witness):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 20))
    slope, sigma = rng.normal(size=(2, 5)), rng.uniform(1, 2, (2, 5))
    model, idata = line(x, y), trace(slope=slope, sigma=sigma)
    with model:
        pm.Deterministic("at_mean", model["slope"] * model["x"].mean())
    rows = stats.norm.logpdf(y, slope[..., None] * x, sigma[..., None]).sum(axis=-1)
    lp = rows + stats.norm.logpdf(slope, 0, 100) + stats.halfnorm.logpdf(sigma) + np.log(sigma)
    group, name, value = {
        "constant_data": ("constant_data", "x", ("row", x)),
        "observed_data": ("observed_data", "y", ("row", y)),
        "lp": ("sample_stats", "lp", (("chain", "draw"), lp)),
        "deterministic": ("posterior", "at_mean", (("chain", "draw"), slope * x.mean())),
    }[witness]
    idata[f"{group}/{name}"] = xr.DataArray(value[1], dims=value[0])
    np.testing.assert_allclose(pg.from_pymc(model, idata).log_likelihood().sum("obs"), rows)
    pm.set_data({"x": x + 1, "seen": y + 1}, model=model)
    with pytest.raises(pg.DataError, match="set_data"):
        pg.from_pymc(model, idata)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_bambis_uncentred_intercept_is_refused():
    bambi, rng = pytest.importorskip("bambi"), np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(10, 1, 50), "y": rng.normal(size=50)})
    for centres in (True, False):
        model = bambi.Model("y ~ x", data, center_predictors=centres)
        idata = model.fit(100, 100, chains=1, inference_method="pymc", progressbar=False)
        try:
            found = pg.from_pymc(model.backend.model, idata).log_likelihood()
        except pg.DataError:
            assert centres
            continue
        a, b, sigma = (
            idata.posterior[x].to_numpy()[..., None] for x in ("Intercept", "x", "sigma")
        )
        np.testing.assert_allclose(
            found, stats.norm.logpdf(data["y"], a + b * data["x"].to_numpy(), sigma)
        )


def test_a_potential_is_taken_for_likelihood_unless_it_is_called_a_prior():
    rate, times = np.random.default_rng(0).gamma(20, 0.05, (4, 50)), np.array([0.5, 2, 1])

    def own(name):
        with pm.Model() as model:
            pm.Potential(name, -8 * pm.Gamma("rate", 1, 1))
            pm.Exponential("t", model["rate"], observed=times)
        return pg.from_pymc(model, trace(rate=rate))

    fit = own("censored")
    assert fit.summary().loc["rate", "mean"] == pytest.approx(rate.mean())
    for method in (fit.loo, fit.waic, fit.check, fit.predict, fit.expected, fit.log_likelihood):
        with pytest.raises(pg.ModelError, match="'censored' may hold part of the likelihood"):
            method()
    wanted = stats.expon.logpdf(times, scale=1 / rate[..., None])
    np.testing.assert_allclose(own("rate_prior").log_likelihood(), wanted)


def test_the_trend_check_of_a_right_model_is_not_extreme():
    """Each p lies about a half, since the data set the means."""
    rng, groups, found = np.random.default_rng(0), np.repeat(np.arange(5), 30), []
    for _ in range(5):
        data = pd.DataFrame({"g": np.array(list("abcde"))[groups], "y": rng.normal(groups)})
        with pm.Model() as model:
            pm.Normal("y", pm.Flat("a", shape=5)[groups], 1, observed=data["y"])
        a = np.bincount(groups, data["y"]) / 30 + rng.normal(size=(4, 250, 5)) / np.sqrt(30)
        found.append(pg.from_pymc(model, trace(a=a), data).check().loc["trend[g]", "p"])
    # The data's statistic and the replicate's are both chi-squared with five degrees of freedom.
    np.testing.assert_allclose(found, 0.5, atol=4 * 0.5 / np.sqrt(1000))


def test_four_or_more_is_our_more_than_three():
    counts = np.random.default_rng(0).poisson(3, 40)
    with pm.Model() as model:
        dist = pm.Poisson.dist(pm.math.exp(pm.Flat("a")))
        pm.Censored("y", dist, lower=None, upper=4, observed=np.minimum(counts, 4))

    def ours(limit):
        data = {"y": np.minimum(counts, limit), "c": counts >= 4}
        return pg.GLM("y | cens(c) ~ 1", family="poisson", data=data).fit(seed=1)

    twin = ours(3)
    own = pg.from_pymc(model, trace(a=twin.draws().to_numpy().reshape(4, -1)))
    np.testing.assert_allclose(pg.compare([own, twin], "waic")["elpd_diff"], 0, atol=1e-8)
    with pytest.raises(pg.ModelError, match="cannot be compared"):
        pg.compare([own, ours(4)])


def test_a_constant_deterministic_is_sound():
    with pm.Model() as model:
        pm.Deterministic("one", pm.math.ones(2))
        pm.Normal("y", pm.Normal("a"), observed=[0.1, 0.2, 0.3])
    own = pg.from_pymc(model, trace(a=np.random.default_rng(0).normal(size=(4, 1000))))
    assert own.summary().loc["one[1]", "mean"] == 1
    assert own.diagnostics().ok


@pytest.mark.parametrize("distribution", [pm.Normal, pm.Logistic])
def test_a_column_of_outcomes_is_a_vector(distribution):
    y, a = np.random.default_rng(0).normal(size=(2, 1, 6))

    def own(observed):
        with pm.Model() as model:
            distribution("y", pm.Flat("a") + observed / 2, 1, observed=observed)
        return pg.from_pymc(model, trace(a=a))

    column, vector = own(y.T), own(y[0])
    xr.testing.assert_allclose(column.log_likelihood(), vector.log_likelihood())
    np.testing.assert_allclose(column.expected(), a[..., None] + y / 2)
    np.testing.assert_array_equal(column.record.outcome.y, y[0])


@pytest.mark.filterwarnings("ignore:The `pymc.dims` module is experimental")
def test_one_multivariate_observation_and_named_tensors_are_refused():
    import pymc.dims

    idata = trace(a=np.random.default_rng(0).normal(size=(4, 100)))
    with pm.Model() as model:
        pm.MvNormal("y", pm.Normal("a") * np.ones(5), np.eye(5) + 0.5, observed=np.arange(5.0))
    with pytest.raises(pg.ModelError, match="one multivariate observation"):
        pg.from_pymc(model, idata).loo()
    with pm.Model(coords={"obs": range(3)}) as model:
        seen = xr.DataArray([1.0, 2, 3], dims="obs")
        pymc.dims.Normal("y", pymc.dims.Normal("a"), 1, observed=seen, dims="obs")
    with pytest.raises(pg.ModelError, match=r"pymc\.dims"):
        pg.from_pymc(model, idata)
