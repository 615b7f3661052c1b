"""The sds of group terms, in the coordinates that suit each, against quadrature."""

import numpy as np
import pandas as pd
import pytest
from helpers import target_of

import pymc_glms as pg
from pymc_glms.engine import collapsed, softplus, standardise
from pymc_glms.priors import Constant, Flat, HalfNormal
from pymc_glms.sampling import driver, geometry, importance, pilots

PRIORS = {"Intercept": Flat(), "sigma": Constant(1), "sd": HalfNormal(5)}


def assert_has_quantiles(draws, ess, grid, log_density):
    weights = np.exp(log_density - log_density.max())
    below = (np.cumsum(weights) - weights / 2) / weights.sum()
    for share in (0.025, 0.25, 0.5, 0.975):
        found = (draws < np.interp(share, below, grid)).mean()
        assert abs(found - share) < 4 * np.sqrt(share * (1 - share) / ess)


def one_way(groups, sd, size=4):
    """The groups' means are normal, with a variance of ``sd**2 + 1 / size``."""
    rng, grid = np.random.default_rng(1), np.arange(0.0005, 20, 0.001)
    y = rng.normal(0, sd, (groups, 1)) + rng.normal(size=(groups, size))
    data = {"y": y.ravel(), "g": np.repeat(range(groups), size)}
    variance, squares = grid**2 + 1 / size, groups * y.mean(axis=1).var()
    log_density = -(groups - 1) / 2 * np.log(variance) - squares / variance / 2 - grid**2 / 50
    return pg.GLM("y ~ (1 | g)", family="gaussian", priors=PRIORS, data=data), grid, log_density


@pytest.mark.parametrize("groups", [100, 300], ids=["sampled", "integrated"])
def test_an_sd_near_zero_is_exact_and_mixes_faster_than_its_log(groups, monkeypatch):
    """The variance of the effects is under two standard errors from zero."""
    model, *exact = one_way(groups, 0.79 / groups**0.25)
    fit = model.fit(seed=1, retry=False)
    assert_has_quantiles(fit.draws()["sd_g_Intercept"], fit.diagnostics().min_ess_tail, *exact)
    monkeypatch.setattr(softplus, "WALL", np.inf)
    as_log = model.fit(seed=1, retry=False).summary()["ess_bulk"]
    assert fit.summary()["ess_bulk"]["sd_g_Intercept"] > 1.5 * as_log["sd_g_Intercept"]


def test_an_sd_with_a_long_right_tail_keeps_its_log():
    mode = geometry.around_mode(target_of(one_way(6, 1)[0]))
    assert mode.density.for_sampling(mode) is mode


def crossed():
    """Each of 400 people answers 6 of 150 questions."""
    rng, person = np.random.default_rng(1), np.repeat(range(400), 6)
    question = rng.integers(150, size=len(person))
    y = rng.normal(0, 2, 400)[person] + rng.normal(size=150)[question] + rng.normal(size=2400)
    data = pd.DataFrame({"y": y, "person": person, "question": question})
    priors = PRIORS | {"sd_person": Constant(2)}
    return pg.GLM("y ~ (1 | person) + (1 | question)", family="gaussian", priors=priors, data=data)


def test_crossed_effects_by_importance_sampling_are_exact(monkeypatch):
    """With all else integrated out, each eigenvector of the questions' information is apart."""
    monkeypatch.setattr(driver, "DEAR", 0)
    model, grid = crossed(), np.linspace(0.6, 1.5, 400)
    people, questions = (1.0 * pd.get_dummies(model.data[x]).values for x in ("person", "question"))
    others = np.column_stack([np.ones(len(people)), people])
    precision = others.T @ others + np.diag([0] + [1 / 4] * 400)
    left = questions - others @ np.linalg.solve(precision, others.T @ questions)
    information, basis = np.linalg.eigh(questions.T @ left)
    scores, variances = model.data["y"].values @ left @ basis, grid[:, None] ** 2
    given = 1 / (information + 1 / variances)
    log_density = (np.log(given / variances) + scores**2 * given).sum(axis=1) / 2 - grid**2 / 50

    fit = model.fit(seed=1)
    (attempt,), ess = fit.diagnostics().attempts, fit.diagnostics().min_ess
    assert "proposals" in attempt
    assert_has_quantiles(fit.draws()["sd_question_Intercept"], ess, grid, log_density)
    weights = np.exp(log_density - log_density.max())
    means = np.average(scores * given, axis=0, weights=weights) @ basis.T
    effects = fit.idata.posterior["r_question_Intercept"].values.reshape(-1, 150)
    assert np.abs((effects.mean(axis=0) - means) / effects.std(axis=0)).max() < 4.5 / np.sqrt(ess)


@pytest.mark.parametrize("without", ["MOST_CELLS", "LONGEST_STEP"])
def test_crossed_effects_need_their_correlations_and_a_centre_at_their_mass(without, monkeypatch):
    def effective_draws():
        ratios = importance.Proposal(mode, 0.1).draw(2000, np.random.default_rng(1))[1]
        weights = np.exp(ratios - ratios.max())
        return weights.sum() ** 2 / np.square(weights).sum()

    mode = geometry.around_mode(target_of(crossed().update(priors=None)))
    mode = mode.density.for_sampling(mode)
    usual = effective_draws()
    monkeypatch.setattr(importance, without, 0)
    assert usual > 2 * effective_draws()


def test_effects_stay_integrated_out_when_a_pilot_moves_the_centre():
    mode = geometry.around_mode(target_of(crossed().update(priors=None)))
    moved = pilots.around_mass(mode.density.for_sampling(mode)).target
    whole = moved.moved(centre=np.pad(moved.centre, (0, 400)))
    assert collapsed.first_entry(mode.density.problem, whole) == len(moved.centre)


@pytest.mark.filterwarnings("ignore:This fit is not sound")
def test_near_a_unit_root_the_intercepts_are_standardised_given_ar(monkeypatch):
    rng = np.random.default_rng(1)
    walks = rng.normal(0, 8, (30, 1)) + rng.normal(size=(30, 8)).cumsum(axis=1)
    data = {"y": walks.ravel(), "g": np.repeat(range(30), 8), "t": np.tile(range(8), 30)}
    model = pg.GLM("y ~ (1 | g) + ar(t, g)", family="gaussian", data=data)
    quick = model.fit(seed=1).diagnostics().attempts[0]
    monkeypatch.setattr(standardise, "_under_autoregression", lambda program, sigma, _: sigma)
    slow = model.fit(seed=1, retry=False).diagnostics()
    assert quick["min_ess"] > 3 * slow.min_ess
