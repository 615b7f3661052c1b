"""What mi() allows, and what its column is regressed on."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import problem_of
from scipy import stats

import pymc_glms as pg
from pymc_glms.design import omitted
from pymc_glms.posterior.held_out import with_lost_groups_as_new
from pymc_glms.priors import HalfNormal


def clustered(size=600):
    """The slope of x is 1, and 40% of it is missing."""
    rng = np.random.default_rng(1)
    g, z = rng.integers(30, size=size), rng.normal(size=size)
    x = rng.normal(rng.normal(0, 2, 30)[g])
    y = rng.normal(x + rng.normal(size=30)[g])
    gappy = np.where(rng.random(size) < 0.4, np.nan, x)
    return pd.DataFrame(
        {"y": y, "x": gappy, "g": g, "z": z, "t": np.exp(z), "row": range(size), "one": 1}
    )


def gaussian(*formulas, **keywords):
    return pg.GLM(*formulas, family="gaussian", **{"data": clustered()} | keywords)


@pytest.mark.slow
def test_a_predictor_that_differs_by_group_keeps_its_slope():
    slope = gaussian("y ~ mi(x) + (1 | g)").fit(seed=1).summary().loc["mi(x)"]
    assert abs(slope["mean"] - 1) < 4 * slope["sd"] < 0.2


@pytest.mark.parametrize(
    ("formulas", "wanted"),
    [
        (["y ~ mi(x) + (1 | g)"], {"sd_g_x_Intercept"}),
        (["y ~ mi(x) + (0 + z | g)"], {"sd_g_x_Intercept", "x_z"}),
        (["y ~ mi(x)", "sigma ~ z + (1 | g)"], {"sd_g_x_Intercept", "x_z"}),
        (["y ~ mi(x)", "sigma ~ s(z)"], {"x_z"}),
        (["y ~ mi(x) + offset(log(t))"], {"x_offset(log(t))"}),
        (["y ~ mi(x) + z + offset(log(t))"], {"x_z"}),
        (["y ~ mi(x) + s(z) + offset(z)"], {"x_s(z)_line", "x_sds_s(z)"}),
        (["y ~ mi(x) + s(z)", "sigma ~ z:t"], {"x_s(z)_line", "x_sds_s(z)", "x_t"}),
        (["y ~ mi(x) + offset(one)"], set()),
        (["y | se(one) ~ mi(x) + (1 | row)"], set()),
    ],
)
def test_it_has_all_that_the_outcome_depends_on_and_the_data_can_tell_apart(formulas, wanted):
    names = gaussian(*formulas).prior_summary().index
    assert {x for x in names if "x_" in x} - {"x_Intercept", "x_sigma"} == wanted


def test_a_prior_in_the_outcomes_units_does_not_reach_it():
    for key, wanted in (("sd", "sd_g_Intercept"), ("x_sd", "sd_g_x_Intercept")):
        table = gaussian("y ~ mi(x) + (1 | g)", priors={key: HalfNormal(1)}).prior_summary()
        assert table.index[table["source"] == "given"].tolist() == [wanted]


def test_a_group_whose_outcomes_are_held_out_still_has_its_values_of_the_predictor():
    problem = problem_of(gaussian("y ~ mi(x) + (1 | g)"))
    refit = replace(problem, weights=1.0 * (clustered()["g"] > 0).to_numpy())
    rows = with_lost_groups_as_new(refit, problem.rows)
    assert [rows[term.level_key].max() for term in problem.design.groups] == [30, 29]


def test_a_dot_gives_the_default_predictors_and_takes_more():
    main = "y ~ mi(x) + s(z) + (1 | g)"
    default = set(gaussian(main).prior_summary().index)
    assert set(gaussian(main, "x | mi(one) ~ .").prior_summary().index) == default
    assert set(gaussian(main, "x | mi() ~ . + row").prior_summary().index) == default | {"x_row"}
    assert "x_t" in gaussian(main, "x | mi() ~ .").update("y ~ mi(x) + t").prior_summary().index


WHOLE_GROUPS = {"x": lambda d: d["x"] * 0 + d["g"] % 7}


@pytest.mark.parametrize(
    ("formulas", "changes", "message"),
    [
        (["y ~ mi(x) + mi(z)"], {}, "only one column"),
        (["y ~ mi(x)", "sigma ~ mi(z)", "x | mi() ~ 1", "z | mi() ~ 1"], {}, "only one column"),
        (["y ~ mi(x)", "sigma ~ x"], {}, "'x' as exact"),
        (["y ~ mi(z) + z:t", "z | mi(one) ~ t"], {}, "'z' as exact"),
        (["y ~ mi(z) + I(z^2)", "z | mi(one) ~ 1"], {}, "'z' as exact"),
        (["y ~ mi(z) + s(t, z)", "z | mi(one) ~ ."], {}, "'z' as exact"),
        (["y ~ mi(z) + (0 + z | g)", "z | mi(one) ~ 1"], {}, "'z' as exact"),
        (["y ~ mi(z)", "z | mi(one) ~ z"], {}, "'z' as exact"),
        (["y ~ mi(x)"], {"x": lambda d: np.sign(d["x"])}, "no value but"),
        (["y ~ mi(x) + (1 | g)"], WHOLE_GROUPS, "one value in each level of 'g'"),
        (["y ~ mi(x) + (1 | g)", "x | mi(one) ~ 1"], WHOLE_GROUPS, "each level of 'g'"),
        (["y ~ mi(x)", "sigma ~ C(g)", "x | mi() ~ 1"], WHOLE_GROUPS, "each level of"),
        (["y ~ mi(x) + z", "x | mi() ~ . - z"], {}, "name the others"),
    ],
)
def test_all_but_one_measurement_of_each_row_is_refused(formulas, changes, message, no_compiling):
    with pytest.raises((pg.DataError, pg.ModelError), match=message):
        gaussian(*formulas).fit(clustered().assign(**changes))


def confounded(seed, slope, size=600):
    """Only x has an effect, and z predicts x."""
    rng = np.random.default_rng(seed)
    z, g = rng.normal(size=size), rng.integers(8, size=size)
    x = rng.normal(slope * z)
    return pd.DataFrame({"y": rng.normal(x, 0.5), "x": rng.normal(x), "s": 1.0, "z": z, "g": g})


def omissions(*formulas, data):
    problem = problem_of(gaussian(*formulas, data=data))
    return " ".join(omitted.omitted_predictors(problem.design, problem.rows))


@pytest.mark.slow
def test_an_omitted_predictor_is_named_and_the_advice_mends_its_slope():
    with pytest.warns(pg.GLMWarning, match=r"lacks 'z'.*'x \| mi\(s\) ~ \.'"):
        fit = gaussian("y ~ mi(x) + z", "x | mi(s) ~ 1").fit(confounded(1, 1), seed=1)
    assert not fit.diagnostics().ok
    fit = gaussian("y ~ mi(x) + z", "x | mi(s) ~ .").fit(confounded(1, 1), seed=1)
    slope = fit.summary().loc["z"]
    assert fit.diagnostics().ok and abs(slope["mean"]) < 3 * slope["sd"]


@pytest.mark.parametrize("term", ["z", "s(z)", "offset(z)", "(1 | band)", "(0 + z | g)"])
def test_any_kind_of_omitted_term_is_found(term):
    data = confounded(1, 1).assign(band=lambda d: d["z"].round())
    name = "z" if term.startswith("(0") else term
    assert f"lacks {name!r}" in omissions(f"y ~ mi(x) + {term}", "x | mi(s) ~ 1", data=data)
    assert not omissions(f"y ~ mi(x) + {term}", "x | mi(s) ~ .", data=data)


def test_an_omission_is_harmless_where_nearly_all_is_seen():
    assert not omissions("y ~ mi(x) + z", "x | mi(s) ~ 1", data=confounded(1, 1).assign(s=0.01))


def test_terms_that_do_not_predict_it_are_named_by_chance_alone(monkeypatch):
    monkeypatch.setattr(omitted, "FALSE_ALARMS", 0.2)
    formulas = "y ~ mi(x) + z + (1 | g)", "x | mi(s) ~ 1"
    named = sum(bool(omissions(*formulas, data=confounded(x, 0, 80))) for x in range(60))
    assert stats.binomtest(named, 60, 1 - 0.9**2).pvalue > 0.001
