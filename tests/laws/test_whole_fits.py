"""What needs a sampler: the laws on real posteriors, and every tool that refits or draws a fit."""

import warnings

import numpy as np
import pandas as pd
import pytest
from cases import for_cases, made_up_fit
from helpers import assert_same_means, by_chain, example

import pymc_glms as pg


def has_default_scales(case):
    return not case.has("horseshoe", "R2", "non-linear", "mi(") and not case.can_escape


@for_cases(has_default_scales, quick=1, most=3)
def test_a_model_goes_the_whole_way(case):
    case = case.with_default_priors().without("s(", "parameter ~ s", "(0 + x")
    if case.family.support.lower == -np.inf:
        case = case.without("trunc")  # These bounds would leave such a mean free to fall far.
    model, table = case.model, case.table
    fit = model.fit(seed=1)
    assert fit.diagnostics().ok

    # Where x is not centred, a shift changes the priors, but never enough to decide the answer.
    if not case.has("0"):
        moved = model.fit(table.assign(x=2000 + 1e3 * table["x"]), seed=1)
        ours, theirs = (
            pg.summarize(x.expected() if case.has_mean else x.parameter("mu")) for x in (fit, moved)
        )
        assert (abs(ours["median"] - theirs["median"]) < 0.2 * ours["sd"]).all()

    assert fit.check(by="f")["p"].between(0, 1).all()
    for name in (*fit.record.outcome.plots, "intervals", "pareto_k"):
        assert getattr(pg.plots, name)(fit).axes[0].has_data()
    with warnings.catch_warnings(action="ignore", category=pg.GLMWarning):
        assert (
            pg.plots.effects(fit, "x", parameter=None if case.has_mean else "mu").axes[0].has_data()
        )
        assert pg.calibrate(model, 3, seed=1).counts["failed"] == 0
    simulated = model.simulate(fit.summary()["mean"], seed=1)
    assert len(model.prior_summary(simulated)) >= len(fit.summary())


@for_cases(quick=0, most=20)
def test_bambi_builds_the_model_or_says_what_it_lacks(case):
    try:
        translated = case.model.to_bambi()
    except pg.ModelError as error:
        assert str(error).startswith("Bambi has no")
    else:
        translated.build()


def test_a_curve_is_held_at_no_bound_where_some_rows_have_none():
    table = example("gamma").data.assign(most=lambda x: np.where(x["u"] > 0, 2 * x["y"], np.inf))
    fit = made_up_fit(pg.GLM("y | trunc(ub = most) ~ x", family="gamma", data=table))
    held, chosen = (pg.plots.effects(fit, "x", at=at) for at in ({}, {"most": 1e100}))
    np.testing.assert_allclose(*(x.axes[0].lines[0].get_ydata() for x in (held, chosen)))


@pytest.mark.filterwarnings("ignore::pymc_glms.GLMWarning")
def test_folds_of_weighted_rows_score_as_their_copies_do():
    levels = [f"level {at}" for at in range(40)]
    table = pd.DataFrame({"f": 2 * levels, "y": np.repeat([0, 1], 40), "w": 20})
    weighted = pg.GLM("y | weights(w) ~ 0 + f", family="bernoulli").fit(table, seed=1)
    copies = table.loc[table.index.repeat(20)].reset_index(drop=True)
    loo = pg.GLM("y ~ 0 + f", family="bernoulli").fit(copies, seed=1).loo()
    # A score within the sample is higher by p, or 40. The split adds an error of about 3.
    assert abs(weighted.kfold(10, seed=1).elpd - loo.elpd) < loo.p / 2


@pytest.mark.parametrize("family", ["gaussian", pytest.param("poisson", marks=pytest.mark.slow)])
def test_with_nothing_missing_mi_gives_the_plain_slopes(family):
    plain, imputing = (example(family, f"{x} + f", size=300).fit(seed=1) for x in ("u", "mi(u)"))
    assert_same_means(
        {name: by_chain(plain, name) for name in ("u", "f[b]")},
        {"u": by_chain(imputing, "mi(u)"), "f[b]": by_chain(imputing, "f[b]")},
    )
