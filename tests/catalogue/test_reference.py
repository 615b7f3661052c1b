"""Every entry, at default settings, against an exact posterior or Stan's.

`REFERENCE` holds those from brms and rstanarm, and `POSTERIORS` those of tests/references.
"""

import numpy as np
import pytest
from entry_fits import entry_fit
from helpers import ENTRIES, REFERENCE, by_chain, mcse, quantile_errors, reference_inflation
from references.make import read_posteriors
from scipy import stats

import pymc_glms as pg
from pymc_glms.api.registry import find_entry

POSTERIORS = read_posteriors()
EVERY = REFERENCE | POSTERIORS
ROUNDING = 5e-7
QUANTILES = {"lower": 0.025, "median": 0.5, "upper": 0.975}

# Each parameter has its mean, its sd and three quantiles compared. By Bonferroni's inequality, a
# catalogue that is right passes all of them 99 times in 100, however large it grows.
COMPARISONS = sum(
    5 * len(x["posterior"]) + np.size(x.get("median_expected_first_5_rows", []))
    for x in EVERY.values()
)
LIMIT = stats.norm.isf(0.01 / COMPARISONS / 2)


def test_every_entry_has_an_outside_reference():
    assert set(ENTRIES) == set(EVERY)


@pytest.mark.parametrize("name", REFERENCE)
def test_entry_is_defined_as_in_the_reference(name):
    model, reference = pg.get_model(name), REFERENCE[name]
    assert len(model.data) == reference["n"]
    if reference["label"]:
        assert pg.get_model(reference["label"]) is model
    if isinstance(model, pg.PyMCModel):  # Its reference describes it in words.
        return
    assert list(model.formulas) == reference["formulas"]
    assert (model.family, model.center) == (reference["family"], reference.get("center", True))
    assert model.link == reference.get("link", pg.families.get(model.family).link(None).name)
    theirs = {
        key: eval(text.replace(", autoscale=TRUE", ""), vars(pg.priors).copy())
        for key, text in reference["priors"].items()
    }
    if "curve" in reference and "sds" in theirs:  # Those priors are for the scale of brms's basis.
        theirs = {key: x for key, x in theirs.items() if key != "sds" and key in model.priors}
    assert model.priors == theirs
    assert model.prior_summary().query("source == 'default'").index.str.contains(r"s\(").all()


@pytest.mark.parametrize("name", [x for x in POSTERIORS if "priors" in POSTERIORS[x]])
def test_priors_follow_rstanarms_rule(name):
    """Weak priors hardly move a posterior, so only this would find a slip in one."""
    ours, theirs = pg.get_model(name).priors, POSTERIORS[name]["priors"]
    assert ours.keys() == theirs.keys()
    for key, text in theirs.items():
        right = eval(text, vars(pg.priors).copy())
        assert ours[key].arguments == pytest.approx(right.arguments, rel=0.005)


@pytest.mark.slow
@pytest.mark.parametrize("name", EVERY)
def test_entry_has_its_verdict_and_agrees_with_its_reference(name):
    fit, reference = entry_fit(name), EVERY[name]
    assert len(fit.data) == reference["n"]
    assert_verdict(fit, find_entry(name).trouble)
    if "smooth_columns" in reference:
        assert_same_smooth(fit, reference)
        return
    summary = fit.summary()
    if fit.diagnostics().divergences:  # As it is meant to. Its tails cannot be trusted.
        for parameter, theirs in reference["posterior"].items():
            errors = quantile_errors(by_chain(fit, parameter), 0.5, theirs["median"], ROUNDING)
            assert errors < LIMIT, parameter
        return
    if reference["fitted_with"] == "partial likelihood":  # Ours is a full one, so only close.
        for parameter, theirs in reference["posterior"].items():
            assert abs(summary.loc[parameter, "mean"] - theirs["mean"]) < 0.25 * theirs["sd"]
            error = mcse(by_chain(fit, parameter), method="sd")
            assert abs(summary.loc[parameter, "sd"] - theirs["sd"]) < LIMIT * error
        return
    if isinstance(fit.model, pg.GLM):  # A hand-written model's summary has its group effects too.
        assert set(summary.query("lower < upper").index) == set(reference["posterior"])
    for parameter, theirs in reference["posterior"].items():
        ours, draws = summary.loc[parameter], by_chain(fit, parameter)
        error = np.hypot(mcse(draws), theirs["mcse"])
        assert abs(ours["mean"] - theirs["mean"]) < LIMIT * error + ROUNDING, parameter
        inflation = error / mcse(draws)
        error = inflation * mcse(draws, method="sd")
        assert abs(ours["sd"] - theirs["sd"]) < LIMIT * error + ROUNDING, parameter
        for column, prob in QUANTILES.items():
            assert ours[column] == pytest.approx(np.quantile(draws, prob))
            errors = quantile_errors(draws, prob, theirs[column], ROUNDING)
            assert errors < LIMIT * inflation, (parameter, column)

    if medians := reference.get("median_expected_first_5_rows"):
        expected = fit.expected(fit.data.head(5)).to_numpy()
        inflation = reference_inflation(name, 4000, fit.diagnostics().min_ess)
        for cell, theirs in np.ndenumerate(medians):
            errors = quantile_errors(expected[:, :, *cell], 0.5, theirs, ROUNDING)
            assert errors < LIMIT * inflation, cell


def assert_verdict(fit, trouble):
    """Sound, or else unsound in the one way that the entry says."""
    found = fit.diagnostics()
    assert len(fit.draws()) == 4000
    assert found.ok == (not trouble), found
    # The largest of hundreds of R-hats is higher by chance, which the verdict allows for.
    agree = found.max_r_hat < 1.01 or (found.ok and len(fit.summary()) > 500)
    mixes = agree and not found.divergences and found.min_ess > 400
    assert mixes == (trouble != "poor sampling"), found
    words = {"prior conflict": "prior", "incomplete imputation": "lacks"}
    assert words.get(trouble, "") in found.advice


def assert_same_smooth(fit, reference):
    """Our basis is not brms's, so the curves need only be close."""
    curve = reference["curve"]
    ours = fit.expected(curve["grid"]).median(["chain", "draw"])
    assert (abs(ours - curve["median"]) < 0.75 * np.array(curve["sd"])).all()
    assert abs(fit.loo().elpd - reference["elpd_psis_loo"]) < 2
    for parameter, theirs in reference["posterior"].items():
        assert abs(fit.summary().loc[parameter, "mean"] - theirs["mean"]) < 0.75 * theirs["sd"]
