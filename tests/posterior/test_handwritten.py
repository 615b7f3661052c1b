"""Any PyMC model gets the checks, plots, comparison and report of our own fits."""

from functools import cache

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from helpers import example, fitted, fitted_example, flat, run_code
from scipy import stats

import pymc_glms as pg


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
    with pytest.warns(pg.GLMWarning, match="hand-written model's LOO is not repaired"):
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
