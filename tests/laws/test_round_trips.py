"""Law 5. A fit gives its own answers by way of PyMC, of its source, of ArviZ and of a file."""

import warnings

import arviz_stats
import pandas as pd
from answers import QUESTIONS, answer, assert_same_answers
from cases import SERIES, for_cases
from densities import source_of
from given_draws import fit_with
from numpy.testing import assert_allclose

import pymc_glms as pg


@for_cases(quick=5, most=20)
def test_by_way_of_pymc(case):
    # In the built model, a row is given the one before it, and given its predictor's true value.
    case = case.without(*SERIES, "mi(")
    own = pg.from_pymc(case.built, case.fit.idata, case.fit.data)
    names = ["expected", "log_likelihood", "waic", "loo", "residuals"]
    assert_same_answers(case.fit, own, names if case.has_mean else names[1:])


@for_cases(lambda case: not case.has("cox"), quick=2, most=12)  # PyMC has no such distribution.
def test_by_way_of_its_source_as_a_pymc_model(case):
    # The source of each of these ends in a pm.Potential, or gives a row the one before it.
    case = case.without(*SERIES, "mi(", "weights", "cens", "trunc")
    fit, new = case.fit, case.table.iloc[[9, 3]].assign(x=[0.1, 0.9])
    draws = {name: x.to_numpy() for name, x in fit.idata.posterior.data_vars.items()}
    own = fit_with(source_of(case.model), case.table, **draws)
    for rows in (None, new):
        # Plain PyMC takes a chance from 1, so it loses the digits of a very small one.
        theirs, ours = (x.log_likelihood(rows).clip(min=-20) for x in (own, fit))
        assert (ours > -20).mean() > 0.5
        assert_allclose(theirs, ours, rtol=1e-6)
    if "pm.CustomDist" not in case.model.code():  # PyMC knows no mean for one of those.
        assert_same_answers(fit, own, ["expected", "residuals"])
        assert_allclose(own.expected(new), fit.expected(new), rtol=1e-6, atol=1e-12)


@for_cases(quick=12, most=40)
def test_by_way_of_arviz(case):
    fit = case.with_default_priors().fit  # ArviZ refuses a row that only a Constant describes.
    tree = fit.to_arviz(predictive=not case.has("cens"))
    with warnings.catch_warnings(action="ignore"):  # Made-up draws have high Pareto k.
        theirs = arviz_stats.loo(tree, reff=1.0)
    assert_allclose([theirs.elpd, theirs.se, theirs.p], answer(fit, "loo"), rtol=1e-3)


@for_cases(quick=5, most=20)
def test_by_way_of_a_file(case, tmp_path):
    case.fit.save(tmp_path / "fit.nc")
    loaded = pg.load_fit(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.summary(), case.fit.summary())
    assert loaded.model.code() == case.model.code()
    assert_same_answers(case.fit, loaded, QUESTIONS, rtol=1e-12)
