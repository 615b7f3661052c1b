"""The keys of a saved file are a format of their own, and old files keep working."""

import dataclasses
import json
import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import FIXTURES

import pymc_glms as pg
from pymc_glms.design.columns import Column
from pymc_glms.storage import schema


def test_every_field_of_our_records_has_a_key():
    for kind, record in schema.classes().items():
        if record.__module__.startswith("pymc_glms."):
            listed = {entry.rpartition("=")[2] for entry in schema.KEYS[kind].split()}
            assert listed == {field.name for field in dataclasses.fields(record)}, kind


def test_a_field_can_be_renamed_or_added_without_touching_old_files(monkeypatch):
    @dataclasses.dataclass
    class Later:
        factors: tuple
        power: int = 1

    stored = schema.encode(Column(()))
    monkeypatch.setitem(schema._RECORDS, "column", Later)
    monkeypatch.setitem(schema.KEYS, "column", "pieces=factors power")
    assert schema.decode(stored) == Later((), 1)
    assert schema.encode(Later((), 2)) == stored | {"power": 2}


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    ["cs-of-a-sum", "fractional-weights", "shared-key", "collinear-term", "logged-interval"],
)
def test_a_fit_whose_model_is_now_refused_still_answers(name):
    fit = pg.load_fit(FIXTURES / "format-2" / f"{name}.nc")
    with warnings.catch_warnings(action="ignore", category=pg.GLMWarning):  # The draws are few.
        assert fit.model.formula in repr(fit)
        loo = fit.model.fit(draws=200, seed=1).loo(progress=False)
        folds = fit.kfold(3, seed=1, progress=False)
    assert folds.elpd == pytest.approx(loo.elpd, abs=loo.se)
    assert set(fit.model.prior_summary().index) >= set(fit.summary().index)


@pytest.mark.slow
@pytest.mark.parametrize("labels", [["a\udc80", "b", "c"], [2**53 + 1, 2**53, 0.5], [2**63, -1, 3]])
@pytest.mark.parametrize("formula", ["y ~ C(f)", "y ~ (1 | f)", "declared ~ y"])
def test_odd_labels_load_as_themselves(labels, formula, tmp_path):
    codes, levels = np.arange(60) % 3, pd.Index(labels, dtype=object)
    data = pd.DataFrame(
        {
            "y": codes + np.random.default_rng(0).normal(size=60),
            "f": pd.Series(levels.take(codes), dtype=object),
            "declared": pd.Categorical.from_codes(codes, levels),
        }
    )
    model = pg.GLM(formula, family="gaussian" if formula.startswith("y") else "categorical")
    with warnings.catch_warnings(action="ignore", category=pg.GLMWarning):
        fit = model.fit(data, draws=20, tune=50, chains=1, seed=1)
    fit.save(tmp_path / "fit.nc")
    loaded = pg.load_fit(tmp_path / "fit.nc")
    assert loaded.data.to_dict("list") == data[loaded.data.columns].to_dict("list")
    xr.testing.assert_equal(loaded.log_likelihood(data), fit.log_likelihood())


HAND_WRITTEN = json.loads((FIXTURES / "format-3" / "hand-written.json").read_text())


@pytest.mark.parametrize("name", HAND_WRITTEN)
def test_a_hand_written_fit_of_format_3_gives_the_results_that_were_saved(name):
    fit, stored = pg.load_fit(FIXTURES / "format-3" / f"{name}.nc"), HAND_WRITTEN[name]
    assert fit.summary()["mean"].to_dict() == pytest.approx(stored["means"])
    expected = fit.expected(fit.data.head(3)).mean(["chain", "draw"])
    np.testing.assert_allclose(expected, stored["expected"])
    assert float(fit.log_likelihood().sum()) == pytest.approx(stored["log_likelihood"])
