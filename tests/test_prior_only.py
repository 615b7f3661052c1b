"""Fits whose draws are the priors', and the other draws that cannot be scored."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy import optimize, stats

import pymc_glms as pg
from pymc_glms.priors import Exponential, Flat, Normal

DATA = pd.DataFrame({"x": np.linspace(-1, 1, 12), "y": 100 + np.arange(12.0) % 5})
PRIORS = {"Intercept": Normal(1, 2), "x": Normal(3, 0.5), "sigma": Exponential(1)}


def build(data):
    with pm.Model() as model:
        mu = pm.Normal("Intercept", 1, 2) + pm.Normal("x", 3, 0.5) * data["x"].to_numpy()
        pm.Normal("y", mu, pm.Exponential("sigma", 1), observed=data["y"])
    return model


MODELS = [pg.GLM("y ~ x", family="gaussian", priors=PRIORS), pg.PyMCModel(build)]


@pytest.fixture(scope="module", params=MODELS, ids=["formula", "hand-written"])
def before(request):
    return request.param.fit(DATA, prior_only=True, seed=1)


def test_the_answers_are_the_priors(before):
    assert before.diagnostics().ok and "priors only" in repr(before)
    line = before.expected({"x": [4]}).to_numpy().ravel()
    assert stats.kstest(line, stats.norm(13, np.sqrt(8)).cdf).pvalue > 0.001
    assert before.average_effect("x")["mean"].item() == pytest.approx(3, abs=4 * 0.5 / 4000**0.5)
    assert not before.check().loc["mean", "ok"]


def test_the_priors_cannot_be_scored_even_after_loading(before, tmp_path):
    before.save(tmp_path / "fit.nc")
    model = before.model if isinstance(before.model, pg.PyMCModel) else None
    loaded = pg.load_fit(tmp_path / "fit.nc", model)
    xr.testing.assert_allclose(loaded.expected(), before.expected())
    for score in (loaded.loo, loaded.waic, loaded.kfold, lambda: pg.compare([loaded, before])):
        with pytest.raises(pg.ModelError, match="without prior_only"):
            score()


def test_arviz_gets_no_likelihood_that_it_should_not_score():
    tables = [DATA, DATA.assign(x=DATA["x"] ** 3)]
    for fit in (
        MODELS[0].fit(DATA, prior_only=True),
        MODELS[0].update(priors=None).fit(tables, seed=1),
    ):
        assert "log_likelihood" not in fit.to_arviz(draws=80)


def test_a_flat_prior_has_no_draws():
    with pytest.raises(pg.ModelError, match="flat priors"):
        MODELS[0].update(priors={"x": Flat()}).fit(DATA, prior_only=True)


def test_highest_density_intervals(before):
    # That of an exponential starts at zero. The standard error of its end is 0.047.
    ends = before.summary(0.9, interval="hdi").loc["sigma", ["lower", "upper"]]
    assert ends["lower"] < 0.005 and ends["upper"] == pytest.approx(np.log(10), abs=0.19)
    law = stats.gamma(3)
    start = optimize.brentq(lambda p: law.pdf(law.ppf(p)) - law.pdf(law.ppf(p + 0.8)), 1e-6, 0.19)
    table = pg.summarize(law.ppf(np.linspace(0, 1, 20001)[1:-1]), 0.8, interval="hdi")
    assert table.iloc[0, -2:].tolist() == pytest.approx(law.ppf([start, start + 0.8]), abs=0.01)
    with pytest.raises(pg.ModelError, match="'hdi'"):
        before.summary(interval="hpdi")
