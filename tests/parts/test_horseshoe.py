"""The horseshoe's default scales, and brms's."""

import numpy as np
import pandas as pd
import pytest
from helpers import problem_of

import pymc_glms as pg
from pymc_glms.priors import Horseshoe, InverseGamma, Normal

SHRUNK = {"slopes": Horseshoe()}


def two_of_twenty(unit):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(100, 20))).add_prefix("x")
    return data.assign(y=unit * (data["x0"] - 0.6 * data["x1"] + rng.normal(size=100)))


def test_strong_slopes_escape_in_any_units():
    data = two_of_twenty(1000)
    data["x1"] /= 1e4
    best = np.linalg.lstsq(data[["x0", "x1"]].assign(one=1), data["y"])[0][:2]
    fit = pg.GLM("y ~ .", family="gaussian", priors=SHRUNK).fit(data, seed=1)
    found = fit.summary().loc[["x0", "x1"]]
    assert (abs(found["mean"] - best) < found["sd"]).all()
    assert (found["sd"] < abs(best) / 3).all()


@pytest.mark.parametrize(
    ("formulas", "link", "power"),
    [(["y ~ a + b"], None, 1), (["y ~ a + b", "sigma ~ 1"], None, 1), (["y ~ a + b"], "log", 0)],
)
def test_the_prior_of_the_slopes_follows_the_units(formulas, link, power):
    def sds(data, unit):
        """With sigma at `unit`, and every other scale at its prior's median."""
        problem = problem_of(pg.GLM(*formulas, family="gaussian", link=link, priors=SHRUNK), data)
        values, layout = np.zeros(problem.layout.size), problem.layout
        for at, prior in layout.scalar_priors.items():
            values[at] = unit if layout.names[at] == "sigma" else prior.quantile(0.5, "positive")
        return next(x for x in problem.parts if hasattr(x, "slab")).scales(values)

    data = pd.DataFrame(np.random.default_rng(0).gamma(3, size=(50, 3)), columns=["y", "a", "b"])
    changed = sds(data * [1e3, 1e-2, 7], 1e3)
    np.testing.assert_allclose(changed * [1e-2, 7] / 1e3**power, sds(data, 1.0))


def test_a_given_slab_is_in_the_units_of_the_slopes_and_is_named_where_it_wins():
    model = pg.GLM("y ~ .", family="gaussian", priors={"slopes": Horseshoe(scale_slab=2)})
    layout = problem_of(model, two_of_twenty(1e5)).layout
    assert layout.priors[layout.names.index("horseshoe_slab")] == InverseGamma(2, 8)
    with pytest.warns(pg.GLMWarning, match=r"slab is \d+ standard errors away under Horseshoe"):
        model.fit(two_of_twenty(1e5), seed=1)


def test_without_the_outcome_only_an_identity_link_needs_the_slab():
    priors, data = SHRUNK | {"Intercept": Normal(0, 1)}, two_of_twenty(1).drop(columns="y")
    pg.GLM("y ~ x0 + x1", family="poisson", priors=priors).prior_predictive(data)
    with pytest.raises(pg.DataError, match="scaled to the outcome"):
        pg.GLM(
            "y ~ x0 + x1", family="gaussian", priors=priors | {"sigma": Normal(0, 1)}
        ).prior_predictive(data)


@pytest.mark.slow
def test_cutpoints_are_reported_for_the_shrunk_slopes():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(10, 1, (2, 600))
    data = {"x": x, "noise": noise, "y": np.digitize(2 * x + rng.logistic(size=600), [19, 21])}
    fit = pg.GLM("y ~ x + noise", family="cumulative", priors=SHRUNK).fit(data, seed=1)
    found = fit.summary()
    assert (abs(found["mean"] - [2, 0, 19, 21]) < 4 * found["sd"]).all()
