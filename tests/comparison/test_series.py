"""Folds and LOO where some model's rows depend on each other."""

import numpy as np
import pandas as pd
import pytest
from made_up import made_up
from scipy import stats

import pymc_glms as pg
from pymc_glms.comparison.joint_effects import integrable
from pymc_glms.priors import Constant, Normal

_rng = np.random.default_rng(1)
DATA = pd.DataFrame({"g": np.repeat(range(12), 6), "t": np.tile(range(6), 12)})
DATA = DATA.assign(y=_rng.normal(0, 1.5, 12)[DATA["g"]] + _rng.normal(size=72))
DATA = DATA.sample(frac=1, random_state=1, ignore_index=True)
SAME = np.equal.outer(*[DATA["g"].to_numpy()] * 2)
AR = SAME * 0.5 ** abs(np.subtract.outer(*[DATA["t"].to_numpy()] * 2)) / 0.75
# Each model's own parameters, which are all fixed, and the covariance that they give.
KNOWN = {
    "ar(t, g)": ({"ar": 0.5}, AR),
    "(1 | g)": ({"sd": 1.5}, 1.5**2 * SAME + np.eye(72)),
    "(1 | g) + ar(t, g)": ({"sd": 1.5, "ar": 0.5}, 1.5**2 * SAME + AR),
}


def fit_of(right, family="gaussian", **more):
    values = {"sigma": 1} | KNOWN[right][0] | more
    priors = {name: Constant(value) for name, value in values.items()}
    priors["Intercept"] = Normal(0, 1e-7)
    return pg.GLM(f"y ~ {right}", family=family, priors=priors).fit(DATA, seed=1)


@pytest.mark.slow
def test_every_model_is_scored_by_the_joint_density_of_each_series():
    fits = {right: fit_of(right) for right in KNOWN}
    table = pg.compare(fits | {"t": fit_of("(1 | g)", "student", nu=1e6)}, "kfold", k=2, seed=1)
    exact = {x: stats.multivariate_normal.logpdf(DATA["y"], cov=KNOWN[x][1]) for x in KNOWN}
    assert table["elpd"][list(KNOWN)].to_dict() == pytest.approx(exact)
    # Its effects are drawn. About a fifth of 4,000 draws count, in each of twelve series.
    assert table["elpd"]["t"] == pytest.approx(exact["(1 | g)"], abs=4 * np.sqrt(12 / 800))

    series, rows = (fits[x].kfold(2, seed=1, group="g") for x in ("ar(t, g)", "(1 | g)"))
    with pytest.raises(pg.ModelError, match="different questions"):
        pg.compare([series, rows])
    mixed = pg.compare({"ar": series, "groups": fits["(1 | g)"]}, "kfold", k=2, seed=1, group="g")
    assert mixed["elpd"]["groups"] == pytest.approx(exact["(1 | g)"])


@pytest.mark.slow
def test_an_outlier_in_a_series_is_repaired():
    """With only the mean unknown, the rows are jointly normal."""
    data = DATA.assign(y=DATA["y"] / 2, x=1.0 * (DATA.index == 0))
    priors = {"x": Normal(0, 5), "sigma": Constant(1), "ar": Constant(0.5)}
    result = (
        pg.GLM("y ~ 0 + x + ar(t, g)", family="gaussian", priors=priors).fit(data, seed=1).loo()
    )
    precision = np.linalg.inv(AR + 25 * np.diag(data["x"]))
    exact = stats.norm.logpdf(
        precision[0] @ data["y"] / precision[0, 0], scale=precision[0, 0] ** -0.5
    )
    repair = result.repairs.loc[0]
    assert repair["method"] == "bridge sampling"
    assert abs(repair["elpd"] - exact) < 4 * repair["mcse"]


def test_a_series_own_group_effects_are_integrated_out():
    model = pg.GLM("y ~ 0 + (1 | g) + ar(t, g)", family="gaussian", data=DATA)
    posterior = made_up(model, {"sigma": 1, "ar": 0.5, "sd_g_Intercept": 1.5}, 0).record.draws
    (kind, groupings), rows = integrable(posterior), np.array([3, 20, 50])
    precision = np.linalg.inv(KNOWN["(1 | g) + ar(t, g)"][1])
    own = np.diag(precision)
    exact = stats.norm.logpdf(precision @ DATA["y"] / own, scale=own**-0.5)
    assert kind(posterior, groupings).logp(rows, np.ones(3))[0] == pytest.approx(exact[rows])
