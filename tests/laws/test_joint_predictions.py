"""Law 10. New groups and new series have the stated covariance, and average to the population.

The fits are of the priors alone, so that every draw has a covariance of its own, and strong
correlations of either sign occur.
"""

from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from cases import MATRICES
from helpers import flat
from made_up import made_up
from numpy.testing import assert_allclose
from scipy import linalg, special, stats

import pymc_glms as pg
from pymc_glms.priors import LKJ, Gamma, Normal, Uniform

DRAWS = 1000
_rng = np.random.default_rng(0)
FITTED = pd.DataFrame(
    {
        "y": np.arange(24) % 2,
        "x": _rng.normal(1, 1, 24),
        "u": _rng.normal(size=24),
        "g": np.repeat(list("abcd"), 6),
        "h": list("pqr") * 8,
        "t": np.tile(range(6), 4),
        "kin": list("pnm") * 8,
    }
)
# Two new groups, whose rows are out of order and leave gaps in time.
NEW = pd.DataFrame(
    {
        "x": [-1.0, 0.5, 2, 1, -0.5, 1.5],
        "u": [1.0, -1, 0.3, 0, 2, -1.5],
        "g": list("mnmmnn"),
        "h": list("vvwvww"),
        "t": [1, 0, 0, 4, 2, 3],
        "kin": list("qoqmoq"),  # One is fitted, and over the priors' draws it is like the others.
    }
)
PRIORS = {"Intercept": Normal(0, 0.5), "slopes": Normal(0, 0.3)}
OF_GROUPS = {"sd_g_Intercept": Gamma(8, 10), "sd": Gamma(8, 16)}
CORRELATED, OF_SERIES = OF_GROUPS | {"cor": LKJ(1)}, {"ar": Uniform(-0.5, 0.9)}
OF_PROCESS = {"sdgp": Gamma(8, 8), "lscale": Gamma(4, 4)}


def together(*columns):
    codes = NEW.groupby(list(columns)).ngroup().to_numpy()
    return codes[:, None] == codes


def between_kin(matrix):
    return MATRICES[matrix].loc[NEW["kin"], NEW["kin"]].to_numpy()


def of_effects(draws, group, *names, relatedness=None):
    """``Z S Z'`` within each level, or times the levels' relatedness, as (draw, row, row)."""
    design = NEW.assign(Intercept=1.0)[list(names)].to_numpy()
    scaled = draws[[f"sd_{group}_{name}" for name in names]].to_numpy()[:, None] * design
    correlations = np.tile(np.eye(len(names)), (len(draws), 1, 1))
    for i, j in zip(*np.triu_indices(len(names), 1), strict=True):
        pair = draws.get(f"cor_{group}_{names[i]}_{names[j]}", 0)
        correlations[:, i, j] = correlations[:, j, i] = pair
    shared = together(*group.split(":")) if relatedness is None else relatedness
    return shared * (scaled @ correlations @ scaled.mT)


def of_process(draws, name, distances, kernel):
    sd, length = (draws[f"{x}_gp({name})"].to_numpy()[:, None, None] for x in ("sdgp", "lscale"))
    return sd**2 * kernel(distances / length)


def of_series(draws):
    ar, times = draws["ar"].to_numpy()[:, None, None], NEW["t"].to_numpy()
    return together("g") * ar ** abs(times[:, None] - times) / (1 - ar**2)


def of_visits(draws):
    correlations = np.tile(np.eye(6), (len(draws), 1, 1))
    for i, j in zip(*np.triu_indices(6, 1), strict=True):
        correlations[:, i, j] = correlations[:, j, i] = draws[f"cortime[{i}, {j}]"]
    times = NEW["t"].to_numpy()
    return together("g") * correlations[:, times[:, None], times]


# Terms, their priors, and the covariance that they give the linear predictor of the new rows.
EFFECTS = {
    "(1 + x + u | g)": (CORRELATED, lambda draws: of_effects(draws, "g", "Intercept", "x", "u")),
    "(1 + x || g) + (1 | h) + (1 | g:h)": (
        OF_GROUPS,
        lambda draws: (
            of_effects(draws, "g", "Intercept", "x")
            + of_effects(draws, "h", "Intercept")
            + of_effects(draws, "g:h", "Intercept")
        ),
    ),
    "(1 + x | gr(kin, cov = A))": (
        {"sd": Gamma(8, 10), "cor": LKJ(1)},
        lambda draws: of_effects(draws, "kin", "Intercept", "x", relatedness=between_kin("A")),
    ),
    'gp(kin, distance = D, cov = "exponential")': (
        OF_PROCESS,
        lambda draws: of_process(draws, "kin", between_kin("D"), lambda d: np.exp(-d)),
    ),
}
# A process over a column has no groups to average over.
_APART = abs(np.subtract.outer(*2 * [NEW["u"].to_numpy()]))
TERMS = EFFECTS | {
    "gp(u)": (
        OF_PROCESS,
        lambda draws: of_process(draws, "u", _APART, lambda d: np.exp(-d * d / 2)),
    )
}
# The same for the residuals, over sigma squared.
RESIDUALS = {"ar(t, g)": (OF_SERIES, of_series), "unstr(t, g)": ({}, of_visits)}


@cache
def fit_of(family, effects, residuals=None):
    priors = PRIORS | {"sigma": Gamma(8, 16)} if family == "gaussian" else dict(PRIORS)
    priors |= (TERMS[effects][0] if effects else {}) | RESIDUALS.get(residuals, [{}])[0]
    right = " + ".join(filter(None, ["x", effects, residuals]))
    matrices = {name: x for name, x in MATRICES.items() if f"= {name}" in right}
    model = pg.GLM(f"y ~ {right}", family=family, priors=priors, matrices=matrices)
    return model.fit(FITTED, prior_only=True, chains=2, draws=DRAWS // 2, seed=1)


def assert_normal(deviations, covariances):
    """Each draw's deviations, whitened by its own covariance, are independent standard normals."""
    scores = np.linalg.solve(np.linalg.cholesky(covariances), deviations[..., None])[..., 0]
    assert abs(scores.mean(axis=0)).max() < 4.5 / DRAWS**0.5
    identity = np.eye(scores.shape[1])
    errors = (scores.T @ scores / DRAWS - identity) / np.sqrt(1 + identity)
    assert abs(errors).max() < 4.5 / DRAWS**0.5
    assert stats.kstest(scores.ravel(), "norm").pvalue > 1e-5


@pytest.mark.parametrize(
    ("effects", "residuals"),
    [
        pytest.param(*pair, marks=[pytest.mark.slow] * all(pair))
        for pair in product([None, *TERMS], [None, *RESIDUALS])
    ],
)
def test_new_outcomes_have_the_stated_covariance(effects, residuals):
    fit = fit_of("gaussian", effects, residuals)
    draws = fit.draws()
    noise = RESIDUALS[residuals][1](draws) if residuals else np.eye(len(NEW))
    covariances = draws["sigma"].to_numpy()[:, None, None] ** 2 * noise
    covariances += TERMS[effects][1](draws) if effects else 0
    means = draws[["Intercept"]].to_numpy() + draws[["x"]].to_numpy() * NEW["x"].to_numpy()
    assert_normal(flat(fit.predict(NEW, seed=1)) - means, covariances)


def test_a_new_group_has_one_set_of_effects_in_all_formulas():
    priors = {"Intercept": Normal(0, 1), "sigma_Intercept": Normal(0, 1), "cor": LKJ(1)}
    formulas = "y ~ (1 | p | g)", "sigma ~ (1 | p | g)"
    model = pg.GLM(*formulas, family="gaussian", priors=priors | OF_GROUPS)
    fit = model.fit(FITTED, prior_only=True, chains=2, draws=DRAWS // 2, seed=1)
    draws, names = fit.draws(), ["Intercept", "sigma_Intercept"]
    mu, sigma = (flat(fit.parameter(name, NEW[:1], seed=1)) for name in ("mu", "sigma"))
    sds = draws[[f"sd_g_{name}" for name in names]].to_numpy()
    cor = draws["cor_g_Intercept_sigma_Intercept"].to_numpy()[:, None, None]
    covariances = sds[:, None] * sds[..., None] * np.where(np.eye(2), 1, cor)
    assert_normal(np.hstack([mu, np.log(sigma)]) - draws[names].to_numpy(), covariances)


@pytest.mark.parametrize("effects", EFFECTS)
@pytest.mark.parametrize(("family", "mean"), [("poisson", np.exp), ("bernoulli", special.expit)])
def test_new_groups_average_to_the_population(effects, family, mean):
    fit = fit_of(family, effects)
    draws, (nodes, weights) = fit.draws(), np.polynomial.hermite_e.hermegauss(80)
    eta = draws[["Intercept"]].to_numpy() + draws[["x"]].to_numpy() * NEW["x"].to_numpy()
    sds = np.sqrt(np.diagonal(EFFECTS[effects][1](draws), axis1=1, axis2=2))
    exact = mean(eta[..., None] + sds[..., None] * nodes) @ weights / weights.sum()
    assert_allclose(flat(fit.expected(NEW, groups="population")), exact, rtol=1e-4)
    if family == "bernoulli":  # Its draws are bounded, so their own sd is a safe measure of error.
        misses = flat(fit.expected(NEW, seed=1)) - exact
        assert np.all(abs(misses.mean(axis=0)) < 4.5 * misses.std(axis=0) / DRAWS**0.5)


def test_a_forecast_allows_for_known_errors_that_hide_the_series():
    table = pd.DataFrame({"t": [0, 1, 2], "y": [1.0, -2, 3], "s": [4.0, 3, 0.1]})
    model = pg.GLM("y | se(s, sigma = TRUE) ~ ar(t)", family="gaussian", data=table[:2])
    fit = made_up(model, {"Intercept": 0, "sigma": 0.4, "ar": 0.95}, spread=0, draws=DRAWS // 2)
    whole = 0.4**2 / (1 - 0.95**2) * linalg.toeplitz(0.95 ** table["t"]) + np.diag(table["s"] ** 2)
    slopes = np.linalg.solve(whole[:2, :2], whole[:2, 2])
    deviations = flat(fit.forecast(table[2:], seed=1)) - slopes @ table["y"][:2]
    assert_normal(deviations, [[whole[2, 2] - slopes @ whole[:2, 2]]])
