"""Saved fits."""

import json
import os
import pickle
import shutil

import arviz as az
import h5netcdf
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from helpers import FAMILIES, FIXTURES, example, fitted, fitted_example, run_python

import pymc_glms as pg
from pymc_glms.parts.shared import scales

RELOAD = """
import pickle, sys, pathlib, pymc_glms as pg
for path in pathlib.Path(sys.argv[1]).glob("*.nc"):
    fit, new = pg.load_fit(path), pickle.loads(path.with_suffix(".new").read_bytes())
    summary = fit.summary(group_effects=True)
    results = summary, fit.predict(new, seed=3), fit.expected(new), repr(fit)
    path.with_suffix(".out").write_bytes(pickle.dumps(results))
"""


@pytest.mark.slow
def test_every_family_in_a_new_process(tmp_path):
    cases = {
        family: (fitted_example(family), example(family, seed=9, size=5).data)
        for family in FAMILIES
    }
    grouped = example("binomial", "scale(x) + (1 + x | g)").fit(seed=1)
    cases["groups"] = grouped, grouped.data.head(3).assign(g=["g1", "new", "new"])
    cases["r2"] = (
        example("cumulative", "x", priors={"slopes": pg.priors.R2(0.3)}).fit(seed=1),
        {"x": [1, 4]},
    )
    for name, (fit, new) in cases.items():
        fit.save(tmp_path / f"{name}.nc")
        (tmp_path / f"{name}.new").write_bytes(pickle.dumps(new))
    run_python(RELOAD, tmp_path)
    for name, (fit, new) in cases.items():
        summary, predicted, expected, printed = pickle.loads(
            (tmp_path / f"{name}.out").read_bytes()
        )
        pd.testing.assert_frame_equal(summary, fit.summary(group_effects=True))
        xr.testing.assert_identical(predicted, fit.predict(new, seed=3))
        xr.testing.assert_identical(expected, fit.expected(new))
        assert printed == repr(fit)


def test_arviz_opens_it_and_private_columns_stay_out(tmp_path):
    model = example("poisson", "x + f")
    data = model.data.assign(secret="Confidential").set_axis([f"Patient {i}" for i in range(80)])
    fit = model.fit(data, seed=1)
    fit.save(tmp_path / "fit.nc")
    with az.from_netcdf(tmp_path / "fit.nc") as opened:
        xr.testing.assert_equal(opened.posterior.to_dataset(), fit.idata.posterior.to_dataset())
    content = (tmp_path / "fit.nc").read_bytes()
    assert not any(word in content for word in (b"secret", b"Confidential", b"Patient"))
    assert list(pg.load_fit(tmp_path / "fit.nc").data.columns) == ["y", "x", "f"]


def test_messy_columns_survive(tmp_path):
    rng = np.random.default_rng(1)
    data = {
        "y": pd.array(rng.poisson(3, 60), "UInt8"),
        "a/b": rng.normal(size=60).astype("float32"),
        "draw": pd.array(rng.uniform(size=60) < 0.5, "boolean"),
        "day": rng.choice(pd.date_range("2020", periods=3), 60),
        "dose": rng.choice(np.array([0.1, 0.3], "float32"), 60),
        "größe": pd.Categorical(rng.choice(["m", "s"], 60), ["s", "m", "l"]),
        "mixed": rng.choice(np.array([1, "two"], object), 60),
    }
    fit = pg.GLM("y ~ `a/b` + draw + C(day) + C(dose) + größe + C(mixed)", family="poisson").fit(
        data, seed=1
    )
    fit.save(tmp_path / "fit.nc")
    loaded = pg.load_fit(tmp_path / "fit.nc")
    assert list(loaded.data["größe"].cat.categories) == ["s", "m", "l"]
    xr.testing.assert_identical(loaded.log_likelihood(data), fit.log_likelihood())
    assert loaded.loo().elpd == fit.loo().elpd


def test_the_priors_in_force_outlive_the_default_rule(tmp_path, monkeypatch):
    fit = fitted_example("poisson")
    fit.save(tmp_path / "fit.nc")
    before = repr(fit)
    monkeypatch.setattr(scales, "WIDTH", 7)
    loaded = pg.load_fit(tmp_path / "fit.nc")
    assert repr(loaded) == before
    assert "2.5" in before


def test_format_1():
    fit = pg.load_fit(FIXTURES / "format-1.nc")
    stored = json.loads((FIXTURES / "format-1.json").read_text())
    assert fit.model.formulas == tuple(stored["formulas"])
    assert fit.summary(group_effects=True)["mean"].to_dict() == pytest.approx(stored["means"])
    assert fit.expected().mean(["chain", "draw"]).values[:3].tolist() == pytest.approx(
        stored["expected"]
    )


def test_a_failed_write_leaves_the_earlier_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "fit.nc").write_bytes(b"earlier")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        fitted("kline.additive").save(path)
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [
        ("fit.nc", b"earlier")
    ]


@pytest.mark.slow
def test_a_kill_leaves_the_earlier_file(tmp_path):
    (path := tmp_path / "fit.nc").write_bytes(b"earlier")
    code = "import os, sys, pymc_glms as pg; os.fsync = lambda _: os._exit(0)"
    code += "; pg.load_fit(sys.argv[1]).save(sys.argv[2])"
    run_python(code, FIXTURES / "format-1.nc", path)
    assert path.read_bytes() == b"earlier"


def edited(path, **attributes):
    shutil.copy(FIXTURES / "format-1.nc", path)
    with h5netcdf.File(path, "a") as file:
        for name, change in attributes.items():
            file.attrs[name] = change(file.attrs[name])
    return path


def test_bad_files(tmp_path):
    content = (FIXTURES / "format-1.nc").read_bytes()
    (tmp_path / "short.nc").write_bytes(content[: len(content) // 2])
    (tmp_path / "text.nc").write_text("y,x\n1,2\n")
    xr.Dataset({"a": ("i", [1])}).to_netcdf(tmp_path / "foreign.nc", engine="h5netcdf")
    edited(tmp_path / "newer.nc", pymc_glms_format=lambda _: 99)
    edited(tmp_path / "garbled.nc", pymc_glms_description=lambda text: text[:50])
    draw = pg.load_fit(FIXTURES / "format-1.nc").draws().iloc[3, 0].tobytes()
    (tmp_path / "flipped.nc").write_bytes(content.replace(draw, bytes(8)))
    reasons = {
        "short": "truncated",
        "text": "not a NetCDF",
        "foreign": "not a fit",
        "newer": "format 99, newer",
    }
    for name, reason in (reasons | {"garbled": "damaged", "flipped": "damaged"}).items():
        with pytest.raises(pg.DataError, match=rf"{name}\.nc.*{reason}"):
            pg.load_fit(tmp_path / f"{name}.nc")


def test_a_flipped_bit_in_the_description_is_refused(tmp_path):
    path = tmp_path / "fit.nc"
    pg.load_fit(FIXTURES / "format-1.nc").save(path)
    content = path.read_bytes()
    with h5netcdf.File(path) as file:
        text = file.attrs["pymc_glms_description"].encode()
    rng = np.random.default_rng(0)
    for at in content.index(text) + rng.integers(len(text), size=8):
        damaged = bytearray(content)
        damaged[at] ^= 1 << rng.integers(8)
        path.write_bytes(damaged)
        with pytest.raises(pg.DataError, match="damaged"):
            pg.load_fit(path)


def test_an_older_file_with_an_altered_name_is_refused_in_words(tmp_path):
    shutil.copy(min((FIXTURES / "format-3").glob("*.nc")), path := tmp_path / "fit.nc")
    with h5netcdf.File(path, "a") as file:
        text = file.attrs["pymc_glms_description"]
        file.attrs["pymc_glms_description"] = text.replace('"mu"', '"mt"')
    with pytest.raises(pg.DataError, match="damaged"):
        pg.load_fit(path)


def test_a_files_formula_is_never_run(tmp_path):
    path = edited(
        tmp_path / "fit.nc",
        pymc_glms_description=lambda text: text.replace("scale(x)", "print(x)", 1),
    )
    with pytest.raises(pg.ModelError, match="Unknown function print"):
        pg.load_fit(path)


FORMAT_1 = json.loads((FIXTURES / "format-1" / "results.json").read_text())


def register_own_exponential(shift=0.0):
    @pg.families.register
    class Exponential(pg.families.Family):
        name = "exponential"
        parameters = (pg.families.Parameter("mu", (pg.families.LOG,)),)
        support = pg.families.support.POSITIVE

        def logp(self, y, mu):
            return -mu.log - y / mu.value + shift

        def random(self, size, mu):
            return pm.Exponential.dist(scale=mu.value, size=size)

        def moments(self, mu):
            return mu.value, mu.value**2


def results_of(fit):
    new, over_draws = fit.data.head(3), ["chain", "draw"]
    return {
        "means": fit.summary(group_effects=True)["mean"].to_dict(),
        "priors": list(map(str, fit.model.prior_summary()["prior"])),
        "expected": fit.expected(new).mean(over_draws).values.tolist(),
        "expected_in_new_groups": fit.expected(new.assign(g="unseen"))
        .mean(over_draws)
        .values.tolist(),
        "log_likelihood": float(fit.log_likelihood().sum()),
        "predicted": fit.predict(seed=3)[0, 0, :6].values.tolist(),
    }


def assert_has_results(fit, stored):
    for name, ours in results_of(fit).items():
        if name == "priors" or np.array(stored.get(name, 0)).dtype.kind == "U":
            assert ours == stored[name]
        elif name == "means":
            assert ours == pytest.approx(stored[name])
        elif name in stored:
            np.testing.assert_allclose(ours, stored[name], err_msg=name)


@pytest.mark.parametrize("name", FORMAT_1)
def test_format_1_keeps_its_meaning_where_the_formula_has_another_now(
    name, tmp_path, own_catalogue
):
    if name == "own-family":
        register_own_exponential()
    fit = pg.load_fit(FIXTURES / "format-1" / f"{name}.nc")
    assert_has_results(fit, FORMAT_1[name])
    fit.save(tmp_path / "again.nc")
    assert_has_results(pg.load_fit(tmp_path / "again.nc"), FORMAT_1[name])


FORMAT_2 = json.loads((FIXTURES / "format-2" / "results.json").read_text())


@pytest.mark.parametrize("name", FORMAT_2)
def test_format_2_keeps_its_meaning_where_the_formula_has_another_now(name, tmp_path):
    fit = pg.load_fit(FIXTURES / "format-2" / f"{name}.nc")
    assert_has_results(fit, FORMAT_2[name])
    fit.save(tmp_path / "again.nc")
    assert_has_results(pg.load_fit(tmp_path / "again.nc"), FORMAT_2[name])


FORMAT_3 = json.loads((FIXTURES / "format-3" / "results.json").read_text())


@pytest.mark.parametrize("name", FORMAT_3)
def test_format_3_gives_the_results_of_the_fit_that_was_saved(name):
    assert_has_results(pg.load_fit(FIXTURES / "format-3" / f"{name}.nc"), FORMAT_3[name])


def test_a_fit_never_loads_as_another_family(tmp_path, own_catalogue):
    fitted_example("exponential").save(tmp_path / "built-in.nc")
    with pytest.raises(pg.ModelError, match="family of your own called 'exponential'"):
        pg.load_fit(FIXTURES / "format-1" / "own-family.nc")
    register_own_exponential()
    own = example("exponential").fit(seed=1)
    assert not pg.families.is_built_in(own.model.description.family)
    assert pg.families.is_built_in(pg.load_fit(tmp_path / "built-in.nc").model.description.family)
    assert pg.families.is_built_in(pg.get_model("cats.exponential").description.family)
    own.save(tmp_path / "own.nc")
    register_own_exponential(shift=1.0)
    with pytest.raises(pg.ModelError, match="another density"):
        pg.load_fit(tmp_path / "own.nc")


@pytest.mark.slow
def test_a_failed_save_leaves_the_process_and_the_fit_whole(tmp_path):
    code = """
import gc, sys, pymc_glms as pg
fit = pg.load_fit(sys.argv[1])
def attempt():
    try:
        fit.save("no/such/folder/fit.nc")
    except OSError as error:
        problem = error
    print(problem)
attempt()
gc.collect()
fit.save("fit.nc")
"""
    assert "no folder" in run_python(code, FIXTURES / "format-1.nc", cwd=tmp_path)
    assert (
        pg.load_fit(tmp_path / "fit.nc")
        .draws()
        .equals(pg.load_fit(FIXTURES / "format-1.nc").draws())
    )


@pytest.mark.parametrize("labels", [[10**30, 1, 2], ["a\0b", "c", "d"]])
def test_labels_that_netcdf_cannot_hold(labels, tmp_path):
    model = example("poisson", "C(f) + (1 | g)")
    odd = np.array(labels, dtype=object)
    data = model.data.assign(f=odd[np.arange(80) % 3], g=odd[np.arange(80) // 30])
    fit = model.fit(data, seed=1)
    fit.save(tmp_path / "fit.nc")
    xr.testing.assert_identical(pg.load_fit(tmp_path / "fit.nc").expected(data), fit.expected(data))
