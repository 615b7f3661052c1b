"""Smooths of every kind, against known curves and the mathematics of their penalty."""

import numpy as np
import pandas as pd
import pytest
from helpers import NUMPY, assert_typesets, log_density, problem_of, run_code
from scipy import interpolate, special

import pymc_glms as pg
from pymc_glms.priors import HalfNormal, Normal

NOISE = 0.3
KINDS = ["s(x)", "f + s(x, by = f)", "s(x, period = 0.5)", "s(x, z)", "f + te(x, z, by = f, k = 4)"]


def table(size=800):
    rng = np.random.default_rng(0)
    x, z = rng.uniform(size=(2, size))
    f, y = rng.choice(list("abc"), size), rng.normal(0, NOISE, size)
    return pd.DataFrame({"x": x, "z": z, "f": f, "y": y})


def model_of(right, data, **keywords):
    return pg.GLM(f"y ~ {right}", family="gaussian", data=data, **keywords)


def assert_finds(truth, right, data):
    fit = model_of(right, data.assign(y=data["y"] + truth)).fit(seed=1)
    curve, sigma = pg.summarize(fit.expected()), fit.summary().loc["sigma"]
    assert fit.diagnostics().ok
    assert abs(sigma["median"] - data["y"].std()) < 2 * sigma["sd"]
    # Neighbouring errors are alike, so the share has the error of a few dozen independent points.
    assert np.mean((curve["lower"] < truth) & (truth < curve["upper"])) > 0.8
    return fit


CURVES = {
    "a peak": ("s(x)", lambda d: 3 * np.exp(-(((d.x - 0.3) / 0.04) ** 2))),
    "waves": ("s(x)", lambda d: np.sin(10 * np.pi * d.x)),
    "twenty cycles": ("s(x, k = 100)", lambda d: np.sin(40 * np.pi * d.x)),
    "by group": ("f + s(x, by = f)", lambda d: np.where(d.f == "a", np.sin(9 * d.x), 1 + d.x)),
    "periodic": ("s(x, period = 0.25)", lambda d: np.exp(np.sin(8 * np.pi * d.x))),
    "a surface": ("s(x, z)", lambda d: np.sin(5 * d.x) * np.cos(4 * d.z)),
}


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[] if x == "a peak" else pytest.mark.slow) for x in CURVES]
)
def test_a_known_curve_is_found_at_the_defaults(name):
    (right, curve), data = CURVES[name], table()
    assert_finds(np.asarray(curve(data)), right, data)


@pytest.mark.parametrize("far", [1e4, 999_999, -1e10])
def test_one_far_value_leaves_the_curve_through_the_others(far):
    data = table(300)
    truth, data["x"] = np.sin(10 * data["x"].to_numpy()), 10 * data["x"]
    data.loc[0, "x"] = far
    assert_finds(truth, "s(x)", data)


def test_a_small_table_with_four_values():
    data = table(24).assign(x=np.arange(24) % 4)
    assert_finds((data["x"].to_numpy() - 1.0) ** 2, "s(x)", data)


def test_a_slope_beside_a_smooth_of_nearly_the_same_column():
    data = table(300)
    start, stay = 3000 * data["x"], 3 * data["z"]
    data = data.assign(start=start, end=start + stay, y=stay + 6 * data["y"])
    plain = np.linalg.lstsq(np.column_stack([np.ones(300), start, data["end"]]), data["y"])[0]
    end = model_of("s(start) + end", data).fit(seed=1).summary().loc["end"]
    assert abs(end["mean"] - plain[2]) < 0.5 * end["sd"] < 0.1


def test_the_summarys_line_is_the_least_squares_slope_of_the_curve():
    data = table(200)
    data = data.assign(x=2000 + 50 * data["x"], y=data["y"] + 3 * data["x"] ** 2)
    fit = model_of("s(x)", data).fit(seed=1)
    slopes = np.polyfit(data["x"], fit.expected().to_numpy()[0].T, 1)[0]
    np.testing.assert_allclose(fit.draws()["s(x)_line"][: len(slopes)], slopes)
    assert "s(x)_line" in fit.summary().index


@pytest.mark.slow
def test_smooths_of_a_spread_and_of_a_probability():
    rng, data = np.random.default_rng(1), table(1500)
    log_sd = np.where(data["f"] == "a", np.sin(2 * np.pi * data["x"]), 0)
    spread = pg.GLM("y ~ 1", "sigma ~ f + s(x, by = f, period = 1)", family="gaussian")
    fit = spread.fit(data.assign(y=rng.normal(0, np.exp(log_sd))), seed=1)
    found = pg.summarize(np.log(fit.parameter("sigma")))
    assert np.mean(abs(found["mean"] - log_sd) < 2 * found["sd"]) > 0.8 > 6 * found["sd"].mean()
    risk = special.expit(2 * np.sin(5 * data["x"] * data["z"]))
    fit = pg.GLM("y ~ t2(x, z)", family="bernoulli").fit(
        data.assign(y=rng.random(1500) < risk), seed=1
    )
    found = pg.summarize(fit.expected())
    assert np.mean(abs(found["mean"] - risk) < 2 * found["sd"]) > 0.8 > 12 * found["sd"].mean()


def encoded(right, data, new=None):
    problem = problem_of(model_of(right, data))
    (term,) = problem.design.predictors["mu"].specials
    return term, (problem.rows if new is None else problem.design.encode(new))[term.key("mu")]


@pytest.mark.parametrize("right", ["s(x, k = 12)", "s(x, k = 12, period = 1)"])
def test_the_bends_prior_is_the_integrated_square_of_the_second_derivative(right):
    grid = np.linspace(0, 1, 4001)
    term, columns = encoded(right, table(100), {"x": grid})
    second = np.diff(columns[:, len(term.units) :], 2, axis=0)
    penalty = second.T @ second
    np.testing.assert_allclose(penalty / penalty[0, 0], np.eye(len(penalty)), atol=2e-3)


def test_a_periodic_smooth_repeats():
    months = table(120).assign(x=np.arange(120) % 12 + 1)
    columns = encoded("s(x, period = 12)", months, {"x": [0.5, 12.5, -23.5, 6.5]})[1]
    np.testing.assert_allclose(columns[1:3], columns[[0, 0]], atol=1e-12)
    assert not np.allclose(columns[3], columns[0])


def test_a_surface_spans_the_products_of_two_natural_splines():
    data = table(200)
    term, columns = encoded("s(x, z, k = c(5, 4))", data)
    first, second = (
        interpolate.CubicSpline(knots, np.eye(len(knots)), bc_type="natural")(data[name])
        for name, knots in (("x", term.knots), ("z", term.second_knots))
    )
    products = (first[:, :, None] * second[:, None]).reshape(200, 20)
    ours = np.column_stack([np.ones(200), columns])
    assert ours.shape == products.shape
    np.testing.assert_allclose(ours @ np.linalg.lstsq(ours, products)[0], products, atol=1e-9)


@pytest.mark.parametrize("right", KINDS)
def test_units_shifts_and_rounding_leave_the_prior_of_the_curve(right):
    def covariance(right, data):
        term, columns = encoded(right, data)
        priors = model_of(right, data).prior_summary()["prior"].filter(like="_line")
        lines = term.slope_columns(columns) * [prior.sigma for prior in priors]
        bends = columns[:, len(term.units) : len(term.means)]
        return lines @ lines.T + bends @ bends.T

    data = table(150).round(2)
    noise = 1e-13 * np.random.default_rng(1).normal(size=150)
    changed = data.assign(x=2000 + 100 * (data["x"] + noise), z=1e-6 * data["z"])
    after = covariance(right.replace("0.5", "50"), changed)
    np.testing.assert_allclose(after, covariance(right, data), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("right", KINDS)
def test_the_source_makes_the_same_columns_and_the_notation_typesets(right):
    data = table(150)
    data.loc[0, "x"] = 1e5
    model, rng = model_of(right, data), np.random.default_rng(0)
    built = model.build()
    shapes = {x.name: x.shape.eval(mode=NUMPY) for x in built.free_RVs}
    point = {name: rng.uniform(0.1, 1, (1, *shape)) for name, shape in shapes.items()}
    np.testing.assert_allclose(log_density(run_code(model), point), log_density(built, point))
    assert_typesets(model.latex())


@pytest.mark.slow
def test_a_saved_fit_predicts_as_before(tmp_path):
    data = table(150).assign(month=np.arange(150) % 12)
    model = model_of("f + s(x, z, by = f, k = 3) + s(month, period = 12)", data)
    fit, new = model.fit(seed=1), data.head(5).assign(x=2.0)
    fit.save(tmp_path / "fit.nc")
    loaded = pg.load_fit(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.summary(), fit.summary())
    np.testing.assert_array_equal(loaded.expected(new), fit.expected(new))


def test_the_most_specific_key_wins():
    one, some, slope = HalfNormal(1), HalfNormal(2), Normal(0, 3)
    priors = {"sds_s(x):f[b]": one, "sds_s(x)": some, "s(x)_line:f": slope}
    found = model_of("f + s(x, by = f)", table(90), priors=priors).prior_summary()["prior"]
    assert list(found.filter(like="sds")) == [some, one, some]
    assert list(found.filter(like="line")) == [slope] * 3
    priors = {"sds": some, "sds_s(x, z)[z]": one, "s(x,z)_line[x:z]": slope}
    found = model_of("te(x, z)", table(90), priors=priors).prior_summary()["prior"]
    assert list(found.filter(like="sds")) == [some, one, some]
    assert found["s(x, z)_line[x:z]"] == slope


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ('s(x, bs = "cc")', r"s\(month, period = 12\)"),
        ("s(x, period = 0)", "period must be a positive number"),
        ("s(x, z, period = 1)", "one column"),
        ("s(x, z, w)", "one or two"),
        ("s(x, by = f)", "Add the term f"),
        ("s(x, z, k = c(4, 4, 4))", "along each column"),
        ("s(x, z, k = 40)", "at most 900"),
        ("s(x, y)", "response cannot also be a predictor"),
        ("s(x, x)", "collinear"),
        ("s(two)", "at least 3 distinct values"),
        ("s(two, period = 1)", "at least 3 distinct values"),
        ("x + s(x)", "collinear with 'x'"),
        ("s(x) + s(x, z)", "collinear"),
        ("C(month) + s(month, period = 12)", r"collinear with 'C\(month\)'"),
        ("s(x, f)", r"f \+ s\(x, by = f\)"),
        ("C(two) + s(month, by = C(two))", r"one value where 'C\(two\)' is '?1"),
        ("C(id) + s(x, by = C(id))", "the limit is 50"),
    ],
)
def test_refusals(right, message):
    data = table(180).assign(two=np.arange(180) % 2, id=np.arange(180) % 60)
    data["month"] = np.where(data["two"], 1, np.arange(180) // 2 % 12)
    with pytest.raises((pg.ModelError, pg.DataError), match=message):
        model_of(right, data).prior_summary()


def fitted_curve(formula, truth, size=600):
    """The errors of a fit's E[y] at its own rows, in posterior sds and as they are."""
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"t": rng.uniform(0, 500, size), "z": rng.lognormal(7, 0.5, size)})
    table = table.assign(f=rng.choice([*"abc"], size), g=rng.choice([*"pq"], size))
    fit = pg.GLM(formula, family="gaussian").fit(
        table.assign(y=rng.normal(truth(table), 0.3)), seed=1
    )
    means = fit.expected().to_numpy().reshape(-1, size)
    errors = means.mean(axis=0) - truth(table)
    assert np.mean(abs(errors) < 2 * means.std(axis=0)) > 0.85
    assert errors.std() < 0.1
    return fit


def test_a_level_that_follows_the_shared_curve_departs_least():
    def truth(table):
        return np.sin(table["t"] / 60) + (table["f"] == "c") * np.cos(table["t"] / 90)

    sds = fitted_curve("y ~ f + s(t) + s(t, by = f)", truth).summary()["median"]
    assert sds["sds_s(t):f[c]"] > 4 * max(sds["sds_s(t):f[a]"], sds["sds_s(t):f[b]"])


def test_a_slope_that_varies_smoothly():
    def slope(t):
        return (1 + np.sin(t / 80)) / 1000

    fit = fitted_curve("y ~ s(t, by = z)", lambda table: 2 + slope(table["t"]) * table["z"])
    average = fit.summary().loc["z"]
    assert average["mean"] == pytest.approx(slope(fit.data["t"]).mean(), abs=3 * average["sd"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("terms", "truth"),
    [
        ("s(t) + s(t, period = 24)", "sin(t / 100) + sin(t * 0.2618)"),
        ("s(t, period = 24) + s(t, period = 168)", "sin(t * 0.0374) + sin(t * 0.2618)"),
        ("f + g + s(t, by = f) + s(t, by = g)", "(f == 'a') * sin(t / 90) + (g == 'q') * t / 300"),
    ],
)
def test_several_smooths_of_one_column(terms, truth):
    fitted_curve(f"y ~ {terms}", lambda table: table.eval(truth).to_numpy(float))
