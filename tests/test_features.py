"""A feature is done when it works everywhere. Each one here goes the whole way."""

import warnings

import numpy as np
import pandas as pd
import pytest
from features import FEATURES
from helpers import assert_typesets, flat, log_density, run_code, some_draws

import pymc_glms as pg


@pytest.mark.parametrize("model", FEATURES.values(), ids=FEATURES)
def test_a_feature_works_everywhere(model, tmp_path):
    fit, data = model.fit(seed=1), model.data
    outcome = fit.record.outcome
    assert fit.diagnostics().ok

    # Other units of a predictor leave the predictions alone. The horseshoe is not free of units.
    if "slopes" not in model.priors:
        moved = model.fit(data.assign(x=2000 + 1e3 * data["x"]), seed=1)
        ours, theirs = pg.summarize(fit.expected()), pg.summarize(moved.expected())
        assert (abs(ours["median"] - theirs["median"]) < 0.2 * ours["sd"]).all()

    new = data.iloc[[7, 3]]
    np.testing.assert_allclose(fit.expected(new), fit.expected()[:, :, [7, 3]])
    np.testing.assert_allclose(fit.log_likelihood(new), fit.log_likelihood()[:, :, [7, 3]])
    assert fit.predict(new.drop(columns=["y", "c"]), seed=1).shape == (4, 1000, 2)
    per_trial = outcome.per_trial(flat(fit.expected()))
    averaged = np.average(per_trial, axis=1, weights=outcome.weights)
    np.testing.assert_allclose(flat(fit.average_prediction(summary=False)), averaged)
    assert np.isfinite(fit.average_effect("x")).all(axis=None)
    assert np.isfinite(fit.sensitivity()[["prior", "likelihood"]]).all(axis=None)

    assert np.isfinite(fit.check(by="f").drop(columns="ok")).all(axis=None)
    for name in (*outcome.plots, "intervals", "pareto_k"):
        assert getattr(pg.plots, name)(fit).axes[0].has_data()
    assert pg.plots.effects(fit, "x").axes[0].has_data()
    loo = fit.loo()
    with warnings.catch_warnings(action="ignore", category=pg.GLMWarning):
        assert abs(fit.kfold(4, seed=1).elpd - loo.elpd) < 0.06 * outcome.weights.sum() + loo.p
        assert pg.calibrate(model, 3, seed=1).counts["failed"] == 0
    simulated = model.simulate(fit.summary()["mean"], seed=1)
    assert len(model.prior_summary(simulated)) >= len(fit.summary())

    draws = some_draws(fit)
    np.testing.assert_allclose(
        log_density(run_code(model), draws), log_density(model.build(), draws), rtol=1e-8
    )
    assert_typesets(model.latex())
    try:
        model.to_bambi().build()
    except pg.ModelError as error:
        assert str(error).startswith("Bambi has no")

    fit.save(tmp_path / "fit.nc")
    loaded = pg.load_fit(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.summary(), fit.summary())
    assert loaded.predict(new, seed=1).equals(fit.predict(new, seed=1))
