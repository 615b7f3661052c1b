"""Every entry, at default settings, against brms or rstanarm."""

from dataclasses import astuple

import numpy as np
import pytest
from helpers import ENTRIES, REFERENCE, by_chain, fitted, mcse, quantile_errors, reference_inflation

import pymc_glms as pg

ROUNDING = 5e-7
QUANTILES = {"lower": 0.025, "median": 0.5, "upper": 0.975}


def test_the_catalogue_has_every_reference_entry():
    assert set(REFERENCE) <= set(ENTRIES)


@pytest.mark.parametrize("name", REFERENCE)
def test_entry_is_defined_as_in_the_reference(name):
    model, reference = pg.get_model(name), REFERENCE[name]
    assert list(model.formulas) == reference["formulas"]
    assert (model.family, model.center) == (reference["family"], reference.get("center", True))
    assert model.link == reference.get("link", pg.families.get(model.family).link(None).name)
    assert {key: str(prior) for key, prior in model.priors.items()} == reference["priors"]
    assert all(isinstance(x, float) for prior in model.priors.values() for x in astuple(prior))
    assert len(model.data) == reference["n"]
    if reference["label"]:
        assert pg.get_model(reference["label"]) is model


@pytest.mark.parametrize("name", ENTRIES)
def test_entry_is_sound_and_agrees_with_stan(name):
    fit = fitted(name)
    summary, diagnostics = fit.summary(), fit.diagnostics()
    assert diagnostics.ok
    assert diagnostics.divergences == 0
    assert (summary["r_hat"] < 1.01).all()
    assert (summary["ess_bulk"] > 400).all()
    assert len(fit.draws()) == 4000
    if name not in REFERENCE:
        return
    reference = REFERENCE[name]
    assert set(summary.index) == set(reference["posterior"])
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
