"""Every entry, at default settings, against brms or rstanarm."""

import numpy as np
import pytest
from helpers import ENTRIES, REFERENCE, by_chain, fitted, mcse, quantile_errors, reference_inflation
from scipy import special, stats

import pymc_glms as pg

ROUNDING = 5e-7
QUANTILES = {"lower": 0.025, "median": 0.5, "upper": 0.975}


def test_every_entry_has_an_outside_reference():
    assert set(ENTRIES) >= set(REFERENCE)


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


@pytest.mark.slow
@pytest.mark.parametrize("name", REFERENCE)
def test_entry_is_sound_and_agrees_with_stan(name):
    fit = fitted(name)
    summary, diagnostics = fit.summary(), fit.diagnostics()
    assert diagnostics.ok
    assert diagnostics.divergences == 0
    assert (summary["r_hat"] < 1.01).all()
    assert (summary["ess_bulk"] > 400).all()
    assert len(fit.draws()) == 4000
    reference = REFERENCE[name]
    if "smooth_columns" in reference:
        assert_same_smooth(fit, reference)
        return
    # A hand-written model's summary has its group effects too.
    assert {x for x in summary.index if not x.startswith(("k[", "level["))} == set(
        reference["posterior"]
    )
    for parameter, theirs in reference["posterior"].items():
        ours, draws = summary.loc[parameter], by_chain(fit, parameter)
        error = np.hypot(mcse(draws), theirs["mcse"])
        assert abs(ours["mean"] - theirs["mean"]) < 4 * error + ROUNDING, parameter
        inflation = error / mcse(draws)
        error = inflation * mcse(draws, method="sd")
        assert abs(ours["sd"] - theirs["sd"]) < 4 * error + ROUNDING, parameter
        for column, prob in QUANTILES.items():
            assert ours[column] == pytest.approx(np.quantile(draws, prob))
            errors = quantile_errors(draws, prob, theirs[column], ROUNDING)
            assert errors < 4 * inflation, (parameter, column)

    if medians := reference.get("median_expected_first_5_rows"):
        expected = fit.expected(fit.data.head(5)).to_numpy()
        inflation = reference_inflation(name, 4000, diagnostics.min_ess)
        for cell, theirs in np.ndenumerate(medians):
            errors = quantile_errors(expected[:, :, *cell], 0.5, theirs, ROUNDING)
            assert errors < 4 * inflation, cell


def assert_same_smooth(fit, reference):
    """Our basis is not brms's, so the curves need only be close."""
    curve = reference["curve"]
    ours = fit.expected(curve["grid"]).median(["chain", "draw"])
    assert (abs(ours - curve["median"]) < 0.75 * np.array(curve["sd"])).all()
    assert abs(fit.loo().elpd - reference["elpd_psis_loo"]) < 2
    for parameter, theirs in reference["posterior"].items():
        assert abs(fit.summary().loc[parameter, "mean"] - theirs["mean"]) < 0.75 * theirs["sd"]


def test_the_choice_among_incomes_against_quadrature():
    fit, slope = fitted("careers.income"), np.linspace(-1, 2, 3001)
    counts = fit.data["career"].value_counts().sort_index().to_numpy()
    log_shares = special.log_softmax(np.outer(slope, [1, 2, 3]), axis=1)
    weights = special.softmax(log_shares @ counts + stats.norm.logpdf(slope, 0, 5))
    mean, draws = weights @ slope, by_chain(fit, "income")
    assert fit.diagnostics().ok
    assert abs(draws.mean() - mean) < 4 * mcse(draws)
    assert abs(draws.std() - np.sqrt(weights @ (slope - mean) ** 2)) < 4 * mcse(draws, method="sd")
