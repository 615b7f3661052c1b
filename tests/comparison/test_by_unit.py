"""Splitting a unit's follow-up into rows changes no score, once id() says whose rows they are."""

import numpy as np
import pandas as pd
import pytest
from made_up import made_up
from numpy.testing import assert_allclose

import pymc_glms as pg
from pymc_glms.comparison.joint_effects import integrable

_rng = np.random.default_rng(1)
WHOLE = pd.DataFrame(
    {
        "id": range(40),
        "x": np.arange(40) % 2,
        "start": 0.0,
        "stop": _rng.weibull(1.5, 40) * 2,
        "event": _rng.binomial(1, 0.7, 40),
        "copies": _rng.integers(1, 3, 40),
    }
)
_long = WHOLE["stop"] > 1
SPLIT = pd.concat(
    [WHOLE[~_long], WHOLE[_long].assign(stop=1.0, event=0), WHOLE[_long].assign(start=1.0)]
).sample(frac=1, random_state=1, ignore_index=True)


def model_of(data, additions="| id(id)", right="x"):
    return pg.GLM(f"Surv(start, stop, event) {additions} ~ {right}", family="weibull", data=data)


@pytest.mark.parametrize("additions", ["| id(id)", "| id(id) + weights(copies)"])
@pytest.mark.parametrize("score", ["loo", "waic"])
def test_loo_and_waic(additions, score):
    fits = (made_up(model_of(x, additions), {"shape": 1.5}, 0.02, 200) for x in (WHOLE, SPLIT))
    options = {"repair": False} if score == "loo" else {}
    whole, split = (getattr(fit, score)(**options) for fit in fits)
    assert_allclose(split.elpd_i, whole.elpd_i)
    assert split.se == pytest.approx(whole.se)


@pytest.mark.slow
def test_folds_hold_whole_units():
    whole, split = (model_of(x).fit(seed=1).kfold(3, seed=1, stratify="x") for x in (WHOLE, SPLIT))
    assert np.array_equal(split.folds, whole.folds[SPLIT["id"]])
    assert_allclose(split.elpd_i, whole.elpd_i, atol=0.1)  # A unit's Monte Carlo error is 0.02.


def test_other_questions_are_refused(no_compiling):
    by_unit, by_row = (made_up(model_of(SPLIT, x)) for x in ("| id(id)", ""))
    with pytest.raises(pg.ModelError, match=r"id\(\)"):
        pg.compare([by_unit, by_row])
    for options in ({"group": "start"}, {"folds": SPLIT["event"]}):
        with pytest.raises(pg.ModelError, match="whole units"):
            by_unit.kfold(2, **options)


def test_a_units_own_frailty_is_integrated_out():
    found = []
    for data in (WHOLE, SPLIT):
        posterior = made_up(model_of(data, right="x + (1 | id)"), {"shape": 1.5}).record.draws
        kind, groupings = integrable(posterior)
        found.append(kind(posterior, groupings).logp(np.arange(40), np.ones(40)))
    assert_allclose(*found, atol=1e-3)
